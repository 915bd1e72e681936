"""Lets an equity group's newcomers leave together, when too many of them wait in classes that seldom change.

Say that 12 disabled students have joined, in six classes. No class has gained k, so all 12 wait. With `*` for their
age and gender they make a class of their own, and can leave at once. No row that has left changes its labels.
"""

import numpy as np

from campusgate.anonymity.recoding.lattice import Lattice
from campusgate.anonymity.recoding.representation import LABELLED_SHARE, ROUNDING


def levels_to_catch_up(lattice: Lattice, levels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`levels`, raised for rows that are not `kept` until no equity group of k lacks over a tenth of its students."""
    levels = levels.copy()
    waiting = ~kept
    for groups in lattice.equity:
        sizes = np.bincount(groups, lattice.weights)
        for group in np.flatnonzero(sizes > lattice.demands.k - ROUNDING):
            members = groups == group
            may_wait = (1 - LABELLED_SHARE) * sizes[group] + ROUNDING
            if lattice.weights[members & waiting].sum() <= may_wait:
                continue
            coarser = levels.copy()
            for at in _columns_that_give_way(lattice, levels, members):
                rows = np.flatnonzero(members & waiting)
                coarser[rows, at] = np.maximum(levels[rows, at], lattice.top[at])
                classes = lattice.classes_from(lattice.marks_at(coarser).sum(axis=0)[rows], rows)
                pooled = rows[~lattice.privacy.too_plain(classes, rows)]
                levels[pooled] = coarser[pooled]
                waiting[pooled] = False
                if lattice.weights[members & waiting].sum() <= may_wait:
                    break
    return levels


def _columns_that_give_way(lattice: Lattice, levels: np.ndarray, members: np.ndarray) -> list[int]:
    """The columns that part the `members`. Equity columns come last, and of each sort those with a `*` come first."""
    columns = list(lattice.columns.values())
    is_withheld_somewhere = (levels == lattice.top).any(axis=0)
    varied = [at for at, column in enumerate(columns) if np.ptp(column.of_row[members])]
    return sorted(
        varied, key=lambda at: (at in lattice.equity_columns, not is_withheld_somewhere[at], lattice.importance[at])
    )
