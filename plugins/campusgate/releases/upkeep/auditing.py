"""Who asked for what, who decided, and who got it: for a period, or for one student."""

import csv
import io
import json
import secrets
from dataclasses import asdict, astuple, dataclass, fields
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from campusgate.config import load_policy
from campusgate.errors import BadInput, Refused, withholding_values
from campusgate.ledger import Entry, Ledger, Record, Records
from campusgate.ledger.checkpoints import checkpoint_of
from campusgate.ledger.events import (
    Approved,
    Arrival,
    Ballot,
    Blocked,
    Built,
    Delivering,
    DeliveryFailed,
    Destroyed,
    Event,
    Expired,
    FoundDelivered,
    HeldForVotes,
    Interrupted,
    Outdated,
    Published,
    Purged,
    Rechecked,
    Refusal,
    Rejected,
    Requested,
    Reservation,
    Resumed,
    Revoked,
    SignedApproval,
    Submitted,
    Triggered,
    Unchanged,
    Undelivered,
    Voted,
    Withdrawn,
)
from campusgate.ledger.store import SYSTEM
from campusgate.releases.release import Release
from campusgate.releases.status import statuses_of
from campusgate.releases.upkeep.inclusion import including, is_in_exports
from campusgate.releases.upkeep.obligations import (
    DueDestruction,
    EndingAgreement,
    due_for_destruction,
    ending_agreements,
)
from campusgate.reports.pages import render
from campusgate.reports.spreadsheet import as_text
from campusgate.storage import new_file, write_text
from campusgate.workspace import Workspace

AUDIT_FORMAT = 1
UNKNOWN_STUDENT = (
    "Unknown student: this id is in no delivery, and in none of the exports that the workspace still holds. "
    "Check how it is spelled. This does not show that nothing was disclosed about the student."
)

# The ledger's events that an auditor cares about, in an auditor's words.
EVENTS: dict[type[Event], str] = {
    Requested: "requested",
    Triggered: "triggered",
    Blocked: "blocked",
    Unchanged: "nothing new yet",
    Submitted: "put to the vote",
    Voted: "vote to approve",
    Rejected: "vote to reject",
    Approved: "approved",
    Expired: "expired",
    Refusal: "refused",
    Delivering: "delivery begun",
    DeliveryFailed: "delivery failed",
    Undelivered: "nothing arrived",
    HeldForVotes: "held for votes",
    Revoked: "standing approval revoked",
    Rechecked: "gates run again",
    Outdated: "out of date",
    Withdrawn: "withdrawn",
    Interrupted: "interrupted",
    Resumed: "resumed",
    Published: "delivered",
    FoundDelivered: "delivered",
    Purged: "purged",
    Destroyed: "destruction confirmed",
}


@dataclass(frozen=True)
class AuditedEvent:
    """A ledger entry in an auditor's words, and one row of `audit.csv`."""

    entry: int
    at: str
    release: str
    event: str
    by: str
    detail: str
    kind: str
    purpose: str
    recipient: str
    requester: str
    gates: str
    destroy_by: str
    basis: str
    reference: str


@dataclass(frozen=True)
class AuditedDelivery:
    """A release that reached its recipient, or may have."""

    release: str
    at: str
    confirmed: bool  # otherwise a delivery was cut short, and the recipient may have the files
    kind: str
    form: str
    purpose: str
    recipient: str
    requester: str
    approved_by: list[str]
    approval: str  # the release on which those votes were cast: another one, under a standing approval
    gates: str
    location: str
    destroy_by: str
    destroyed_on: str  # by the recipient's word
    basis: str  # with `reference`, empty for a release that rests on no agreement
    reference: str
    identified: bool  # it carried the students' own ids
    files: list[str]
    students: int | None  # how many it drew on; version 0.1.0 did not record that


