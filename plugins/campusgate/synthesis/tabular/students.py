"""Whole students, who may have several rows: first what is constant for a student, then each row given the last."""

from dataclasses import replace

import numpy as np
import pandas as pd

from campusgate.synthesis.tabular.chain import Chain
from campusgate.synthesis.tabular.columns import ModelledColumn
from campusgate.synthesis.tabular.domains import learn_columns
from campusgate.synthesis.tabular.rules import describe

ATTEMPTS = 4  # at one row, and at one student's rows
MOST_KEY_LEVELS = 250
FEWEST_REPEATS = 100  # pairs of rows, for a column that never changes between them to be a rule


class StudentModel:
    """Rows are matrices of floats, with each student's rows together and in order. Students are numbered from 0."""

    def __init__(self, columns: list[ModelledColumn], k: int, key: list[int]) -> None:
        self.columns = [_with_own_levels(column) if at in key else column for at, column in enumerate(columns)]
        self.k = k
        self.key = key  # the columns that may tell a student's rows apart

    def fit(self, rows: np.ndarray, students: np.ndarray, random: np.random.Generator) -> "StudentModel":
        """Learn from `rows` and the student behind each."""
        is_first = np.diff(students, prepend=-1) > 0
        sizes = np.bincount(students)
        previous = np.roll(rows, 1, axis=0)
        is_same = _are_same(rows, previous)[~is_first]
        is_constant = is_same.all(axis=0)
        self.constant_ = np.flatnonzero(is_constant)
        self.varying_ = np.flatnonzero(~is_constant)

        # A course's result stands in each row of its assessments. The key's finest column tells those rows apart.
        self.coarser_key_ = sorted(self.key, key=lambda at: is_same[:, at].sum())[1:]
        together = is_same[is_same[:, self.coarser_key_].all(axis=1)]
        self.repeated_ = np.flatnonzero(together.all(axis=0) & (len(together) >= FEWEST_REPEATS))

        everyone = np.arange(len(sizes))
        (size_column,) = learn_columns(pd.DataFrame({"the number of rows": sizes}), everyone, self.k)
        constant_columns = [*(self.columns[at] for at in self.constant_), size_column]
        constants = np.column_stack([rows[np.ix_(is_first, self.constant_)], sizes])
        self.student_chain_ = Chain(constant_columns, self.k).fit(constants, everyone, random)
        keys = pd.DataFrame(np.column_stack([students, rows[:, self.key]]))
        self.has_key_ = bool(self.key) and not keys.duplicated().any()
        self.row_chain_ = None
        if len(self.varying_):
            position = np.arange(len(rows)) - np.flatnonzero(is_first)[students]
            places = pd.DataFrame({"the row's place": position, "the rows to come": sizes[students] - position - 1})
            own = [self.columns[at] for at in self.varying_]
            earlier = [replace(column, name=f"the previous {column.name}", has_gaps=True) for column in own]
            given = [*constant_columns, *learn_columns(places, students, self.k), *earlier]
            previous[is_first] = np.nan
            inputs = np.column_stack([constants[students], places, previous[:, self.varying_], rows[:, self.varying_]])
            self.row_chain_ = Chain([*given, *own], self.k, len(given)).fit(inputs, students, random)
        return self

    @property
    def rules(self) -> list[str]:
        """The rules that were found, in words."""
        chains = [chain for chain in (self.student_chain_, self.row_chain_) if chain]
        return [words for chain in chains for words in describe(chain.rules_, chain.columns)]

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The rows of up to `count` students, and the student behind each. Whoever keeps breaking rules is left out."""
        constants, is_valid = self.student_chain_.draw(np.zeros((count, 0)), random)
        constants = constants[is_valid]
        sizes = constants[:, -1].astype(int)
        students = np.repeat(np.arange(len(sizes)), sizes)
        rows = np.full((len(students), len(self.columns)), np.nan)
        rows[:, self.constant_] = constants[students, :-1]
        if self.row_chain_ is None:
            return rows, students

        # Students with many rows break a rule most often, so leaving them out at once would leave too few of them.
        waiting = np.arange(len(sizes))
        for _ in range(ATTEMPTS):
            waiting = self._fill(rows, constants, waiting, random)
        kept = ~np.isin(students, waiting)
        return rows[kept], pd.factorize(students[kept])[0]

    def _fill(
        self, rows: np.ndarray, constants: np.ndarray, students: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Draw the varying columns of the `rows` of `students`, and return those for whom that failed."""
        assert self.row_chain_ is not None
        sizes = constants[:, -1].astype(int)
        first_rows = sizes.cumsum() - sizes
        has_failed = np.zeros(len(sizes), dtype=bool)
        for position in range(sizes[students].max(initial=0)):
            who = students[~has_failed[students] & (sizes[students] > position)]
            for _ in range(ATTEMPTS):
                if not len(who):
                    break
                at = first_rows[who] + position
                previous = rows[np.ix_(at - 1, self.varying_)] * (1 if position else np.nan)
                given = np.column_stack(
                    [constants[who], np.full(len(who), position), sizes[who] - position - 1, previous]
                )
                drawn, is_valid = self.row_chain_.draw(given, random)
                rows[np.ix_(at, self.varying_)] = drawn[:, self.row_chain_.given :]
                for back in range(1, position + 1) if self.has_key_ else []:
                    own, earlier = (rows[np.ix_(places, self.key)] for places in (at, at - back))
                    is_valid &= ~_are_same(own, earlier).all(axis=1)
                if position:
                    is_same = _are_same(rows[at], rows[at - 1])
                    is_valid &= ~is_same[:, self.coarser_key_].all(axis=1) | is_same[:, self.repeated_].all(axis=1)
                who = who[~is_valid]
            has_failed[who] = True
        return np.flatnonzero(has_failed)


def _are_same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second) | (np.isnan(first) & np.isnan(second))


def _with_own_levels(column: ModelledColumn) -> ModelledColumn:
    """A column of a key with a level for each value, if there is room. Which value follows which is then exact."""
    count = len(column.cells.level)
    if count > MOST_KEY_LEVELS:
        return column
    return replace(column, cells=replace(column.cells, level=np.arange(1, count + 1)))
