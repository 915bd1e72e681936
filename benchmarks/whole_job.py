"""OULAD beside the plain script, a table of a loaded dataset, the quick commands, and ten times the size.

python benchmarks/whole_job.py DATA_FOLDER [--only oulad|loaded|prompt|tenfold ...]
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
from harness import COMMAND, ROOT, Bench, header, oulad_spec, row
from isal import igzip

REPEATS = 3


def oulad(bench: Bench, data: Path) -> None:
    spec, script = oulad_spec(data / "oulad"), ROOT / "benchmarks" / "plain_script.py"
    rounds = [
        (
            bench.run(sys.executable, script, data / "oulad"),
            bench.release(spec),
            bench.release(spec | {"limits": {"k": 20}}, cold=False),
        )
        for _ in range(REPEATS)
    ]
    header("OULAD, median of three", "Time, peak memory")
    names = ("The plain script", "A cold release, with every gate", "Again, with k changed")
    for name, measured in zip(names, zip(*rounds, strict=True), strict=True):
        row(name, sorted(measured)[REPEATS // 2])


def loaded(bench: Bench, data: Path) -> None:
    """The newspaper's table from the year of requests, after another release has loaded MIDFIELD."""
    year = ROOT / "benchmarks" / "year"
    policy = (year / "policy.yml").read_text().replace("exports/midfield", str(data / "midfield"))
    path = bench.scratch / "policy.yml"
    path.write_text(re.sub(r"(midfield/\w+\.csv)", r"\1.gz", policy))
    bench.environment["CAMPUSGATE_POLICY"] = str(path)
    bench.run(COMMAND, "run", year / "sociologist.yml")
    times = []
    for _ in range(REPEATS):
        times.append(bench.run(COMMAND, "run", year / "newspaper.yml"))
        bench.outcome()
    header("On a loaded dataset, median of three", "Time, peak memory")
    row("Graduation by field, race and sex, of MIDFIELD's 97,555 students", sorted(times)[REPEATS // 2])


def prompt(bench: Bench, data: Path) -> None:
    small = data / "uci_student" / "student-mat.csv"
    shutil.copytree(ROOT / "include", bench.scratch / "include", dirs_exist_ok=True)
    bench.release(bench.example("outcomes", 2_000))
    parse = "from airflow.sdk import DAG, BaseOperator, TaskGroup; DAG('empty')"
    commands = {
        "`--help`": [COMMAND, "--help"],
        "`list`": [COMMAND, "list"],
        "`scan`, 395 rows": [COMMAND, "scan", small, "--qi", "sex", "--qi", "age"],
        "Airflow with an empty DAG": [sys.executable, "-c", parse],
        "The same and `dags/releases.py`": [
            sys.executable,
            "-c",
            f"{parse}; import runpy; runpy.run_path('{bench.scratch}/dags/releases.py')",
        ],
    }
    header("Best of five", "Time, peak memory")
    for name, command in commands.items():
        row(name, min(bench.run(*command) for _ in range(5)))


def tenfold(bench: Bench, data: Path) -> None:
    folder = bench.scratch / "tenfold"
    folder.mkdir()
    shutil.copy(data / "oulad" / "vle.csv.gz", folder)
    for name in ("studentInfo", "studentVle"):
        plain = bench.scratch / "plain.csv"
        duckdb.execute(
            f"""COPY (SELECT rows.* REPLACE (id_student::BIGINT * 10 + copy AS id_student)
            FROM read_csv('{data}/oulad/{name}.csv.gz', all_varchar = true) AS rows, range(10) AS copies(copy))
            TO '{plain}'"""
        )
        with plain.open("rb") as rows, igzip.open(folder / f"{name}.csv.gz", "wb") as packed:
            shutil.copyfileobj(rows, packed)
        plain.unlink()
    specs = {
        "OULAD": [oulad_spec(path) for path in (data / "oulad", folder)],
        "20,000 pathways": [bench.example("pathways", students, students=students) for students in (20_000, 200_000)],
    }
    header("A cold release", "Once", "Ten times the size", "Growth in time")
    for name, sizes in specs.items():
        once, grown = map(bench.release, sizes)
        row(name, once, grown, f"{grown.seconds / once.seconds:.1f}×")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (oulad, loaded, prompt, tenfold)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Bench(Path(scratch)), arguments.data.resolve())
