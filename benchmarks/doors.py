"""Each feature through the command, the Python API, a DAG and the request form, on small and large inputs.

PYTHONPATH=. python benchmarks/doors.py DATA_FOLDER [--only WORD ...]

Every run is cold: a new process and an empty workspace. The DAGs run under a real scheduler on loopback, and are timed
from the trigger to the report. The form lists a dataset's columns, so it has loaded the dataset before it is sent.
"""

import argparse
import json
import re
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import yaml
from harness import BIN, COMMAND, ROOT, Bench, Measured, header, oulad_spec, row, watch

from campusgate.airflow.requests import DAG_ID as REQUEST_DAG
from campusgate.ledger import Ledger
from campusgate.workspace import Workspace
from scripts.local_airflow import COMPONENTS, environment
from scripts.servers import Server, free_port, wait_for

FAIRNESS_DAG = """
from airflow.sdk import DAG
from campusgate.airflow import FairnessAuditOperator

with DAG("{dag}"):
    FairnessAuditOperator(task_id="audit", file="{file}", outcome="passed", score="score", groups=["sex", "race"])
"""
SIZES = (2_000, 20_000)
# The examples that name a dataset, and the answers with which the form asks for the same.
ON_DATASETS = {
    "fact_book": {
        "variant": "students",
        "format": "xlsx",
        "table_1.by": ["entry_year", "gender"],
        "table_1.rate": ["retained"],
        "table_1.mean": ["first_gpa"],
        "table_2.by": ["ethnicity", "disability", "gender"],
        "table_2.rate": ["graduated"],
        "response": ["graduated"],
        "terms": ["gender", "ethnicity", "disability", "age"],
    },
    "synthetic": {
        "variant": "students",
        "format": "parquet",
        "columns": ["gender", "ethnicity", "age", "entry_year", "first_gpa", "first_year_credits", "graduated"],
    },
    "early_alert": {
        "format": "parquet",
        "tables.enrollments": ["term", "course"],
        "tables.activity": ["term", "course", "day", "activity_type", "count"],
        "tables.assessments": ["term", "course", "assessment", "score"],
    },
}


@dataclass
class Job:
    name: str
    arguments: list[object]
    code: str
    dag: str | None = None
    answers: dict | None = None  # to the request form
    measured: list[Measured] = field(default_factory=list)
    verdicts: list[dict[str, str]] = field(default_factory=list)

    @property
    def is_release(self) -> bool:
        return self.arguments[0] == "run"


def write_policy(bench: Bench) -> None:
    """The sample's policy, with its datasets and its agreement once for each size."""
    text = (ROOT / "include" / "policy.yml").read_text()
    policy = {"recipients": {"lab": {"destination": "outbox"}}, "datasets": {}, "agreements": {}}
    policy["reviewers"] = {name: {"airflow_user": name} for name in ("ben", "cai")}
    for students in SIZES:
        sample = yaml.safe_load(text.replace("../exports", str(bench.exports(students))))
        for name, dataset in sample["datasets"].items():
            policy["datasets"][f"{name}_{students}"] = dataset | {"requesters": ["ana"]}
        agreement = sample["agreements"]["early_alert"] | {"recipient": "lab", "dataset": f"online_{students}"}
        policy["agreements"][f"early_alert_{students}"] = agreement
    path = bench.scratch / "include" / "policy.yml"
    path.write_text(yaml.safe_dump(policy))
    bench.environment["CAMPUSGATE_POLICY"] = str(path)


def on_datasets(bench: Bench) -> Iterator[tuple[str, dict, dict]]:
    for example, answers in ON_DATASETS.items():
        for students in SIZES:
            spec = bench.example(example, students)
            spec["dataset"] += f"_{students}"
            options = spec["release"]
            if "agreement" in options:
                options["agreement"] += f"_{students}"
            chosen = {"dataset": spec["dataset"], "recipient": "lab", "kind": options["kind"]}
            yield f"{options['kind'].capitalize()}, {students:,} students", spec, chosen | answers


