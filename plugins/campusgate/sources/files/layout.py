"""Where a table begins and ends among a file's rows."""

import re
from collections import Counter
from collections.abc import Sequence

from campusgate.errors import BadInput
from campusgate.sources.files import limits
from campusgate.sources.files.export import File, Reading

Row = Sequence[str]
ROWS_SEEN = 60
TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def filled(row: Row) -> int:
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
            numbers = sum(bool(re.fullmatch(r"[-\d.,/: ]+", cell)) for cell in row)
            return at if 2 * numbers < count else places[0]
    return places[0]


def column_names(file: File, cells: Row, reading: Reading, line: int = 1) -> list[str]:
    if len(cells) > limits.COLUMNS:
        raise BadInput(f"{file}: has more than the limit of {limits.COLUMNS:,} columns.")
    names, seen = [], Counter[str]()
    for at, cell in enumerate(cells, start=1):
        name = cell.strip() or f"column {at}"
        seen[name.casefold()] += 1
        if (times := seen[name.casefold()]) > 1 and not reading.repeated_names:
            raise BadInput(f"{file}, line {line}: two columns have the same name. The header must name each once.")
        names.append(name if times == 1 else f"{name} [{times}]")
    return names


def refuse_totals(file: File, last: Row) -> None:
    if TOTALS.fullmatch(next((cell.strip() for cell in last if cell.strip()), "")):
        raise BadInput(f"{file}: the last row holds totals, and would be counted as a student's. Remove it.")
