"""Hierarchies in ARX's format: a line for each value, coarser rightwards, as in `19;18-19;18-24;*`."""

import csv
import io
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from campusgate.characters import normalised_cell
from campusgate.config.model import LocalPath, is_frozen
from campusgate.errors import BadInput

ANY = "*"
MAX_BYTES = 50_000_000
MOST_LEVELS = 20

# Each value's labels, from the value itself to one that covers every value. None is a missing value.
Hierarchy = dict[str | None, tuple[str | None, ...]]


def read_hierarchy(path: Path) -> Hierarchy:
    """A line that begins with an empty cell is for missing values. Errors name lines, since values may be rare."""
    lines = _lines(path)
    if not lines:
        raise BadInput(f"{path}: the hierarchy is empty. Give a line for each value, such as `19;18-19;18-24;*`.")
    first, width = next((number, len(cells)) for number, cells in lines.items())
    if width > MOST_LEVELS:
        raise BadInput(f"{path}, line {first}: more than {MOST_LEVELS} levels. Give each value a line of its own.")
    parents: dict[tuple[int, str], tuple[str, int]] = {}
    for number, cells in lines.items():
        if len(cells) != width or (cells[0] and not all(cells)):
            raise BadInput(f"{path}, line {number}: every line needs {width} labels, as line {first} has.")
        for level in range(width - 1):
            parent, line = parents.setdefault((level, cells[level]), (cells[level + 1], number))
            if parent != cells[level + 1]:
                raise BadInput(
                    f"{path}, lines {line} and {number}: the label in column {level + 1} has two different parents. "
                    "Give it one."
                )
    rooted = width > 1 and len({cells[-1] for cells in lines.values()}) == 1
    return {
        cells[0] or None: (*(cell or None for cell in cells), *([] if rooted else [ANY])) for cells in lines.values()
    }


def _checked(path: Path, info: ValidationInfo) -> Path:
    """Read when the spec is, so that a fault shows before any export is. A frozen spec outlives the file."""
    if info.context and not is_frozen(info):
        read_hierarchy(path)
    return path


HierarchyFile = Annotated[LocalPath, AfterValidator(_checked)]


def _lines(path: Path) -> dict[int, list[str]]:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path}: no such hierarchy file, or one over {MAX_BYTES:,} bytes. Check the path.")
        text = path.read_text(encoding="utf-8-sig")
        separator = next((mark for mark in ";\t," if mark in text.lstrip().partition("\n")[0]), ";")
        rows = (list(map(normalised_cell, cells)) for cells in csv.reader(io.StringIO(text), delimiter=separator))
        if "\0" not in text:
            lines = {number: cells for number, cells in enumerate(rows, start=1) if any(cells) and cells[0] != "sep="}
            used = {at for cells in lines.values() for at, cell in enumerate(cells) if cell}
            return {number: [cell for at, cell in enumerate(cells) if at in used] for number, cells in lines.items()}
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
    except (UnicodeError, csv.Error):
        pass
    raise BadInput(f"{path}: not UTF-8 text. Save the hierarchy as CSV UTF-8.")
