"""Checks the ledger, and the workspace against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from campusgate.errors import Refused
from campusgate.ledger import Ledger, Record, Records
from campusgate.ledger.checkpoints import compare_with_checkpoint
from campusgate.ledger.events import Approved, Built, Rechecked, Rejected, Submitted, Voted
from campusgate.quality.profile_files import has_profile, profile_path
from campusgate.releases.approval import budget
from campusgate.releases.approval.binding import check_binding
from campusgate.releases.approval.signatures import is_authentic
from campusgate.releases.approval.standing import verify_approval
from campusgate.releases.history import code_stores
from campusgate.releases.history.kept_files import damaged_files
from campusgate.releases.release import Release
from campusgate.releases.upkeep.inclusion import read_included
from campusgate.workspace import Workspace


@dataclass(frozen=True)
class Verification:
    """How much was verified, and what is wrong with it, if anything."""

    entries: int
    releases: int
    problems: list[str]


class _RecordedRelease(Release):
    """A release as the verified entries have it, which spares a reading of the ledger for each of its files."""

    def __init__(self, record: Record, workspace: Workspace) -> None:
        super().__init__(record.id, workspace)
        self._record = record

    @property
    def record(self) -> Record:
        return self._record


def verify(workspace: Workspace | None = None, checkpoints: Sequence[Path] = ()) -> Verification:
    """Check the ledger and the workspace, and return the problems. `checkpoints` were kept outside the workspace."""
    workspace = workspace or Workspace()
    try:
        entries = Ledger(workspace).verify()
        for path in checkpoints:
            compare_with_checkpoint(entries, path, workspace)
    except Refused as problem:
        return Verification(0, 0, [str(problem)])
    records = Records().after(entries)
    problems = []
    for record in records:
        try:
            release = _RecordedRelease(record, workspace)
            _verify_release(release, record)
            verify_approval(release, record, records)
        except Refused as problem:
            problems.append(str(problem))
    return Verification(len(entries), len(records), problems)


def _lost_history(release: Release, record: Record) -> Iterator[Path]:
    """The missing or changed files that later releases are coded from or judged against, or will be once it leaves."""
    if record.may_have_left or record.state in {"awaiting_approval", "approved"}:
        yield from (release.folder / path for path in damaged_files(release, record))
        if code_stores.has_lost_codes(release, record):
            yield code_stores.store_of(release, record).path
    for charge in budget.charges([record]):
        if not budget.has_roster(charge, release.workspace):
            yield budget.roster_path(release.workspace, record.id)
    was_approved = record.has(Approved) and not record.has(Rejected)
    if was_approved and not has_profile(release.workspace, record.id, record.require(Built).profile):
        yield profile_path(release.workspace, record.id)


def _verify_release(release: Release, record: Record) -> None:
    if record.has(Submitted):
        check_binding(release, record)
    release.read_report()
    for gate in record.gates:
        release.result(gate)
    for recheck in record.all(Rechecked):
        release.later_policy(recheck.details.policy)
    if record.may_have_left:
        read_included(release, record)
    for entry in record.all(Voted):
        if not is_authentic(entry, record, release):
            raise Refused(f"Entry {entry.seq}, a vote on {release.id}, does not bear its reviewer's signature.")
    if lost := [path.relative_to(release.workspace.home).as_posix() for path in _lost_history(release, record)]:
        raise Refused(
            f"Later releases need these files of {release.id}, which are missing or changed: {', '.join(lost)}. "
            "Restore a backup."
        )
