"""Text as DuckDB needs it: UTF-8 with one kind of line end. A file that is so already is not copied."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np

from campusgate.errors import BadInput
from campusgate.sources.files import limits
from campusgate.sources.files.export import File

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
INVISIBLE = {"\ufeff": "", "\0": "", "\u200b": "", "\xa0": " ", "\u202f": " "}
WORDLIKE = np.array([code > 127 or chr(code).isalnum() for code in range(256)])  # by byte
FULL_WIDTH = re.compile("[\uff0e\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]+")  # digits, letters and the point


@dataclass(frozen=True)
class Text:
    path: Path
    head: str  # whole lines from the start
    tail: str
    padded: bool  # some cell may begin or end with a space
    has_commas: bool


def plain_text(file: File, path: Path, scratch: Path, encoding: str | None, longest: int = limits.LINE_BYTES) -> Text:
    ready, padded, commas, line_ends = True, False, False, set()
    try:
        for chunk in _chunks(file, path, longest):
            if not chunk.isascii() or b"\0" in chunk:
                encoding = encoding or _encoding(file, chunk)
                ready = ready and encoding == "utf_8" and _tidy(decoded := chunk.decode()) == decoded
            padded, commas = padded or _padded(chunk), commas or b"," in chunk
            line_ends.add(_line_end(chunk))
        if not ready or line_ends - {""} not in ({"\n"}, {"\r\n"}):
            path, padded = _rewritten(path, scratch, encoding or "utf_8"), True
    except UnicodeError:
        raise _not_text(file) from None
    with path.open("rb") as stream:
        head = stream.read(limits.MB // 4) + stream.readline(limits.LINE_BYTES)
        stream.seek(max(0, path.stat().st_size - limits.MB // 16))
        return Text(path, head.decode(errors="ignore"), stream.read().decode(errors="ignore"), padded, commas)


def _chunks(file: File, path: Path, longest: int) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while chunk := stream.read(limits.MB):
            rest = stream.readline(longest)
            if len(rest) == longest and b"\r" not in rest:
                raise BadInput(f"{file}: a line is longer than the limit of {longest // limits.MB} MB.")
            yield chunk + rest


def _encoding(file: File, chunk: bytes) -> str:
    from charset_normalizer import from_bytes

    # A chunk ends with a line, which in UTF-16 is in the middle of a character.
    whole = chunk + b"\0" * (len(chunk) % 2 and b"\0" in chunk)
    found = from_bytes(whole, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if found is None:
        raise _not_text(file)
    return found.encoding


def _not_text(file: File) -> BadInput:
    return BadInput(f"{file}: not text in one encoding. Save it as UTF-8, or give its source an `encoding`.")


def _line_end(chunk: bytes) -> str:
    if b"\r" not in chunk:
        return "\n" if b"\n" in chunk else ""
    codes = np.frombuffer(chunk, np.uint8)  # many times faster than `bytes.count`
    return "\r\n" if np.count_nonzero(codes == ord("\r")) == np.count_nonzero(codes == ord("\n")) else "mixed"


def _padded(chunk: bytes) -> bool:
    """A space between two letters or digits is inside a cell. Where all are, no cell needs trimming."""
    if b" " not in chunk:
        return False
    codes = np.frombuffer(chunk, np.uint8)
    at = np.flatnonzero(codes == ord(" "))
    return not (WORDLIKE[codes.take(at - 1, mode="clip")].all() and WORDLIKE[codes.take(at + 1, mode="clip")].all())


def _tidy(text: str) -> str:
    """One spelling for text that looks the same, so that it falls in one group."""
    for character, plain in INVISIBLE.items():
        text = text.replace(character, plain)
    return unicodedata.normalize("NFC", FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text))


def tidy_cell(text: str) -> str:
    return (text if text.isascii() else _tidy(text)).strip()


def _rewritten(path: Path, scratch: Path, encoding: str) -> Path:
    target = scratch / uuid4().hex
    with path.open(encoding=encoding) as source, target.open("w", encoding="utf-8", newline="") as copy:
        while chunk := source.read(limits.MB):
            copy.write(_tidy(chunk + source.readline()))
    return target
