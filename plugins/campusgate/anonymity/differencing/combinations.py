"""A model tells the sum of its response times each numeric predictor, to a reader who knows the predictors.

Two such sums, or one and a table's totals, can differ in just a few students. If a fee is the same within each field
but for one student's discount, the sum of fee times GPA, less each field's fee times its total, leaves that one's GPA.
"""

import numpy as np
import pandas as pd

from campusgate.analyses.models import ALIASED
from campusgate.anonymity.differencing.exposure import NO_ROWS, NOBODY, ExposedRows
from campusgate.anonymity.differencing.released_table import ReleasedTable, shared_key, subjects
from campusgate.anonymity.groups import distinct

MOSTLY_ONE = 0.9  # the leverage from which a combination is as good as one student's alone
ABSENT = -1


class WeightedTotals:
    """The totals of a `new` table's groups, taken from the cross-products of the model behind `old`."""

    def __init__(self, old: ReleasedTable, new: ReleasedTable, k: int) -> None:
        self.old = old
        self.new = new
        self.k = k
        self.counterparts = counterparts(old, new)

    def expose(self, rows: np.ndarray) -> ExposedRows:
        """One student if anybody stands out, since they are not counted.

        No rows are held back: the model's total would then tell theirs.
        """
        groups = np.full(len(self.new.rows) + 1, ABSENT)
        groups[rows] = self.new.groups[rows]
        students = pd.factorize(self.old.hashed_students)[0]
        cells = with_small_pooled(groups[self.counterparts], students, self.k)
        columns = np.column_stack(list(self.old.predictors.values()))
        return ExposedRows(1, NO_ROWS) if rests_on_few(columns, students, self.k, cells) else NOBODY


def counterparts(table: ReleasedTable, other: ReleasedTable) -> np.ndarray:
    """For each row of `table`, a row of `other` that has the same subject, or ABSENT."""
    if table is other:
        return np.arange(len(table.rows))
    own, theirs = subjects([table, other], shared_key([table, other]))
    rows = np.full(max(own.max(), theirs.max()) + 1, ABSENT)
    rows[theirs] = np.arange(len(theirs))
    return np.asarray(rows[own])


def rests_on_few(columns: np.ndarray, students: np.ndarray, k: int, cells: np.ndarray) -> bool:
    """Whether some combination of `columns` is constant within `cells` for all but fewer than k students.

    Such students' leverages add up to at least 1, so one of them has 1/(k - 1) or more. The others are those whose
    responses bear most on that one's fitted value. Without them all, the columns lose a dimension.
    """
    lengths = np.linalg.norm(columns, axis=0)
    vectors, spreads, _ = np.linalg.svd(_centred(columns / np.where(lengths, lengths, 1), cells), full_matrices=False)
    basis = vectors[:, spreads > ALIASED]
    leverage = np.bincount(students, (basis**2).sum(axis=1))
    total = leverage + np.bincount(students, 1 / np.bincount(cells)[cells])
    for student in np.flatnonzero((total * (k - 1) >= 1 - 1e-9) & (leverage * k**2 >= 1)):
        influence = np.bincount(students, ((basis @ basis[students == student].T) ** 2).sum(axis=1))
        others = ~np.isin(students, np.argsort(-influence)[: k - 1])
        rest = _centred(basis[others], cells[others])
        if leverage[student] > MOSTLY_ONE or np.linalg.eigvalsh(rest.T @ rest)[0] < 1e-6:
            return True
    return False


def _centred(columns: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return columns - pd.DataFrame(columns).groupby(cells).transform("mean").to_numpy()


def with_small_pooled(cells: np.ndarray, students: np.ndarray, k: int) -> np.ndarray:
    """A reader has no total for a cell of fewer than k students, and at most one for all of them."""
    cells = cells - ABSENT
    return np.where(distinct(cells, students)[cells] < k, 0, cells)
