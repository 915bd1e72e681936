"""An immutable copy of a spec's exports, with an account of every input row."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from pydantic import BaseModel, Field

from campusgate.errors import Refused
from campusgate.warehouse import sql
from campusgate.warehouse.aliases import all_aliases, named_by
from campusgate.warehouse.records import read_record
from campusgate.warehouse.row_status import RowStatus
from campusgate.warehouse.schema import STUDENT_TABLES, TABLES
from campusgate.workspace import Workspace

SNAPSHOT_FORMAT = 1
MANIFEST = "manifest.json"
QUARANTINE = "quarantine.csv"
ALIASES = "aliases.parquet"  # every other id by which the exports know a student
HASHED_ALIASES = "hashed_aliases.parquet"  # the same for ids in columns that are not loaded, if there are any
BOOKKEEPING = (
    "_fate",  # the row status, which is NULL for a row that was loaded
    "_raw",
    "_event",
    "_staff",
    "_aliases",
    "_voids",
    "_instructor",
    "_word",
    "_load",
    "_row",
    "_source",
)


class Load(BaseModel):
    """What became of one file's rows on their way into one table."""

    file: str
    table: str
    loaded: int
    skipped: dict[str, int] = Field(default_factory=dict)  # by rule
    quarantined: dict[str, int] = Field(default_factory=dict)  # by reason

    @property
    def rows(self) -> int:
        """How many rows were read, whatever their status."""
        return self.loaded + sum(self.skipped.values()) + sum(self.quarantined.values())

    @property
    def quarantined_share(self) -> float:
        """Of the rows that were wanted: a log's background calls must not dilute its bad rows."""
        bad = sum(self.quarantined.values())
        return bad / max(self.loaded + bad + self.rows_with(RowStatus.REPEATED), 1)

    def rows_with(self, status: RowStatus) -> int:
        """How many of the file's rows have this status."""
        counts = self.quarantined if status.is_fault else self.skipped
        return counts.get(status, 0)

    def set_aside(self, rows: int, why: str, *, fault: bool) -> None:
        """Count `rows` that were loaded as quarantined if they are a `fault`, and otherwise as skipped."""
        counts = self.quarantined if fault else self.skipped
        counts[why] = counts.get(why, 0) + rows
        self.loaded -= rows


class Match(BaseModel):
    """How many of one source's people were found in an id mapping, or among the students."""

    source: str
    against: str
    people: int
    matched: int


class Activity(BaseModel):
    """One source's activity. Snapshots share its files, so what depends on other files is applied on reading."""

    source: int  # its place in the spec
    first: datetime | None
    last: datetime | None
    files: list[str]
    filtered: bool  # the files hold rows that were set aside
    placement: str | None  # a file that gives each student, term and course that is kept its final name


class Manifest(BaseModel):
    """A snapshot's account of its inputs and rows."""

    format: int = SNAPSHOT_FORMAT
    created: datetime
    inputs: dict[str, str]  # file: SHA-256
    loads: list[Load]
    rows: dict[str, int]  # by canonical table
    expected: list[str]  # the tables that the sources set out to fill
    activity: list[Activity]
    numbered: bool = False  # some students had no ids, and were numbered by row
    revisions: dict[str, int] = Field(default_factory=dict)  # of the formats that were read, where past the first
    partly_known: int = 0  # people whose other ids were not read from files that have since gone
    unread: list[str] = Field(default_factory=list)  # files of the exports that their format has no use for
    matches: list[Match]
    doubts: list[str]  # for the reviewers to judge

    @property
    def first(self) -> datetime | None:
        """The time of the earliest event, if any has a time."""
        return min((activity.first for activity in self.activity if activity.first), default=None)

    @property
    def last(self) -> datetime | None:
        """The time of the latest event, if any has a time."""
        return max((activity.last for activity in self.activity if activity.last), default=None)


class Snapshot:
    """The canonical tables that one set of exports gave. They never change."""

    def __init__(self, workspace: Workspace, id: str) -> None:
        self.workspace = workspace
        self.id = id
        self.folder = workspace.folder("snapshots") / id
        self.derived = workspace.home / "derived" / id  # what was computed from it, and can be computed again

    @cached_property
    def manifest(self) -> Manifest:
        """Its manifest. A snapshot that was purged is refused."""
        if not self.folder.exists():
            raise Refused(f"Snapshot {self.id} is no longer in the workspace. Run the spec again.")
        return read_record(Manifest, self.folder / MANIFEST)

    @contextmanager
    def connect(self, without_students: Collection[str] = ()) -> Iterator[sql.Connection]:
        """A scratch database in which the canonical tables are read-only views.

        `left_out` lists the students whom `without_students` names, by any of their ids, however a spreadsheet or a
        typist has respelled it, and `opt_outs_found` pairs each of those ids (`listed`) with its `student_id`.
        """
        relations = self.tables()
        relations["activity"] = self._activity()
        with sql.connect(spill_in=self.workspace.folder("scratch")) as connection:
            nobody = "(SELECT NULL::VARCHAR AS listed, NULL::VARCHAR AS student_id WHERE false)"
            found = named_by(without_students, self.aliases(connection), self.workspace) if without_students else nobody
            connection.execute(f"CREATE TABLE opt_outs_found AS FROM {found}")
            connection.execute("CREATE TABLE left_out AS SELECT DISTINCT student_id AS id FROM opt_outs_found")
            for table, relation in relations.items():
                keep = "student_id NOT IN (FROM left_out)" if without_students and table in STUDENT_TABLES else "true"
                connection.execute(f"CREATE VIEW {table} AS FROM {relation} WHERE {keep}")
            yield connection

    def aliases(self, connection: sql.Connection) -> str:
        """SQL for every id (`alias`) by which the exports know each `student_id`, that id included."""
        hashed = self.folder / HASHED_ALIASES
        recorded = sql.parquet([self.folder / ALIASES, *([hashed] if hashed.exists() else [])])
        return all_aliases(connection, recorded, self.tables())

    def tables(self) -> dict[str, str]:
        """SQL for each table but activity, by name. One that did not exist when the snapshot was made has no rows."""
        return {
            table: sql.parquet([self.folder / f"{table}.parquet"]) if table in self.manifest.rows else shape.empty
            for table, shape in TABLES.items()
        }

    def _activity(self) -> str:
        key = TABLES["activity"].key
        selects = [TABLES["activity"].empty]
        for activity in self.manifest.activity:
            files = sql.parquet((self.folder / name for name in activity.files), "union_by_name = true")
            rows = f"(SELECT {public_columns()} FROM {files} {'WHERE _fate IS NULL' if activity.filtered else ''})"
            if activity.placement:
                same = " AND ".join(f"placed.own_{column} = own.{column}" for column in key)
                rows = (
                    f"(SELECT own.* REPLACE ({', '.join(f'placed.{column} AS {column}' for column in key)}) "
                    f"FROM {rows} AS own JOIN {sql.parquet([self.folder / activity.placement])} AS placed ON {same})"
                )
            selects.append(rows)
        return f"({' UNION ALL BY NAME '.join(selects)})"


def public_columns() -> str:
    """SQL that selects every column but the loader's bookkeeping."""
    return f"COLUMNS(lambda name: name NOT IN ({sql.texts(BOOKKEEPING)}))"
