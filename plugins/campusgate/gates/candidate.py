"""A built release on disk: the files that would leave, and what stays behind to explain them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from campusgate.disclosure import CROSSWALK
from campusgate.reports.blocks import Block
from campusgate.storage import read_stored

if TYPE_CHECKING:
    import pandas as pd

CANDIDATE_FORMAT = 1
CODE = "code"
DATASHEET = "datasheet.md"
NOTES_SHEET = "Notes"
PRIVATE = "private"


class OutgoingColumn(BaseModel):
    name: str
    meaning: str
    numeric: bool


class OutgoingFile(BaseModel):
    name: str
    rows: int
    columns: list[OutgoingColumn]
    sheet: str | None = None  # A workbook is listed once for each of its tables.
    shuffled: bool = True

    @property
    def title(self) -> str:
        return f"{self.name}, sheet {self.sheet}" if self.sheet else self.name


class Contents(BaseModel):
    format: int = CANDIDATE_FORMAT
    summary: str
    files: list[OutgoingFile]
    notes: list[str] = Field(default_factory=list)  # for the data sheet and the report
    details: list[Block] = Field(default_factory=list)  # for the report alone


@dataclass(frozen=True)
class Candidate:
    """A built release in its folder: the files that would leave, the crosswalk and the evidence."""

    folder: Path

    @property
    def outgoing(self) -> Path:
        """The only folder that may leave."""
        return self.folder / "candidate"

    @property
    def crosswalk(self) -> Path:
        return self.folder / CROSSWALK

    @property
    def private(self) -> Path:
        """The folder of the kind's `Evidence`."""
        return self.folder / PRIVATE

    @cached_property
    def contents(self) -> Contents:
        return Contents.model_validate(read_stored(self.folder / "contents.json", CANDIDATE_FORMAT))

    @property
    def tables(self) -> list[str]:
        """The names of the outgoing tables: those of the files without their endings, or of a workbook's sheets."""
        paths = [path for path in self.outgoing.iterdir() if path.name != DATASHEET]
        return sorted(name for path in paths for name in _tables_in(path))

    def read(self, table: str) -> "pd.DataFrame":
        """An outgoing table, from the bytes that would leave."""
        import pandas as pd

        (path,) = (path for path in self.outgoing.iterdir() if table in _tables_in(path))
        if path.suffix == ".parquet":
            return read_parquet(path)
        (file,) = (file for file in self.contents.files if file.name == path.name and file.sheet in {None, table})
        types = {column.name: "float" if column.numeric else "str" for column in file.columns}
        if file.sheet:
            return pd.read_excel(path, table, dtype=types, keep_default_na=False, na_values=[""], engine="openpyxl")
        return pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])

    def read_linked(self, table: str) -> tuple["pd.DataFrame", "pd.Series"]:
        """An outgoing table and the student behind each row, in an order that owes nothing to the random codes."""
        rows, keys = self.read_beside(table, read_parquet(self.crosswalk))
        return rows, keys["student_id"]

    def read_beside(self, table: str, keys: "pd.DataFrame") -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """An outgoing table in the order of `keys`, which has each code once, and the keys of each of its rows."""
        import numpy as np
        import pandas as pd
        import pyarrow as pa
        from pyarrow import compute

        rows = self.read(table)
        found = compute.index_in(*(pa.array(side[CODE], pa.large_string()) for side in (rows, keys)))
        if found.null_count:
            raise LookupError("a code is not in the crosswalk")
        position = np.asarray(found)
        order = position.argsort()
        if rows.shape[1] > 1 and (np.diff(position[order]) == 0).any():
            order = np.lexsort((pd.util.hash_pandas_object(rows.drop(columns=CODE), index=False), position))
        own_keys = keys.drop(columns=CODE).take(position[order])
        return rows.take(order).reset_index(drop=True), own_keys.reset_index(drop=True)


def read_parquet(path: Path) -> "pd.DataFrame":
    """A Parquet file. `pandas.read_parquet` prepares to read a folder of them, which takes longer than a small file."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        return file.read(use_threads=False).to_pandas(use_threads=False)


def _tables_in(path: Path) -> list[str]:
    if path.suffix != ".xlsx":
        return [path.stem]
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        return [name for name in book.sheet_names if name != NOTES_SHEET]
