"""What is left over when earlier tables' counts are taken from a new one's: one table's, or a whole less its parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.blocks import block_levels
from campusgate.anonymity.differencing.exposure import NOBODY, NOT_TO_BE_HAD, ExposedRows, companions
from campusgate.anonymity.differencing.multiples import nearest_multiples
from campusgate.anonymity.differencing.released_table import ReleasedTable, places_of_rows, subjects
from campusgate.anonymity.groups import combined, distinct
from campusgate.anonymity.outcomes import NEARLY_ALL


@dataclass(frozen=True)
class Results:
    """The outcome of every row of each table in turn, on a scale that the tables share."""

    values: np.ndarray
    has_result: np.ndarray
    adverse: np.ndarray


@dataclass(frozen=True)
class _Difference:
    """The earlier rows and then the new, totalled within each block."""

    rows: np.ndarray  # places among all the tables' rows
    blocks: np.ndarray
    students: np.ndarray
    signs: np.ndarray  # how many times the row is added: 1 for a new row, and most often −1 for an earlier one
    is_new: np.ndarray

    @property
    def size(self) -> int:
        return int(self.blocks.max()) + 1

    def net(self, column: np.ndarray) -> np.ndarray:
        """For each row, what is left of the rows that share its block and its number in `column`."""
        cells = combined(self.blocks, column)
        return np.bincount(cells, self.signs)[cells]

    def people(self, chosen: np.ndarray) -> np.ndarray:
        """For each block, the students among the chosen rows."""
        return distinct(self.blocks[chosen], self.students[chosen], self.size)

    def any_of(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.blocks[chosen], minlength=self.size) > 0

    def subtracts(self) -> np.ndarray:
        """For each block, whether something is taken from new rows. Elsewhere a reader sees just one table."""
        return self.any_of(self.signs < 0) & self.any_of(self.is_new)


class Subtraction:
    """The last of `tables` less the others. `order` is each of its rows' turn to be left out."""

    def __init__(self, tables: Sequence[ReleasedTable], results: Results, k: int, order: np.ndarray) -> None:
        self.results = results
        self.k = k
        self.order = order
        self.count = len(tables)
        self.table_of_row = places_of_rows(tables)
        self.first_new = len(self.table_of_row) - len(tables[-1].rows)
        self.students = np.concatenate(subjects(tables))
        self.levels = block_levels(tables, self.students, k)
        self._facts = combined(self.students, results.values)  # a number for each student with each result
        self._multiples: dict[tuple[int, bytes], np.ndarray] = {}  # by level and new rows

    def expose(self, rows: np.ndarray) -> ExposedRows:
        """The students in the first difference that is too small, with these `rows` of the new table."""
        for difference in self._differences(rows):
            if (found := self._too_few(difference, rows)).students:
                return found
        return NOBODY

    def mostly_adverse(self, rows: np.ndarray) -> int:
        """How many leavers or newcomers are in differences which show that over nine in ten did not pass."""
        results = self.results
        if results.adverse.sum() > NEARLY_ALL * results.has_result.sum():
            return 0
        for difference in self._differences(rows):
            adverse = results.adverse[difference.rows]
            change = np.bincount(difference.blocks, difference.signs * adverse)
            # A corrected student is on both sides, and cancels out here: nobody can name those as a group.
            moved = difference.net(difference.students)
            students = 0
            for side in (1, -1):
                members = (side * moved > 0) & (side * difference.signs > 0) & results.has_result[difference.rows]
                size = np.bincount(difference.blocks, members * np.abs(difference.signs))
                revealed = np.minimum(side * change, np.bincount(difference.blocks, members & adverse))
                students += difference.people(members)[difference.subtracts() & (revealed > NEARLY_ALL * size)].sum()
            if students:
                return int(students)
        return 0

    def _differences(self, rows: np.ndarray) -> Iterator[_Difference]:
        every = np.append(np.arange(self.first_new), rows + self.first_new)
        for height, level in enumerate(self.levels):
            signs = np.where(every >= self.first_new, 1, -1)
            if self.count > 2:
                times = self._times_taken(height, every)
                if not times.any():
                    continue
                signs[: self.first_new] = -times[level[: self.first_new], self.table_of_row[: self.first_new]]
            counted = every[signs != 0]
            yield _Difference(
                counted, level[counted], self.students[counted], signs[signs != 0], counted >= self.first_new
            )

    def _times_taken(self, height: int, every: np.ndarray) -> np.ndarray:
        """For each block of one level, how many times each earlier table is subtracted from `every` row's."""
        asked = (height, every[self.first_new :].tobytes())
        if asked not in self._multiples:
            times = nearest_multiples(self.levels[height][every], self._facts[every], self.table_of_row[every])
            times[np.count_nonzero(times, axis=1) < 2] = 0  # Pairs of tables are subtracted by themselves.
            self._multiples[asked] = times
        return self._multiples[asked]

    def _too_few(self, difference: _Difference, rows: np.ndarray) -> ExposedRows:
        """The students of the blocks that changed for too few.

        Say that a block goes from 31 passes and 12 failures to 43 and 11. Its passes rose, so k students must have
        gained a row. Its failures fell, so k must have lost one. And if no count moved, none or k must have changed.
        """
        k = self.k
        moved = difference.net(self._facts[difference.rows])
        gained = difference.people(moved > 0)
        lost = difference.people(moved < 0)
        if not (((gained > 0) & (gained < k)) | ((lost > 0) & (lost < k))).any():
            return NOBODY
        revealed = difference.net(self.results.values[difference.rows])
        few_changed = difference.people(moved != 0) < k
        subtracts = difference.subtracts()
        few_gained = subtracts & (gained > 0) & (few_changed | ((gained < k) & difference.any_of(revealed > 0)))
        few_lost = subtracts & (lost > 0) & (few_changed | ((lost < k) & difference.any_of(revealed < 0)))
        if not (few_gained | few_lost).any():
            return NOBODY
        blocks = difference.blocks
        is_new = difference.is_new
        newcomers = few_gained[blocks] & (moved > 0)
        exposed = newcomers | (few_lost[blocks] & (moved < 0))
        # A gain that lies in earlier tables alone cannot be held back, so it is covered by a loss.
        wanted = np.where(few_gained, k * ~difference.any_of(is_new & (moved > 0)), (k - lost) * few_lost)
        members = combined(blocks, difference.students)
        stayers = np.where(np.isin(members, members[moved < 0]), NOT_TO_BE_HAD, difference.students)
        company = companions(blocks[is_new], stayers[is_new], wanted, self.order[rows])
        hold_back = np.union1d(np.flatnonzero(newcomers[is_new]), company)
        return ExposedRows(len(pd.unique(difference.students[exposed])), hold_back)