def on_files(bench: Bench, data: Path) -> Iterator[tuple[str, dict]]:
    for method in ("certified", "adversarial", "selection"):
        yield f"Features, {method}, 2,000 students", bench.example("engagement", 2_000, method=method)
        yield f"Features, {method}, OULAD", oulad_spec(data / "oulad", method=method)
    for students in SIZES:
        yield f"Records, {students:,} students", bench.example("outcomes", students)
    for name, options in {"logistic": {}, "tables": {"model": "tables"}, "epsilon 4": {"epsilon": 4}}.items():
        for students in SIZES:
            yield f"Pathways, {name}, {students:,} students", bench.example("pathways", students, **options)


def checks(bench: Bench, rows: int) -> Iterator[Job]:
    random, file = np.random.default_rng(7), bench.scratch / f"scores-{rows}.csv"
    sizes = {"sex": 2, "race": 6, "age": 40, "zip": 300, "major": 25}
    table = pd.DataFrame({name: random.zipf(1.3, rows) % size for name, size in sizes.items()})
    table["score"] = random.random(rows).round(3)
    table.assign(passed=random.random(rows) < table["score"]).to_csv(file, index=False)
    given = f"from pathlib import Path; file = Path('{file}'); from campusgate.checks"
    yield Job(
        f"`scan`, {rows:,} rows",
        ["scan", file, *(word for name in sizes for word in ("--qi", name))],
        f"{given}.scan import scan_file; scan_file(file, {list(sizes)})",
    )
    yield Job(
        f"`tabulate`, {rows:,} rows",
        ["tabulate", file, "--by", "sex", "--by", "race", "--by", "major", "--one-row-per-student"],
        f"{given}.tabulating import *; tabulate_file(file, ['sex', 'race', 'major'], one_row_per_student=True)",
    )
    yield Job(
        f"`synthesize`, {rows:,} rows",
        ["synthesize", file, "--one-row-per-student", "--out", bench.scratch / f"copy-{rows}.csv"],
        f"{given}.synthesizing import *; synthesize_file(file, one_row_per_student=True)",
    )
    yield Job(
        f"`infer`, {rows:,} rows",
        ["infer", file, "--protect", "sex"],
        f"{given}.inference import infer_from_file; infer_from_file(file, ['sex'])",
    )
    (bench.scratch / "dags" / f"fairness_{rows}.py").write_text(FAIRNESS_DAG.format(dag=f"fairness_{rows}", file=file))
    yield Job(
        f"`fairness`, {rows:,} rows",
        ["fairness", file, "--outcome", "passed", "--score", "score", "--group", "sex", "--group", "race"],
        f"{given}.fairness import *; audit_scores(file, Question(outcome='passed', groups=['sex', 'race']), 'score')",
        f"fairness_{rows}",
    )


def jobs(bench: Bench, data: Path) -> Iterator[Job]:
    specs = [*on_datasets(bench), *((name, spec, None) for name, spec in on_files(bench, data))]
    for number, (name, spec, answers) in enumerate(specs):
        path = bench.write(f"bench{number}", spec)
        code = f"from campusgate import releases; releases.run('{path}')"
        yield Job(name, ["run", path], code, f"release_{path.stem}", answers)
    yield from sorted(
        (job for rows in (1_000, 100_000) for job in checks(bench, rows)), key=lambda job: job.arguments[0]
    )


