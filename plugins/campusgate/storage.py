"""Hashes, and writes that happen completely or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from campusgate.errors import BadInput

# The content security policy that heads every report, and has since the first release.
REPORT_MARK = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def canonical(value: Any) -> str:
    """One spelling for each JSON value, so that it can be hashed and signed."""
    return _CANONICAL.encode(value)


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digests(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in _files_in(folder)}


def read_stored(path: Path, newest: int) -> Any:
    """A JSON file with a `format`. That is checked first, since a later format may have any shape."""
    stored = json.loads(path.read_bytes())
    check_format(stored["format"], newest, path)
    return stored


def check_not_replacing(output: Path, subject: Path) -> None:
    """Refuse to write `output` over the file that it is made from."""
    if output.resolve() == subject.resolve():
        raise BadInput(f"{output} would replace the file that it is made from. Choose another name.")


def check_replaceable(report: Path) -> None:
    """Refuse to write a report where there is anything but an earlier report or an empty file."""
    if not report.exists():
        return
    if report.is_file():
        with report.open("rb") as file:
            head = file.read(1000)
        if not head or (head.startswith(b"<!doctype html>") and REPORT_MARK in head):
            return
    raise BadInput(f"{report} exists and is not a report, so it will not be replaced. Choose another name.")


def check_format(found: int, newest: int, what: object) -> None:
    if found > newest:
        raise BadInput(f"{what} has format {found}, and this campusgate reads up to {newest}: upgrade campusgate.")


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        _flush(scratch)
        scratch.replace(path)


def write_text(path: Path, text: str) -> None:
    with new_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder, which replaces `path` only if the block ends well. The caller holds a lock on `path`."""
    scratch = path.with_name(f".partial-{path.name}")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for file in _files_in(scratch):
            _flush(file)
        shutil.rmtree(path, ignore_errors=True)
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
