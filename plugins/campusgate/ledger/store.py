"""Reading, appending to and verifying the ledger."""

import hmac
import json
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from campusgate.errors import BadInput, Refused
from campusgate.ledger.database import LedgerTable
from campusgate.ledger.entry import Entry, Row
from campusgate.ledger.events import Event, Requested
from campusgate.ledger.record import SYSTEM, Record, Records
from campusgate.ledger.states import after
from campusgate.ledger.text import require_text
from campusgate.storage import canonical, read_stored, write_text
from campusgate.workspace import Workspace

CHECKPOINT_FORMAT = 1


class Tampered(Refused):
    """The ledger's entries, seals or checkpoint are not as they were written."""

    def __init__(self, finding: str) -> None:
        super().__init__(f"The ledger has been tampered with: {finding}. Restore the workspace from a backup.")


@dataclass(frozen=True)
class VerifiedChain:
    """A ledger's first rows, whose hashes and seals have been checked, so that they need not be checked again."""

    fingerprint: str = ""  # of the secret that sealed them
    rows: list[Row] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    records: Records = field(default_factory=Records)

    def entry_of(self, row: Row) -> Entry | None:
        """The entry of a row that is, in every field, one of these."""
        seq = row[0]
        return self.entries[seq - 1] if self.rows[seq - 1 : seq] == [row] else None


_verified: dict[Path, VerifiedChain] = {}  # by the workspace's folder


class Ledger:
    """A workspace's ledger. Every entry that it returns has had its hash and seal checked."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._table = LedgerTable(workspace)
        self._checkpoint = workspace.home / "checkpoint.json"

    def find(self, release: str) -> Record | None:
        """The record of the release with this id, or None."""
        require_text(release, "The release's id")
        found = self._read("WHERE release = :release ORDER BY seq", release=release)
        return Record(found) if found else None

    def record(self, release: str) -> Record:
        """The record of the release with this id. An unknown id is bad input."""
        if record := self.find(release):
            return record
        raise BadInput(f"There is no release {release!r}. `campusgate list` shows them all.")

    def requested_in_run(self, prefix: str) -> list[Record]:
        """The releases whose run key begins so. It reads little, since a scheduler asks after every DAG run."""
        # LIKE only narrows the search: every character that JSON or the database might escape matches anything.
        pattern = re.sub(r"[^A-Za-z0-9]+", "%", prefix)
        found = self._read("WHERE event = 'requested' AND body LIKE :run ORDER BY seq", run=f"%run_key%{pattern}%")
        return [
            self.record(entry.release)
            for entry in found
            if isinstance(entry.details, Requested) and (entry.details.run_key or "").startswith(prefix)
        ]

    def records(self) -> Records:
        """Every release, oldest first, from a ledger that this process has verified whole.

        Only the entries since its last reading are read. An earlier one that was edited meanwhile is given as it was
        written, and `verify` reports it.
        """
        with self.workspace.lock("ledger"):
            chain = self._chain()
            last = chain.rows[-1:]
            rows = self._table.select("WHERE seq >= :seq ORDER BY seq", seq=len(chain.rows))
            if rows[: len(last)] != last:  # A backup has been restored, or the end was tampered with.
                self.verify()
                return self._chain().records
            return self._extend(chain, rows[len(last) :]).records

    def append(self, release: str, *events: Event, actor: str = SYSTEM) -> None:
        """Record all of these events or none, if each is a legal change of state."""
        require_text(actor, "The account's name")
        with self.workspace.lock("ledger"):
            tail = self._tail()
            seq = tail.seq if tail else 0
            previous = tail.hash if tail else ""
            if not tail:
                self._write_checkpoint(seq, previous)
            record = self.find(release)
            state = record.recorded_state if record else None
            sealed = []
            for event in events:
                state = after(state, event.event)
                seq += 1
                now = datetime.now(UTC).isoformat(timespec="seconds")
                entry: Entry[Event] = Entry(
                    seq, now, release, event.event, actor, canonical(event.as_stored()), previous
                )
                previous = entry.content_hash()
                sealed.append(replace(entry, hash=previous, seal=self._seal("entry", previous)))
            self._table.insert(sealed)
            self._write_checkpoint(seq, previous)

    def verify(self) -> list[Entry]:
        """Every entry, if none was edited, removed, moved or cut off the end."""
        with self.workspace.lock("ledger"):
            rows = self._table.select("ORDER BY seq")
            chain = self._chain()
            if rows[: len(chain.rows)] != chain.rows:
                chain = VerifiedChain()
            return list(self._extend(chain, rows[len(chain.rows) :]).entries)

    def _chain(self) -> VerifiedChain:
        """What this process has verified of the ledger, under the secret that the workspace has now."""
        chain = _verified.get(self.workspace.home)
        return chain if chain and chain.fingerprint == self.workspace.fingerprint() else VerifiedChain()

    def _extend(self, chain: VerifiedChain, rows: list[Row]) -> VerifiedChain:
        """Verify that `rows` follow on from `chain` and end the ledger. The caller holds the ledger's lock."""
        entries = [self._checked(row) for row in rows]
        previous = chain.entries[-1].hash if chain.entries else ""
        for seq, entry in enumerate(entries, start=len(chain.entries) + 1):
            if (entry.seq, entry.previous) != (seq, previous):
                raise Tampered(f"entry {seq} was removed or moved")
            previous = entry.hash
        self._tail()
        if entries:
            chain = VerifiedChain(
                self.workspace.fingerprint(), chain.rows + rows, chain.entries + entries, chain.records.after(entries)
            )
        _verified.clear()  # A process seldom serves two workspaces.
        if chain.entries:
            _verified[self.workspace.home] = chain
        return chain

    def _tail(self) -> Entry | None:
        """The last entry. The checkpoint may lag it, after a crash, and never lead it."""
        last = self._read("ORDER BY seq DESC LIMIT 1")
        if not self._checkpoint.exists():
            if last:
                raise Tampered("its checkpoint is missing")
            return None
        try:
            mark = read_stored(self._checkpoint, CHECKPOINT_FORMAT)
            seq = int(mark["seq"])
            head = mark["hash"]
            seal = mark["seal"]
        except (ValueError, KeyError, TypeError):
            raise Tampered("its checkpoint cannot be read") from None
        if seal != self._seal("checkpoint", head):
            raise Tampered("its checkpoint was edited")
        if head and not self._read("WHERE seq = :seq AND hash = :head", seq=seq, head=head):
            raise Tampered(f"its end was cut off, at or before entry {seq}")
        return last[0] if last else None

    def _write_checkpoint(self, seq: int, head: str) -> None:
        mark = {"format": CHECKPOINT_FORMAT, "seq": seq, "hash": head, "seal": self._seal("checkpoint", head)}
        write_text(self._checkpoint, json.dumps(mark))

    def _read(self, clauses: str, **values: Any) -> list[Entry]:
        chain = self._chain()
        return [chain.entry_of(row) or self._checked(row) for row in self._table.select(clauses, **values)]

    def _checked(self, row: Row) -> Entry:
        entry: Entry[Event] = Entry(*row)
        content = entry.content_hash()
        sealed = hmac.compare_digest(str(entry.seal).encode(), self._seal("entry", content).encode())
        if entry.hash != content or not sealed:
            raise Tampered(f"entry {entry.seq} was edited")
        return entry

    def _seal(self, what: str, content_hash: str) -> str:
        return self.workspace.derive("ledger", what, content_hash).hex()
