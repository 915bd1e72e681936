"""One row of the ledger."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

from pydantic import ValidationError

from campusgate.errors import BadInput
from campusgate.ledger.events import EVENT_TYPES, Event
from campusgate.ledger.text import readable
from campusgate.storage import digest

E = TypeVar("E", bound=Event, covariant=True)
Row = tuple[Any, ...]  # the fields of an `Entry`, in order


@dataclass(frozen=True)
class Entry(Generic[E]):
    """An event as it is stored: when it happened, to which release, by whom, and its place in the hash chain."""

    seq: int
    at: str  # ISO 8601, as text, so that every database returns the bytes that were hashed
    release: str
    event: str
    actor: str
    body: str  # JSON
    previous: str
    hash: str = ""
    seal: str = ""  # keyed by the workspace's secret, so that access to the database cannot rebuild the chain

    @cached_property
    def details(self) -> E:
        """The event, with any undecodable byte replaced so that it can be shown."""
        # The body is ASCII, in which such a byte is an escape from \ud800 up.
        body = json.dumps(readable(self.exact_details)) if "\\ud" in self.body else self.body
        try:
            return cast(E, EVENT_TYPES[self.event].model_validate_json(body))
        except (KeyError, ValidationError):
            # What is not understood is refused, since a field that was skipped could be a condition on the release.
            raise BadInput(
                f"Entry {self.seq} of the ledger was written by a later campusgate: upgrade campusgate."
            ) from None

    @cached_property
    def exact_details(self) -> dict[str, Any]:
        """The body as it was written, which is what a signature covers."""
        return json.loads(self.body)

    @property
    def time(self) -> datetime:
        """When it was recorded, in UTC."""
        return datetime.fromisoformat(self.at)

    def content_hash(self) -> str:
        """The SHA-256 of everything but its own hash and seal."""
        return digest([self.seq, self.at, self.release, self.event, self.actor, self.body, self.previous])
