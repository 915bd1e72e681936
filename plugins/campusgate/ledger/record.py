"""What the ledger's entries say about one release."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from itertools import pairwise
from typing import Any

from campusgate.ledger.entry import Entry
from campusgate.ledger.states import MOVES, State, after


@dataclass(frozen=True)
class Record:
    entries: list[Entry]

    @property
    def id(self) -> str:
        return self.entries[0].release

    @property
    def request(self) -> dict[str, Any]:
        return self.entries[0].details

    def all(self, *events: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.event in events]

    def last(self, *events: str) -> dict[str, Any]:
        """The details of the latest of these events; empty if there is none."""
        found = self.all(*events)
        return found[-1].details if found else {}

    @property
    def recorded_state(self) -> State:
        return reduce(after, (entry.event for entry in self.entries[1:]), after(None, self.entries[0].event))

    @property
    def state(self) -> State:
        """A request expires when its time is up, whether or not anything has recorded that yet."""
        state = self.recorded_state
        lapsed = "expired" in MOVES[state] and datetime.now(UTC) >= self.expires
        return "expired" if lapsed else state

    @property
    def expires(self) -> datetime:
        return datetime.fromisoformat(self.last("submitted")["expires"])

    @property
    def gates(self) -> dict[str, dict[str, Any]]:
        """Each gate that has run. One that found nothing to judge has no verdict."""
        return {entry.details["name"]: entry.details for entry in self.all("checked")}

    @property
    def flags(self) -> list[str]:
        return [name for name, gate in self.gates.items() if gate.get("verdict") == "flag"]

    @property
    def is_pending(self) -> bool:
        return self.state in {"checking", "awaiting_approval", "approved"}

    @property
    def attempts(self) -> list[Entry]:
        """The deliveries that were begun and are not known to have failed, since a crash leaves no word."""
        steps = pairwise([*self.all("delivering", "undelivered"), None])
        arrived = self.last("found_delivered").get("manifest")  # A write can land after it was given up for lost.
        return [
            step
            for step, following in steps
            if step
            and step.event == "delivering"
            and (not following or following.event != "undelivered" or (arrived and step.details["manifest"] == arrived))
        ]

    @property
    def may_have_left(self) -> bool:
        return bool(self.attempts)

    @property
    def delivered_to(self) -> str | None:
        return self.last("published", "found_delivered").get("location")

    @property
    def destroy_by(self) -> date | None:
        """Counted from the first moment at which the recipient may have had the files."""
        days = self.attempts[0].details.get("destroy_after_days") if self.attempts else None
        return self.attempts[0].time.date() + timedelta(days=days) if days else None

    @property
    def purged(self) -> set[str]:
        """The paths, within the release's folder, that retention has removed."""
        return {path for entry in self.all("purged") for path in entry.details["paths"]}


def by_release(entries: list[Entry]) -> list[Record]:
    """Every release, oldest first."""
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.release].append(entry)
    return [Record(found) for found in grouped.values()]
