"""Settles the labels of the equity columns before the search, so that it is the other columns that give way.

A stratum is the rows that share their labels in all the equity columns. Whatever the search does with the other
columns, each stratum must be safe by itself, or be suppressed.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.anonymity.recoding.lattice import Lattice
from campusgate.anonymity.recoding.representation import LARGE_GROUP

MINORITY = 0.1  # of all students. In a small file every group is small, and none is an exception.


@dataclass(frozen=True, order=True)
class _Group:
    """The students who have one value in one equity column. Groups sort from the smallest."""

    students: float
    column: int
    value: int


def with_equity_labels_fixed(lattice: Lattice) -> Lattice:
    """`lattice`, in which each group keeps its own label if it can, and no search changes an equity column."""
    if not lattice.equity_columns or not lattice.size:
        return lattice
    floors = np.zeros((lattice.size, len(lattice.shape)), dtype=int)
    floors[:, lattice.equity_columns] = _Strata(lattice).settle()[:, lattice.equity_columns]
    top = tuple(0 if at in lattice.equity_columns else level for at, level in enumerate(lattice.top))
    return lattice.within(top, floors)


def in_small_groups(lattice: Lattice) -> np.ndarray:
    """The rows of the small minorities, and of the pools of those who could not keep a label."""
    small = np.zeros(lattice.size, dtype=bool)
    levels = lattice.levels_at(lattice.top)
    marks = lattice.marks_at(levels)
    for at in lattice.equity_columns:
        labels = pd.factorize(marks[at])[0]
        sizes = np.bincount(labels, lattice.weights)
        small |= (sizes < min(LARGE_GROUP - 0.5, MINORITY * sizes.sum()))[labels]
    return small


def in_minor_strata(lattice: Lattice) -> np.ndarray:
    """The rows of the smallest strata, as many of those as leave most students in the others."""
    strata = lattice.classes(lattice.top)
    sizes = np.bincount(strata, lattice.weights)
    smallest_first = np.argsort(sizes, kind="stable")
    return np.isin(strata, smallest_first[sizes[smallest_first].cumsum() < sizes.sum() / 2])


class _Strata:
    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.columns = list(lattice.columns.values())
        # An equity column that must stay exact cannot give way to another.
        self.movable = [at for at in lattice.equity_columns if lattice.top[at]]
        self.groups = sorted(
            _Group(float(students), at, value)
            for at in self.movable
            for value, students in enumerate(np.bincount(self.columns[at].of_row, lattice.weights))
            if students
        )

    def settle(self) -> np.ndarray:
        """Each row's levels. Where two groups cannot both keep their labels, the smaller loses its own altogether."""
        unlabelled = {group for group in self.groups if not self._is_safe(self._rows_of(group))}
        while True:
            levels = self._pooled(unlabelled)
            in_conflict = self._mend_crossings(levels) - unlabelled
            if not in_conflict:
                return levels
            unlabelled.add(min(in_conflict))

    def _pooled(self, unlabelled: set[_Group]) -> np.ndarray:
        """Levels at which the `unlabelled` groups of each column share a label, and every other group has its own."""
        lattice = self.lattice
        levels = np.tile([column.height - 1 for column in self.columns], (lattice.size, 1))
        levels[:, lattice.equity_columns] = 0
        for at in self.movable:
            own = [group for group in self.groups if group.column == at]
            pool = np.isin(self.columns[at].of_row, [group.value for group in own if group in unlabelled])
            # A pool that can neither leave nor be suppressed takes in the next smallest group.
            for group in own:
                if not pool.any() or self._is_safe(pool) or self._may_suppress(pool):
                    break
                pool |= self._rows_of(group)
            levels[pool, at] = self._level_for(pool, at)
        return levels

    def _level_for(self, pool: np.ndarray, at: int) -> int:
        """The lowest level at which every label in the `pool` is safe, and is no group's own."""
        column = self.columns[at]
        rows = np.flatnonzero(pool)
        for level in range(1, column.height - 1):
            labels = pd.factorize(column.codes[level][column.of_row[rows]])[0]
            if not (
                column.is_own[level][column.of_row[rows]].any() or self.lattice.privacy.too_plain(labels, rows).any()
            ):
                return level
        return column.height - 1

    def _mend_crossings(self, levels: np.ndarray) -> set[_Group]:
        """Raise `levels` until the unsafe strata can be suppressed. Returns the groups in conflict, if that fails."""
        lattice = self.lattice
        mended: set[_Group] = set()
        while True:
            strata = lattice.classes(levels)
            unsafe = lattice.privacy.too_plain(strata)
            remnants = {at: lattice.remnants(at, levels, ~unsafe) for at in self.movable}
            hurt = [group for group in self.groups if remnants[group.column][group.value]]
            if not hurt and not lattice.affordable(~unsafe):
                hurt = [group for group in self.groups if self._has_label(group, levels, unsafe)]
            if not hurt:
                return set()
            if hurt[0] in mended:
                return mended
            mended.add(hurt[0])
            self._merge_within(hurt[0], levels, strata, unsafe)

    def _merge_within(self, group: _Group, levels: np.ndarray, strata: np.ndarray, unsafe: np.ndarray) -> None:
        """Merge the unsafe strata of `group` with its smallest others, by withholding the labels that part them."""
        members = self._rows_of(group)
        merged = members & unsafe
        if not merged.any():
            return
        others, sizes = np.unique(strata[members & ~unsafe], return_counts=True)
        for stratum in others[np.argsort(sizes, kind="stable")]:
            if self._is_safe(merged):
                break
            merged |= members & (strata == stratum)
        marks = self.lattice.marks_at(levels)
        for at in self.movable:
            if at != group.column and len(np.unique(marks[at][merged])) > 1:
                levels[merged, at] = self.columns[at].height - 1

    def _has_label(self, group: _Group, levels: np.ndarray, among: np.ndarray) -> bool:
        return bool((levels[self._rows_of(group) & among, group.column] == 0).any())

    def _rows_of(self, group: _Group) -> np.ndarray:
        return self.columns[group.column].of_row == group.value

    def _is_safe(self, chosen: np.ndarray) -> bool:
        """Whether these rows could leave as one equivalence class."""
        rows = np.flatnonzero(chosen)
        return not self.lattice.privacy.too_plain(np.zeros(len(rows), dtype=int), rows).any()

    def _may_suppress(self, chosen: np.ndarray) -> bool:
        return self.lattice.affordable(~chosen)
