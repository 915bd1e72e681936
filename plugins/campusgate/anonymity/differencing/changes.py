"""Which of the changes since the last edition can be sent. Every other row is sent again as it was.

An *owner* is what changes as a whole: a row, or a student whose rows are linked. Owners come (additions), go
(removals), or take other values (corrections). Each equivalence class tries all its changes, and then fewer, until it
is safe both by itself and beside everything that the recipient has.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.comparison import TableComparison
from campusgate.anonymity.differencing.matching import PriorTables
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.groups import combined, distinct

ABSENT = -1

# From a mask of the rows that are sent, marks those that would break a rule of the file by itself.
Unsafe = Callable[[np.ndarray], np.ndarray]


class _Step(IntEnum):
    """What a class sends of its changes, in the order in which these are tried."""

    ALL = 0
    ADDITIONS = 1
    REMOVALS = 2
    EMPTIED = 3  # So many have gone that the rest cannot stand as a class, and go with them.
    NOTHING = 4


class Changes:
    """`versions` holds the last edition's rows, marked by `is_old`, and today's under the same labels.

    `owners` numbers the rows' owners. The old rows that `must_go` are never sent.
    """

    def __init__(
        self,
        versions: ReleasedTable,
        unsafe: Unsafe,
        k: int,
        *,
        owners: np.ndarray,
        is_old: np.ndarray,
        must_go: np.ndarray,
    ) -> None:
        self.versions = versions
        self.unsafe = unsafe
        self.k = k
        self.owners = owners
        self.is_old = is_old
        self.classes = replace(versions, codes=pd.Series(owners * 2 + is_old), classes_are_known=True).classes
        self.class_count = int(self.classes.max()) + 1
        # These have an entry for each owner.
        self.old_class = self._by_owner(self.classes, is_old)
        self.new_class = self._by_owner(self.classes, ~is_old)
        self.students = self._by_owner(pd.factorize(versions.students)[0], np.ones(len(owners), dtype=bool))
        self.must_go = np.bincount(owners, must_go) > 0
        self.differs = self._contents(is_old) != self._contents(~is_old)
        # This has an entry for each class.
        self.is_forced = self._people(self.old_class, self.must_go) > 0

    def rows_to_send(self, priors: Sequence[PriorTables]) -> np.ndarray:
        """Marks the rows of the next edition. It meets each of `priors` in turn, so put the quickest first."""
        steps = np.full(self.class_count, _Step.ALL)
        left_out = np.zeros(len(self.differs), dtype=bool)  # the owners who go as company for those who must
        while True:
            removed, added = self._gathered(steps)
            sent = np.where(self.is_old, ~removed[self.owners], added[self.owners]) & ~left_out[self.owners]
            offending = self._unsafe(sent)
            if offending is None and (sent != self.is_old).any():
                offending = self._exposing(sent, priors)
            if offending is None:
                return sent
            can_retreat = steps < _Step.NOTHING
            blamed = np.bincount(self.classes[offending], minlength=self.class_count) > 0
            if (blamed & can_retreat).any():
                steps[blamed & can_retreat] += 1
            elif can_retreat.any() and not (blamed & self.is_forced).any():
                steps[can_retreat] += 1
            elif len(offending):
                left_out[self.owners[offending]] = True
            else:
                return sent  # Nothing more can be done, and the gate will block it.

    def _gathered(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Advance `steps` until each class gains k students or none, and loses k or none.

        Returns the owners whose old rows are then removed, and those whose new rows are added.
        """
        while True:
            removed, added = self._changes_at(steps)
            lost = self._people(self.old_class, removed)
            gained = self._people(self.new_class, added)
            too_few = ((lost > 0) & (lost < self.k)) | ((gained > 0) & (gained < self.k)) | (lost + gained == 0)
            too_few &= steps < _Step.NOTHING
            if not too_few.any():
                return removed, added
            steps[too_few] += 1

    def _changes_at(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The owners whose old rows are removed at these `steps`, and those whose new rows are added."""
        was_sent = self.old_class != ABSENT
        is_current = self.new_class != ABSENT
        old_step = steps[self.old_class]
        new_step = steps[self.new_class]
        # A reader who joins two editions sees each pair of classes, so k students must make the same move.
        moves = combined(self.old_class + 1, self.new_class + 1)
        may_move = (self.old_class == self.new_class) | (distinct(moves, self.students)[moves] >= self.k)
        corrected = was_sent & is_current & self.differs & may_move & (old_step == _Step.ALL) & (new_step == _Step.ALL)
        came = ~was_sent & (new_step <= _Step.ADDITIONS)
        # Those who have left anyway are the first company for a student who must go.
        as_company = (old_step == _Step.NOTHING) & self.is_forced[self.old_class]
        went = ~is_current & (np.isin(old_step, [_Step.ALL, _Step.REMOVALS]) | as_company)
        outdated = self._people(self.old_class, self.differs)
        unchanged = self._people(self.old_class, ~self.differs)
        emptied = ((steps == _Step.EMPTIED) & (outdated >= self.k) & (unchanged < self.k))[self.old_class]
        return was_sent & (corrected | went | emptied | self.must_go), is_current & (corrected | came)

    def _unsafe(self, sent: np.ndarray) -> np.ndarray | None:
        """The rows that miss a demand in a file of those that are `sent`, or None if there are none."""
        unsafe = self.unsafe(sent)
        return np.flatnonzero(unsafe) if unsafe.any() else None

    def _exposing(self, sent: np.ndarray, priors: Sequence[PriorTables]) -> np.ndarray | None:
        """The rows that differencing would hold back, which may be none; or None if nobody stands out."""
        rows = np.flatnonzero(sent)
        for prior in priors if len(rows) else []:
            stands_out = False
            for clash in TableComparison(self.versions.only(sent), prior, self.k).clashes():
                stands_out = True
                if len(clash.hold_back):
                    return rows[clash.hold_back]
            if stands_out:
                return rows[:0]
        return None

    def _people(self, classes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """For each class, the students among the `chosen` owners whom `classes` puts in it."""
        chosen = chosen & (classes != ABSENT)
        return distinct(classes[chosen], self.students[chosen], self.class_count)

    def _by_owner(self, numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        found = np.full(self.owners.max() + 1, ABSENT)
        found[self.owners[rows]] = numbers[rows]
        return found

    def _contents(self, rows: np.ndarray) -> np.ndarray:
        """For each owner, a hash of all that these `rows` say, or 0 if it has none of them."""
        sums = np.zeros(self.owners.max() + 1, dtype=np.uint64)
        np.add.at(sums, self.owners[rows], pd.util.hash_pandas_object(self.versions.rows[rows], index=False).to_numpy())
        return sums
