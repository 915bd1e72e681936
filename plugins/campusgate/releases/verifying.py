"""Checks the ledger, and the workspace against it."""

from dataclasses import dataclass

from campusgate.errors import Refused
from campusgate.ledger import Ledger, Record
from campusgate.releases.binding import check_binding
from campusgate.releases.release import Release
from campusgate.releases.voting import is_authentic
from campusgate.workspace import Workspace


@dataclass(frozen=True)
class Verification:
    entries: int
    releases: int
    problems: list[str]


def verify(workspace: Workspace | None = None) -> Verification:
    workspace = workspace or Workspace()
    try:
        records = Ledger(workspace).records()
    except Refused as problem:
        return Verification(0, 0, [str(problem)])
    problems = []
    for record in records:
        try:
            _verify_release(Release(record.id, workspace), record)
        except Refused as problem:
            problems.append(str(problem))
    return Verification(sum(len(record.entries) for record in records), len(records), problems)


def _verify_release(release: Release, record: Record) -> None:
    if record.all("submitted"):
        check_binding(release, record)
    for entry in record.all("voted"):
        if not is_authentic(entry, record, release.policy):
            raise Refused(f"Entry {entry.seq}, a vote on {release.id}, does not bear its reviewer's signature.")
