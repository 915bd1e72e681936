"""The one reader of tabular files, as people save them. Every value arrives as text, so that no type is guessed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from campusgate.errors import BadInput
from campusgate.sources.files import archives, binary, documents, layout, limits
from campusgate.sources.files.delimited import open_delimited
from campusgate.sources.files.export import Export, File, ReadOptions, unreadable
from campusgate.sources.files.numbers import AS_FLOAT, with_plain_numbers, with_whole_ids
from campusgate.sources.files.text import Text, plain_text
from campusgate.warehouse import sql

__all__ = [
    "Export",
    "File",
    "ReadOptions",
    "copy_whole",
    "open_export",
    "open_text",
    "read_whole",
    "readable",
    "scratch_folder",
]

PARQUET, OLD_EXCEL = b"PAR1", b"\xd0\xcf\x11\xe0"
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
BINARY_SUFFIXES = {".xlsx", ".xlsm", ".ods", ".parquet", ".zip"}
AS_FOUND = ReadOptions()


def open_export(connection: sql.Connection, path: Path | File, reading: ReadOptions = AS_FOUND) -> Export:
    """A table to query. Rows that cannot be parsed are the caller's to account for; `read_whole` refuses them."""
    with readable(path):
        file = path if isinstance(path, File) else archives.only_member(path)
        plain = archives.unpacked(file, scratch_folder(connection))
        opening = archives.opening(plain)
        if opening.startswith(PARQUET):
            return _emptied(_parquet(connection, file, plain, reading), reading)
        if package := binary.statistical_package(file, opening):
            from campusgate.sources.files.statistical import open_statistical

            return _emptied(open_statistical(connection, file, plain, package, reading), reading)
        binary.refuse_other_kinds(file, opening)
        if opening.startswith((archives.ZIP, OLD_EXCEL)):
            from campusgate.sources.files.workbooks import open_workbook

            export, commas, whole = open_workbook(connection, file, plain, reading), True, True
            regional = False
        elif file.suffix in BINARY_SUFFIXES:
            raise unreadable(file)
        elif file.suffix in JSON_SUFFIXES or opening.startswith(b'{"'):
            text = plain_text(file, plain, scratch_folder(connection), reading.encoding, limits.JSON_DOCUMENT_BYTES)
            return _emptied(documents.open_records(connection, file, text, reading), reading)
        else:
            text = plain_text(file, plain, scratch_folder(connection), reading.encoding)
            export, separator = open_delimited(file, text, reading)
            if text.needs_trimming:  # DuckDB takes ` NULL` for a value.
                export = _emptied(export, reading)
            if reading.numbered and AS_FLOAT.search(text.head + text.tail):
                export = with_whole_ids(export)
            # Between commas, a number with a comma is quoted. A long file shows its habit in its first rows.
            whole = regional = separator != ","
            commas = text.has_commas if whole else bool(re.search(r'"[-+\d. ]+,[\d,. ]+%?"', text.head + text.tail))
            whole = whole or plain.stat().st_size < 16 * limits.MB
        if reading.decimal == "comma" or (commas and reading.decimal != "none"):
            return with_plain_numbers(connection, export, reading.decimal, whole=whole, regional=regional)
        return export


def read_whole(connection: sql.Connection, path: Path | File, table: str, reading: ReadOptions = AS_FOUND) -> Export:
    """Copy a file, in its order, into a new `table` of text. A malformed line is an error, so no row goes missing."""
    return copy_whole(connection, open_export(connection, path, reading), table)


def copy_whole(connection: sql.Connection, export: Export, table: str) -> Export:
    """As `read_whole`, for an export that is open already."""
    path = export.path
    with readable(path):
        if export.broken:
            numbered = f"(SELECT *, row_number() OVER () AS _record FROM {export.relation}) AS export"
            if record := sql.scalar(connection, f"SELECT min(_record) FROM {numbered} WHERE {export.broken}"):
                raise BadInput(f"{path}, line {record}: not a JSON object. Mend or remove it.")
        connection.execute(
            f"CREATE OR REPLACE TABLE {sql.name(table)} AS SELECT {sql.names(export.columns)} FROM {export.relation}"
        )
    export.refuse_overlong(connection)
    if export.rejects and (line := sql.scalar(connection, f"SELECT min(line) FROM {export.rejects}")):
        raise BadInput(
            f"{path}, line {line}: not a row of this table, which has {len(export.columns)} columns. "
            "Mend its separators or quotes, or remove it."
        )
    return Export(export.path, sql.name(table), export.columns)


def open_text(connection: sql.Connection, file: File, reading: ReadOptions) -> Text:
    """For formats that are no table as they stand: nested JSON, and fixed-width records."""
    scratch = scratch_folder(connection)
    with readable(file):
        return plain_text(file, archives.unpacked(file, scratch), scratch, reading.encoding, limits.JSON_DOCUMENT_BYTES)


def scratch_folder(connection: sql.Connection) -> Path:
    """Private, and removed when the connection closes."""
    return Path(sql.scalar(connection, "SELECT current_setting('temp_directory')"))


@contextmanager
def readable(file: object) -> Iterator[None]:
    """DuckDB's own messages quote the row that it tripped on."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise BadInput(f"{file}: {error.strerror}. Check the path.") from None
    except duckdb.InvalidInputException:
        raise unreadable(file) from None


def _emptied(export: Export, reading: ReadOptions) -> Export:
    if not reading.missing:
        return export
    cells = (
        f"CASE WHEN {c} NOT IN ({sql.texts(reading.missing)}) THEN {c} END AS {c}"
        for c in map(sql.name, export.columns)
    )
    return export.replacing(list(cells))


def _parquet(connection: sql.Connection, file: File, path: Path, reading: ReadOptions) -> Export:
    """The fields of a struct become columns, as in `value.user_id`."""
    relation = sql.parquet([path])
    try:
        found = connection.sql(f"FROM {relation}")
    except duckdb.Error:
        raise unreadable(file) from None
    cells: list[tuple[str, str, str]] = []
    for name, kind in zip(found.columns, found.types, strict=True):
        if kind.id == "struct":
            cells += [(f"{name}.{field}", f"{sql.name(name)}.{sql.name(field)}", of.id) for field, of in kind.children]  # type: ignore[union-attr]
        else:
            cells.append((name, sql.name(name), kind.id))
    header = layout.column_names(file, [name for name, _, _ in cells], reading)
    texts = [f"{_as_text(cell, kind)} AS {sql.name(name)}" for name, (_, cell, kind) in zip(header, cells, strict=True)]
    return Export(file.place, f"(SELECT {', '.join(texts)} FROM {relation})", header)


def _as_text(cell: str, kind: str) -> str:
    if kind in {"double", "float"}:
        # Data frames hold whole numbers with gaps, ids among them, as floats.
        return sql.number_as_text(cell)
    return sql.trimmed(cell) if kind == "varchar" else f"{cell}::VARCHAR"
