import numpy as np
import pandas as pd

from campusgate.learning.trees import cross_fit


def test_a_table_of_few_distinct_rows_gets_its_planted_chances():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.integers(0, 4, 20_000), "b": random.integers(0, 3, 20_000)}, dtype=float)
    planted = 0.1 + 0.2 * table["a"].to_numpy() * (table["b"].to_numpy() != 1)
    labels = random.random(20_000) < planted
    chances, _ = cross_fit(table, labels, np.arange(20_000) % 5, seed=0)
    assert np.abs(chances - planted).max() < 0.05


def test_no_row_is_scored_by_trees_that_saw_its_fold():
    folds = np.arange(2_000) % 2
    table = pd.DataFrame({"a": np.arange(2_000) // 2 % 2}, dtype=float)
    labels = table["a"].to_numpy() == folds
    chances, _ = cross_fit(table, labels, folds, seed=0)
    assert ((chances > 0.5) != labels).all()
