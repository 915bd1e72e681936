"""What the ledger's entries say about one release."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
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
    def may_have_left(self) -> bool:
        """True from the start of a delivery until it is known to have failed, since a crash leaves no word."""
        steps = self.all("delivering", "undelivered", "published")
        return bool(steps) and steps[-1].event != "undelivered"
