"""Watches the ledger from Airflow's triggerer."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from campusgate.errors import Unavailable
from campusgate.ledger import Ledger
from campusgate.workspace import Workspace


class DecisionTrigger(BaseTrigger):
    """Fires once a release no longer awaits approval."""

    def __init__(self, release: str, poll_seconds: float) -> None:
        super().__init__()
        self.release, self.poll_seconds = release, poll_seconds

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DecisionTrigger", {"release": self.release, "poll_seconds": self.poll_seconds}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        ledger = Ledger(Workspace())
        while await asyncio.to_thread(self._is_waiting, ledger):
            await asyncio.sleep(self.poll_seconds)
        yield TriggerEvent(self.release)

    def _is_waiting(self, ledger: Ledger) -> bool:
        try:
            return ledger.record(self.release).state == "awaiting_approval"
        except Unavailable as error:
            self.log.warning("Still waiting: %s", error)
            return True
