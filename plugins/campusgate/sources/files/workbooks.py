"""Excel and OpenDocument workbooks."""

import itertools
import re
import zipfile
from functools import reduce
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from campusgate.characters import normalised_cell
from campusgate.errors import BadInput, suggestion
from campusgate.sources.files import layout, limits
from campusgate.sources.files.export import Export, File, ReadOptions, unreadable
from campusgate.warehouse import sql


def open_workbook(connection: sql.Connection, file: File, path: Path, reading: ReadOptions) -> Export:
    """One sheet of a workbook, as a table of text."""
    try:
        _check_size(file, path)
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
            rows = [[_cell(value) for value in row] for row in _sheet(file, book, reading).to_python()]
    except (CalamineError, zipfile.BadZipFile):
        raise unreadable(file) from None
    at = layout.header_row(file, rows)
    below = enumerate(rows[at + reading.header :], start=at + reading.header + 1)
    body = {line: row for line, row in below if any(row) and not (reading.header and row == rows[at] and len(row) > 1)}
    used = [place for place in range(len(rows[at])) if rows[at][place] or any(row[place] for row in body.values())]
    header = layout.column_names(file, [rows[at][place] if reading.header else "" for place in used], reading, at + 1)
    first = {line: [body[line][place] for place in used] for line in itertools.islice(body, layout.ROWS_SEEN)}
    if reading.header and not (reading.lenient or reading.totals):
        layout.refuse_subheading(file, header, first)
    if not reading.totals and (last := body.get(max(body, default=0))):
        layout.refuse_footer(file, [last[place] for place in used], len(header), first)
    empty = {"", *reading.missing}
    cells = [pa.array([None if row[at] in empty else row[at] for row in body.values()], pa.string()) for at in used]
    relation = f"sheet_{uuid4().hex}"
    connection.register(relation, pa.table(cells, names=header))
    return Export(file.place, relation, header)


def _sheet(file: File, book: CalamineWorkbook, reading: ReadOptions) -> Any:
    """The one named, or the only one that holds a table."""
    if reading.sheet:
        if reading.sheet not in book.sheet_names:
            raise BadInput(
                f"{file}: sheet: there is no {reading.sheet!r}; {suggestion(reading.sheet, book.sheet_names)}"
            )
        return book.get_sheet_by_name(reading.sheet, load_merged_cells=False)
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    used = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    tables = [sheet for sheet in used if sheet.width > 1 and sheet.height > 1 and reading.header] or used
    if len(tables) > 1:
        names = ", ".join(sheet.name for sheet in tables)
        raise BadInput(f"{file}: several sheets hold a table ({names}). Keep one, or name it as the source's `sheet`.")
    return tables[0]


def _check_size(file: File, path: Path) -> None:
    """A sheet is held whole in memory, empty cells and all."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(staged.file_size for staged in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise BadInput(f"{file}: unpacks past the limit of {limits.WORKBOOK_BYTES // limits.MB:,} MB. Save as CSV.")
        for staged in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(staged) as stream:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            width = reduce(lambda number, letter: 26 * number + letter - 64, corner[1], 0) if corner else 0
            if corner and width * int(corner[2]) > limits.WORKBOOK_CELLS:
                raise BadInput(f"{file}: a sheet spans more than {limits.WORKBOOK_CELLS:,} cells. Save it as CSV.")


def _cell(value: object) -> str:
    if isinstance(value, str):
        return normalised_cell(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
