"""How often the inference gate's intervals and bounds hold a known truth, and how often it passes a real leak.

python benchmarks/inference_coverage.py [TRIALS]
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

from campusgate.censoring.censor import Sample
from campusgate.censoring.certified import CertifiedCensor
from campusgate.leakage.assessment import Assessment


def attacked(count: int, advantage: float, trials: int) -> None:
    """One column in three is shifted between the groups, by as much as gives the best rule this advantage."""
    covered = passed = 0
    for seed in range(trials):
        random = np.random.default_rng([count, seed])
        group = random.integers(2, size=count)
        table = random.normal(size=(count, 3)) + np.outer(group, [2 * stats.norm.ppf((1 + advantage) / 2), 0, 0])
        found = Assessment(pd.DataFrame(table), group, np.arange(count), seed=seed)
        covered += found.whole.low[0] <= advantage <= found.whole.high[0]
        passed += found.finding == "within"
    print(f"| {count:,} | {advantage} | {covered} of {trials} | {passed} of {trials} |", flush=True)


def cohort(count: int, random: np.random.Generator) -> Sample:
    group, ability = random.integers(2, size=count), random.normal(size=count)
    passed = pd.Series(ability + 0.15 * group + random.normal(0, 0.5, count) > 0, name="passed").astype(int)
    return Sample.of(pd.DataFrame({"effort": ability + group}), passed, pd.Series(group, name="gender"))


def bounded(trials: int) -> None:
    held = 0
    for seed in range(trials):
        random = np.random.default_rng(seed)
        censor = CertifiedCensor(random_state=seed).fit(cohort(2000, random))
        bound = censor.ceilings_["gender"].for_new_students
        censor.transform(cohort(20_000, random))
        held += censor.ceilings_["gender"].exact <= bound
    print(f"\nThe bound for new students held in {held} of {trials} trials.")


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 40
    print("| Students | True advantage | Interval holds it | Passed |\n|---|---|---|---|")
    for count, advantage in ((130, 0.11), (1000, 0.11), (1000, 0.3), (3000, 0.0)):
        attacked(count, advantage, trials)
    bounded(trials // 2)
