"""Standing approvals: votes that also cover a release's later editions, until a date.

None is stored as such. One follows from the signed votes of an approved release, so each use checks those again.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from campusgate.config import Policy, load_policy
from campusgate.errors import BadInput, Refused
from campusgate.gates.candidate import Contents
from campusgate.ledger import Entry, Record, Records
from campusgate.ledger.events import (
    Approved,
    Built,
    Delivering,
    HeldForVotes,
    Rejected,
    Revoked,
    SignedApproval,
    Submitted,
    Voted,
)
from campusgate.releases.approval import budget
from campusgate.releases.approval.signatures import approvals_needed, counted_votes, is_authentic, is_requester
from campusgate.releases.approval.terms import Relocation, changed_terms
from campusgate.releases.approval.worsening import what_is_worse
from campusgate.releases.history.kept_files import CONTENTS
from campusgate.releases.release import Release

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StandingApproval:
    """The votes on one release that cover its later editions, and the last day on which enough of them do."""

    release: str
    votes: list[Entry[Voted]]
    until: date

    @property
    def reference(self) -> SignedApproval:
        """How the ledger and a manifest name it."""
        signatures = {entry.actor: entry.details.signature for entry in self.votes}
        return SignedApproval(release=self.release, signatures=signatures, until=self.until.isoformat())


def today() -> date:
    """The day in UTC, by which standing approvals end."""
    return datetime.now(UTC).date()


def latest_day(record: Record, policy: Policy) -> date | None:
    """The last day that a vote cast today may stand until; None if `policy` allows this recipient no such vote."""
    days = _standing_days(record, policy)
    return today() + timedelta(days=days) if days else None


def check_until(until: date, record: Record, policy: Policy) -> None:
    """Raise BadInput unless a vote cast today may stand until that day."""
    latest = latest_day(record, policy)
    if latest is None:
        raise BadInput(f"The policy allows no standing approvals for {record.request.recipient}. Give no date.")
    if not today() <= until <= latest:
        raise BadInput(f"A standing approval can end from today to {latest}, by `limits.standing_days`, not {until}.")


def lasting_votes(editions: list[Record]) -> list[Entry[Voted]]:
    """The votes on these editions that have neither run out nor been revoked, whether or not they count."""
    revoked_at = _last_revocation(editions)
    votes = [entry for record in editions for entry in record.all(Voted)]
    return [entry for entry in votes if entry.seq > revoked_at and _until(entry) >= today()]


def standing_approvals(release: Release, records: Records, policy: Policy) -> list[StandingApproval]:
    """The standing approvals that are in force today under the release's name, newest first."""
    editions = records.named(release.record.request.name)
    unrevoked = lasting_votes(editions)
    found = []
    for record in reversed(editions):
        lasting = [entry for entry in unrevoked if entry.release == record.id]
        if not lasting or record.state not in {"approved", "published"}:
            continue
        counted = counted_votes(Release(record.id, release.workspace), record, policy)
        days = _standing_days(record, policy)
        ends = {
            entry.actor: min(_until(entry), entry.time.date() + timedelta(days=days))
            for entry in lasting
            if days and counted.get(entry.actor) == entry
        }
        current = sorted((reviewer for reviewer in ends if ends[reviewer] >= today()), key=ends.__getitem__)
        needed = approvals_needed(record, policy)
        if len(current) >= needed:
            votes = [counted[reviewer] for reviewer in current]
            found.append(StandingApproval(record.id, votes, ends[current[-needed]]))
    return found


def apply_standing_approval(release: Release) -> None:
    """Approve a submitted edition if a standing approval covers it. If one exists and does not, record why."""
    with release.workspace.lock("decisions"):
        record = release.record
        if record.state != "awaiting_approval" or record.has(HeldForVotes):
            return
        policy = load_policy(release.workspace)
        held = []
        for standing in standing_approvals(release, release.ledger.records(), policy):
            reasons = obstacles(standing, release, policy)
            if not reasons:
                try:
                    reservation = budget.reserve(release.under(policy))
                except Refused as shortfall:
                    reasons = [str(shortfall)]
                else:
                    release.record_event(Approved(standing=standing.reference, budget=reservation))
                    log.info("Approved by the standing approval of %s", standing.release)
                    return
            held.append(HeldForVotes(standing=standing.release, reasons=reasons))
        if held:
            release.record_event(held[0])


def lapse(release: Release, approval: SignedApproval, records: Records, policy: Policy) -> str | None:
    """Why the standing approval by which an edition was approved no longer covers it; None if it does."""
    for standing in standing_approvals(release, records, policy):
        if standing.release == approval.release:
            return " ".join(obstacles(standing, release, policy)) or None
    return f"The standing approval of {approval.release}, on which it rested, was revoked or has run out."


def obstacles(standing: StandingApproval, edition: Release, policy: Policy) -> list[str]:
    """Each reason why `standing` does not cover an edition under `policy`, which is the one in force."""
    record = edition.record
    approved = Release(standing.release, edition.workspace)
    try:
        reasons = differences(approved, edition)
        # The edition's own policy was compared above. This is for what was edited after it was requested.
        edited = changed_terms(edition.spec, edition.policy, policy, edition.relocation(policy))
    except Refused as damage:
        return [str(damage)]
    if edited:
        reasons.append(f"The policy has changed: {', '.join(edited)}.")
    others = [entry for entry in standing.votes if not is_requester(entry.actor, record, edition.policy, policy)]
    if len(others) < approvals_needed(record, policy):
        reasons.append("A reviewer who gave the standing approval asked for this edition or ran it.")
    return reasons


