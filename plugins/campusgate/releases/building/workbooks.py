"""Writes a release's tables as one workbook, with a sheet for each and a last sheet of notes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from campusgate.analyses.tables import TOTAL
from campusgate.errors import BadInput
from campusgate.gates.candidate import NOTES_SHEET, OutgoingColumn, OutgoingFile

WIDEST = 50  # characters
BOLD = Font(bold=True)
HEADER_FILL = PatternFill("solid", fgColor="DCE6F1")
EMPTY_FILL = PatternFill("solid", fgColor="EDEDED")


def write_workbook(
    tables: Mapping[str, pd.DataFrame], path: Path, meanings: Mapping[str, str], notes: Sequence[str]
) -> list[OutgoingFile]:
    """Write the workbook, and describe each table's sheet. A sheet's first row is its header."""
    book = Workbook()
    book.remove(book.worksheets[0])
    book.properties.creator = None
    described = []
    for name, table in tables.items():
        _fill(book.create_sheet(name), table)
        columns = [
            OutgoingColumn(name=str(header), meaning=meanings[str(header)], numeric=column.dtype.kind in "iuf")
            for header, column in table.items()
        ]
        described.append(OutgoingFile(name=path.name, sheet=name, rows=len(table), columns=columns, shuffled=False))

    sheet = book.create_sheet(NOTES_SHEET)
    sheet.column_dimensions["A"].width = 120
    headers = dict.fromkeys(str(header) for table in tables.values() for header in table)
    lines = ["An empty figure is shaded grey.", *notes, *(f"{header}: {meanings[header]}." for header in headers)]
    _write_text(sheet.cell(1, 1), "Notes on the tables").font = BOLD
    for row, line in enumerate(lines, start=2):
        _write_text(sheet.cell(row, 1), line.replace("`", "")).alignment = Alignment(wrap_text=True, vertical="top")
    for sheet in book:
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.fitToHeight = 0  # one page wide, and as many long as it takes
    book.save(path)
    return described


def _fill(sheet: Worksheet, table: pd.DataFrame) -> None:
    is_total = (table.select_dtypes(exclude="number") == TOTAL).any(axis=1)
    for at, (name, column) in enumerate(table.items(), start=1):
        header = _write_text(sheet.cell(1, at), str(name))
        header.font = BOLD
        header.fill = HEADER_FILL
        numeric = column.dtype.kind in "iuf"
        if numeric:
            header.alignment = Alignment(horizontal="right")
        for row, (value, total) in enumerate(zip(column, is_total, strict=True), start=2):
            cell = sheet.cell(row, at)
            if numeric:
                _write_number(cell, value, _number_format(str(name), column))
            elif pd.notna(value):
                _write_text(cell, value)
            if total:
                cell.font = BOLD
        longest = max([len(str(name)), 8, *([] if numeric else map(len, column.dropna()))])
        sheet.column_dimensions[get_column_letter(at)].width = min(longest, WIDEST) + 4
    sheet.freeze_panes = "A2"
    sheet.print_title_rows = "1:1"
    sheet.auto_filter.ref = sheet.dimensions


def _write_text(cell: Cell, text: str) -> Cell:
    if ILLEGAL_CHARACTERS_RE.search(text):
        raise BadInput("release.format: a label holds a control character, which a workbook cannot. Use `parquet`.")
    cell.value = text
    # Otherwise text that begins with `=` is stored as a formula, and `#N/A` as an error.
    cell.data_type = "s"
    cell.quotePrefix = text.lstrip().startswith(("=", "+", "-", "@"))
    return cell


def _write_number(cell: Cell, value: float, number_format: str) -> None:
    if pd.isna(value):
        cell.fill = EMPTY_FILL
    else:
        cell.value = float(value)
        cell.number_format = number_format


def _number_format(name: str, column: pd.Series) -> str:
    if column.dtype.kind in "iu":
        return "#,##0"
    if name.endswith(("_mean", "_median")):
        return "#,##0.00"
    return "0.0%" if name.endswith("_rate") else "General"
