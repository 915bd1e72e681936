"""Earlier attempts at a release, which its report lists, since trying many specs is a way to fish for a pass."""

from dataclasses import dataclass

import pyarrow as pa
from pyarrow import compute

from campusgate.gates.candidate import read_parquet
from campusgate.ledger import Record
from campusgate.ledger.events import Built, Ingested
from campusgate.ledger.states import spoken
from campusgate.releases.release import Release
from campusgate.reports.blocks import Table
from campusgate.warehouse.student_ids import comparable_ids

NONE = "none"
UNKNOWN = "not known"
NOBODY = pa.array([], pa.large_string())
MOST_COMPARED = 20  # the latest; older ones are listed without their students being read


@dataclass(frozen=True)
class Attempt:
    """An earlier release that may have been a try at the same thing."""

    record: Record
    students_in_common: str  # in words, since an exact count could show that one student came or went


def earlier_attempts(release: Release) -> list[Attempt]:
    """The releases requested before `release` that may be tries at the same thing, oldest first.

    They are those to the same recipient about any of the same students, whatever their names and files, and those
    under the same name or from the same exports. Students who cannot be compared are taken to be the same.
    A release that was approved and sent is no attempt.
    """
    record = release.record
    snapshot = record.require(Ingested).snapshot
    recipient_names = {release.spec.recipient, *release.spec.recipient_under(release.policy).formerly}

    def is_same_request(other: Record) -> bool:
        return other.request.name == record.request.name or other.snapshot == snapshot

    candidates = [
        other
        for other in release.ledger.records()
        if other.entries[0].seq < record.entries[0].seq
        and not other.delivered_to
        and (other.request.recipient in recipient_names or is_same_request(other))
    ]
    known: dict[str | None, pa.Array] = {}

    def students_of(one: Record) -> pa.Array:
        """Tries at one table have the same crosswalk, which is then read once."""
        built = one.last(Built)
        crosswalk = built.crosswalk if built else None
        if crosswalk not in known:
            known[crosswalk] = _students(Release(one.id, release.workspace)) if built else NOBODY
        return known[crosswalk]

    attempts = [Attempt(other, UNKNOWN) for other in candidates[:-MOST_COMPARED]]
    for other in candidates[-MOST_COMPARED:]:
        in_common = _in_common(students_of(record), students_of(other))
        if is_same_request(other) or in_common != NONE:
            attempts.append(Attempt(other, in_common))
    return attempts


def attempts_table(attempts: list[Attempt]) -> Table:
    """The report's table of `attempts`."""
    rows = [
        [
            attempt.record.id,
            attempt.record.entries[0].at[:10],
            attempt.record.request.recipient,
            attempt.students_in_common,
            spoken(attempt.record.state),
            ", ".join(attempt.record.blocking_gates),
        ]
        for attempt in attempts
    ]
    return Table(
        title="Earlier attempts: for this recipient and these students, under this name, or from these exports",
        header=["Release", "Requested", "Recipient", "Students in common", "State", "Blocked by"],
        rows=rows,
    )


def _students(release: Release) -> pa.Array:
    """The students behind a release's rows. None are known if it is synthetic, unbuilt, purged or damaged."""
    try:
        crosswalk = read_parquet(release.candidate.crosswalk)
    except (FileNotFoundError, ValueError):
        return NOBODY
    return pa.array(comparable_ids(crosswalk["student_id"]).unique(), NOBODY.type)


def _in_common(students: pa.Array, earlier: pa.Array) -> str:
    """How many of `students` were in the `earlier` release."""
    if not len(students) or not len(earlier):
        return UNKNOWN
    shared = len(students) if earlier is students else compute.sum(compute.is_in(students, earlier)).as_py()
    if not shared:
        return NONE
    return "most or all" if shared > len(students) / 2 else "some"