@dataclass(frozen=True)
class AuditReport:
    """The deliveries and events of a period or of one student, with a signed checkpoint of the ledger."""

    since: str | None
    until: str | None
    recipient: str | None
    for_one_student: bool  # who it is stays out of the report
    student_unknown: bool  # no export or delivery knows the id, so an empty audit says nothing about the student
    disclosures: list[AuditedDelivery]
    events: list[AuditedEvent]
    statuses: dict[str, dict[str, str]]  # by release: its `status` today, `since` when and `why`
    due_for_destruction: list[DueDestruction]  # as of today, whatever the period
    ending_agreements: list[EndingAgreement] | None  # None if the policy could not be read
    checkpoint: dict[str, Any]
    format: int = AUDIT_FORMAT

    def write(self, folder: Path) -> dict[str, Path]:
        """Write it to `folder` as HTML, CSV and JSON, and return the paths by their endings."""
        paths = {ending: folder / f"audit.{ending}" for ending in ("html", "csv", "json")}
        write_text(paths["html"], render("audit.html", audit=self))
        write_text(paths["json"], json.dumps(asdict(self), indent=2))
        with new_file(paths["csv"]) as scratch:
            scratch.write_bytes(self.as_csv())
        return paths

    @property
    def warning(self) -> str:
        """Why an empty audit must not be read as "nothing was disclosed"; otherwise empty."""
        return UNKNOWN_STUDENT if self.student_unknown else ""

    def events_by_release(self) -> dict[str, list[AuditedEvent]]:
        """Its events under each release's id, in the order of their first entries."""
        grouped: dict[str, list[AuditedEvent]] = {}
        for event in self.events:
            grouped.setdefault(event.release, []).append(event)
        return grouped

    def as_csv(self) -> bytes:
        """Its events as a CSV file."""
        text = io.StringIO(newline="")
        table = csv.writer(text)
        table.writerow(field.name for field in fields(AuditedEvent))
        table.writerows([as_text(str(cell)) for cell in astuple(event)] for event in self.events)
        return text.getvalue().encode("utf-8-sig")  # The byte-order mark makes Excel read UTF-8.

    def folder_in(self, workspace: Workspace) -> Path:
        """The folder that it goes to when no other is named."""
        period = f"{self.since or 'start'}_to_{self.until or datetime.now(UTC).date()}"
        if self.recipient is not None:  # It must not replace the whole period's audit.
            period += f"_{secrets.token_hex(4)}"
        return workspace.folder("audits") / (f"student_{secrets.token_hex(4)}" if self.for_one_student else period)


def audit(
    workspace: Workspace | None = None,
    since: date | None = None,
    until: date | None = None,
    student: str | None = None,
    recipient: str | None = None,
) -> AuditReport:
    """Both days are included, in UTC. With `student`, only the releases that drew on them and may have left.

    With `recipient`, only the releases to the recipient that has or had this name.
    """
    if student is not None and not student.strip():
        raise BadInput("The student's id is empty. Give one.")
    if since and until and since > until:
        raise BadInput(f"The period ends on {until}, before it begins on {since}. Swap the dates.")
    workspace = workspace or Workspace()
    entries = Ledger(workspace).verify()
    everything = Records().after(entries)
    records: list[Record] = everything
    student_unknown = False
    if student is not None:
        with withholding_values():
            records = including(student, records, workspace)
            student_unknown = not records and not is_in_exports(student, workspace)
    if recipient is not None:
        names = _names_of_recipient(recipient, everything)
        records = [record for record in records if record.request.recipient in names]

    def in_period(entry: Entry) -> bool:
        return (since or date.min) <= entry.time.date() <= (until or date.max)

    events = [_event(entry, record) for record in records for entry in record.all(*EVENTS) if in_period(entry)]
    disclosures = [
        _disclosure(record, workspace)
        for record in records
        if any(map(in_period, [*record.attempts, *record.all(Arrival)]))
    ]
    concerned = [everything.by_id[id] for id in dict.fromkeys(event.release for event in events)]
    return AuditReport(
        since=since.isoformat() if since else None,
        until=until.isoformat() if until else None,
        recipient=recipient,
        for_one_student=student is not None,
        student_unknown=student_unknown,
        disclosures=sorted(disclosures, key=lambda disclosure: disclosure.at),
        events=sorted(events, key=lambda event: event.entry),
        statuses={id: status.as_json() for id, status in statuses_of(concerned, workspace).items()},
        due_for_destruction=due_for_destruction(records),
        ending_agreements=_ending_agreements(workspace) if student is None else [],
        checkpoint=checkpoint_of(entries, workspace),
    )


