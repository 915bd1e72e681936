"""A table's cells and true figures, with the levels of its hierarchies and the empty cells that could hide others."""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from campusgate.analyses import values
from campusgate.analyses.tables import STUDENTS, TOTAL, tabulate
from campusgate.config.analysis import Analysis
from campusgate.gates.shared.aggregates import COUNTED
from campusgate.kinds.statistics.cohort import TabulatedCohort
from campusgate.suppression.figures import check_size


@dataclass(frozen=True)
class Measured:
    """One statistic of a table."""

    header: str  # of its outgoing column
    statistic: str  # rate, mean or median
    result: str  # Where its column has two values, their name in the cohort's `labels`. Its mean is then a rate.
    summed: str  # Otherwise, their name in the cohort's `numbers`.


@dataclass(frozen=True)
class TableLayout:
    """What a table divides by and measures, under the names that they have in the cohort."""

    analysis: Analysis
    levels: list[list[str]]  # for each of `by`, the finest first
    measured: list[Measured]

    @classmethod
    def of(cls, cohort: TabulatedCohort, analysis: Analysis) -> Self:
        """Add the table's columns to `cohort`. Raises `BadInput` for one of the wrong sort, or too many cells."""
        levels = [cohort.levels(name) for name in analysis.by]
        measured = []
        for name, statistic in analysis.statistics:
            numbers = (values.indicator if statistic == "rate" else values.numbers)(cohort.rows, name)
            if numbers.nunique() <= 2:
                measured.append(Measured(f"{name}_{statistic}", statistic, cohort.result(name, numbers), ""))
            else:
                measured.append(Measured(f"{name}_{statistic}", statistic, "", cohort.number(name)))
        layout = cls(analysis, levels, measured)
        finest = cohort.labels[[COUNTED, *layout.columns]].drop_duplicates()
        check_size(len(finest))
        check_size(sum(len(finest[grouping].drop_duplicates()) for grouping in layout.groupings()))
        return layout

    @property
    def columns(self) -> list[str]:
        """Every level of every dimension."""
        return [column for levels in self.levels for column in levels]

    def groupings(self) -> list[list[str]]:
        """The columns that divide the students in the inner cells, and in each margin."""
        choices = product(*([*levels, None] for levels in self.levels))
        return [[COUNTED, *filter(None, choice)] for choice in choices]

    def true_table(self, cohort: TabulatedCohort, possible: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The cells and the table of their true figures, row for row, in the order in which they are published.

        Besides those with students, the cells are those of the `possible` students, and every result of each group.
        """
        figures = pd.concat([self._tabulated(cohort, choice) for choice in product(*self.levels)])
        figures = figures.drop_duplicates(self.analysis.by or None)
        occurring = cohort.labels[[COUNTED, *self.columns]].drop_duplicates()
        rows = pd.concat([occurring, possible.loc[possible[COUNTED].notna(), occurring.columns]]).drop_duplicates()
        for levels in self.levels:
            if levels[0] in cohort.outcomes:
                rows = rows.drop(columns=levels).drop_duplicates().merge(rows[levels].drop_duplicates(), how="cross")
        cells = pd.concat([rows[grouping].drop_duplicates() for grouping in self.groupings()], ignore_index=True)

        table = pd.DataFrame(index=cells.index)
        ranks = [np.zeros(len(cells))]
        for name, levels in zip(self.analysis.by, self.levels, strict=True):
            table[name] = reduce(pd.Series.fillna, (cells[level] for level in levels)).fillna(TOTAL).astype("str")
            ranks.append(table[name].map(_ranks(rows[levels].drop_duplicates())).to_numpy())
        table = table.merge(figures, how="left" if self.analysis.by else "cross")
        table[STUDENTS] = table[STUDENTS].fillna(0)
        order = np.lexsort(ranks[::-1])
        return cells.iloc[order].reset_index(drop=True), table.iloc[order].reset_index(drop=True)

    def _tabulated(self, cohort: TabulatedCohort, columns: tuple[str, ...]) -> pd.DataFrame:
        analysis = self.analysis
        rows = {name: values.column_of(cohort.rows, name) for name in analysis.measured}
        rows |= {name: cohort.labels[column] for name, column in zip(analysis.by, columns, strict=True)}
        table = tabulate(pd.DataFrame(rows, index=cohort.rows.index), cohort.students, analysis)
        return table[[*analysis.by, STUDENTS, *(measured.header for measured in self.measured)]]


def _ranks(lines: pd.DataFrame) -> dict[str, int]:
    """Each label's turn: numbers by size, a group after its members, and the total last."""

    def key(label: str) -> tuple[float, str]:
        try:
            return (float(label) if math.isfinite(float(label)) else math.inf), label
        except ValueError:
            return math.inf, label.casefold()

    ordered = sorted(lines.itertuples(index=False), key=lambda line: [key(label) for label in reversed(line)])
    turns = [label for line in ordered for label in line]
    return {label: turn for turn, label in enumerate([*turns, TOTAL])}
