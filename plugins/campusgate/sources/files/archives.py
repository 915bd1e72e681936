"""Gzip and zip."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import uuid4

from isal import igzip, isal_zlib

from campusgate.errors import BadInput
from campusgate.sources.files import limits
from campusgate.sources.files.export import File, unreadable
from campusgate.sources.finding import is_clutter

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
MOST_LAYERS = 3


def opening(path: Path) -> bytes:
    """The file's first bytes, which tell its type."""
    with path.open("rb") as file:
        return file.read(8)


def members(path: Path) -> list[File]:
    """The files in a zip archive, or the file itself."""
    if not opening(path).startswith(ZIP):
        return [File(path)]
    with _intact(path), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if WORKBOOK_PARTS & set(names):
        return [File(path)]
    if len(names) > limits.ARCHIVE_MEMBERS:
        raise BadInput(f"{path}: holds more than the limit of {limits.ARCHIVE_MEMBERS:,} files. Split it.")
    return [File(path, name) for name in sorted(names) if not name.endswith("/") and not is_clutter(Path(name))]


def only_member(path: Path) -> File:
    """The file itself, or the one file in an archive. An archive of several is refused."""
    found = members(path)
    if len(found) != 1:
        raise BadInput(f"{path}: holds {len(found)} files, and one table is needed. Unpack it and name that file.")
    return found[0]


def unpacked(file: File, scratch: Path) -> Path:
    """The file's bytes without their packing: the file itself, or a copy in `scratch`."""
    path = file.path
    most = min(limits.UNPACKED_BYTES, max(limits.ALWAYS_UNPACKED, limits.PACKING_RATIO * path.stat().st_size))
    with _intact(file):
        if file.member:
            with zipfile.ZipFile(path) as archive, archive.open(file.member) as stream:
                path = _copy(stream, scratch, most, file)
        for _ in range(MOST_LAYERS):
            if not opening(path).startswith(GZIP):
                return path
            with igzip.open(path) as stream:
                path = _copy(stream, scratch, most, file)
    raise BadInput(f"{file}: packed again and again. Unpack it.")


def _copy(stream: IO[bytes], scratch: Path, most: int, file: File) -> Path:
    path = scratch / uuid4().hex
    with path.open("wb") as copy:
        while chunk := stream.read(4 * limits.MB):
            copy.write(chunk)
            if copy.tell() > most:
                raise BadInput(f"{file}: unpacks to more than the limit of {most // limits.MB:,} MB for its size.")
    return path


@contextmanager
def _intact(file: object) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, igzip.BadGzipFile, EOFError, zlib.error, isal_zlib.error):  # type: ignore[misc]
        raise unreadable(file) from None
    except RuntimeError:
        raise BadInput(f"{file}: has a password or an unusual packing. Unpack it.") from None
