"""Each feature through the command, the Python API and a DAG, on small and large inputs, with peak memory.

PYTHONPATH=. python benchmarks/doors.py DATA_FOLDER [--only WORD ...]

Every run is cold: a new process and an empty workspace. The DAGs run under a real scheduler on loopback, and are timed
from the trigger to the report.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from harness import BIN, COMMAND, Bench, Measured, header, oulad_spec, row, watch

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


@dataclass
class Job:
    name: str
    arguments: list[object]
    code: str
    dag: str | None = None
    measured: list[Measured] = field(default_factory=list)
    verdicts: list[dict[str, str]] = field(default_factory=list)

    @property
    def is_release(self) -> bool:
        return self.arguments[0] == "run"


def releases(bench: Bench, data: Path) -> Iterator[tuple[str, dict]]:
    for method in ("certified", "adversarial", "selection"):
        yield f"Features, {method}, 2,000 students", bench.example("engagement", 2_000, method=method)
        yield f"Features, {method}, OULAD", oulad_spec(data / "oulad", method=method)
    for students in (2_000, 20_000):
        yield f"Records, {students:,} students", bench.example("outcomes", students)
    for name, options in {"logistic": {}, "tables": {"model": "tables"}, "epsilon 4": {"epsilon": 4}}.items():
        for students in (2_000, 20_000):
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
    for number, (name, spec) in enumerate(releases(bench, data)):
        path = bench.write(f"bench{number}", spec)
        yield Job(
            name, ["run", path], f"from campusgate import releases; releases.run('{path}')", f"release_{path.stem}"
        )
    yield from sorted(
        (job for rows in (1_000, 100_000) for job in checks(bench, rows)), key=lambda job: job.arguments[0]
    )


@contextmanager
def airflow(bench: Bench) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """Its API, and the scheduler, whose children run the tasks."""
    settings = environment(bench.scratch, free_port()) | {
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        "AIRFLOW__CORE__PARALLELISM": "8",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    del settings["CAMPUSGATE_POLICY"]
    with ExitStack() as stack:

        def start(*words: str) -> Server:
            return stack.enter_context(Server([BIN / "airflow", *words], bench.scratch / "airflow.log", env=settings))

        start("db", "migrate").process.wait()
        servers = {name: start(*words) for name, words in COMPONENTS.items() if name != "triggerer"}
        transport = httpx.HTTPTransport(retries=10)
        api = stack.enter_context(httpx.Client(base_url=settings["AIRFLOW__API__BASE_URL"], transport=transport))
        api.timeout = httpx.Timeout(120)
        api.headers["Authorization"] = f"Bearer {api.get('/auth/token').json()['access_token']}"
        wait_for(lambda: api.get("/api/v2/monitor/health").json()["scheduler"]["status"] == "healthy", "the scheduler")
        yield api, psutil.Process(servers["scheduler"].process.pid)


def through_dag(bench: Bench, job: Job, api: httpx.Client, scheduler: psutil.Process) -> Measured:
    dag = f"/api/v2/dags/{job.dag}"
    wait_for(lambda: api.patch(dag, json={"is_paused": False}).is_success, f"{job.dag} to be parsed")
    run = api.post(f"{dag}/dagRuns", json={"logical_date": None}).json()["dag_run_id"]
    ended = {"blocked", "awaiting_approval"}

    def done() -> bool:
        if job.is_release:
            return any(record.state in ended for record in Ledger(Workspace(bench.home)).records())
        return any(bench.home.glob("audits/*.html"))

    measured = watch(scheduler, done, shared=True)
    api.patch(f"{dag}/dagRuns/{run}", json={"state": "failed"}).raise_for_status()  # It would wait for votes.
    wait_for(lambda: not any(worker.children() for worker in scheduler.children()), "the tasks to end")
    return measured


def main(bench: Bench, data: Path, only: list[str]) -> None:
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
    header("Work", "Command", "API", "DAG", "Same verdicts")
    for job in chosen:
        same = "" if not job.verdicts else "yes" if all(one == job.verdicts[0] for one in job.verdicts) else "no"
        row(job.name, *job.measured, *[""] * (not job.dag), same)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[], help="words that a row's name must all hold")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Bench(Path(scratch)), arguments.data.resolve(), arguments.only)
