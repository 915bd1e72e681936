"""The one DAG that runs every request from the form.

The page freezes a request in the ledger before it starts a run, and the tasks find it there by the run's id. Nothing
is read from a run's configuration, so a run that is started by hand has no release and fails.
"""

import traceback
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, Context, chain

from campusgate.airflow.dags import DEFAULTS
from campusgate.airflow.operators import AwaitApprovalOperator, PublishOperator, StageOperator, SubmitOperator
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

    def _id_to_be(self, run_key: str) -> str:
        raise Refused("No request belongs to this run. Make one with New request, under Releases.")

    def _record_trigger(self, release: "Release", context: Context) -> None:
        """The page started the run, for the login that the request already names."""


class CheckRequest(FromForm, SubmitOperator):
    """Every stage up to the reviewers. The requester is waiting, and each further task would add seconds."""

    reads = ("sources",)
    writes = ("snapshot", "candidate")

    def _submit(self, release: "Release") -> None:
        from campusgate import releases
        from campusgate.airflow.warehouses import database_route
        from campusgate.releases.asking.checking import check_request

        releases.ingest(release, url_of=database_route)
        check_request(release)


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
            CheckRequest(task_id="check", spec=""),
            AwaitRequest(task_id="await_approval", spec=""),
            PublishRequest(task_id="publish", spec=""),
        )
    dag.fileloc = traceback.extract_stack(limit=2)[0].filename
    return dag
