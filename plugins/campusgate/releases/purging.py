"""Removes students' data that is past its retention. The ledger, the reports and what audits need all stay."""

import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from campusgate.config import Limits, Policy, Recipient, load_policy
from campusgate.errors import withholding_values
from campusgate.ledger import Ledger, Record
from campusgate.ledger.states import REMARKS
from campusgate.releases.release import Release
from campusgate.workspace import Workspace

# Later releases to the same recipient are judged together with these, since the recipient may still hold them.
ADDS_UP = {"built/candidate", "built/crosswalk.parquet", "built/private/keys.parquet", "built/private/recoding.json"}


@dataclass
class Purge:
    removed: list[str] = field(default_factory=list)  # within the workspace
    bytes: int = 0
    abandoned: list[str] = field(default_factory=list)  # releases whose checks were never finished


def purge(workspace: Workspace | None = None, *, dry_run: bool = False) -> Purge:
    workspace, done = workspace or Workspace(), Purge()

    def remove(path: Path) -> None:
        done.removed.append(path.relative_to(workspace.home).as_posix())
        done.bytes += sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
        if not dry_run:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    with withholding_values(), workspace.lock("decisions"):
        policy, kept = load_policy(workspace), set()
        for record in Ledger(workspace).records():
            release = Release(record.id, workspace)
            if not _is_due(record, policy):
                kept.add(record.last("ingested").get("snapshot"))
                continue
            if record.state == "checking":
                done.abandoned.append(record.id)
            paths = _student_data(release, record)
            if not dry_run:
                _record(release, record, paths)
            for path in paths:
                remove(release.folder / path)
    return done


def _is_due(record: Record, policy: Policy) -> bool:
    limits = _limits(record, policy)
    steps = [entry for entry in record.entries if entry.event not in REMARKS]
    ended = record.expires if record.state == "expired" else steps[-1].time
    idle_days = (datetime.now(UTC) - ended) / timedelta(days=1)
    if record.state == "checking":
        return idle_days >= max(limits.retention_days, limits.expires_days)
    return not record.is_pending and idle_days >= limits.retention_days


def _limits(record: Record, policy: Policy) -> Limits:
    return policy.limits.overridden_by(policy.recipients.get(record.request["recipient"], Recipient()).limits)


def _student_data(release: Release, record: Record) -> list[str]:
    candidate = release.candidate
    found = [
        candidate.outgoing,
        candidate.crosswalk,
        *sorted(candidate.private.glob("*")),
        *release.folder.glob(".partial-*"),
        release.folder / "opt_outs.json",
    ]
    paths = [path.relative_to(release.folder).as_posix() for path in found if path.exists()]
    held = record.may_have_left and record.request["kind"] != "pathways"
    return [path for path in paths if not (held and path in ADDS_UP)]


def _record(release: Release, record: Record, paths: list[str]) -> None:
    """The ledger hears first, so that a purge that is cut short leaves nothing missing without a reason."""
    release.note_expiry()
    if record.state == "checking":
        release.note("blocked", error="Its checks were never finished. Run the spec again.")
    if new := [path for path in paths if path not in record.purged]:
        release.note("purged", paths=new)
