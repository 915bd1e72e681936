"""Runs `campusgate doctor` on a worker, and then asks whether the triggerer sees what the worker sees."""

import asyncio
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.triggers.base import BaseTrigger, TriggerEvent

from campusgate.airflow.dags import ON_ARRIVAL
from campusgate.airflow.operators import as_task, credentials_of
from campusgate.config import load_spec
from campusgate.config.spec import with_dataset_in_force
from campusgate.errors import Refused
from campusgate.sources.finding import paths_of
from campusgate.workspace import Workspace

TRIGGERER_TIMEOUT = timedelta(minutes=10)


class DoctorOperator(BaseOperator):
    """Fails if a release could not run here. `specs` is the folder of specs; by default, the one beside the policy."""

    def __init__(self, *, specs: Path | str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.specs = str(specs) if specs else None

    def execute(self, context: Context) -> None:
        from campusgate.airflow.warehouses import database_route
        from campusgate.releases.upkeep.doctor import examine, spec_files

        workspace = Workspace()
        places = [Path(self.specs)] if self.specs else []
        with as_task():
            findings = list(examine(workspace, places, database_route, credentials_of))
            for finding in findings:
                self.log.info("%s: %s. %s", finding.subject, finding.status, finding.detail)
            if failed := [finding for finding in findings if finding.status == "fail"]:
                raise Refused(" ".join(f"{finding.subject}: {finding.detail}" for finding in failed))
            specs = [with_dataset_in_force(load_spec(path)) for path in spec_files(workspace, places)]
            watched = [source.path for spec in specs if spec.schedule == ON_ARRIVAL for source in spec.sources]
            trigger = DoctorTrigger(workspace.fingerprint(), [str(path) for path in watched if path])
        self.defer(trigger=trigger, method_name="resume", timeout=TRIGGERER_TIMEOUT)

    def resume(self, context: Context, event: list[str]) -> None:
        """`event` lists what the triggerer lacks."""
        with as_task():
            if event:
                raise Refused(" ".join(event))
        self.log.info("The triggerer has the same workspace, and sees the exports that it must watch.")


class DoctorTrigger(BaseTrigger):
    """Fires at once, with what the triggerer lacks of the worker's workspace and exports."""

    def __init__(self, fingerprint: str, patterns: list[str]) -> None:
        super().__init__()
        self.fingerprint = fingerprint
        self.patterns = patterns

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DoctorTrigger", {"fingerprint": self.fingerprint, "patterns": self.patterns}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        yield TriggerEvent(await asyncio.to_thread(self._problems))

    def _problems(self) -> list[str]:
        workspace = Workspace()
        problems = [
            f"The triggerer cannot see {pattern}, so `{ON_ARRIVAL}` would never fire. Mount the exports there too."
            for pattern in self.patterns
            if not paths_of(Path(pattern))
        ]
        if not workspace.is_set_up() or workspace.fingerprint() != self.fingerprint:
            problems.append(f"The triggerer's {workspace.home} is not the worker's workspace. Mount the same folder.")
        return problems
