"""Text as DuckDB needs it: UTF-8 with one kind of line end. A file that is so already is not copied."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np

from campusgate.characters import normalised
from campusgate.errors import BadInput
from campusgate.sources.files import limits
from campusgate.sources.files.export import File

UNMARKED_ENCODINGS = ["utf_8", "cp1252"]
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))  # in UTF-8, no character begins with one
WORDLIKE = np.array([code > 127 or chr(code).isalnum() for code in range(256)])  # by byte


@dataclass(frozen=True)
class Text:
    """A file of normalised UTF-8, and what was seen of it on the way."""

    path: Path
    head: str  # whole lines from the start
    tail: str
    needs_trimming: bool  # some cell may begin or end with a space
    has_commas: bool


def plain_text(file: File, path: Path, scratch: Path, encoding: str | None, longest: int = limits.LINE_BYTES) -> Text:
    """The text of `file`, whose bytes are at `path`. If it must be rewritten, the copy goes in `scratch`.

    `encoding` is the source's, if it declares one. A line of more than `longest` bytes is refused.
    """
    ready = True
    needs_trimming = False
    has_commas = False
    line_ends = set()
    try:
        for chunk in _chunks(file, path, longest):
            if not chunk.isascii() or b"\0" in chunk:
                encoding = encoding or _encoding(file, chunk)
                ready = ready and encoding == "utf_8" and normalised(decoded := chunk.decode()) == decoded
            needs_trimming = needs_trimming or _needs_trimming(chunk)
            has_commas = has_commas or b"," in chunk
            line_ends.add(_line_end(chunk))
        if not ready or line_ends - {""} not in ({"\n"}, {"\r\n"}):
            path = _rewritten(path, scratch, encoding or "utf_8")
            needs_trimming = True
    except UnicodeError:
        raise _not_text(file) from None
    return Text(path, _head(path), _tail(path), needs_trimming, has_commas)


def _head(path: Path) -> str:
    with path.open(encoding="utf-8", newline="") as stream:
        return stream.read(limits.MB // 4) + stream.readline(limits.LINE_BYTES)


def _tail(path: Path) -> str:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - limits.MB // 16))
        return stream.read().lstrip(CONTINUATION_BYTES).decode()


def _chunks(file: File, path: Path, longest: int) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while chunk := stream.read(limits.MB):
            rest = stream.readline(longest)
            begun = len(chunk) - 1 - max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            if begun + len(rest.partition(b"\r")[0]) >= longest:
                raise BadInput(
                    f"{file}: a line is longer than the limit of {longest // limits.MB} MB. Shorten its longest cell."
                )
            yield chunk + rest


def _encoding(file: File, chunk: bytes) -> str:
    """UTF-16 declares itself. Any other file is judged by `chunk`, the first of it that is not plain ASCII."""
    from charset_normalizer import from_bytes

    if chunk.startswith(UTF16_MARKS):
        return "utf_16"
    found = from_bytes(chunk, cp_isolation=UNMARKED_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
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


def _needs_trimming(chunk: bytes) -> bool:
    """A space between two letters or digits is inside a cell. Where all are, no cell needs trimming."""
    if b" " not in chunk:
        return False
    codes = np.frombuffer(chunk, np.uint8)
    at = np.flatnonzero(codes == ord(" "))
    return not (WORDLIKE[codes.take(at - 1, mode="clip")].all() and WORDLIKE[codes.take(at + 1, mode="clip")].all())


def _rewritten(path: Path, scratch: Path, encoding: str) -> Path:
    target = scratch / uuid4().hex
    with path.open(encoding=encoding) as source, target.open("w", encoding="utf-8", newline="") as copy:
        while chunk := source.read(limits.MB):
            copy.write(normalised(chunk + source.readline()))
    return target
