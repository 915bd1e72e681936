"""The budget of differential privacy: how much epsilon and delta the ledger shows against each student.

An approval reserves a release's epsilon, publication spends it, and rejection or expiry gives it back. Both checks
run under the lock that votes and deliveries share, so two releases cannot each take the last of it.
"""

import hmac
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from campusgate.config import Spec
from campusgate.config.kinds.pathways import MOST_DELTA, PathwaysOptions
from campusgate.config.model import fold
from campusgate.errors import Refused
from campusgate.ledger import Record
from campusgate.releases.release import Release
from campusgate.storage import check_format, digest, file_digest, write_text

COHORT = "cohort"  # the private table of every student whom a private release read
ROSTER_FORMAT = 1
ROUNDING = 1e-9
STILL_KNOWN = 0.9  # of an earlier release's students


@dataclass(frozen=True)
class Charge:
    release: str
    epsilon: float
    delta: float
    spent: bool  # else reserved
    numbering: str  # a digest of where its student ids came from
    roster: str  # the SHA-256 of the file of its students' keyed hashes


class Taken(NamedTuple):
    epsilon: float
    delta: float


def charges(records: list[Record]) -> list[Charge]:
    """What stands against the budget. A delivery that may have happened counts as spent."""
    return [
        Charge(release=record.id, spent=record.may_have_left, **record.last("approved")["budget"])
        for record in records
        if "budget" in record.last("approved") and (record.may_have_left or record.state == "approved")
    ]


def reserve(release: Release) -> dict[str, Any]:
    """Refuse a release that the budget cannot bear; else the details for its `approved` entry."""
    options = _private_options(release)
    if options is None:
        return {}
    student_ids = list(release.candidate.read_private(COHORT)["student_id"])
    if reason := shortfall(release, options, committed(release, student_ids)):
        raise Refused(reason)
    path = _roster_path(release, release.id)
    write_text(path, "\n".join([f"format {ROSTER_FORMAT}", *sorted(_hashed(release, student_ids))]))
    charge = {"epsilon": options.epsilon, "delta": options.delta, "numbering": _numbering(release.spec)}
    return {"budget": charge | {"roster": file_digest(path)}}


def check_reserved(release: Release) -> None:
    """Refuse to deliver a private release unless its epsilon is reserved."""
    if _private_options(release) and release.id not in {charge.release for charge in charges(release.ledger.records())}:
        raise Refused(f"The ledger holds no reservation of epsilon for {release.id}. Run the spec again.")


def committed(release: Release, student_ids: list[str]) -> Taken:
    """The most that other releases have spent or reserved on any one of these students."""
    others = [charge for charge in charges(release.ledger.records()) if charge.release != release.id]
    if not others:
        return Taken(0, 0)
    with release.case().snapshot.connect() as connection:
        known = _hashed(release, list(connection.execute("SELECT student_id FROM students").df()["student_id"]))
    students = _hashed(release, student_ids)
    epsilons, deltas = dict.fromkeys(students, 0.0), dict.fromkeys(students, 0.0)
    for charge in others:
        for student in _among(charge, release, students, known):
            epsilons[student] += charge.epsilon
            deltas[student] += charge.delta
    return Taken(*(max(totals.values(), default=0) for totals in (epsilons, deltas)))


def shortfall(release: Release, options: PathwaysOptions, taken: Taken) -> str:
    """Why a private release does not fit into what is left; empty if it does."""
    limit = release.spec.limits_under(release.policy).epsilon_budget
    for name, whole in (("epsilon", limit), ("delta", MOST_DELTA)):
        needed, left = getattr(options, name), max(whole - getattr(taken, name), 0)
        if needed > left + ROUNDING * whole:
            return (
                f"Release {release.id} needs {needed:g} of {name}, and {left:g} is left of its students' budget of "
                f"{whole:g}. Lower `{name}`, or reject an approved release that has not been sent."
            )
    return ""


def _private_options(release: Release) -> PathwaysOptions | None:
    options = release.spec.release
    return options if isinstance(options, PathwaysOptions) and options.epsilon is not None else None


def _among(charge: Charge, release: Release, students: set[str], known: set[str]) -> set[str]:
    """Those of `students` whom a charge may concern: all of them, unless its roster shows otherwise."""
    path = _roster_path(release, charge.release)
    if charge.numbering == _numbering(release.spec) and path.exists() and file_digest(path) == charge.roster:
        header, *hashes = path.read_text().splitlines()
        check_format(int(header.removeprefix("format ")), ROSTER_FORMAT, path)
        roster = set(hashes)
        # Ids that differ prove nothing unless these exports still know the earlier students by their old ids.
        if len(roster & known) >= STILL_KNOWN * len(roster):
            return students & roster
    return students


def _numbering(spec: Spec) -> str:
    """Ids can be compared only if they were read alike. Else naming another id column would buy a fresh budget."""
    ways = set()
    for source in spec.sources:
        header = [list(map(fold, headers)) for name, headers in source.columns.items() if fold(name) == "student_id"]
        ways.add(digest([header, source.model_dump(mode="json", include={"format", "query", "layout", "ids"})]))
    return digest(sorted(ways))


def _hashed(release: Release, student_ids: list[str]) -> set[str]:
    key = release.workspace.derive("budget")
    plain = (student.strip().casefold().lstrip("0") for student in student_ids)
    return {hmac.digest(key, student.encode(), "sha256")[:10].hex() for student in plain}


def _roster_path(release: Release, id: str) -> Path:
    """Outside the release's folder, since the budget outlives a purge."""
    return release.workspace.folder("budget") / f"{id}.txt"
