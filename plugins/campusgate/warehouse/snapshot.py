"""An immutable copy of a spec's exports, with an account of every input row."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from pydantic import BaseModel, Field

from campusgate.errors import Refused
from campusgate.storage import check_format
from campusgate.warehouse import sql
from campusgate.warehouse.schema import STUDENT_TABLES, TABLES
from campusgate.workspace import Workspace

SNAPSHOT_FORMAT = 1
DATABASE = "snapshot.duckdb"
MANIFEST = "manifest.json"


class Load(BaseModel):
    """What became of one file's rows on their way into one table."""

    file: str
    table: str
    loaded: int
    skipped: dict[str, int] = Field(default_factory=dict)  # by rule
    quarantined: dict[str, int] = Field(default_factory=dict)  # by reason

    @property
    def rows(self) -> int:
        return self.loaded + sum(self.skipped.values()) + sum(self.quarantined.values())


class Manifest(BaseModel):
    format: int = SNAPSHOT_FORMAT
    created: datetime
    inputs: dict[str, str]  # file: SHA-256
    loads: list[Load]
    rows: dict[str, int]  # by canonical table


class Snapshot:
    def __init__(self, workspace: Workspace, id: str) -> None:
        self.workspace = workspace
        self.id = id
        self.folder = workspace.folder("snapshots") / id
        self.derived = workspace.home / "derived" / id  # what was computed from it, and can be computed again

    @cached_property
    def manifest(self) -> Manifest:
        if not self.folder.exists():
            raise Refused(f"Snapshot {self.id} is no longer in the workspace. Run the spec again.")
        manifest = Manifest.model_validate_json((self.folder / MANIFEST).read_bytes())
        check_format(manifest.format, SNAPSHOT_FORMAT, self.folder)
        return manifest

    @contextmanager
    def connect(self, without_students: Collection[str] = ()) -> Iterator[sql.Connection]:
        """A scratch database in which the canonical tables are read-only views."""
        with sql.connect(spill_in=self.workspace.folder("scratch")) as connection:
            connection.execute(f"ATTACH {sql.text(self.folder / DATABASE)} AS snapshot (READ_ONLY)")
            connection.execute("CREATE TABLE left_out AS SELECT unnest(?::VARCHAR[]) AS id", [list(without_students)])
            for table in TABLES:
                keep = "student_id NOT IN (FROM left_out)" if without_students and table in STUDENT_TABLES else "true"
                connection.execute(f"CREATE VIEW {table} AS FROM snapshot.{table} WHERE {keep}")
            yield connection
