"""The audit, with its intervals, against Fairlearn's bootstrap on the same rows.

python benchmarks/fairness_speed.py [--rows 100000] [--resamples 20]
"""

import argparse
import importlib.util
import time

import numpy as np
import pandas as pd

from campusgate.fairness.audit import Auditor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--resamples", type=int, default=20, help="of Fairlearn's bootstrap")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    scores = random.beta(2, 2, options.rows)
    outcome = (random.random(options.rows) < scores).astype(int)
    groups = pd.DataFrame({"race": random.choice(list("ABCDE"), options.rows, p=[0.4, 0.25, 0.2, 0.1, 0.05])})

    start = time.perf_counter()
    audit = Auditor().fit(groups).audit(outcome, scores)
    ours = time.perf_counter() - start
    print(f"| {options.rows:,} rows, 5 groups | Seconds | Times campusgate's |\n|---|---|---|")
    print(f"| campusgate: three rates and five score bands | {ours:.3f} | 1 |")
    if not importlib.util.find_spec("fairlearn"):
        print("\nFairlearn is not installed, so it is skipped.")
        return
    from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

    metrics = {
        "positive_rate": selection_rate,
        "false_positive_rate": false_positive_rate,
        "true_positive_rate": true_positive_rate,
    }
    start = time.perf_counter()
    frame = MetricFrame(
        metrics=metrics,
        y_true=outcome,
        y_pred=(scores >= 0.5).astype(int),
        sensitive_features=groups,
        n_boot=options.resamples,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    theirs = time.perf_counter() - start
    print(f"| Fairlearn: three rates, {options.resamples} resamples | {theirs:.1f} | {theirs / ours:.0f} |")
    apart = max(abs(gap.rate - frame.by_group.loc[gap.group, gap.measure]) for gap in audit.gaps if not gap.bin)
    print(f"\nThe rates differ by at most {apart:.0e}.")


if __name__ == "__main__":
    main()
