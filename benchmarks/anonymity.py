"""Recoding beside anjana, k, l and t beside pycanon, and the memory that a scan of ten million rows takes.

python benchmarks/anonymity.py DATA_FOLDER [--peers PYTHON] [--only recoding measures memory]

PYTHON is an interpreter that has anjana, pycanon and pyarrow. Times leave out imports and reading the file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

K, REPEATS = 5, 3
KNOWN = ["sex", "race", "age", "programme", "campus"]


def best_time(work):
    times = []
    for _ in range(REPEATS):
        start, result = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def adult(folder: Path) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    table = pd.read_csv(folder / "adult.csv", sep=";", dtype=str).iloc[:, :8]
    files = {name: folder / f"adult_hierarchy_{name}.csv" for name in table}
    return table, {name: pd.read_csv(path, sep=";", dtype=str, header=None) for name, path in files.items()}


def loss(released: pd.DataFrame, rows: int, hierarchies: dict[str, pd.DataFrame]) -> float:
    """From the output alone, and the same way for both."""
    total = (rows - len(released)) * len(hierarchies)
    for name, levels in hierarchies.items():
        covered = levels.set_axis(levels[0]).stack().reset_index(level=1, drop=True)
        counts = covered.index.to_series().groupby(covered.to_numpy()).nunique()
        total += ((released[name].map(counts) - 1) / (len(levels) - 1)).sum()
    return total / rows / len(hierarchies)


def students(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)

    def pick(prefix: str, count: int) -> pd.Categorical:
        return pd.Categorical.from_codes(random.integers(count, size=rows), [f"{prefix}{at}" for at in range(count)])

    sizes = {"sex": 2, "race": 7, "age": 12, "programme": 20, "campus": 3, "grade": 6}
    return pd.DataFrame({name: pick(name, count) for name, count in sizes.items()})


def as_peer(job: str, path: Path) -> dict:
    if job == "recoding":
        from anjana.anonymity import k_anonymity

        table, hierarchies = adult(path)
        given = {name: dict(levels) for name, levels in hierarchies.items()}
        released, seconds = best_time(lambda: k_anonymity(table, [], list(table), K, 5, given))
        return {"loss": loss(released, len(table), hierarchies), "seconds": seconds}
    from pycanon import anonymity

    table, start = pd.read_parquet(path), time.perf_counter()
    k, diversity = anonymity.k_anonymity(table, KNOWN), anonymity.l_diversity(table, KNOWN, ["grade"])
    closeness = anonymity.t_closeness(table, KNOWN, ["grade"])
    return {"figures": [int(k), int(diversity), float(closeness)], "seconds": time.perf_counter() - start}


def ask_peer(python: str | None, job: str, path: Path) -> dict | None:
    if not python:
        print("The peer was skipped: give --peers.\n")
        return None
    done = subprocess.run([python, __file__, path, "--as-peer", job], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def recoding(data: Path, peers: str | None, scratch: Path) -> None:
    from campusgate.anonymity.recoding.privacy_model import Demands
    from campusgate.anonymity.recoding.recoder import Recoder
    from campusgate.config.hierarchy import read_hierarchy

    (table, levels), peer = adult(data / "adult"), ask_peer(peers, "recoding", data / "adult")
    hierarchies = {name: read_hierarchy(data / "adult" / f"adult_hierarchy_{name}.csv") for name in table}
    print("| Adult, k = 5 | Loss | Seconds |\n|---|---|---|")
    for how in ("global", "local"):
        recoder = Recoder(quasi_identifiers=list(table), hierarchies=hierarchies, demands=Demands(k=K), recoding=how)
        released, seconds = best_time(lambda recoder=recoder: recoder.fit_transform(table))
        print(f"| campusgate, {how} | {loss(released, len(table), levels):.4f} | {seconds:.2f} |")
    if peer:
        print(f"| anjana | {peer['loss']:.4f} | {peer['seconds']:.2f} |")


def measures(data: Path, peers: str | None, scratch: Path) -> None:
    from campusgate.anonymity.equivalence_classes import classes_of
    from campusgate.anonymity.measures import measure

    table = students(1_000_000).astype("str")
    table.to_parquet(scratch / "million.parquet")

    def ours() -> list[float]:
        with classes_of(table, list(table)) as classes:
            found = measure(classes, KNOWN, K, ["grade"])
        return [found.k, found.sensitive["grade"].l, found.sensitive["grade"].t]

    results = {"campusgate": best_time(ours)}
    if peer := ask_peer(peers, "measures", scratch / "million.parquet"):
        results["pycanon"] = peer["figures"], peer["seconds"]
    print("| A million rows | k | l | t | Seconds |\n|---|---|---|---|---|")
    for name, ((k, diversity, closeness), seconds) in results.items():
        print(f"| {name} | {k} | {diversity} | {closeness:.6f} | {seconds:.2f} |")


def memory(data: Path, peers: str | None, scratch: Path) -> None:
    import duckdb

    path = scratch / "large.csv"
    sizes = {"sex": 2, "race": 7, "age": 40, "home_zip": 30_000, "grade": 6}
    cells = ", ".join(
        f"'{name[0]}' || hash(hash(i // 4, {count})) % {count} AS {name}" for name, count in sizes.items()
    )
    rows = f"SELECT 'S' || i // 4 AS student, {cells}, 'c' || hash(i) % 300 AS class FROM range(10000000) AS rows(i)"
    duckdb.execute(f"COPY ({rows}) TO '{path}'")
    scan = [
        sys.executable,
        "-c",
        "from campusgate.cli import main; main()",
        "scan",
        path,
        "--sensitive=grade",
        "--json",
    ]
    scan += [f"--qi={name}" for name in ("sex", "race", "age", "home_zip", "class")]
    print("| Ten million rows of CSV, nearly all distinct | People | Peak GB | Seconds |\n|---|---|---|---|")
    for name, options in (("a student a row", []), ("four rows a student", ["--person=student"])):
        start, child = time.perf_counter(), subprocess.Popen([*scan, *options], stdout=subprocess.PIPE)
        people, usage = json.load(child.stdout)["people"], os.wait4(child.pid, 0)[2]
        print(f"| {name} | {people:,} | {usage.ru_maxrss / 1e6:.2f} | {time.perf_counter() - start:.0f} |", flush=True)


def main() -> None:
    jobs = {job.__name__: job for job in (recoding, measures, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers")
    parser.add_argument("--only", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        print(json.dumps(as_peer(options.as_peer, options.data)))
        return
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            jobs[name](options.data, options.peers, Path(scratch))
        print(flush=True)


if __name__ == "__main__":
    main()