def differences(approved: Release, edition: Release) -> list[str]:
    """Each way in which an edition is not the same as, or is worse than, the release that the reviewers approved."""
    request = edition.record.request
    relocation = Relocation(approved.record.request.origin, request.origin)
    reasons = []
    if settings := _changed_settings(approved, edition, relocation):
        reasons.append(f"The spec has changed: {', '.join(settings)}.")
    if terms := changed_terms(edition.spec, approved.policy, edition.policy, relocation):
        reasons.append(f"The policy has changed: {', '.join(terms)}.")
    if missing := [gate for gate in [*approved.gate_names, *request.gates] if gate not in edition.record.gates]:
        reasons.append(f"These gates have not run: {', '.join(dict.fromkeys(missing))}.")
    reasons += _changed_columns(approved, edition)
    reasons += _changed_volumes(approved, edition)
    return reasons + what_is_worse(approved.results, edition.results)


def verify_approval(release: Release, record: Record, records: Records) -> None:
    """Refuse unless each delivery of a release rests on enough authentic votes that covered it on its day."""
    approved = record.last(Approved)
    standing = approved.standing if approved else None
    for delivery in record.all(Delivering):
        # Version 0.1.0 named no approval, and had only a release's own votes.
        named = delivery.details.approval
        basis_id = named.release if named else record.id
        basis = records.by_id.get(basis_id)
        if basis is None or basis_id != (standing.release if standing else record.id):
            raise Refused(f"Entry {delivery.seq}, a delivery of {record.id}, does not name its approval.")
        basis_release = Release(basis.id, release.workspace) if standing else release
        votes = [
            entry
            for entry in basis.all(Voted)
            if entry.seq < delivery.seq
            and (named is None or named.signatures.get(entry.actor) == entry.details.signature)
            and is_authentic(entry, basis, basis_release)
        ]
        if standing:
            revoked_at = _last_revocation(records.named(record.request.name), before=delivery.seq)
            votes = [entry for entry in votes if entry.seq > revoked_at and _until(entry) >= delivery.time.date()]
            if _changed_settings(basis_release, release, Relocation(basis.request.origin, record.request.origin)):
                votes = []
        if len({entry.actor for entry in votes}) < record.request.approvals:
            raise Refused(
                f"Entry {delivery.seq}, a delivery of {record.id}, is not covered by the signed approval of {basis.id}."
            )


def _last_revocation(editions: list[Record], before: float = float("inf")) -> int:
    """The ledger's number for the latest revocation, or 0. A rejection is one, or running again would undo it."""
    entries = [entry for record in editions for entry in record.all(Revoked, Rejected)]
    return max((entry.seq for entry in entries if entry.seq < before), default=0)


def _until(entry: Entry[Voted]) -> date:
    until = entry.details.vote.until
    return date.fromisoformat(until) if until else date.min


def _standing_days(record: Record, policy: Policy) -> int:
    return policy.limits.overridden_by(policy.recipient_once_named(record.request.recipient).limits).standing_days


def _changed_settings(approved: Release, edition: Release, relocation: Relocation) -> list[str]:
    def settings_of(release: Release) -> dict[str, object]:
        settings = release.spec.model_dump()
        options = settings.pop("release")
        return settings | {f"release.{key}": value for key, value in options.items()}

    changed = relocation.differences(settings_of(approved), settings_of(edition))
    if relocation.before and relocation.now and relocation.before.spec_files != relocation.now.spec_files:
        changed.append("a file that it or its agreement names")
    return changed


def _contents(release: Release) -> Contents:
    """What a release's files hold, from the description whose hash the ledger has."""
    if sha256 := (release.record.require(Built).kept or {}).get(CONTENTS):
        release.frozen(CONTENTS, sha256)
    return release.candidate.contents


def _changed_columns(approved: Release, edition: Release) -> Iterator[str]:
    before, now = (
        {f"{column.name} of {file.name}": column.numeric for file in _contents(one).files for column in file.columns}
        for one in (approved, edition)
    )
    changes = {
        "New columns": [name for name in now if name not in before],
        "Columns that have gone": [name for name in before if name not in now],
        "Columns of another type": [name for name in now if before.get(name, now[name]) != now[name]],
    }
    yield from (f"{what}: {', '.join(names)}." for what, names in changes.items() if names)


def _changed_volumes(approved: Release, edition: Release) -> Iterator[str]:
    """Against the approved release and not the last edition, so that a feed cannot grow by small steps."""
    before, now = (
        {f"rows in {file.name}": file.rows for file in _contents(one).files}
        | {"students": one.record.require(Submitted).students or 0}
        for one in (approved, edition)
    )
    if approved.record.require(Submitted).students is None:  # Version 0.1.0 did not count them.
        del before["students"]
    limit = edition.policy.sources.volume_drift
    for what, count in now.items():
        if what not in before or abs(count - before[what]) <= limit * before[what]:
            continue
        excess = count - (1 + limit) * before[what]
        if not (what.startswith("rows in activity.") and 0 < excess <= _growth_of_the_log(approved, edition, limit)):
            yield f"The number of {what} has gone from {before[what]:,} to {count:,}."


def _growth_of_the_log(approved: Release, edition: Release, limit: float) -> int:
    """The rows of activity that the edition's exports have gained only because they cover further days."""
    from campusgate.quality.drift import stored_profile
    from campusgate.quality.growth import ordinary_growth

    before, now = (
        stored_profile(one.workspace, one.id, one.record.require(Built).profile) for one in (approved, edition)
    )
    return ordinary_growth(before.daily, now.daily, limit) if before and now else 0
