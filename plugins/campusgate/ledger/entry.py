"""One row of the ledger."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from campusgate.storage import digest


@dataclass(frozen=True)
class Entry:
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
    def details(self) -> dict[str, Any]:
        return json.loads(self.body)

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.at)

    def content_hash(self) -> str:
        return digest([self.seq, self.at, self.release, self.event, self.actor, self.body, self.previous])
