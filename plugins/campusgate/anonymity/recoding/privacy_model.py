"""What each equivalence class must meet: k-anonymity, l-diversity, t-closeness, and that somebody in it passed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import EVERY, Outcome, distinct, given_away, read_together
from campusgate.anonymity.outcomes import Result
from campusgate.anonymity.recoding.representation import ROUNDING


@dataclass(frozen=True, kw_only=True)
class Demands:
    """The privacy model that every equivalence class must meet, and how much may be suppressed to meet it."""

    k: int = 10
    diversity: int = 2  # l
    closeness: float | None = None  # t
    max_suppressed: float = 0.05  # the share of all rows
    max_group_suppressed: float = 0.5  # the share of the students of any one equity group


class PrivacyModel:
    """Tests classes of one table's rows. `students` numbers each row's, and `linked` rows are seen together.

    `outcomes` has the true results of the `sensitive` columns that hold any.
    """

    def __init__(
        self,
        demands: Demands,
        students: np.ndarray,
        sensitive: pd.DataFrame | None,
        outcomes: Mapping[str, Outcome],
        *,
        linked: bool,
    ) -> None:
        self.demands = demands
        self.students = students
        self.size = len(students)
        self.repeated = students.max(initial=-1) + 1 < self.size
        self.linked = linked and self.repeated
        self.sensitive = numbered(sensitive)
        self.outcomes = outcomes
        self._secrets = list(outcomes.values())
        if len(self._secrets) > 1:
            self._secrets.append(read_together(self._secrets))
        self._varied = self._must_vary(sensitive) if sensitive is not None and demands.diversity > 1 else []

    def too_plain(self, classes: np.ndarray, rows: np.ndarray | slice = EVERY) -> np.ndarray:
        """For each row, whether its class misses k or l, or nobody in it passed. So would any part of that class."""
        sizes = distinct(classes, self.students[rows]) if self.repeated else np.bincount(classes)
        failing = sizes < self.demands.k
        for values, counted in self._varied:
            has_value = counted[rows]
            variety = distinct(classes[has_value], values[rows][has_value], len(failing))
            failing |= variety < self.demands.diversity
        failing = failing[classes]
        for outcome in self._secrets:
            failing |= given_away(outcome, classes, rows)
        return failing

    def too_far(self, classes: np.ndarray, rows: np.ndarray | slice, among: np.ndarray | slice) -> np.ndarray:
        """For each of `rows`, whether its class misses t-closeness, measured from the sensitive values of `among`."""
        failing = np.zeros(classes.max(initial=-1) + 1, dtype=bool)
        if self.demands.closeness is None or not len(classes):
            return failing[classes]
        for values in self.sensitive:
            count = values.max() + 1
            overall_shares = np.bincount(values[among], minlength=count) / len(values[among])
            # A cell is one value within one class.
            cells, cell_sizes = np.unique(classes * count + values[rows], return_counts=True)
            class_of_cell, value_of_cell = np.divmod(cells, count)
            excess = cell_sizes / np.bincount(classes)[class_of_cell] - overall_shares[value_of_cell]
            # The total variation distance is the sum of the shares that are in excess.
            distances = np.bincount(class_of_cell, excess.clip(min=0))
            failing |= distances > self.demands.closeness + ROUNDING
        return failing[classes]

    def _must_vary(self, sensitive: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """The values that l asks to vary within a class, each with the rows in which they count."""
        varied = []
        for (name, column), values in zip(sensitive.items(), self.sensitive, strict=True):
            outcome = self.outcomes.get(str(name))
            varied.append((values, outcome.results != Result.EMPTY if outcome else column.notna().to_numpy()))
            if self.linked:
                varied.append((self.together(values, EVERY), np.ones(self.size, dtype=bool)))
        return varied

    def together(self, values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """For each row, a number for the collection of its student's values."""
        sums = np.zeros(self.size, dtype=np.uint64)
        np.add.at(sums, self.students[rows], pd.util.hash_array(values + 1))
        return pd.factorize(sums[self.students[rows]])[0]


def numbered(table: pd.DataFrame | None) -> list[np.ndarray]:
    """Each column as numbers from 0. A missing value has one of its own."""
    return [] if table is None else [pd.factorize(column, use_na_sentinel=False)[0] for _, column in table.items()]
