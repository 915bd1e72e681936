"""Checks the ledger, and the workspace against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from campusgate.errors import Refused
from campusgate.ledger import Ledger, Record
from campusgate.ledger.checkpoints import compare_with_checkpoint
from campusgate.ledger.record import by_release
from campusgate.releases.approval.binding import check_binding, check_candidate
from campusgate.releases.approval.voting import is_authentic
from campusgate.releases.release import Release
from campusgate.releases.upkeep.inclusion import read_included
from campusgate.releases.upkeep.purging import kept_for_good
from campusgate.workspace import Workspace


@dataclass(frozen=True)
class Verification:
    entries: int
    releases: int
    problems: list[str]


def verify(workspace: Workspace | None = None, checkpoints: Sequence[Path] = ()) -> Verification:
    """`checkpoints` are those that were kept outside the workspace."""
    workspace = workspace or Workspace()
    try:
        entries = Ledger(workspace).verify()
        for path in checkpoints:
            compare_with_checkpoint(entries, path, workspace)
    except Refused as problem:
        return Verification(0, 0, [str(problem)])
    records, problems = by_release(entries), []
    for record in records:
        try:
            _verify_release(Release(record.id, workspace), record)
        except Refused as problem:
            problems.append(str(problem))
    return Verification(len(entries), len(records), problems)


def _verify_release(release: Release, record: Record) -> None:
    if record.all("submitted"):
        check_binding(release, record)
    release.read_report()
    for gate in record.gates:
        release.result(gate)
    if needed := kept_for_good(record):
        if lost := [path for path in needed if not (release.folder / path).exists()]:
            raise Refused(f"{release.id} has lost {', '.join(lost)}, which later releases need. Restore a backup.")
        check_candidate(release)
    if record.may_have_left:
        read_included(release, record)
    for entry in record.all("voted"):
        if not is_authentic(entry, record, release):
            raise Refused(f"Entry {entry.seq}, a vote on {release.id}, does not bear its reviewer's signature.")
