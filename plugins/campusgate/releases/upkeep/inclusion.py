"""Which students a release drew on. The list holds keyed hashes, so it can outlive the data that `purge` removes."""

import hashlib
import json
from collections.abc import Callable

from campusgate.ledger import Record
from campusgate.ledger.events import Delivering, Ingested
from campusgate.releases.release import Release
from campusgate.storage import check_format, file_digest, write_text
from campusgate.workspace import Workspace

INCLUDED = "included.json"
INCLUDED_FORMAT = 1


def write_included(release: Release) -> str:
    """Returns the list's hash, for the ledger."""
    from campusgate.warehouse import sql
    from campusgate.warehouse.snapshot import Snapshot
    from campusgate.warehouse.student_ids import comparable_id_sql

    students = students_drawn_on(release)
    # A student who asks will give the id on their card, which need not be the one that the release went by.
    snapshot = Snapshot(release.workspace, release.record.require(Ingested).snapshot)
    with sql.connect(spill_in=release.workspace.folder("scratch")) as connection:
        aliases = f"SELECT alias FROM {snapshot.aliases(connection)} WHERE student_id IN ({students})"
        query = f"SELECT DISTINCT {comparable_id_sql('id')} FROM ({students} UNION {aliases})"
        ids = connection.execute(query).fetchall()
    hashed = _hasher(release)
    path = release.folder / INCLUDED
    write_text(path, json.dumps({"format": INCLUDED_FORMAT, "students": sorted(hashed(id) for (id,) in ids)}))
    return file_digest(path)


def students_drawn_on(release: Release) -> str:
    """SQL for the `id` of each real student behind a built release."""
    from campusgate.warehouse import sql

    listed = release.candidate.folder / release.built_disclosure.students
    return f"SELECT student_id::VARCHAR AS id FROM {sql.parquet([listed])}"


def count_students(release: Release) -> int:
    """How many real students a built release draws on."""
    from campusgate.warehouse import sql

    with sql.connect() as connection:
        return int(sql.scalar(connection, f"SELECT count(DISTINCT id) FROM ({students_drawn_on(release)})"))


def including(student: str, records: list[Record], workspace: Workspace) -> list[Record]:
    """The releases that may have left and drew on this student, however a spreadsheet has respelled the id."""
    from campusgate.warehouse import sql
    from campusgate.warehouse.aliases import spellings_of

    with sql.connect() as connection:
        ids = sql.scalar(connection, f"SELECT list(spelling) FROM {spellings_of([student], workspace)}")
    left = [(Release(record.id, workspace), record) for record in records if record.may_have_left]
    return [record for release, record in left if set(map(_hasher(release), ids)) & set(read_included(release, record))]


def is_in_exports(student: str, workspace: Workspace) -> bool:
    """Whether any snapshot that the workspace still holds knows a student by this id."""
    from campusgate.warehouse import sql
    from campusgate.warehouse.aliases import named_by
    from campusgate.warehouse.snapshot import MANIFEST, Snapshot

    manifests = workspace.home.glob(f"snapshots/[!.]*/{MANIFEST}")
    with sql.connect(spill_in=workspace.folder("scratch")) as connection:
        for manifest in sorted(manifests, key=lambda path: -path.stat().st_mtime):
            aliases = Snapshot(workspace, manifest.parent.name).aliases(connection)
            if sql.scalar(connection, f"SELECT EXISTS (FROM {named_by([student], aliases, workspace)})"):
                return True
    return False


def read_included(release: Release, record: Record) -> list[str]:
    """The keyed hashes of the students whom a delivery drew on. A missing or changed list is refused."""
    stored = json.loads(release.frozen(INCLUDED, record.require(Delivering).included))
    check_format(stored["format"], INCLUDED_FORMAT, release.folder / INCLUDED)
    return stored["students"]


def _hasher(release: Release) -> Callable[[object], str]:
    key = release.workspace.derive("included", release.id)
    return lambda student: hashlib.blake2b(str(student).encode(), key=key, digest_size=12).hexdigest()
