"""A staged file is one export, read once and kept for every snapshot that includes it."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from campusgate.storage import digest, new_folder
from campusgate.warehouse import sql
from campusgate.warehouse.lineage import ExportLineage
from campusgate.warehouse.records import read_record
from campusgate.warehouse.retention import STAGED_FILES
from campusgate.warehouse.schema import UNNAMED
from campusgate.warehouse.snapshot import Load
from campusgate.warehouse.writing import save
from campusgate.workspace import Workspace

STAGED_FORMAT = 1
CONTENTS = "part.json"
KEYS = "keys.parquet"
NOTED = ("_voids", "_instructor")  # ids that one row gives of other rows, perhaps in other files


class StagedTable(BaseModel):
    """One file's rows for one table. Its files in the staged file's folder begin with `name`."""

    name: str
    input: int  # which of the staged file's exports it came from
    load: Load
    first: datetime | None = None
    last: datetime | None = None
    days: tuple[int, int] | None = None  # the first and last, of activity without times
    unnamed: bool = False  # some rows name no course
    repeats: bool = False  # some event's id occurs twice
    notes: list[str] = Field(default_factory=list)  # the kinds of its further files, such as those of NOTED
    lineage: ExportLineage | None = None  # none in activity that was kept from before lineage was recorded


class StagedContents(BaseModel):
    """The index of a staged file's folder, stored as `part.json`."""

    format: int = STAGED_FORMAT
    pieces: list[StagedTable] = Field(default_factory=list)
    marks: list[str] = Field(default_factory=list)  # what its format wants to remember
    revision: int = 1  # of the format that read it; 1 where that was not recorded


@dataclass(frozen=True)
class StagedFile:
    """One export's rows as Parquet, in a folder that never changes."""

    folder: Path
    contents: StagedContents

    @property
    def key(self) -> str:
        """The name of its folder, which is a digest of how it was made."""
        return self.folder.name

    @property
    def events(self) -> StagedTable | None:
        """Its table of activity, if it has one."""
        return next(
            (staged_table for staged_table in self.contents.pieces if staged_table.load.table == "activity"), None
        )

    def file(self, staged_table: StagedTable, kind: str = "rows") -> Path:
        """The path of one of a staged table's files; see `table_file`."""
        return table_file(self.folder, staged_table, kind)


def table_file(folder: Path, staged_table: StagedTable, kind: str = "rows") -> Path:
    """The path of one of a staged table's files.

    The kinds are rows, keys (a count for each student, term and course), quarantine, and those of NOTED.
    """
    return folder / f"{staged_table.name}.{kind}.parquet"


def find_staged(workspace: Workspace, key: str) -> StagedFile | None:
    """The staged file with this key, or None if the workspace has none."""
    folder = workspace.home / STAGED_FILES / key
    if not (folder / CONTENTS).exists():
        return None
    os.utime(folder)  # `purge` goes by last use
    return StagedFile(folder, read_record(StagedContents, folder / CONTENTS))


def staged_for(workspace: Workspace, recipe: Any, fill: Callable[[sql.Connection, Path], StagedContents]) -> StagedFile:
    """The staged file that `recipe` names. `fill` writes it, unless that was done before."""
    key = _key(recipe)
    if staged := find_staged(workspace, key):
        return staged
    with workspace.lock(f"part-{key[:2]}"):
        if staged := find_staged(workspace, key):
            return staged
        with new_folder(workspace.folder(STAGED_FILES) / key) as folder, bounded_connection(workspace) as connection:
            contents = fill(connection, folder)
            (folder / CONTENTS).write_text(contents.model_dump_json(), encoding="utf-8")
    return StagedFile(workspace.folder(STAGED_FILES) / key, contents)


def _key(recipe: Any) -> str:
    return digest([STAGED_FORMAT, recipe])[:32]


@contextmanager
def bounded_connection(workspace: Workspace) -> Iterator[sql.Connection]:
    """A connection that spills to disk early, so that memory does not grow with the export."""
    with sql.connect(spill_in=workspace.folder("scratch")) as connection:
        connection.execute("SET memory_limit = '2.5GB'; SET enable_external_file_cache = false")
        connection.execute("SET threads = least(current_setting('threads'), 8)")
        connection.execute("SET max_streaming_buffer_size = '16MB'")  # reading goes on while a row group is written
        yield connection


def summarise(connection: sql.Connection, folder: Path, staged_table: StagedTable) -> None:
    """Reduce a staged table of activity to what assembling a snapshot needs, so that its rows are not read again."""
    rows = sql.parquet([table_file(folder, staged_table)])
    has = set(sql.columns_of(connection, rows))
    staff = "bool_or(_staff)" if "_staff" in has else "false"
    aliases = "max(_aliases)" if "_aliases" in has else "NULL::VARCHAR"
    kept = f"{rows} WHERE _fate IS NULL"
    counted = f"count(*) AS _rows, {staff} AS _staff, {aliases} AS _aliases"
    keys = f"SELECT student_id, term, course, {counted} FROM {kept} GROUP BY 1, 2, 3"
    save(connection, keys, table_file(folder, staged_table, "keys"))
    if "time" in has:
        staged_table.first, staged_table.last = sql.row(connection, f"SELECT min(time), max(time) FROM {kept}")
    if "day" in has and staged_table.first is None:
        days = sql.row(connection, f"SELECT min(day), max(day) FROM {kept}")
        staged_table.days = None if None in days else days
    named = f"{sql.parquet([table_file(folder, staged_table, 'keys')])} WHERE course = {sql.text(UNNAMED)}"
    staged_table.unnamed = sql.scalar(connection, f"SELECT EXISTS (FROM {named})")


def all_keys(workspace: Workspace, staged_files: Sequence[StagedFile]) -> Path:
    """One file of keys for these staged files' activity. It is kept, so that a further day is added to it alone."""
    names = [staged.key for staged in staged_files]
    files = [staged.file(staged.events, "keys") for staged in staged_files if staged.events]
    if len(files) == 1:
        return files[0]

    def fill(connection: sql.Connection, folder: Path) -> StagedContents:
        sums = ((end, find_staged(workspace, _key(names[:end]))) for end in range(len(names) - 1, 1, -1))
        shorter = next(([staged.folder / KEYS, *files[end:]] for end, staged in sums if staged), files)
        counted = "sum(_rows)::BIGINT AS _rows, bool_or(_staff) AS _staff, max(_aliases) AS _aliases"
        keys = f"SELECT student_id, term, course, {counted} FROM {sql.parquet(shorter)} GROUP BY 1, 2, 3"
        save(connection, keys, folder / KEYS)
        return StagedContents()

    return staged_for(workspace, names, fill).folder / KEYS


def share(file: Path, target: Path) -> None:
    """A second name for a file that never changes, or a copy where the disk has no links."""
    try:
        os.link(file, target)
    except OSError:
        shutil.copyfile(file, target)


def share_rest(staged: StagedFile, folder: Path) -> None:
    """Complete an altered copy of a staged file with the files that it leaves as they were."""
    for file in staged.folder.glob("*.parquet"):
        if not (folder / file.name).exists():
            share(file, folder / file.name)
