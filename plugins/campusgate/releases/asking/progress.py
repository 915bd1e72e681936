"""What a requester is told about their release.

Requesters are not trusted with figures that nobody has approved. A gate's summary may say that nobody in a group
passed, which is the very thing that it blocks, so whoever can ask could learn it by asking.
"""

from dataclasses import dataclass

from campusgate import registry
from campusgate.config import Spec
from campusgate.ledger import Record
from campusgate.ledger.events import Approved, Rechecked
from campusgate.releases.status import Status

# Their summaries are about files, columns and contracts. Any other gate's may describe students.
GATES_ABOUT_FILES = {"quality", "identifiers", "agreement"}
WITHHELD = "Not shown to the requester:"  # An error's remainder is for the steward and the reviewers.

NEWS = {
    "checking": "The files are being built and checked.",
    "approved": "The reviewers have approved it, and it is about to be delivered.",
    "delivering": "It is being delivered.",
    "delivery_failed": "The delivery failed, and nothing has arrived. If this lasts, tell whoever runs Airflow.",
    "delivery_in_doubt": "The delivery was cut short, and may have arrived. If this lasts, tell whoever runs Airflow.",
    "interrupted": "Its run stopped before the end. Ask whoever runs Airflow to resume it, or ask again.",
    "cannot_leave": "Something has changed, so that it cannot leave as it is. The reviewers can see what.",
    "nothing_new_yet": "The recipient already has all that could be sent.",
}


@dataclass(frozen=True)
class GateNotice:
    """One gate, as a requester sees it. `verdict` is None until it has run."""

    name: str
    verdict: str | None
    finding: str = ""
    remedy: str = ""  # only of a gate that blocks


def gate_notices(record: Record, spec: Spec | None) -> list[GateNotice]:
    """A notice for each gate that has judged the release, or has yet to. `spec` is None if it cannot be read."""
    if _could_tell_who_is_chosen(record, spec):
        return []
    latest = record.gates | {gate.name: gate for entry in record.all(Rechecked) for gate in entry.details.gates}
    notices = []
    for name in dict.fromkeys([*record.request.gates, *latest]):
        checked = latest.get(name)
        if checked is None:
            notices += [GateNotice(name, None)] if record.state == "checking" else []
        elif checked.verdict in {"fail", "inconclusive"}:
            finding = checked.summary if name in GATES_ABOUT_FILES else ""
            notices.append(GateNotice(name, checked.verdict, finding, checked.remedy))
        elif checked.verdict:
            notices.append(GateNotice(name, checked.verdict))
    return notices


def error_notice(record: Record, spec: Spec | None) -> str:
    """The part that a requester may read of the error that blocked the release; empty if there is none."""
    if record.state == "blocked" and _could_tell_who_is_chosen(record, spec):
        return "It was run by a command, and did not pass. Whoever ran it can see why."
    return (record.error or "").partition(WITHHELD)[0].strip()


def _could_tell_who_is_chosen(record: Record, spec: Spec | None) -> bool:
    """Only a DAG stops no students and one student alike. A command tells its user which it was."""
    return not (record.request.run_key or record.was_submitted or (spec and not spec.release.where))


def what_was_asked(spec: Spec) -> str:
    """The kind of answer, its columns and its students, in a sentence or two."""
    options = spec.release
    form = registry.kind(options.kind).form
    title = registry.resolve(form).title if form else options.kind.capitalize()
    columns = ", ".join(dict.fromkeys([*options.listed, *options.outcome_columns]))
    conditions = " and ".join(options.where_in_words())
    return title + (f": {columns}." if columns else ".") + (f" Only where {conditions}." if conditions else "")


def news(record: Record, spec: Spec | None, status: Status) -> str:
    """Why the release has this status, without the gates' findings that `status.why` may quote."""
    match status.name:
        case "awaiting_approval":
            return f"It has {len(record.voters)} of the {record.request.approvals} approvals that it needs."
        case "blocked":
            return error_notice(record, spec) or "It did not pass its checks, so nothing was sent."
        case "published":
            return f"It was delivered to {record.request.recipient}."
        case "outdated":
            return _why_outdated(record, status)
        case "rejected" | "withdrawn" | "expired":
            return status.why
    return NEWS.get(status.name, "")


def _why_outdated(record: Record, status: Status) -> str:
    rechecked = record.last(Rechecked)
    if rechecked and rechecked.worse:
        return f"{rechecked.changes} It was checked again, and is no longer as the reviewers saw it. Ask again."
    approved = record.last(Approved)
    if approved and approved.standing:
        return "The standing approval on which it rested no longer covers it. Ask again."
    return status.why.replace("Run the spec again", "Ask again")
