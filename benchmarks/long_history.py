"""How much longer a release takes when its recipient already holds hundreds.

PYTHONPATH=. python benchmarks/long_history.py [--releases 250] [--only editions mixed]

The first release of each kind, and the last release, are run in full. Those between are copies of the first with later
students, entered straight into the ledger, since running them all would take an hour. Between two releases, two
classes each lose about 16 students and gain about 16.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import COMMAND, Bench, Measured, header, row

from campusgate.disclosure import Form
from campusgate.ledger import Ledger
from campusgate.ledger.events import Built
from campusgate.releases.building.codes import random_codes
from campusgate.releases.history.kept_files import hash_kept_files
from campusgate.releases.release import Release
from campusgate.storage import file_digest, folder_digests
from tests.institution import Institution

KNOWN = ["campus", "effort", "year"]
KINDS = {
    "records": {"quasi_identifiers": KNOWN, "sensitive": "passed"},
    "features": {"table": "students", "target": "passed"},
    "statistics": {"analyses": [{"name": "rates", "by": ["campus", "effort"], "rate": "passed"}]},
    "synthetic": {"columns": [*KNOWN, "passed"]},
}
HISTORIES = {"editions": ["records"], "mixed": list(KINDS)}


class College:
    """Each student is modelled on one of the first cohort, whose rows a copied release gives them."""

    def __init__(self, size: int = 2000) -> None:
        self.random = random = np.random.default_rng(0)
        first = pd.DataFrame({"student_id": [f"S{number:06}" for number in range(size)]})
        first["gender"] = random.choice(["F", "M"], size)
        first["campus"] = random.choice(["North", "South", "East"], size)
        first["year"] = random.choice(["first", "later"], size)
        first["effort"] = random.integers(0, 4, size)
        first["passed"] = (random.random(size) < 0.35 + 0.13 * first["effort"]).astype(int)
        self.first = first
        self.students = first.assign(model=first["student_id"])
        self.enrolled = size

    def advance(self) -> None:
        random = self.random
        for _, chosen in self.first.drop_duplicates(KNOWN)[KNOWN].sample(2, random_state=random).iterrows():
            members, models = (rows[(rows[KNOWN] == chosen).all(axis=1)] for rows in (self.students, self.first))
            leavers = members.sample(random.integers(10, 24), random_state=random)
            count = random.integers(10, 24) + max(60 - len(members), 0)
            ids = [f"S{number:06}" for number in range(self.enrolled, self.enrolled + count)]
            self.enrolled += count
            models = models.sample(count, replace=True, random_state=random)
            newcomers = models.assign(
                model=models["student_id"], student_id=ids, gender=random.choice(["F", "M"], count)
            )
            self.students = pd.concat([self.students.drop(index=leavers.index), newcomers], ignore_index=True)


def copy_release(original: Release, id: str, students: pd.DataFrame) -> None:
    """Enter a copy of `original` as delivered, with a row for each of `students` where it has rows of real ones."""
    copy = Release(id, original.workspace)
    shutil.copytree(original.folder, copy.folder)
    disclosure = original.built_disclosure
    if disclosure.rows_are_kept:
        private = copy.candidate.private
        keys = pd.read_parquet(private / "keys.parquet")
        places = pd.Index(keys["student_id"]).get_indexer(students["model"])
        own = students[["student_id"]]
        if disclosure.form == Form.REAL_ROWS:
            (file,) = copy.candidate.outgoing.glob("*.parquet")
            own = own.assign(code=random_codes(len(own)))
            for path in (file, *private.glob("uncensored.parquet")):
                rows = pd.read_parquet(path).set_index("code").loc[keys["code"].iloc[places]]
                rows.set_axis(own["code"]).reset_index().to_parquet(path, index=False)
            own.to_parquet(copy.candidate.crosswalk, index=False)
        else:
            pd.read_parquet(private / "labels.parquet").iloc[places].to_parquet(private / "labels.parquet", index=False)
        own.to_parquet(private / "keys.parquet", index=False)
    hashes = {
        "files": folder_digests(copy.candidate.outgoing),
        "crosswalk": file_digest(copy.candidate.crosswalk),
        "kept": hash_kept_files(copy, disclosure),
    }
    events = [entry.details for entry in original.record.entries]
    copy.ledger.append(id, *(one.model_copy(update=hashes) if isinstance(one, Built) else one for one in events))


def write_spec(institution: Institution, college: College, kind: str) -> Path:
    sources = institution.sources(students=college.students.drop(columns="model"))
    return institution.spec(sources, {"kind": kind, **KINDS[kind]}, name=kind)


def run(bench: Bench, institution: Institution, college: College, kind: str) -> tuple[Release, Measured]:
    measured = bench.run(COMMAND, "run", write_spec(institution, college, kind))
    bench.outcome()
    return Release(Ledger(institution.workspace).records()[-1].id, institution.workspace), measured


def prepare(folder: Path, kinds: list[str], releases: int) -> tuple[Bench, Institution, College, Measured]:
    """A workspace with all but the last of so many `releases`, and how long the first took."""
    bench = Bench(folder)
    institution = Institution(folder)
    bench.home = institution.workspace.home
    os.environ["CAMPUSGATE_HOME"] = bench.environment["CAMPUSGATE_HOME"] = str(bench.home)
    college = College()
    originals = []
    times = []
    for kind in kinds:
        release, measured = run(bench, institution, college, kind)
        institution.publish(release)
        originals.append(release)
        times.append(measured)
    for number in range(len(kinds), releases - 1):
        college.advance()
        original = originals[number % len(kinds)]
        copy_release(original, f"{original.spec.name}-{number:010}", college.students)
    college.advance()
    return bench, institution, college, times[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--releases", type=int, default=250)
    parser.add_argument("--only", nargs="+", choices=HISTORIES, default=list(HISTORIES))
    options = parser.parse_args()
    header("History", "First release of records", f"Release {options.releases}", "Ratio", "State")
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            bench, institution, college, first = prepare(Path(scratch), HISTORIES[name], options.releases)
            release, last = run(bench, institution, college, "records")
            row(name, first, last, f"{last.seconds / first.seconds:.1f}", release.state)


if __name__ == "__main__":
    main()
