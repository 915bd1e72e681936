"""The groups of a protected attribute."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

MISSING = "(missing)"
POOLED = "(small groups)"
UNMEASURED = -1


@dataclass(frozen=True)
class Groups:
    names: list[str]  # largest first
    sizes: list[int]  # in students
    of_row: np.ndarray  # a position in `names`, or UNMEASURED where even the pool is under k
    pooled: int  # how many values were held by fewer than k students

    @property
    def pairs(self) -> np.ndarray:
        """Every two groups, the two largest first."""
        return np.array(list(combinations(range(len(self.names)), 2)), dtype=int).reshape(-1, 2)


def find_groups(values: ArrayLike, students: ArrayLike, k: int) -> Groups:
    """Missing is a group of its own, and values held by fewer than k students are pooled."""
    labels = pd.Series(np.asarray(values, dtype=object)).astype("str").fillna(MISSING)
    people = pd.Series(np.asarray(students))
    small = people.groupby(labels).nunique().loc[lambda sizes: sizes < k].index
    labels = labels.mask(labels.isin(small), POOLED)
    sizes = people.groupby(labels).nunique().loc[lambda sizes: sizes >= k].sort_values(ascending=False, kind="stable")
    return Groups(sizes.index.tolist(), sizes.tolist(), sizes.index.get_indexer(labels), len(small))
