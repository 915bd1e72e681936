"""Everything that is measured about one attribute, and the verdict that follows."""

import math
from collections.abc import Collection
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from campusgate.leakage.attack import Attack, Z
from campusgate.leakage.attackers import ATTACKERS, reading_only
from campusgate.leakage.ceiling import allowance, exact_ceiling
from campusgate.leakage.controls import Controls, run_controls
from campusgate.leakage.exposure import Exposure, find_exposure
from campusgate.leakage.groups import find_groups
from campusgate.leakage.units import merge_linked
from campusgate.learning.encoding import row_classes, typed
from campusgate.learning.students import student_weights

Finding = Literal["within", "outcomes", "leaks", "exposes", "no groups", "too few", "unproven", "attack failed"]
ROUNDING = 1e-12


class Assessment:
    """How well `values` can be told from `table`. Rows that share one of `codes` are attacked together."""

    def __init__(
        self,
        table: pd.DataFrame,
        values: ArrayLike,
        students: ArrayLike,
        *,
        codes: ArrayLike | None = None,
        outcomes: Collection[str] = (),
        k: int = 10,
        limit: float = 0.10,
        exposed_limit: float = 0.01,
        seed: int = 0,
    ) -> None:
        self.table, self.sources, first = merge_linked(typed(table), np.arange(len(table)) if codes is None else codes)
        self.students = np.asarray(students)[first]
        self.groups = find_groups(np.asarray(values, dtype=object)[first], self.students, k)
        self.outcome_columns = [name for name, source in self.sources.items() if source in outcomes]
        self.limit, self.exposed_limit, self.seed = limit, exposed_limit, seed

    @cached_property
    def whole(self) -> Attack:
        plain = {"the outcomes alone": reading_only(self.outcome_columns)} if self.outcome_columns else {}
        return Attack(self.table, self.groups, self.students, self.seed, ATTACKERS | plain)

    @cached_property
    def outcomes_alone(self) -> Attack:
        quick = {name: ATTACKERS[name] for name in ("lookup table", "best single column")}
        return Attack(self.table[self.outcome_columns], self.groups, self.students, self.seed, quick)

    @cached_property
    def others_alone(self) -> Attack:
        return Attack(self.table.drop(columns=self.outcome_columns), self.groups, self.students, self.seed)

    @cached_property
    def exposure(self) -> Exposure:
        return find_exposure(self.whole)

    @cached_property
    def controls(self) -> Controls:
        return run_controls(self.table, self.groups, self.students, self.seed)

    @cached_property
    def given_by_outcomes(self) -> np.ndarray:
        """For each pair, measured as the whole file is: exactly where its ceiling decides, else by attack."""
        exactly = self.whole.ceiling <= self.whole.high
        return np.where(exactly, self.outcomes_alone.ceiling, self.outcomes_alone.value)

    @cached_property
    def finding(self) -> Finding:
        if len(self.groups.names) < 2:
            return "no groups"
        over = self.whole.high > self.limit + ROUNDING
        excused = over.any() and self._only_outcomes_leak(over)
        if not excused and (self.whole.low > self.limit).any():
            return "leaks"
        if self.exposure.low > self.exposed_limit:
            return "exposes"
        if self.students_needed(0.0, pair=0) > sum(self.groups.sizes):
            return "too few"
        if over.any() and not excused:
            return (
                "leaks"
                if (self.whole.value - self.whole.advantage.error.max(axis=0) > self.limit).any()
                else "unproven"
            )
        if self.exposure.high > self.exposed_limit:
            return "exposes" if self.exposure.share else "too few"
        if not self.controls.sound:
            return "attack failed"
        return "outcomes" if excused else "within"

    def students_needed(self, advantage: float, pair: int) -> float:
        """The cohort, in today's proportions, in which this advantage would be shown to lie within the limit."""
        if advantage >= self.limit or self.exposed_limit == 0:
            return math.inf
        sizes = np.array(self.groups.sizes)
        spread = (sizes.sum() / sizes[self.groups.pairs[pair]]).sum() / 4
        return math.ceil(max(spread * (Z / (self.limit - advantage)) ** 2, Z**2 / self.exposed_limit))

    @property
    def deciding_pair(self) -> int:
        """The pair whose leak is proven, or else the one that may leak most. A small group's may be mere luck."""
        return int((self.whole.low if (self.whole.low > self.limit).any() else self.whole.high).argmax())

    @cached_property
    def by_column(self) -> pd.Series:
        """What each column gives away alone, in up to ten bands, between the deciding pair of groups."""
        pair, weights = self.deciding_pair, student_weights(self.students)
        found = {}
        for name, column in self.table.items():
            if not isinstance(column.dtype, pd.CategoricalDtype):
                column = np.ceil(column.rank(pct=True) * 10)
            elif len(column.cat.categories) > 10:
                column = column.where(column.isin(column.value_counts().index[:10]))
            found[name] = exact_ceiling(row_classes(column.to_frame()), self.groups, weights)[pair]
        return pd.Series(found, dtype=float).groupby(self.sources).max().sort_values(ascending=False)

    def _only_outcomes_leak(self, over: np.ndarray) -> bool:
        if not self.outcome_columns:
            return False
        within_allowance = self.whole.high <= allowance(self.given_by_outcomes, self.limit) + ROUNDING
        return bool(within_allowance[over].all() and (self.others_alone.high <= self.limit + ROUNDING).all())