def _names_of_recipient(name: str, records: list[Record]) -> set[str]:
    """Every name that the ledger knows for this recipient. An unknown name is bad input, and not an empty audit."""
    names = [{record.request.recipient, *record.request.formerly} for record in records]
    matching = [known for known in names if name in known]
    if not matching:
        raise BadInput(f"No request in the ledger names the recipient {name!r}.")
    return set().union(*matching)


def _ending_agreements(workspace: Workspace) -> list[EndingAgreement] | None:
    """A fault in today's policy must not keep an auditor from the record."""
    try:
        return ending_agreements(load_policy(workspace))
    except BadInput:
        return None


def _about(record: Record) -> dict[str, Any]:
    basis = record.basis
    verdicts = [f"{name}: {verdict}" for name, verdict in record.verdicts.items()]
    return {
        "release": record.id,
        **record.request.model_dump(include={"kind", "purpose", "recipient", "requester"}),
        "gates": ", ".join(verdicts),
        "destroy_by": str(record.destroy_by or ""),
        "basis": basis.basis if basis else "",
        "reference": basis.reference if basis else "",
    }


def _disclosure(record: Record, workspace: Workspace) -> AuditedDelivery:
    destroyed = record.last(Destroyed)
    return AuditedDelivery(
        destroyed_on=destroyed.on.isoformat() if destroyed else "",
        identified=bool(record.basis and record.basis.identified),
        files=sorted(record.require(Built).files),
        students=record.require(Submitted).students,
        at=record.attempts[0].at,
        form=_form(Release(record.id, workspace)),
        confirmed=record.delivered_to is not None,
        approved_by=record.voters,
        approval=named.release if (named := record.attempts[0].details.approval) else record.id,
        location=record.attempts[0].details.location,
        **_about(record),
    )


def _form(release: Release) -> str:
    """The audit must list a delivery even if its folder has been lost, which `verify` reports."""
    try:
        return release.built_disclosure.form
    except Refused:
        return "unknown"


def _event(entry: Entry[Event], record: Record) -> AuditedEvent:
    actor = record.request.requester if isinstance(entry.details, Requested) else entry.actor
    wording = EVENTS[type(entry.details)]
    return AuditedEvent(entry.seq, entry.at, event=wording, by=actor, detail=_detail(entry), **_about(record))


def _detail(entry: Entry[Event]) -> str:
    match entry.details:
        case Requested():
            return "Run by a DAG" if entry.actor == SYSTEM else f"Run by the account {entry.actor}"
        case Blocked(error=error, gates=gates):
            return error or f"By {', '.join(gates)}"
        case Unchanged(since=since):
            return f"Since {since}"
        case Ballot(vote=vote):
            how = "On the page" if vote.via == "page" else "With a personal key"
            lasting = f", also for later editions until {vote.until}" if vote.until else ""
            return f"{how}{lasting}. {vote.reason}".strip()
        case Approved(budget=Reservation(epsilon=epsilon)):
            reserved = f"Reserves an epsilon of {epsilon:g} for each of its students"
            return ". ".join(filter(None, [_course_detail(entry.details), reserved]))
        case Refusal(act=act, why=why):
            return f"Tried to {act}. {why}"
        case FoundDelivered(location=location):
            return f"Found at {location} after a delivery was cut short"
        case Delivering(location=location) | Published(location=location):
            return location
        case Destroyed(by=by, on=on):
            return f"{by} confirmed that every copy was destroyed on {on}"
        case Purged(paths=paths):
            return ", ".join(paths)
    return _course_detail(entry.details)


def _course_detail(event: Event) -> str:
    """The detail of the events that tell how a release was carried on, held up or ended."""
    match event:
        case Approved(standing=SignedApproval(release=release, until=until)):
            return f"By the standing approval of {release}, which lasts until {until}"
        case HeldForVotes(standing=standing, reasons=reasons):
            return " ".join([f"The standing approval of {standing} does not cover it.", *reasons])
        case Rechecked(changes=changes, worse=worse):
            return " ".join([changes, *(worse or ["Nothing is worse, so the votes stand."])])
        case Outdated(why=why) | Interrupted(why=why) | DeliveryFailed(why=why):
            return why
        case Triggered(dag=dag):
            return f"Triggered the run of {dag}, and so counts as a requester"
        case Withdrawn(reason=reason) | Revoked(reason=reason):
            return reason
    return ""
