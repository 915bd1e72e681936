"""The append-only, hash-chained record of every release. It alone decides what may leave."""

from campusgate.ledger.entry import Entry
from campusgate.ledger.record import Record, Records
from campusgate.ledger.store import Ledger

__all__ = ["Entry", "Ledger", "Record", "Records"]
