"""The one reader of tabular files. Every value arrives as text, so that no type is guessed."""

import csv
import glob
import gzip
import itertools
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from campusgate.errors import BadInput
from campusgate.warehouse import sql

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
SEPARATORS = ",;\t|"
_serial = itertools.count()


@dataclass(frozen=True)
class Export:
    path: Path
    relation: str  # SQL for a FROM clause
    columns: list[str]
    rejects: str | None = None  # once the relation has been read, the table of lines that were no rows

    def column(self, wanted: str) -> str:
        """A column of the file as SQL."""
        return f"export.{sql.name(sql.require_column(wanted, self.columns, str(self.path)))}"


def matching_files(pattern: Path) -> list[Path]:
    found = [pattern] if pattern.is_file() else sorted(Path(match) for match in glob.glob(str(pattern)))  # noqa: PTH207
    if not found or not all(path.is_file() for path in found):
        raise BadInput(f"{pattern}: no such file. Relative paths count from the file that names them.")
    return found


def open_export(connection: sql.Connection, path: Path) -> Export:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in WORKBOOKS:
            return _workbook(connection, path)
        if suffix == ".parquet":
            return _as_text(connection, path, f"read_parquet({_literal(path)})")
        if suffix in {".jsonl", ".ndjson", ".json"}:
            return _as_text(connection, path, f"read_json({_literal(path)}, sample_size = -1)")
        return _delimited(path)
    except (duckdb.Error, OSError, EOFError, UnicodeError, csv.Error):
        raise unreadable(path) from None


def unreadable(path: Path) -> BadInput:
    return BadInput(f"{path}: damaged, cut short or not the kind of file that its name says. Export it again.")


def _delimited(path: Path) -> Export:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        first_line = file.readline()
    separator = max(SEPARATORS, key=first_line.count)
    header = _header(path, next(csv.reader([first_line], delimiter=separator), []))
    rejects = f"rejects_{next(_serial)}"
    columns = ", ".join(f"{sql.text(column)}: 'VARCHAR'" for column in header)
    relation = (
        f"read_csv({_literal(path)}, auto_detect = false, header = true, delim = {sql.text(separator)}, "
        f"columns = {{{columns}}}, rejects_table = '{rejects}', rejects_scan = '{rejects}_scan')"
    )
    return Export(path, relation, header, rejects)


def _workbook(connection: sql.Connection, path: Path) -> Export:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        first, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python() or [[]]
    except CalamineError:
        raise unreadable(path) from None
    header = _header(path, [str(cell) for cell in first])
    cells = {name: pa.array([_cell(row[at]) for row in rows], pa.string()) for at, name in enumerate(header)}
    relation = f"sheet_{next(_serial)}"
    connection.register(relation, pa.table(cells))
    return Export(path, relation, header)


def _cell(value: object) -> str | None:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value) or None


def _as_text(connection: sql.Connection, path: Path, relation: str) -> Export:
    original = sql.columns_of(connection, relation)
    header = _header(path, original)
    casts = ", ".join(f"{sql.name(old)}::VARCHAR AS {sql.name(new)}" for old, new in zip(original, header, strict=True))
    return Export(path, f"(SELECT {casts} FROM {relation})", header)


def _header(path: Path, cells: list[str]) -> list[str]:
    header = [cell.strip() or f"column {at}" for at, cell in enumerate(cells, start=1)]
    if not header:
        raise BadInput(f"{path}: the file is empty. Its first line must name the columns.")
    if len({name.casefold() for name in header}) < len(header):
        raise BadInput(f"{path}, line 1: two columns have the same name. The first line must name each column once.")
    return header


def _literal(path: Path) -> str:
    return sql.text(glob.escape(str(path)))
