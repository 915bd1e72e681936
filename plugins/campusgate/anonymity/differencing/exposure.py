"""What a check finds, and the choice of students who are left out to hide others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.groups import combined

NO_ROWS = np.zeros(0, dtype=int)
NOT_TO_BE_HAD = -1


@dataclass(frozen=True)
class ExposedRows:
    """What one attack finds."""

    students: int  # who stand out
    hold_back: np.ndarray  # places among the new rows that were checked. Leaving these out helps to hide the students.


NOBODY = ExposedRows(0, NO_ROWS)


def suppression_order(table: ReleasedTable) -> np.ndarray:
    """Each row's turn to be left out. Companions come from the largest class, and are the same students each time."""
    sizes = np.bincount(table.classes)[table.classes]
    return np.lexsort((table.hashed_students, table.classes, -sizes)).argsort()


def companions(blocks: np.ndarray, students: np.ndarray, wanted: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The rows of as many students as each block has `wanted`, to leave with the few who have left.

    `blocks`, `students` and `order` have an entry for each row. A student may be NOT_TO_BE_HAD.
    """
    rows = np.flatnonzero((wanted[blocks] > 0) & (students != NOT_TO_BE_HAD))
    rows = rows[np.lexsort((order[rows], blocks[rows]))]
    turn = combined(blocks[rows], students[rows])
    turn -= pd.Series(turn).groupby(blocks[rows]).transform("min").to_numpy()
    return rows[turn < wanted[blocks[rows]]]
