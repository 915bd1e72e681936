"""The one DAG that runs every request from the form.

The page freezes a request in the ledger before it starts a run, and the tasks find it there by the run's id. Nothing
is read from a run's configuration, so a run that is started by hand has no release and fails.
"""

import traceback
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, Context, chain

from campusgate.airflow.dags import DEFAULTS
from campusgate.airflow.ingest import IngestOperator
from campusgate.airflow.operators import (
    AwaitApprovalOperator,
    BuildOperator,
    GateOperator,
    PublishOperator,
    StageOperator,
    SubmitOperator,
)
from campusgate.errors import Refused

if TYPE_CHECKING:
    from campusgate.releases import Release

DAG_ID = "campusgate_requests"
MOST_OPEN_REQUESTS = 1000  # A run stays active while it awaits votes, so Airflow's 16 would hold up the rest.


def run_key_of(run_id: str) -> str:
    """The key under which the ledger knows the release of this run."""
    return f"{DAG_ID}/{run_id}/form"


class FromForm(StageOperator):
    """A stage whose spec is in the ledger, and in no file."""

    def run_key(self, context: Context) -> str:
        return run_key_of(context["run_id"])

    def _release(self, run_key: str) -> "Release":
        from campusgate.ledger import Ledger
        from campusgate.releases import Release
        from campusgate.workspace import Workspace

        for record in Ledger(Workspace()).requested_in_run(run_key):
            if record.request.run_key == run_key:
                return Release(record.id)
        raise Refused("No request belongs to this run. Make one with New request, under Releases.")

    def _record_trigger(self, release: "Release", context: Context) -> None:
        """The page started the run, for the login that the request already names."""


class IngestRequest(FromForm, IngestOperator):
    pass


class GateRequest(FromForm, GateOperator):
    pass


class BuildRequest(FromForm, BuildOperator):
    pass


class SubmitRequest(FromForm, SubmitOperator):
    """Also runs the kind's gates, which have no tasks here because they differ from run to run."""


class AwaitRequest(FromForm, AwaitApprovalOperator):
    pass


class PublishRequest(FromForm, PublishOperator):
    def published_name(self) -> str:
        return "requests"


def request_dag(**dag_arguments: Any) -> DAG:
    """The DAG behind New request, for a DAG file. `dag_arguments` go to Airflow's `DAG`."""
    arguments: dict[str, Any] = DEFAULTS | {
        "description": "Runs the requests that are made with New request, under Releases",
        "tags": {"campusgate"},
        "is_paused_upon_creation": False,
        "max_active_runs": MOST_OPEN_REQUESTS,
    }
    with DAG(DAG_ID, schedule=None, **(arguments | dag_arguments)) as dag:
        chain(
            IngestRequest(task_id="ingest", spec=""),
            GateRequest(task_id="quality", gate="quality", spec=""),
            BuildRequest(task_id="build", spec=""),
            SubmitRequest(task_id="check_and_submit", spec=""),
            AwaitRequest(task_id="await_approval", spec=""),
            PublishRequest(task_id="publish", spec=""),
        )
    dag.fileloc = traceback.extract_stack(limit=2)[0].filename
    return dag
