"""Where a table begins and ends among a file's rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from campusgate.errors import BadInput
from campusgate.sources.files import limits
from campusgate.sources.files.cells import belongs, is_value, numbers, patterned
from campusgate.sources.files.export import File, ReadOptions

Row = Sequence[str]
ROWS_SEEN = 60
MOST_SUBHEADINGS = 3
TOTALS = re.compile(r"((grand |sub-?)?totals?|sum)(:.*| \(?[\d.,]+\)?)?", re.IGNORECASE)
SUMMARY = re.compile(r"(average|mean|median|count):?", re.IGNORECASE)
RULED = re.compile(r"[-=]+")


def filled(row: Row) -> int:
    """How many of the row's cells are not blank."""
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The most common number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if filled(row))
    return max(widths.items(), key=lambda found: found[::-1], default=(0, 0))


def header_row(file: File, rows: Sequence[Row]) -> int:
    """The place of the row that names the columns, below any title, notes or row of group names."""
    places = [at for at, row in enumerate(rows[:ROWS_SEEN]) if filled(row)]
    if not places:
        raise BadInput(f"{file}: the file is empty. Its first line must name the columns.")
    width, _ = usual_width(rows[:ROWS_SEEN])
    fullest = max(filled(rows[at]) for at in places if len(rows[at]) == width)
    for at in places:
        row, count = rows[at], filled(rows[at])
        unnamed_index = not row[0].strip() and count == fullest - 1
        stands_apart = count <= 2 and (len(row) != width or at + 1 not in places or row[0].strip().endswith(":"))
        if count >= fullest or unnamed_index or not (2 * count <= fullest or stands_apart):
            return at if 2 * numbers(row) < count else places[0]
    return places[0]


def column_names(file: File, cells: Row, reading: ReadOptions, line: int = 1) -> list[str]:
    """A name for each cell of the header on `line`. Blank cells are named by their place."""
    if len(cells) > limits.COLUMNS:
        raise BadInput(f"{file}: has more than the limit of {limits.COLUMNS:,} columns.")
    names, seen = [], Counter[str]()
    for at, cell in enumerate(cells, start=1):
        name = cell.strip() or f"column {at}"
        seen[name.casefold()] += 1
        if (times := seen[name.casefold()]) > 1 and not reading.lenient:
            raise BadInput(f"{file}, line {line}: two columns have the same name. The header must name each once.")
        names.append(name if times == 1 else f"{name} [{times}]")
    return names


def refuse_subheading(file: File, header: Row, body: Mapping[int, Row]) -> None:
    """Units or further names below the header. `body` holds the first rows by their lines."""
    rows = {line: row for line, row in _whole(body, len(header)).items() if row != list(header)}
    if len(header) < 2 or len(rows) < 2:
        return
    line, (first, *rest) = min(rows), rows.values()
    # The next rows may be headings too.
    columns = list(zip(*rest[min(MOST_SUBHEADINGS - 1, len(rest) // 2) :], strict=True))
    recurs = any(is_value(cell) and cell == row[at] for row in rest for at, cell in enumerate(first))
    alien = not (recurs or any(map(belongs, first, columns))) and any(
        is_value(cell) and patterned(column) for cell, column in zip(first, columns, strict=True)
    )
    if alien or all(RULED.fullmatch(cell) for cell in first if cell):
        raise BadInput(
            f"{file}, line {line}: looks like units or a second header, and would be counted as a student's row. "
            "Remove it, or move it down if it is a student's."
        )


def refuse_footer(file: File, last: Row, width: int, body: Mapping[int, Row]) -> None:
    """Totals, or an average or a remark such as `900 rows selected` below a column of numbers or codes."""
    at, cell = next(((at, cell.strip()) for at, cell in enumerate(last) if cell.strip()), (0, ""))
    if width > 1 and TOTALS.fullmatch(cell):
        raise BadInput(f"{file}: the last row holds totals, and would be counted as a student's. Remove it.")
    if len(last) >= width > max(at, 1) and (SUMMARY.fullmatch(cell) or (filled(last) == 1 and " " in cell)):
        column = [row[at] for row in _whole(body, width).values() if filled(row) > 1 and row[at] != cell]
        if patterned(column) and not belongs(cell, column):
            raise BadInput(f"{file}: the last row holds a remark, and would be counted as a student's. Remove it.")


def _whole(rows: Mapping[int, Row], width: int) -> dict[int, list[str]]:
    return {at: [cell.strip() for cell in row[:width]] for at, row in rows.items() if len(row) >= width and filled(row)}
