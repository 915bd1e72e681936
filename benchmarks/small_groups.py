"""How often a small group costs a records release a column or raises a false gap, and how often a real leak is caught.

python benchmarks/small_groups.py [ROSTERS]

Each roster goes through the records search and the inference gate as a release's rows would, without being loaded.
"""

import sys

import numpy as np
import pandas as pd

from campusgate.anonymity.recoding.hierarchy_builders import choose_builder, hierarchy_from
from campusgate.anonymity.recoding.inference_constraint import InferenceConstraint
from campusgate.anonymity.recoding.lattice import Lattice, Recoding
from campusgate.anonymity.recoding.privacy_model import Demands
from campusgate.anonymity.recoding.search import best_global
from campusgate.config import Limits
from campusgate.gates.inference import judge
from campusgate.gates.result import GateResult
from campusgate.leakage.assessment import Assessment

QUASI_IDENTIFIERS = ["programme", "age_band"]
OUTCOME = "final_result"


def roster(seed: int, third: int, value: str | None = "X", count: int = 3000) -> pd.DataFrame:
    """Students whose gender is independent of everything. The first `third` of them have `value`."""
    random = np.random.default_rng([seed, third])
    students = {
        "gender": random.choice(["F", "M"], count),
        "programme": random.choice(["Arts", "Biology", "Business", "Law", "Physics"], count),
        "age_band": random.choice(["18-20", "21-24", "25+"], count),
        OUTCOME: random.choice(["Pass", "Distinction", "Fail", "Withdrawn"], count, p=[0.6, 0.15, 0.15, 0.1]),
    }
    table = pd.DataFrame(students, dtype="str")
    table.loc[: third - 1, "gender"] = value
    return table


def searched(students: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The rows that the records search would release, under the index of `students`."""
    known = students[QUASI_IDENTIFIERS]
    hierarchies = {name: hierarchy_from(choose_builder(name, known[name]), known[name].unique()) for name in known}
    lattice = Lattice(known, hierarchies, Demands(), sensitive=students[[OUTCOME]], equity=students[["gender"]])

    def rows_of(found: Recoding) -> pd.DataFrame:
        return lattice.labels(found.levels).join(students[OUTCOME])[found.kept]

    def assess(found: Recoding, name: str) -> Assessment:
        rows = rows_of(found)
        return Assessment(rows, students[name][rows.index], rows.index, outcomes=[OUTCOME], seed=seed)

    secrecy = InferenceConstraint(lattice, {"gender": students["gender"]}, Limits(), seed)
    return rows_of(secrecy.search(lambda accept: best_global(lattice, accept=accept), assess))


def judged(rows: pd.DataFrame, students: pd.DataFrame, seed: int = 0) -> GateResult:
    """The inference gate's verdict on `rows` of `students`."""
    gender = students["gender"][rows.index]
    return judge(rows, {"gender": gender}, rows.index.to_series(), outcomes=[OUTCOME], seed=seed)


def main(rosters: int) -> None:
    blurred = gaps = blocked = harmed = 0
    for seed, third in enumerate(np.linspace(15, 200, rosters).astype(int)):
        students = roster(seed, third, "X" if seed % 2 else None)
        rows = searched(students, seed)
        result = judged(rows, students, seed)
        lost = any(rows[name].nunique() < students[name].nunique() for name in QUASI_IDENTIFIERS)
        blurred += lost
        gaps += "Outcomes differ" in result.summary
        blocked += result.blocks
        harmed += lost or result.verdict != "pass"
        print(f"{third} students: {result.verdict}{', lost detail' * lost}", file=sys.stderr, flush=True)
    print(f"Of {rosters} rosters, {blurred} lost detail, {gaps} were told of a gap and {blocked} were blocked.")
    print(f"{harmed} met any of these, or a flag.", flush=True)

    stopped = 0
    sizes = np.linspace(15, 200, max(rosters // 10, 1)).astype(int)
    for seed, third in enumerate(sizes):
        students = roster(seed, third)
        students.loc[:9, QUASI_IDENTIFIERS] = ["Dance", "25+"]
        stopped += judged(students.drop(columns="gender"), students, seed).verdict == "fail"
    print(f"A class of ten, all of the small group, failed the gate in {stopped} of {len(sizes)} rosters.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
