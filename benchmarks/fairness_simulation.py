"""How often the audit errs where the truth is known.

python benchmarks/fairness_simulation.py [--runs 1000]

Scores are uniform and calibrated, so the true positive rate is 0.75 and the false positive rate 0.25. A gap is planted
by moving a share of one group's true yeses from above the threshold to below it.
"""

import argparse

import numpy as np
import pandas as pd

from campusgate.fairness.audit import Auditor

# students, rows for each, planted gap in the true positive rate
CASES = [(150, 1, 0), (2000, 1, 0), (2000, 4, 0), (20_000, 1, 0), (2000, 1, 0.1), (2000, 1, 0.2), (20_000, 1, 0.1)]


def trial(auditor: Auditor, wronged: np.ndarray, rows: int, gap: float, random: np.random.Generator) -> list[bool]:
    students = len(wronged) // rows
    # A student's rows share a score, and their outcomes mostly agree.
    scores, luck = (np.repeat(random.random(students), rows) for _ in range(2))
    outcome = np.where(random.random(len(luck)) < 0.7, luck, random.random(len(luck))) < scores
    missed = wronged & outcome & (scores >= 0.5) & (random.random(len(luck)) < gap / 0.75)
    audit = auditor.audit(outcome, np.where(missed, 1 - scores, scores))
    (own,) = (one for one in audit.gaps if (one.group, one.measure) == ("B", "true_positive_rate"))
    alarm = any(one.rejected for one in audit.gaps)
    return [alarm, own.rejected, own.low <= -gap <= own.high, audit.finding == "within tolerance"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| Students | Rows each | Planted gap | Any test rejects | That test rejects | Its interval covers | Pass |")
    print("|---" * 7 + "|")
    for students, rows, gap in CASES:
        random, who = np.random.default_rng(0), np.repeat(np.arange(students), rows)
        race = random.choice(list("ABCD"), students, p=[0.5, 0.3, 0.15, 0.05])[who]
        gender = random.choice(list("FM"), students)[who]
        auditor = Auditor().fit(pd.DataFrame({"race": race, "gender": gender}), who)
        shares = np.mean([trial(auditor, race == "B", rows, gap, random) for _ in range(runs)], axis=0)
        print(f"| {students:,} | {rows} | {gap:g} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
