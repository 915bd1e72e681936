"""Which of a table's figures are sensitive, and the sums that each figure tells."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from campusgate.analyses.tables import STUDENTS
from campusgate.kinds.statistics.cohort import TabulatedCohort
from campusgate.kinds.statistics.membership import Membership
from campusgate.kinds.statistics.tables import Measured
from campusgate.suppression.results import is_lopsided
from campusgate.suppression.rounding import Rounding

DOMINATED = 0.9  # of a total, held by its two largest contributors
FEW = 2  # "All but one or two" is as good as all.


class Reason(StrEnum):
    """Why a figure is hidden, as the reviewers are told. The recipient sees one mark for all."""

    FEW_STUDENTS = "too few students"
    NEARLY_ALL = "too few with one result"
    ALIKE = "nearly all alike"
    DOMINATED = "one or two dominate"
    COUNT_HIDDEN = "its count is hidden"
    DIFFERENCE = "too close to another figure"
    SECONDARY = "protects another"


@dataclass(frozen=True)
class FigureColumn:
    """One outgoing column of figures. Each array has an entry for each cell."""

    header: str
    reasons: np.ndarray  # "" where the figure is not sensitive
    bounds: np.ndarray  # of a rate that cannot be exact, in words; otherwise ""
    sums: list[tuple[pd.DataFrame, pd.DataFrame]]  # the cells of the sums that it tells, and what is known of those


class SensitivityRules:
    """The rules for one table's `cells`. Under `rounding`, a small count is rounded instead of hidden."""

    def __init__(self, cohort: TabulatedCohort, cells: pd.DataFrame, k: int, rounding: Rounding | None) -> None:
        self.cohort = cohort
        self.cells = cells
        self.k = k
        self.rounding = rounding
        self.students = pd.factorize(cohort.students)[0]
        self.membership = Membership.of(cohort.labels, cells)
        self.sizes = self.membership.count(self.students)

    def counts(self) -> FigureColumn:
        """A count is sensitive under k. A count of a result also is if it is 0, or nearly all of its group."""
        sizes = self.sizes
        small = (sizes > 0) & (sizes < self.k)
        tells_results = np.zeros(len(sizes), dtype=bool)
        nearly_all = np.zeros(len(sizes), dtype=bool)
        for name in self.cells.columns.intersection(self.cohort.outcomes):
            groups = self._count(self.cells.drop(columns=name))
            named = self.cells[name].notna().to_numpy()
            tells_results |= named
            nearly_all |= named & is_lopsided(sizes, groups, self.k)
        reasons = np.select([small & (self.rounding is None), nearly_all], [Reason.FEW_STUDENTS, Reason.NEARLY_ALL], "")
        known = self._sums(sensitive=small | nearly_all, lower=((sizes > 0) & ~tells_results).astype(float))
        return FigureColumn(STUDENTS, reasons, np.full(len(sizes), ""), [(self.cells, known)])

    def rates(self, measured: Measured) -> FigureColumn:
        """A rate tells two counts, of those with the result and those without. It is sensitive if either is under k."""
        name = measured.result
        sides = [self.cells.assign(**{name: label}) for label in ("1", "0")]
        yes, no = map(self._count, sides)
        told = Membership.of(self.cohort.labels.assign(**{name: self.cohort.labels[name].notna()}), self._with(name))
        sizes = told.count(self.students)
        lopsided = (sizes > 0) & (np.minimum(yes, no) < max(self.k, FEW + 1))
        too_few = (sizes > 0) & (sizes < max(self.k, self.rounding.least_for_rate if self.rounding else 0))
        reasons = np.select([too_few, lopsided], [Reason.FEW_STUDENTS, Reason.NEARLY_ALL], "")

        # In a group of 2k, only one side can be small. A bound then says which, and no more.
        small = max(self.k, FEW + 1)
        can_bound = (measured.statistic == "rate") & ~too_few & (sizes >= 2 * small)
        bounds = np.full(len(sizes), "", dtype=object)
        for place in np.flatnonzero(can_bound & lopsided):
            bounds[place] = bound_in_words(int(sizes[place]), small, is_high=yes[place] > no[place])
        sums = []
        for cells, own in zip(sides, (yes, no), strict=True):
            # A reader who knows the method also learns from the absence of a bound that neither side is small.
            lower = np.where(can_bound & (own >= small), small, 0)
            upper = np.where(can_bound & (own < small), small - 1, np.inf)
            sums.append((cells, self._sums(result=name, sensitive=lopsided, lower=lower, upper=upper)))
        return FigureColumn(measured.header, reasons, bounds, sums)

    def averages(self, measured: Measured) -> FigureColumn:
        """A mean or a median is sensitive in a small group or one nearly all alike; a mean also if dominated."""
        numbers = self.cohort.numbers[measured.summed].to_numpy()
        has_value = ~np.isnan(numbers)
        # A sparse matrix drops zeros, so the values are moved above 0 and back.
        offset = 1 - np.nanmin(numbers)
        totals = self.membership.totals(self.students, np.where(has_value, numbers + offset, 0))
        rows = self.membership.totals(self.students, has_value.astype(float))
        means = totals.multiply(rows.power(-1)).tocsr()
        least = max(self.k, self.rounding.least_for_mean if self.rounding else 0)
        reasons = np.array(
            [
                _judge_average(own - offset, least, measured.statistic)
                for own in np.split(means.data, means.indptr[1:-1])
            ],
            dtype=object,
        )
        known = self._sums(summed=measured.summed, sensitive=reasons != "")
        return FigureColumn(measured.header, reasons, np.full(len(reasons), ""), [(self.cells, known)])

    def _count(self, cells: pd.DataFrame) -> np.ndarray:
        return Membership.of(self.cohort.labels, cells).count(self.students)

    def _with(self, name: str) -> pd.DataFrame:
        return self.cells.assign(**{name: True})

    def _sums(self, **columns: object) -> pd.DataFrame:
        return pd.DataFrame(columns, index=self.cells.index)


def bound_in_words(size: int, k: int, *, is_high: bool) -> str:
    """The bound that holds whenever fewer than k of `size` students are on the smaller side.

    It depends on the size alone. Of 200 students, 0 to 9 who did not pass are all "95% or more".
    """
    step = 5 if size < 20 * k else 1
    percent = -(-100 * (k - 1) // (size * step)) * step
    return f"{100 - percent}% or more" if is_high else f"{percent}% or less"


def _judge_average(own: np.ndarray, least: float, statistic: str) -> str:
    """The reason to hide an average of these values, one for each student, or ""."""
    if len(own) < least:
        return Reason.FEW_STUDENTS if len(own) else ""
    if np.count_nonzero(~np.isclose(own, np.median(own))) <= FEW:
        return Reason.ALIKE
    sizes = np.abs(own)
    if statistic == "mean" and np.partition(sizes, -FEW)[-FEW:].sum() >= DOMINATED * sizes.sum():
        return Reason.DOMINATED
    return ""
