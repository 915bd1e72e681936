"""Operators that look after the workspace as a whole."""

from datetime import timedelta

from airflow.sdk import BaseOperator, Context

from campusgate.airflow.operators import as_task
from campusgate.errors import Refused, Unavailable
from campusgate.workspace import Workspace


class AuditOperator(BaseOperator):
    """Audits the calendar month before the run, and verifies the workspace against it and every earlier audit."""

    def execute(self, context: Context) -> str:
        from campusgate import releases

        workspace = Workspace()
        run = context["dag_run"]
        until = (run.logical_date or run.run_after).date().replace(day=1) - timedelta(days=1)
        with as_task():
            problems = releases.verify(workspace, sorted(workspace.folder("audits").glob("*/audit.json"))).problems
            found = releases.audit(workspace, until.replace(day=1), until)
            folder = found.folder_in(workspace)
            # A fault elsewhere does not excuse the month's audit, but an earlier one may be the evidence of it.
            if not (problems and folder.exists()):
                found.write(folder)
            if problems:
                raise Refused(" ".join(problems))
            return str(folder / "audit.html")


class PurgeOperator(BaseOperator):
    """Removes what is past the policy's retention. Returns the number of bytes freed."""

    def execute(self, context: Context) -> int:
        from campusgate import releases

        with as_task():
            done = releases.purge()
        for path in done.removed:
            self.log.info("Removed %s", path)
        if done.postponed:
            raise Unavailable("Exports are being loaded, so the snapshots must wait for another try.")
        return done.bytes
