"""One DAG for each spec in a folder."""

import inspect
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from campusgate.airflow.task_group import ReleaseTaskGroup
from campusgate.config import load_spec
from campusgate.errors import BadInput

DEFAULTS: dict[str, Any] = {
    "start_date": datetime(2020, 1, 1, tzinfo=UTC),
    "catchup": False,
    "default_args": {"retries": 2, "retry_delay": timedelta(minutes=1)},
}


def release_dags(folder: Path | str, **dag_arguments: Any) -> dict[str, DAG]:
    """The DAGs by id, for a DAG file's `globals()`. A broken spec gets a DAG that only says what is wrong."""
    dags: dict[str, DAG] = {}
    for path in sorted(Path(folder).resolve().glob("*.y*ml")):
        try:
            dag = _release_dag(path, DEFAULTS | dag_arguments)
            if dag.dag_id in dags:
                raise BadInput(f"{path}: name: another spec in this folder has it; choose a new one")
        except BadInput as error:
            dag = _broken_dag(path, str(error))
        dag.fileloc = inspect.stack(0)[1].filename
        dags[dag.dag_id] = dag
    return dags


class BrokenSpecOperator(BaseOperator):
    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.problem = problem

    def execute(self, context: Context) -> None:
        raise AirflowFailException(self.problem)


def _release_dag(path: Path, arguments: dict[str, Any]) -> DAG:
    spec = load_spec(path)
    if spec.requester is None:
        raise BadInput(f"{path}: requester: required in a DAG; add this key")
    arguments = {"schedule": spec.schedule, "description": spec.purpose, "tags": {"campusgate"}} | arguments
    _check_schedule(path, spec.schedule)
    with DAG(f"release_{spec.name}", **arguments) as dag:
        ReleaseTaskGroup(path)
    return dag


def _check_schedule(path: Path, schedule: str | None) -> None:
    """Airflow would find a bad schedule later, and blame the file that holds every other DAG."""
    from croniter import croniter

    if schedule and schedule not in {"@once", "@quarterly"} and not croniter.is_valid(schedule):
        raise BadInput(f'{path}: schedule: not a cron expression; write one such as "0 6 1 * *"')


def _broken_dag(path: Path, problem: str) -> DAG:
    dag_id = "broken_" + re.sub(r"[^A-Za-z0-9_-]", "_", path.name)
    with DAG(dag_id, schedule=None, description=problem[:1000], tags={"campusgate", "broken spec"}) as dag:
        BrokenSpecOperator(task_id="mend_the_spec", problem=problem)
    return dag
