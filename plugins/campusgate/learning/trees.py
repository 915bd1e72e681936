"""Boosted trees that give the same answer on every run."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from campusgate.learning.encoding import row_classes
from campusgate.learning.parallel import side_by_side

SETTINGS: dict[str, Any] = {
    "learning_rate": 0.15,
    "num_leaves": 31,
    "max_bin": 127,
    "lambda_l2": 5.0,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "feature_pre_filter": False,
    "verbosity": -1,
}
ROUNDS = 80
ROWS_IN_LEAF = 20  # LightGBM's default least


def as_matrix(table: pd.DataFrame) -> tuple[np.ndarray, list[int]]:
    """A table from `typed` as LightGBM takes it, whatever its headers, and the positions of its categories."""
    matrix = np.empty(table.shape)
    categories = []
    for at, (_, column) in enumerate(table.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            categories.append(at)
            column = column.cat.codes + 1
        matrix[:, at] = column
    return matrix, categories


def fit_trees(
    matrix: np.ndarray,
    categories: list[int],
    labels: np.ndarray,
    seed: int,
    weights: np.ndarray | None = None,
    rounds: int = ROUNDS,
    **settings: Any,
) -> Any:
    """Call it through `side_by_side`."""
    data = lightgbm.Dataset(matrix, labels, weight=weights, categorical_feature=categories)
    return _train(data, seed, rounds, **settings)


def _train(data: lightgbm.Dataset, seed: int, rounds: int = ROUNDS, **settings: Any) -> Any:
    return lightgbm.train({**SETTINGS, "objective": "binary", "seed": seed, **settings}, data, rounds)


def cross_fit(table: pd.DataFrame, labels: np.ndarray, folds: np.ndarray, seed: int) -> tuple[np.ndarray, list[Any]]:
    """Each row's chance of a positive label, from trees that never saw its fold, and the trees of each fold."""
    matrix, categories = as_matrix(table)
    chances = np.full(len(labels), 0.5)
    # Small cohorts are overfitted by the trees that suit large ones.
    leaves = int(np.clip(len(labels) // 600, 3, SETTINGS["num_leaves"]))

    classes = row_classes(table)
    distinct = matrix[np.unique(classes, return_index=True)[1]]
    # A censored table repeats a few rows. LightGBM pools categories by their number of rows, so it must see them all.
    is_repetitive = len(distinct) * ROWS_IN_LEAF <= len(labels) and not categories

    # Cutting the columns into bins looks at no label, so the folds share it.
    binned = lightgbm.Dataset(matrix, labels, categorical_feature=categories, params={**SETTINGS, "seed": seed})
    if not is_repetitive:
        binned.construct()

    def fit(held_out: np.ndarray) -> Any:
        if is_repetitive:
            model = _fit_to_counts(distinct, classes[~held_out], labels[~held_out], seed, leaves)
            chances[held_out] = model.predict(distinct)[classes[held_out]]
        else:
            model = _train(binned.subset(np.flatnonzero(~held_out).tolist()), seed, num_leaves=leaves)
            chances[held_out] = model.predict(matrix[held_out])
        return model

    return chances, side_by_side(fit, (folds == fold for fold in np.unique(folds) if (folds != fold).any()))


def _fit_to_counts(distinct: np.ndarray, classes: np.ndarray, labels: np.ndarray, seed: int, leaves: int) -> Any:
    """Trees of the rows `distinct[classes]`, fitted to each row and label once, with its count as its weight."""
    pairs, counts = np.unique(2 * classes + (labels > 0), return_counts=True)
    # A leaf's size can now be told only by its weight. Twenty rows at a chance of 5% give a Hessian of about 1.
    sizes: dict[str, Any] = {"min_data_in_leaf": 0, "min_data_in_bin": 1, "min_sum_hessian_in_leaf": 1.0}
    return fit_trees(distinct[pairs // 2], [], pairs % 2, seed, counts, num_leaves=leaves, **sizes)
