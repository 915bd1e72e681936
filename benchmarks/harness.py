"""Times whole processes, with their peak memory, in a scratch institution."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from campusgate.ledger import Ledger, Record
from campusgate.ledger.events import Blocked
from campusgate.workspace import Workspace

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
COMMAND = BIN / "campusgate"
PAPERS_COHORT = {"one_course_per_student": True, "active_only": True}


class Measured(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 3 else 1}f} s, {self.gigabytes:.2f} GB"


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.home, self.specs = scratch, scratch / "workspace", scratch / "include" / "releases"
        self.environment = os.environ | {"CAMPUSGATE_HOME": str(self.home), "AIRFLOW_HOME": str(scratch / "airflow")}
        shutil.copytree(ROOT / "dags", scratch / "dags")
        shutil.copytree(ROOT / "include", scratch / "include", ignore=shutil.ignore_patterns("*.yml"))

    def run(self, *command: object) -> Measured:
        process = psutil.Popen(
            list(map(str, command)), env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        measured = watch(process, lambda: process.poll() is not None)
        if process.returncode not in {0, 1}:  # 1 is a verdict.
            sys.exit(f"{command} failed")
        return measured

    def python(self, code: str) -> Measured:
        return self.run(sys.executable, "-c", f"import os, sys; sys.excepthook = lambda *_: os._exit(2); {code}")

    def write(self, name: str, spec: dict) -> Path:
        common = {"name": name, "purpose": "Benchmark", "recipient": "lab", "requester": "ana", "schedule": None}
        path = self.specs / f"{name}.yml"
        path.write_text(yaml.safe_dump(spec | common))
        return path

    def exports(self, students: int) -> Path:
        """The folder of a sample university that nothing was tuned to."""
        folder = self.scratch / f"exports-{students}"
        if not folder.exists():
            self.run(COMMAND, "sample", folder, "--students", students, "--seed", 7)
        return folder

    def example(self, name: str, students: int, /, **options: object) -> dict:
        """One of the example specs, on such a university."""
        text = (ROOT / "include" / "releases" / f"{name}.yml").read_text()
        spec = yaml.safe_load(text.replace("../../exports", str(self.exports(students))))
        return spec | {"release": spec["release"] | options}

    def cool(self) -> None:
        """Empties the workspace. The secret stays, so that every door draws the same seeds."""
        for path in self.home.glob("*"):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != "secret.json":
                path.unlink()

    def release(self, spec: dict, cold: bool = True) -> Measured:
        if cold:
            self.cool()
        measured = self.run(COMMAND, "run", self.write("bench", spec))
        self.outcome()
        return measured

    def outcome(self) -> dict[str, str]:
        """The last release's verdicts. A release that stopped early would look quick."""
        record: Record = Ledger(Workspace(self.home)).records()[-1]
        if set(record.gates) != set(record.request.gates):
            sys.exit(f"{record.id} stopped early: {record.last(Blocked)}")
        return record.verdicts


def watch(process: psutil.Process, done: Callable[[], bool], shared: bool = False) -> Measured:
    """Until `done`, with the memory of the process and its children. `shared` counts pages that they share once."""
    start, peak = time.perf_counter(), 0
    while not done():
        time.sleep(0.01 if time.perf_counter() - start < 2 and not shared else 0.3 if shared else 0.05)
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_full_info().pss if shared else one.memory_info().rss for one in family))
    return Measured(time.perf_counter() - start, peak / 1e9)


def oulad_spec(folder: Path, **options: object) -> dict:
    release = {"kind": "features", "target": "passed", "cohort": PAPERS_COHORT, **options}
    return {"sources": [{"format": "oulad", "path": str(folder)}], "release": release}


def header(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}", flush=True)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
