"""Matching beside MatchIt, on lalonde and OULAD: the same pairs up to ties, and the time.

python benchmarks/matching.py DATA_FOLDER    with RSCRIPT naming an Rscript that has MatchIt
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from campusgate.censoring.matching import match
from campusgate.papers.hasan_fritz import load_cohort, matching_covariates
from campusgate.workspace import Workspace

MATCHIT = """
rows <- read.csv(commandArgs(TRUE)[1]); suppressMessages(library(MatchIt))
took <- system.time(m <- matchit(treat ~ ., rows, method = "nearest", distance = "mahalanobis", replace = TRUE))
cat(took[["elapsed"]], m$match.matrix[, 1])
"""


def compare(name: str, covariates: pd.DataFrame, treated: np.ndarray, scratch: Path) -> None:
    points = covariates.to_numpy(float)
    start = time.perf_counter()
    ours = match(points, treated)
    took = time.perf_counter() - start
    if "RSCRIPT" not in os.environ:
        print(f"| {name} | {took:.3f} s | skipped: set RSCRIPT | | |")
        return
    pd.DataFrame(points).add_prefix("x").assign(treat=treated.astype(int)).to_csv(scratch / "rows.csv", index=False)
    (scratch / "match.R").write_text(MATCHIT)
    command = [os.environ["RSCRIPT"], scratch / "match.R", scratch / "rows.csv"]
    peer, *rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    theirs = np.array(rows, dtype=int) - 1
    distances = [
        np.linalg.norm(ours.covariates[ours.treated] - ours.covariates[to], axis=1) for to in (ours.controls, theirs)
    ]
    agree = f"{np.isclose(*distances, atol=1e-7).sum():,} of {len(theirs):,} ({(ours.controls != theirs).sum()} ties)"
    print(f"| {name} | {took:.3f} s | {float(peer):.2f} s | {float(peer) / took:.0f}× | {agree} |")


def main(data: Path) -> None:
    print("| Matching | campusgate | MatchIt | Speed | Pairs that agree |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        people = pd.read_csv(data / "lalonde" / "lalonde.csv")
        covariates = pd.get_dummies(people.drop(columns=["id", "treat", "re78"]), drop_first=True)
        compare("lalonde", covariates, people["treat"].to_numpy() == 1, Path(folder))
        features, records = load_cohort(data / "oulad", Workspace(Path(folder, "workspace")))
        compare("OULAD", matching_covariates(features, records)[0], (records["gender"] == "F").to_numpy(), Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
