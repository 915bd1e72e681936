"""What has changed since the last edition of a release: the latest under its name that was delivered."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from campusgate.ledger import Record
from campusgate.ledger.events import Built
from campusgate.releases.release import Release
from campusgate.reports.pages import in_unit

ABSENT = "not set"
SENT = "sent"


@dataclass(frozen=True)
class EditionChange:
    """A setting, figure or verdict that differs between two editions."""

    what: str
    before: str
    now: str


def last_edition(record: Record, records: list[Record]) -> Record | None:
    """The latest of `records` that was requested before `record`, has its name and was delivered."""
    earlier = [
        other
        for other in records
        if other.request.name == record.request.name
        and other.delivered_to
        and other.entries[0].seq < record.entries[0].seq
    ]
    return earlier[-1] if earlier else None


def changes(before: Release, now: Release) -> list[EditionChange]:
    """Each setting, column, row count and verdict that differs between the two releases."""
    old = _facts(before)
    new = _facts(now)
    found = []
    for what, value in (new | old).items():
        absent = "not sent" if value == SENT else ABSENT
        found.append(EditionChange(what, old.get(what, absent), new.get(what, absent)))
    # A spec can pick students by id, and no page may show one.
    return [
        EditionChange(change.what, "a list", "another list")
        if "where: student_id" in change.what.casefold()
        else change
        for change in found
        if change.before != change.now
    ]


def _facts(release: Release) -> dict[str, str]:
    record = release.record
    spec = release.spec
    settings = spec.model_dump(mode="json", exclude={"limits"}) | {
        "recipient's terms": spec.recipient_under(release.policy).model_dump(mode="json", exclude={"limits"}),
        "limits": spec.limits_under(release.policy).model_dump(),
        "protected": spec.protected_under(release.policy),
    }
    facts = _flatten(settings)
    if record.has(Built):
        for file in release.candidate.contents.files:
            table = PurePath(file.name).stem  # so that a new file format is one change
            facts[f"Rows in {table}"] = f"{file.rows:,}"
            facts |= {f"Column {column.name} of {table}": SENT for column in file.columns}
    for name, gate in record.gates.items():
        if gate.verdict:
            value = "" if gate.value is None else f", {in_unit(gate.value, name)}"
            facts[f"{name.capitalize()} gate"] = gate.verdict + value
    if snapshot := record.snapshot:
        facts["Exports (fingerprint)"] = snapshot[:8]
    return facts


def _flatten(value: Any, place: str = "") -> dict[str, str]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, start=1))
    if isinstance(value, dict):
        places = {key: f"{place}: {key}" if place else key.capitalize() for key in value}
        return {name: text for key, item in value.items() for name, text in _flatten(item, places[key]).items()}
    text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    return {place: text} if text else {}
