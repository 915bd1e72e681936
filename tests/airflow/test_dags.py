import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FEATURES = {"kind": "features", "table": "students", "target": "passed"}
PARSE = """
import json, runpy, sys
found = runpy.run_path(sys.argv[1])
dags = {name: dag for name, dag in found.items() if hasattr(dag, "task_ids")}
heavy = [name for name in ("torch", "great_expectations", "pgmpy", "duckdb", "pandas") if name in sys.modules]
print(json.dumps({"heavy": heavy, "dags": {n: [d.schedule, d.task_ids, d.description] for n, d in dags.items()}}))
"""


def test_parsing_is_light_and_survives_broken_specs(tmp_path):
    for folder in ("dags", "include"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    specs = tmp_path / "include" / "releases"
    good = (specs / "engagement.yml").read_text()
    (specs / "typo.yml").write_text(good.replace("purpose", "porpoise"))
    (specs / "when.yml").write_text(good.replace("name: engagement", "name: when").replace("0 6 1 * *", "often"))
    done = subprocess.run(
        [sys.executable, "-c", PARSE, tmp_path / "dags" / "releases.py"], capture_output=True, check=True
    )
    parsed = json.loads(done.stdout.splitlines()[-1])
    assert parsed["heavy"] == []
    assert not Path(os.environ["CAMPUSGATE_HOME"]).exists()
    schedule, tasks, _ = parsed["dags"]["release_engagement"]
    assert schedule == "0 6 1 * *"
    assert {"engagement.quality", "engagement.inference", "engagement.publish"} <= set(tasks)
    assert "did you mean 'purpose'" in parsed["dags"]["broken_typo_yml"][2]
    assert "not a cron expression" in parsed["dags"]["broken_when_yml"][2]


def run_tasks(spec, *tasks):
    from airflow.sdk import DAG

    from campusgate.airflow import ReleaseTaskGroup

    with DAG("study") as dag:
        ReleaseTaskGroup(spec)
    for task in tasks or [task.label for task in dag.tasks]:
        dag.get_task(f"study.{task}").execute({"run_id": "one"})


def test_a_blocked_gate_fails_its_task_for_good_and_nothing_can_follow(institution, roster):
    from airflow.sdk.exceptions import AirflowFailException

    leaky = roster.assign(club=roster["gender"])
    spec = institution.spec(institution.sources(students=leaky), FEATURES | {"method": "none"})
    run_tasks(spec, "ingest", "quality", "build")
    for task in ("inference", "submit", "await_approval", "publish"):
        with pytest.raises(AirflowFailException):
            run_tasks(spec, task)
    assert institution.delivered() == []


def test_waiting_defers_until_the_ledger_has_the_votes(institution, roster):
    from airflow.sdk.exceptions import TaskDeferred

    from campusgate.releases import Release

    spec = institution.spec(institution.sources(students=roster), FEATURES)
    with pytest.raises(TaskDeferred) as waiting:
        run_tasks(spec)
    institution.approve(Release(waiting.value.trigger.release))
    run_tasks(spec)
    assert "features.parquet" in institution.delivered()
