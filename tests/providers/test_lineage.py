"""Releases run by Airflow itself, with the OpenLineage provider writing its events to a file."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from campusgate.sources.one_select import tables_in
from campusgate.sources.routes import Route

pytestmark = pytest.mark.providers

# `dag.test()` would wait for the votes for ever, so a task gives them.
DAG_FILE = """
from pathlib import Path

from airflow.sdk import DAG, task

from campusgate import releases
from campusgate.airflow import FairnessAuditOperator, PublishOperator, ReleaseTaskGroup
from campusgate.ledger import keys

FOLDER = Path(__file__).parent.parent


@task
def vote(release):
    for name in ("ben", "cai"):
        releases.approve(releases.Release(release), keys.load_key(FOLDER / f"{name}.key"), "Reviewed")


with DAG("study") as dag:
    stage = ReleaseTaskGroup(FOLDER / "study.yml").get_child_by_label
    early = PublishOperator(task_id="too_early", spec=FOLDER / "study.yml")
    votes = vote.override(trigger_rule="all_done")(stage("ingest").output)
    stage("submit") >> early >> votes >> stage("await_approval")
    FairnessAuditOperator(
        task_id="audit", file=FOLDER / "students.csv", outcome="passed", score="effort", groups="gender", threshold=2
    )

if __name__ == "__main__":
    dag.test()
"""


def places(event, side):
    return [(dataset["namespace"], dataset["name"]) for dataset in event[side]]


def test_a_release_is_reported_from_its_sources_to_its_destination(institution, roster, tmp_path):
    roster["student_id"] = "MARKER" + roster["student_id"]
    (students,) = institution.sources(students=roster)
    (tmp_path / "terms").mkdir()
    roster[["student_id"]].assign(term="2025SP").to_csv(tmp_path / "terms" / "MARKER.csv", index=False)
    with closing(sqlite3.connect(tmp_path / "sis.db")) as database:
        roster[["student_id"]].assign(term="2025SP").to_sql("awards", database, index=False)
    query = "SELECT student_id, term FROM awards WHERE student_id <> 'MARKERS000001'"
    sources = [
        students,
        {"format": "table", "table": "student_terms", "path": "terms/*.csv"},
        {"format": "sql", "table": "degrees", "connection": "sis", "query": query},
    ]
    institution.set_policy(sources={"connections": {"sis": {"database": str(tmp_path / "sis.db")}}})
    institution.spec(
        sources, {"kind": "records", "table": "students", "quasi_identifiers": ["effort"], "sensitive": ["passed"]}
    )
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "study.py").write_text(DAG_FILE)
    log = tmp_path / "events.jsonl"
    settings = {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "file", "log_file_path": str(log), "append": True}),
        "AIRFLOW__OPENLINEAGE__INCLUDE_FULL_TASK_INFO": "true",
        "AIRFLOW__OPENLINEAGE__EXECUTE_IN_THREAD": "true",  # `dag.test()` serves its API from threads, so no fork.
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
        "AIRFLOW_CONN_SIS": json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "sis.db"), "password": "MARKER"}),
    }
    for command in (["-m", "airflow", "db", "migrate"], ["dags/study.py"]):
        subprocess.run([sys.executable, *command], cwd=tmp_path, env=os.environ | settings, check=True, timeout=240)

    events = [json.loads(line) for line in log.read_text().splitlines()]
    ended = {event["job"]["name"].rpartition(".")[2]: event for event in events if event["eventType"] != "START"}
    read = [("file", str(tmp_path / name)) for name in ("students.csv", "terms/*.csv", "sis.db")]
    snapshot = ("campusgate", "snapshots/study")
    candidate = ("campusgate", "candidates/study")
    (report,) = (institution.workspace.home / "audits").glob("*.html")
    expected = {
        "load_2": (read[1:2], []),
        "ingest": (read, [snapshot]),
        "quality": ([snapshot], []),
        "build": ([snapshot], [candidate]),
        "anonymity": ([snapshot, candidate], []),
        "too_early": ([candidate], []),
        "publish": ([candidate], [("file", str(institution.outbox))]),
        "audit": (read[:1], [("file", str(report))]),
    }
    assert {task: (places(ended[task], "inputs"), places(ended[task], "outputs")) for task in expected} == expected
    assert ended["too_early"]["eventType"] == "FAIL"
    release = ended["publish"]["outputs"][0]["facets"]["version"]["datasetVersion"]
    assert (institution.outbox / release / "manifest.json").exists()
    assert "MARKER" not in log.read_text() and "FROM awards" not in log.read_text()


@pytest.mark.parametrize(
    ("backend", "host", "table", "expected"),
    [
        ("postgresql", "db", "People", ("postgres://db:5432", "sis.public.people")),
        ("mysql", "db", "moodle.People", ("mysql://db:3306", "moodle.People")),
        ("mssql", "db", "other..People", ("mssql://db:1433", "other.dbo.People")),
        ("oracle", "db", "saturn.people", ("oracle://db:1521", "sis.SATURN.PEOPLE")),
        ("snowflake", "campus-one.snowflakecomputing.com", "ods.people", ("snowflake://campus-one", "SIS.ODS.PEOPLE")),
        ("bigquery", "bigquery.googleapis.com", "`ods.People`", ("bigquery", "sis.ods.People")),
    ],
)
def test_a_querys_tables_have_openlineages_names(backend, host, table, expected):
    from campusgate.airflow.lineage import table_dataset

    (found,) = tables_in(f"WITH chosen AS (SELECT * FROM {table} p WHERE id = 'S1') SELECT * FROM chosen", backend)
    dataset = table_dataset(Route(backend, host, None, "sis", engine=None), *found)
    assert (dataset.namespace, dataset.name) == expected


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("sftp://campus@files.invalid/incoming/study-1", ("file://files.invalid:22", "/incoming")),
        ("s3://intake/campus/study-1.zip", ("s3://intake", "campus")),
    ],
)
def test_a_destination_is_named_without_its_account(location, expected):
    from campusgate.airflow.lineage import DATASETS

    (dataset,) = DATASETS["delivery"](SimpleNamespace(id="study-1", record=SimpleNamespace(delivered_to=location)))
    assert (dataset.namespace, dataset.name) == expected
