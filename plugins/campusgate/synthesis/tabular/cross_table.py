"""Where boosting starts for a column that one input of many values all but settles, as an assessment does the next.

Neither a few linear scores nor shallow trees can hold so many exceptions.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import entropy

FEWEST_LEVELS = 32
COVERED = 0.9  # of the rows, by pairs of levels that k students have
SETTLED = 0.5  # of the column's entropy


@dataclass(frozen=True)
class CrossTableStart:
    """The chances of the levels for each level of the first input."""

    chances: np.ndarray
    base: np.ndarray  # by level

    def predict(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chances by row and level; and the likeliest level, for the trees to split on."""
        return self.chances[inputs[:, 0]], self.chances.argmax(axis=1).astype(np.uint8)[inputs[:, 0]]


def fit_cross_table_start(
    given: np.ndarray, levels: np.ndarray, shape: tuple[int, int], students: np.ndarray, k: int
) -> CrossTableStart | None:
    """Model `levels` from the one input `given`, or return None if that tells too little. `shape` has their sizes."""
    if max(shape) < FEWEST_LEVELS:
        return None
    size = shape[0] * shape[1]
    cells = given.astype(np.int64) * shape[1] + levels
    holders = np.bincount(np.unique(students * size + cells) % size, minlength=size)
    counts = (np.bincount(cells, minlength=size) * (holders >= k)).reshape(shape)
    base = np.bincount(levels, minlength=shape[1]) / len(levels)
    if counts.sum() < COVERED * len(levels):
        return None
    if entropy(counts.ravel()) - entropy(counts.sum(axis=1)) > SETTLED * entropy(base):
        return None
    chances = (counts + base) / (counts.sum(axis=1, keepdims=True) + 1)
    return CrossTableStart(chances.astype(np.float32), base.astype(np.float32))
