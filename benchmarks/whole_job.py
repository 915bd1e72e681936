"""Whole releases through the command, the API and the DAG, with peak memory, and OULAD beside the plain script.

python benchmarks/whole_job.py DATA_FOLDER [--only oulad|doors|prompt|tenfold ...]

Each release is cold: a new process and a new workspace.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil
import yaml

from campusgate.ledger import Ledger
from campusgate.workspace import Workspace

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
COMMAND = str(BIN / "campusgate")
PAPERS_COHORT = {"one_course_per_student": True, "active_only": True}


class Bench:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.scratch, self.home = data, scratch, scratch / "workspace"
        self.environment = os.environ | {
            "CAMPUSGATE_HOME": str(self.home),
            "AIRFLOW_HOME": str(scratch / "airflow"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(scratch / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        }
        shutil.copytree(ROOT / "dags", scratch / "dags")
        (scratch / "include" / "releases").mkdir(parents=True)

    def measure(self, *command: object, until_checked: bool = False) -> tuple[float, float]:
        """Seconds, and the peak gigabytes of the process and its children."""
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)), env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            time.sleep(0.01 if time.perf_counter() - start < 2 else 0.1)
            try:
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            except psutil.NoSuchProcess:
                continue
            if until_checked and any(self.home.glob("releases/*/report.html")):
                process.terminate()  # A DAG would wait for votes.
                break
        took = time.perf_counter() - start
        if process.wait() not in {0, 1} and not until_checked:
            sys.exit(f"{command} failed")
        return took, peak / 1e9

    def release(self, spec: dict, door: str = "command", cold: bool = True) -> tuple[float, float]:
        path = self.scratch / "include" / "releases" / "spec.yml"
        path.write_text(
            yaml.safe_dump({"purpose": "Benchmark", "recipient": "lab", "requester": "ana"} | spec | {"name": "bench"})
        )
        if cold:
            shutil.rmtree(self.home, ignore_errors=True)
        command = {
            "command": [COMMAND, "run", path],
            "API": [sys.executable, "-c", f"from campusgate import releases; releases.run({json.dumps(str(path))})"],
            "DAG": [BIN / "airflow", "dags", "test", "release_bench"],
        }[door]
        measured = self.measure(*command, until_checked=door == "DAG")
        if door != "DAG" and (state := Ledger(Workspace(self.home)).records()[-1].state) != "awaiting_approval":
            print(f"(the next release ended {state})")
        return measured

    def oulad_spec(self, folder: Path) -> dict:
        return {
            "sources": [{"format": "oulad", "path": str(folder)}],
            "release": {"kind": "features", "target": "passed", "cohort": PAPERS_COHORT},
        }

    def oulad(self) -> None:
        spec = self.oulad_spec(self.data / "oulad")
        header("OULAD", "Time, peak memory")
        row(
            "The plain script",
            self.measure(sys.executable, ROOT / "benchmarks" / "plain_script.py", self.data / "oulad"),
        )
        row("A cold release, with every gate", self.release(spec))
        row("Again, with k changed", self.release(spec | {"limits": {"k": 20}}, cold=False))

    def doors(self) -> None:
        self.measure(BIN / "airflow", "db", "migrate")
        header("Release", "Command", "API", "DAG")
        for students in (2_000, 20_000):
            self.measure(COMMAND, "sample", self.scratch / "exports", "--students", students, "--seed", 7)
            for path in sorted((ROOT / "include" / "releases").glob("*.yml")):
                if not path.stem.endswith("_raw"):
                    spec = yaml.safe_load(path.read_text())
                    doors = (self.release(spec, door) for door in ("command", "API", "DAG"))
                    row(f"{spec['release']['kind']}, {students:,} students", *doors)
        row(
            "features, OULAD",
            *(self.release(self.oulad_spec(self.data / "oulad"), door) for door in ("command", "API", "DAG")),
        )

    def prompt(self) -> None:
        small = self.data / "uci_student" / "student-mat.csv"
        shutil.copytree(ROOT / "include", self.scratch / "include", dirs_exist_ok=True)
        self.measure(COMMAND, "init")
        parse = "import airflow.sdk; from airflow.sdk import DAG, BaseOperator, TaskGroup; DAG('empty')"
        commands = {
            "`--help`": [COMMAND, "--help"],
            "`list`": [COMMAND, "list"],
            "`scan`, 395 rows": [COMMAND, "scan", small, "--qi", "sex", "--qi", "age"],
            "`infer`, 395 rows": [COMMAND, "infer", small, "--protect", "sex"],
            "Airflow with an empty DAG": [sys.executable, "-c", parse],
            "The same and the DAG file": [
                sys.executable,
                "-c",
                f"{parse}; import runpy; runpy.run_path('{self.scratch}/dags/releases.py')",
            ],
        }
        header("Best of three", "Time, peak memory")
        for name, command in commands.items():
            row(name, min(self.measure(*command) for _ in range(3)))

    def tenfold(self) -> None:
        folder = self.scratch / "tenfold"
        folder.mkdir()
        shutil.copy(self.data / "oulad" / "vle.csv.gz", folder)
        for name in ("studentInfo", "studentVle"):
            duckdb.execute(
                f"""COPY (SELECT rows.* REPLACE (id_student::BIGINT * 10 + copy AS id_student)
                FROM read_csv('{self.data}/oulad/{name}.csv.gz', all_varchar = true) AS rows, range(10) AS copies(copy))
                TO '{folder}/{name}.csv.gz'"""
            )
        header("Ten times the size", "Once", "Ten times")
        row("OULAD", *(self.release(self.oulad_spec(path)) for path in (self.data / "oulad", folder)))
        spec, measured = yaml.safe_load((ROOT / "include" / "releases" / "pathways.yml").read_text()), []
        for students in (20_000, 200_000):
            self.measure(COMMAND, "sample", self.scratch / "exports", "--students", students, "--seed", 7)
            measured.append(self.release(spec | {"release": spec["release"] | {"students": students}}))
        row("20,000 pathways", *measured)


def header(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}", flush=True)


def row(name: str, *measured: tuple[float, float]) -> None:
    cells = (f"{seconds:.{2 if seconds < 3 else 1}f} s, {memory:.2f} GB" for seconds, memory in measured)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=["oulad", "prompt", "doors", "tenfold"])
    arguments = parser.parse_args()
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            getattr(Bench(arguments.data.resolve(), Path(scratch)), part)()
