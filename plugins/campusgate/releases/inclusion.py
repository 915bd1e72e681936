"""Which students a release drew on. The list holds keyed hashes, so it can outlive the data that `purge` removes."""

import hashlib
import json
from collections.abc import Callable

from campusgate.ledger import Record
from campusgate.releases.release import Release
from campusgate.storage import check_format, file_digest, write_text

INCLUDED = "included.json"
INCLUDED_FORMAT = 1


def write_included(release: Release) -> str:
    """Returns the list's hash, for the ledger."""
    import pyarrow.parquet as pq

    from campusgate.warehouse.snapshot import ALIASES, Snapshot

    # Synthetic rows are nobody's, so such a release lists the real students that its model learned from.
    paths = [release.candidate.crosswalk, release.candidate.private / "students.parquet"]
    tables = (pq.read_table(path, columns=["student_id"]) for path in paths if path.exists())
    students = next((set(table["student_id"].to_pylist()) for table in tables if len(table)), set())
    # A student who asks will give the id on their card, which need not be the one that the release went by.
    aliases = pq.read_table(Snapshot(release.workspace, release.record.last("ingested")["snapshot"]).folder / ALIASES)
    pairs = zip(aliases["student_id"].to_pylist(), aliases["alias"].to_pylist(), strict=True)
    students |= {alias for student, alias in pairs if student in students}
    path = release.folder / INCLUDED
    write_text(path, json.dumps({"format": INCLUDED_FORMAT, "students": sorted(map(_hasher(release), students))}))
    return file_digest(path)


def includes(release: Release, record: Record, student: str) -> bool:
    return _hasher(release)(student) in read_included(release, record)


def read_included(release: Release, record: Record) -> list[str]:
    stored = json.loads(release.frozen(INCLUDED, record.last("delivering")["included"]))
    check_format(stored["format"], INCLUDED_FORMAT, release.folder / INCLUDED)
    return stored["students"]


def _hasher(release: Release) -> Callable[[object], str]:
    key = release.workspace.derive("included", release.id)
    return lambda student: hashlib.blake2b(
        str(student).strip().casefold().encode(), key=key, digest_size=12
    ).hexdigest()
