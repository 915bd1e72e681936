"""Students who stand out once their classes in several tables are put together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.exposure import NOBODY, ExposedRows, companions
from campusgate.anonymity.differencing.released_table import ReleasedTable, subjects
from campusgate.anonymity.groups import combined, distinct


class Join:
    """Two tables whose rows are about the same subjects: the student, and the `key` columns beside them."""

    def __init__(self, old: ReleasedTable, new: ReleasedTable, key: Sequence[str], k: int) -> None:
        self.k = k
        self.new = new
        before, after = subjects([old, new], key)
        width = old.classes.max() + 1
        earlier_subjects, earlier_classes = np.divmod(pd.unique(before * width + old.classes), width)
        # Each earlier class of a subject is paired with each of their new rows.
        rows_each = np.bincount(after, minlength=before.max() + 1)
        repeats = rows_each[earlier_subjects]
        starts = rows_each.cumsum()[earlier_subjects] - repeats.cumsum()
        self.old_classes = np.repeat(earlier_classes, repeats)
        self.new_rows = np.argsort(after, kind="stable")[np.repeat(starts, repeats) + np.arange(repeats.sum())]
        self.students = pd.factorize(new.hashed_students)[0]

    def expose(self, rows: np.ndarray) -> ExposedRows:
        """Students whose two classes together say more than either, and are shared by fewer than k."""
        present = np.isin(self.new_rows, rows)
        if not present.any():
            return NOBODY
        matched = self.new_rows[present]
        first = self.old_classes[present]
        second = self.new.classes[matched]
        students = self.students[matched]
        pairs = combined(first, second)
        if pairs.max() + 1 in (len(pd.unique(first)), len(pd.unique(second))):
            return NOBODY  # One class follows from the other, so the two say no more than it does.

        def sharing(classes: np.ndarray) -> np.ndarray:
            return distinct(classes, students)[classes]

        exposed = sharing(pairs) < np.minimum(self.k, np.minimum(sharing(first), sharing(second)))
        return ExposedRows(len(pd.unique(students[exposed])), np.flatnonzero(np.isin(rows, matched[exposed])))


class Links:
    """Tables with the same codes. A code shows its student's class in each, and which they are missing from."""

    def __init__(self, earlier: Sequence[ReleasedTable], new: ReleasedTable, k: int, order: np.ndarray) -> None:
        self.k = k
        self.order = order
        self.classes = new.classes
        tables = [*earlier, new]
        numbers, codes = pd.factorize(np.concatenate([table.hashed_codes for table in tables]))
        *old_codes, self.codes = np.split(numbers, np.cumsum([len(old.codes) for old in earlier]))
        # These have an entry for each code.
        self.students = np.zeros(len(codes), dtype=int)
        self.students[numbers] = np.concatenate(subjects(tables))
        self.sent_before = np.isin(np.arange(len(codes)), np.concatenate(old_codes))
        self.history = combined(*(self._by_code(own, old.classes) for own, old in zip(old_codes, earlier, strict=True)))

    def expose(self, rows: np.ndarray) -> ExposedRows:
        """Students whose history of classes and absences, with these new `rows`, is shared by fewer than k."""
        codes = self.codes[rows]
        now = self._by_code(codes, self.classes[rows])
        cells = combined(self.history, now)
        sizes = distinct(cells, self.students)[cells]
        divided = distinct(self.history, now)[self.history] > 1
        exposed = (sizes < self.k) & ((now > 0) | (divided & self.sent_before))
        hold_back = np.flatnonzero(exposed[codes])
        if not len(hold_back):
            wanted = np.zeros(self.history.max() + 1, dtype=int)
            wanted[self.history[exposed]] = self.k - sizes[exposed]
            hold_back = companions(self.history[codes], self.students[codes], wanted, self.order[rows])
        return ExposedRows(len(pd.unique(self.students[exposed])), hold_back)

    def _by_code(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Each code's class, counted from 1. It is 0 for a code that the table lacks."""
        found = np.zeros(len(self.students), dtype=int)
        found[codes] = classes + 1
        return found
