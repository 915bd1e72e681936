"""Runs one peer on the files in a folder, in the peer's own interpreter, and prints its seconds last."""

import json
import os
import sys
import time
from pathlib import Path

import pandas as pd


def pyagrum(folder, max_parents):
    import pyagrum

    learner = pyagrum.BNLearner(str(folder / "rows.csv"))
    learner.useGreedyHillClimbing().useScoreBIC().useNoPrior().setMaxIndegree(int(max_parents))
    learner.setNumberOfThreads(int(os.environ.get("OMP_NUM_THREADS", 2)))
    start = time.perf_counter()
    arcs = learner.learnDAG().arcs()
    seconds = time.perf_counter() - start
    names = [[learner.nameFromId(node) for node in arc] for arc in arcs]
    pd.DataFrame(names, columns=["from", "to"]).to_csv(folder / "arcs.csv", index=False)
    return seconds


def mostlyai(folder, minutes, count):
    from mostlyai import engine

    students, taken = (pd.read_parquet(folder / f"{name}.parquet") for name in ("students", "enrollments"))
    flat, sequences = folder / "flat", folder / "sequences"
    start = time.perf_counter()
    engine.split(students, tgt_primary_key="student_id", workspace_dir=flat)
    keys = {"ctx_primary_key": "student_id", "tgt_context_key": "student_id"}
    engine.split(taken, ctx_data=students, workspace_dir=sequences, **keys)
    for workspace, share in ((flat, 0.1), (sequences, 1)):
        engine.analyze(workspace_dir=workspace)
        engine.encode(workspace_dir=workspace)
        engine.train(workspace_dir=workspace, max_training_time=float(minutes) * share)
    engine.generate(workspace_dir=flat, sample_size=int(count))
    invented = pd.read_parquet(flat / "SyntheticData")
    engine.generate(workspace_dir=sequences, ctx_data=invented)
    seconds = time.perf_counter() - start
    invented.to_parquet(folder / "invented_students.parquet")
    pd.read_parquet(sequences / "SyntheticData").to_parquet(folder / "invented_enrollments.parquet")
    return seconds


if __name__ == "__main__":
    peer = {"pyagrum": pyagrum, "mostlyai": mostlyai}[sys.argv[1]]
    print(json.dumps(peer(Path(sys.argv[2]), *sys.argv[3:])))