@contextmanager
def airflow(bench: Bench) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """Its API, and the scheduler, whose children run the tasks."""
    login = {"username": "ana", "password": secrets.token_hex()}
    passwords = bench.scratch / "passwords.json"
    passwords.write_text(json.dumps({"ana": login["password"]}))
    settings = environment(bench.scratch, free_port()) | {
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "ana:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
        "AIRFLOW__CORE__PARALLELISM": "8",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    with ExitStack() as stack:

        def start(*words: str) -> Server:
            return stack.enter_context(Server([BIN / "airflow", *words], bench.scratch / "airflow.log", env=settings))

        start("db", "migrate").process.wait()
        servers = {name: start(*words) for name, words in COMPONENTS.items() if name != "triggerer"}
        transport = httpx.HTTPTransport(retries=10)
        api = stack.enter_context(httpx.Client(base_url=settings["AIRFLOW__API__BASE_URL"], transport=transport))
        api.timeout = httpx.Timeout(120)
        api.headers["Authorization"] = f"Bearer {api.post('/auth/token', json=login).json()['access_token']}"
        wait_for(lambda: api.get("/api/v2/monitor/health").json()["scheduler"]["status"] == "healthy", "the scheduler")
        yield api, psutil.Process(servers["scheduler"].process.pid)


def through_dag(bench: Bench, job: Job, api: httpx.Client, scheduler: psutil.Process) -> Measured:
    dag = f"/api/v2/dags/{job.dag}"
    wait_for(lambda: api.patch(dag, json={"is_paused": False}).is_success, f"{job.dag} to be parsed")
    api.post(f"{dag}/dagRuns", json={"logical_date": None}).raise_for_status()
    return until_verdict(bench, job, dag, api, scheduler)


def through_form(bench: Bench, job: Job, api: httpx.Client, scheduler: psutil.Process) -> Measured:
    dag = f"/api/v2/dags/{REQUEST_DAG}"
    wait_for(lambda: api.patch(dag, json={"is_paused": False}).is_success, "the requests' DAG to be parsed")
    form = api.get("/campusgate/new/details", params=job.answers).raise_for_status().text
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', form))
    start = time.perf_counter()
    if api.post("/campusgate/new", data=hidden | job.answers | {"purpose": "Benchmark"}).status_code != 303:
        sys.exit(f"The form refused {job.name}")
    sending = time.perf_counter() - start
    measured = until_verdict(bench, job, dag, api, scheduler)
    return measured._replace(seconds=sending + measured.seconds)


def until_verdict(bench: Bench, job: Job, dag: str, api: httpx.Client, scheduler: psutil.Process) -> Measured:
    ended = {"blocked", "awaiting_approval"}

    def done() -> bool:
        if job.is_release:
            return any(record.state in ended for record in Ledger(Workspace(bench.home)).records())
        return any(bench.home.glob("audits/*.html"))

    measured = watch(scheduler, done, shared=True)
    for run in api.get(f"{dag}/dagRuns", params={"state": "running"}).json()["dag_runs"]:  # It would wait for votes.
        api.patch(f"{dag}/dagRuns/{run['dag_run_id']}", json={"state": "failed"}).raise_for_status()
    wait_for(lambda: not any(worker.children() for worker in scheduler.children()), "the tasks to end")
    return measured


def main(bench: Bench, data: Path, only: list[str]) -> None:
    write_policy(bench)
    chosen = [job for job in jobs(bench, data) if all(word in job.name for word in only)]

    def record(job: Job, measured: Measured) -> None:
        job.measured.append(measured)
        job.verdicts += [bench.outcome()] if job.is_release else []
        print(f"{job.name}: {measured}", file=sys.stderr)
        bench.cool()

    for job in chosen:
        record(job, bench.run(COMMAND, *job.arguments))
        record(job, bench.python(job.code))
    with airflow(bench) as (api, scheduler):
        scheduled = [job for job in chosen if job.dag]
        for job in scheduled[:1]:  # Airflow's own first task is slow.
            through_dag(bench, job, api, scheduler)
            bench.cool()
        for job in scheduled:
            record(job, through_dag(bench, job, api, scheduler))
            if job.answers:
                job.measured.append(through_form(bench, job, api, scheduler))
                bench.outcome()
                bench.cool()
    header("Work", "Command", "API", "DAG", "Form", "Same verdicts")
    for job in chosen:
        same = "" if not job.verdicts else "yes" if all(one == job.verdicts[0] for one in job.verdicts) else "no"
        row(job.name, *job.measured, *[""] * (4 - len(job.measured)), same)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[], help="words that a row's name must all hold")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Bench(Path(scratch)), arguments.data.resolve(), arguments.only)
