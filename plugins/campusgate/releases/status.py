"""Where a release stands now, since when and why, for the pages, the commands and the audit.

The ledger's state says what may happen next. The status also says whether anything is going to make it happen.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from filelock import Timeout

from campusgate.config import load_policy
from campusgate.errors import CampusgateError, withholding_values
from campusgate.ledger import Record
from campusgate.ledger.events import (
    Approved,
    Arrival,
    Blocked,
    Delivering,
    DeliveryFailed,
    HeldForVotes,
    Outdated,
    Rechecked,
    Refusal,
    Rejected,
    Undelivered,
    Withdrawn,
)
from campusgate.ledger.states import after, spoken
from campusgate.ledger.store import SYSTEM
from campusgate.releases.approval.changes import changes_since_gates
from campusgate.releases.approval.signatures import approvals_needed, counted_votes
from campusgate.releases.approval.standing import lasting_votes, standing_approvals, today
from campusgate.releases.preconditions import Preconditions
from campusgate.releases.release import Release
from campusgate.workspace import Workspace


@dataclass(frozen=True)
class Status:
    """`name` is the ledger's state, or for a pending release one that says more.

    Those are `interrupted`, `delivering`, `delivery_failed`, `delivery_in_doubt` and `cannot_leave`.
    """

    name: str
    since: datetime
    why: str  # in whole sentences; `backticks` mark commands and keys

    @property
    def label(self) -> str:
        """The name as a heading shows it."""
        return spoken(self.name)

    def as_json(self) -> dict[str, str]:
        """The keys that `--json` prints."""
        return {"status": self.name, "since": self.since.isoformat(timespec="seconds"), "why": self.why}


def status_of(release: Release) -> Status:
    """The release's present status, its date and the reason."""
    return _status(release, release.record, Preconditions(release.workspace))


def statuses_of(records: Iterable[Record], workspace: Workspace) -> dict[str, Status]:
    """The status of each of these releases, by id. The policy and the opt-outs are read once for all."""
    now = Preconditions(workspace)
    return {record.id: _status(Release(record.id, workspace), record, now) for record in records}


def _status(release: Release, record: Record, now: Preconditions) -> Status:
    if not record.is_pending:
        return _ended(record)
    if record.state == "checking":
        return _checking(release, record)
    if _is_held(release, "publish"):
        return Status("delivering", record.entries[-1].time, "It is being checked once more, and delivered.")
    if failed := _failed_delivery(record):
        return failed
    return _waiting(release, record, now)


def standing_of(release: Release) -> dict[str, Any] | None:
    """The standing approval that is in force under the release's name: its `release`, `reviewers` and `until`."""
    records = release.ledger.records()
    name = release.record.request.name
    if not lasting_votes(records.named(name)):
        return None
    for standing in standing_approvals(release, records, load_policy(release.workspace)):
        reviewers = sorted(entry.actor for entry in standing.votes)
        return {"release": standing.release, "reviewers": reviewers, "until": standing.until.isoformat()}
    return None


def _entered(record: Record) -> datetime:
    """When the release came into its present state."""
    if record.state == "expired":
        return record.expires
    state = None
    since = record.entries[0].time
    for entry in record.entries:
        following = after(state, entry.event)
        if following != state:
            since = entry.time
        state = following
    return since


def _ended(record: Record) -> Status:
    why = record.why_nothing_new or ""
    if record.state == "expired":
        why = "It was not approved and delivered in time."
    for entry in record.all(Blocked, Rejected, Withdrawn, Outdated, Arrival):
        match entry.details:
            case Blocked(error=error, gates=gates):
                why = error or f"Blocked by {', '.join(gates)}."
            case Rejected(vote=vote):
                why = f"{vote.reviewer} rejected it. {vote.reason}"
            case Withdrawn(reason=reason):
                why = f"{entry.actor} withdrew the request. {reason}"
            case Outdated(why=change):
                why = f"{change} Run the spec again."
            case Arrival(location=location):
                why = f"Delivered to {location}. {_standing(record)}"
    if record.may_have_left and not record.delivered_to:
        why += " A delivery was cut short before that, so the recipient may have the files."
    return Status(record.state, _entered(record), why.strip())


def _checking(release: Release, record: Record) -> Status:
    if stop := record.interruption:
        return Status("interrupted", stop.time, f"{stop.details.why} Clear its tasks to carry on, or withdraw it.")
    # A DAG's tasks wait for workers and are tried again, so only the end of its run shows that nothing will come.
    stages = ["run", "ingest", "build", "submit", *record.request.gates]
    if record.entries[0].actor != SYSTEM and not any(_is_held(release, stage) for stage in stages):
        why = "The process that was checking it has stopped. Run the spec again."
        return Status("interrupted", record.entries[-1].time, why)
    return Status(record.state, record.entries[0].time, "The gates are still at work.")


def _failed_delivery(record: Record) -> Status | None:
    steps = record.all(Delivering, Undelivered, DeliveryFailed)
    refusal = record.publication_refusal
    if refusal and not record.may_have_left:
        return Status("delivery_failed", record.all(Refusal)[-1].time, f"Not delivered: {refusal.why}")
    if not steps:
        return None
    last = steps[-1]
    cause = last.details.why if isinstance(last.details, DeliveryFailed) else "A delivery was cut short."
    again = f"`campusgate publish {record.id}`"
    if record.may_have_left:
        return Status("delivery_in_doubt", last.time, f"{cause} The recipient may have the files: {again} finds out.")
    return Status("delivery_failed", last.time, f"{cause} Nothing has arrived: {again} tries again.")


def _waiting(release: Release, record: Record, now: Preconditions) -> Status:
    try:
        with withholding_values():
            changes = changes_since_gates(release, record, now)
            given = len(counted_votes(release, record, changes.policy))
    except CampusgateError as error:
        return Status("cannot_leave", _entered(record), str(error))
    if changes.fatal:
        return Status("cannot_leave", _entered(record), f"{changes.fatal} Run the spec again.")
    agreement = changes.policy.agreement_named(release.spec.release.agreement_name)
    if agreement and (lapsed := agreement.not_in_force(today())):
        return Status("cannot_leave", _entered(record), f"The agreement {lapsed}.")
    if record.state == "approved":
        sentences = ["Approved, and not yet delivered.", _standing(record)]
    else:
        sentences = [f"It has {given} of the {approvals_needed(record, changes.policy)} approvals that it needs."]
        if held := record.last(HeldForVotes):
            sentences += [f"The standing approval of {held.standing} does not cover it.", *held.reasons]
    if changes.need_gates:
        sentences += [changes.in_words, "The gates will run again, and the votes stand if nothing is worse."]
    elif rechecked := record.last(Rechecked):
        sentences += [rechecked.changes, "The gates ran again, and nothing is worse."]
    why = " ".join(filter(None, sentences))
    if stop := record.interruption:
        remedy = f"Nothing will send it until its tasks are cleared, or someone runs `campusgate publish {record.id}`."
        return Status("interrupted", stop.time, f"{stop.details.why} {remedy} {why}")
    return Status(record.state, _entered(record), why)


def _standing(record: Record) -> str:
    approved = record.last(Approved)
    if not (approved and approved.standing):
        return ""
    reviewers = " and ".join(sorted(approved.standing.signatures))
    return f"It rests on the standing approval that {reviewers} gave to {approved.standing.release}."


def _is_held(release: Release, stage: str) -> bool:
    """Whether a living process is in this stage of the release. A killed one frees its lock."""
    lock = release.workspace.lock(f"{release.id}-{stage}")
    if lock.is_locked:
        return True
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True
