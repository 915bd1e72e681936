"""What the ledger's entries say about one release."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import TypeVar, cast

from campusgate.disclosure import LegalBasis
from campusgate.errors import Refused
from campusgate.ledger.entry import Entry
from campusgate.ledger.events import (
    EVENT_TYPES,
    Approved,
    Arrival,
    Blocked,
    Built,
    Checked,
    Delivering,
    DeliveryFailed,
    Event,
    FoundDelivered,
    Ingested,
    Interrupted,
    Purged,
    Refusal,
    Requested,
    Resumed,
    Submitted,
    Triggered,
    Unchanged,
    Undelivered,
    Voted,
)
from campusgate.ledger.states import MOVES, State, after

SYSTEM = "campusgate"  # the actor of whatever no person did

E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Record:
    """One release's entries, oldest first. Events are looked up by their class: `record.last(Built)`."""

    entries: list[Entry[Event]]

    @cached_property
    def id(self) -> str:
        """The release's id."""
        return self.entries[0].release

    @cached_property
    def request(self) -> Requested:
        """The event with which every release begins."""
        return cast(Requested, self.entries[0].details)

    def all(self, *types: type[E]) -> list[Entry[E]]:
        """The entries whose events are of these classes or their subclasses, oldest first."""
        names = _names_of(types)
        return cast("list[Entry[E]]", [entry for entry in self.entries if entry.event in names])

    def has(self, event_type: type[Event]) -> bool:
        """Whether such an event has been recorded."""
        return bool(self.all(event_type))

    def last(self, event_type: type[E]) -> E | None:
        """The latest such event, or None."""
        found = self.all(event_type)
        return found[-1].details if found else None

    def require(self, event_type: type[E]) -> E:
        """The latest such event. A release that has none is refused."""
        event = self.last(event_type)
        if event is None:
            raise Refused(f"The ledger does not show that {self.id} was {event_type.__name__.lower()}.")
        return event

    @cached_property
    def recorded_state(self) -> State:
        """The state that the entries lead to, whatever the time is now."""
        return reduce(after, (entry.event for entry in self.entries[1:]), after(None, self.entries[0].event))

    @property
    def state(self) -> State:
        """A request expires when its time is up, whether or not anything has recorded that yet."""
        state = self.recorded_state
        lapsed = "expired" in MOVES[state] and datetime.now(UTC) >= self.expires
        return "expired" if lapsed else state

    @property
    def expires(self) -> datetime:
        """When a submitted release can no longer be approved or delivered."""
        return self.require(Submitted).expires

    @property
    def snapshot(self) -> str | None:
        """The id of its snapshot; None until the exports are ingested."""
        ingested = self.last(Ingested)
        return ingested.snapshot if ingested else None

    @property
    def gates(self) -> dict[str, Checked]:
        """Each gate that has run. One that found nothing to judge has no verdict."""
        return {entry.details.name: entry.details for entry in self.all(Checked)}

    @property
    def verdicts(self) -> dict[str, str]:
        """The verdict of each gate that has reached one."""
        return {name: gate.verdict for name, gate in self.gates.items() if gate.verdict}

    @property
    def flags(self) -> list[str]:
        """The gates that leave something for the reviewers to judge."""
        return [name for name, verdict in self.verdicts.items() if verdict == "flag"]

    @property
    def blocking_gates(self) -> list[str]:
        """The gates that blocked it, if any did."""
        blocked = self.last(Blocked)
        return blocked.gates if blocked else []

    @property
    def error(self) -> str | None:
        """Why it was blocked, if that was not by its gates."""
        blocked = self.last(Blocked)
        return blocked.error if blocked else None

    @property
    def why_nothing_new(self) -> str | None:
        """Why it ended without a file, if the recipient already had all that could be sent."""
        unchanged = self.last(Unchanged)
        return unchanged.summary if unchanged else None

    @property
    def was_submitted(self) -> bool:
        """Whether it got as far as the reviewers."""
        return self.has(Submitted)

    @property
    def voters(self) -> list[str]:
        """The reviewers who approved it, or its standing approval. Their signatures are not checked here."""
        approved = self.last(Approved)
        if approved and approved.standing:
            return list(approved.standing.signatures)
        return list(dict.fromkeys(entry.actor for entry in self.all(Voted)))

    @property
    def triggered_by(self) -> list[str]:
        """The logins that triggered its DAG run."""
        return [entry.actor for entry in self.all(Triggered)]

    @property
    def requesters(self) -> list[str]:
        """Whom the spec names, whose account ran it, and who triggered its run. A scheduler's account is nobody's."""
        ran_it = self.entries[0].actor
        return list(
            dict.fromkeys([self.request.requester, *([] if ran_it == SYSTEM else [ran_it]), *self.triggered_by])
        )

    @property
    def interruption(self) -> Entry[Interrupted] | None:
        """The end of its DAG run, unless a task has taken it up again since."""
        stops = self.all(Interrupted)
        resumed = [entry for entry in self.all(Resumed) if stops and entry.seq > stops[-1].seq]
        return stops[-1] if stops and not resumed else None

    @property
    def publication_refusal(self) -> Refusal | None:
        """The latest refusal, if it was of an attempt to publish and came after the approval."""
        steps = self.all(Approved, Refusal, Delivering, DeliveryFailed)
        latest = steps[-1].details if self.has(Approved) else None
        return latest if isinstance(latest, Refusal) and latest.act == "publish" else None

    @property
    def is_pending(self) -> bool:
        """Whether it is still on its way to being delivered."""
        return self.state in {"checking", "awaiting_approval", "approved"}

    @cached_property
    def attempts(self) -> list[Entry[Delivering]]:
        """The deliveries that were begun and are not known to have failed, since a crash leaves no word."""
        steps = self.all(Delivering, Undelivered)
        given_up = {step.seq for step, following in pairwise(steps) if isinstance(following.details, Undelivered)}
        found = self.last(FoundDelivered)  # A write can land after it was given up for lost.
        return [
            attempt
            for attempt in self.all(Delivering)
            if attempt.seq not in given_up or (found and attempt.details.manifest == found.manifest)
        ]

    @cached_property
    def may_have_left(self) -> bool:
        """Whether the recipient must be taken to have the files."""
        return bool(self.attempts)

    @property
    def delivered_to(self) -> str | None:
        """Where the files are known to have arrived, if they have."""
        arrival = self.last(Arrival)
        return arrival.location if arrival else None

    @property
    def basis(self) -> LegalBasis | None:
        """The agreement that its candidate was built under, if any."""
        built = self.last(Built)
        return built.disclosure.basis if built and built.disclosure else None

    @property
    def destroy_by(self) -> date | None:
        """The earliest day that the recipient's terms or the agreement set. Periods count from the first attempt."""
        if not self.attempts:
            return None
        first = self.attempts[0]
        basis = self.basis
        periods = [first.details.destroy_after_days, basis.destroy_after_days if basis else None]
        days = [first.time.date() + timedelta(days=period) for period in periods if period]
        if basis and basis.destroy_by:
            days.append(basis.destroy_by)
        return min(days, default=None)

    @property
    def purged(self) -> set[str]:
        """The paths, within the release's folder, that retention has removed."""
        return {path for entry in self.all(Purged) for path in entry.details.paths}


class Records(list[Record]):
    """Every release, oldest first, which can also be looked up. It is shared, and never changed."""

    @cached_property
    def by_id(self) -> dict[str, Record]:
        """Each release under its id."""
        return {record.id: record for record in self}

    def named(self, name: str) -> list[Record]:
        """The releases that were requested under this name, oldest first."""
        return self._by_name.get(name, [])

    def after(self, entries: list[Entry]) -> "Records":
        """The releases as they are once these further entries have been added."""
        added = defaultdict(list)
        for entry in entries:
            added[entry.release].append(entry)
        records = dict(self.by_id)
        for id, later in added.items():
            records[id] = Record(records[id].entries + later if id in records else later)
        return Records(records.values())

    @cached_property
    def _by_name(self) -> dict[str, list[Record]]:
        found = defaultdict(list)
        for record in self:
            found[record.request.name].append(record)
        return found


@cache
def _names_of(types: tuple[type[Event], ...]) -> frozenset[str]:
    """What the ledger calls the events of these classes and their subclasses."""
    return frozenset(name for name, known in EVENT_TYPES.items() if issubclass(known, types))
