"""Sorts students into cells of at least k, as finely as the ceiling on every protected attribute allows.

Cells grow as a tree, best cut first. A cut parts a cell at a quantile of one column: of the whole cell, or, when
equalised, of each protected group within it, so that both parts hold the groups in the same proportions.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.leakage.ceiling import allowance, exact_ceiling
from campusgate.leakage.exposure import CHANCE
from campusgate.leakage.groups import Groups
from campusgate.learning.encoding import row_classes
from campusgate.learning.students import student_weights

QUANTILES = 40
MOST_CELLS = 32
LEAST_GAIN = 0.0002  # of the guide's variance
HEADROOM = 0.1  # the share of each budget that is left unspent
PRICE = 0.02  # the gain for which it is worth using up the whole limit
SKEW = 5  # times a group's odds. The gate counts exposure from higher odds, but over several classes at once.


@dataclass(frozen=True)
class Cut:
    cell: int  # the lower part is cell 2n and the upper 2n + 1, from the whole cohort at 1
    column: int
    step: int  # of QUANTILES


@dataclass(frozen=True)
class Cohort:
    students: np.ndarray
    outcomes: np.ndarray  # the class of each row's targets
    open_classes: np.ndarray  # the class of each row's other columns that leave as they are
    protected: Mapping[str, Groups]
    standing_out: Mapping[str, np.ndarray]  # by attribute, the small groups that looser cells gave away

    def held(self, name: str) -> np.ndarray:
        """For each group of an attribute, whether it is held to the ceiling. Chance alone takes a small one past it."""
        return ~self.protected[name].small | self.standing_out[name]


@dataclass(frozen=True)
class Bounds:
    k: int
    advantage: float
    exposed: float


@dataclass(frozen=True)
class _Options:
    """Every cut of one cell that keeps k, with its gain and what it adds to each ceiling."""

    cuts: list[Cut]
    gains: np.ndarray
    costs: np.ndarray


class CellTree:
    def __init__(
        self, columns: np.ndarray, guide: np.ndarray, cohort: Cohort, bounds: Bounds, equalised: bool, seed: int
    ) -> None:
        """Cuts are made in `columns`, and are worth what they explain of the variance of `guide`."""
        self.columns = columns
        self.cohort = cohort
        self.equalised = equalised
        self.k = bounds.k
        self.limit = bounds.advantage
        self.guide = (guide - guide.mean(axis=0)) / np.sqrt(max(guide.var(axis=0).sum() * len(guide), 1e-12))
        self.weights = student_weights(cohort.students)
        self.classes = cohort.open_classes * (cohort.outcomes.max() + 1) + cohort.outcomes
        self.cells = np.ones(len(guide), dtype=np.int64)
        # An equalised cut can fall among equal values. Rows may be sorted by their target, so order must not decide.
        tie_breaks = np.random.default_rng(seed).permutation(len(guide))
        self.cuts: list[Cut] = []
        self.gain = 0.0
        self.held = {name: groups.pairs_among(cohort.held(name)) for name, groups in cohort.protected.items()}
        # The budgets: the whole file's ceiling for each pair of groups, then that of all but its outcomes, then the
        # share of students in skewed classes for each group.
        by_outcomes = self._ceilings(cohort.outcomes)
        protected = cohort.protected.values()
        self.pairs = len(by_outcomes)
        exposed = np.concatenate([[], *(_exposure_budget(groups, bounds.exposed) for groups in protected)])
        exposed[np.concatenate([[], *cohort.standing_out.values()]).astype(bool)] = 0.0
        self.allowed = np.concatenate([allowance(by_outcomes, self.limit), np.full(self.pairs, self.limit), exposed])
        self.spent = np.concatenate([self._ceilings(self.classes), self._ceilings(cohort.open_classes), 0 * exposed])
        self.allowed -= HEADROOM * (self.allowed - self.spent)
        groups = pd.DataFrame(dict(enumerate(groups.of_row for groups in protected)), index=range(len(guide)))
        self.strata = row_classes(groups) if equalised else np.zeros(len(guide), dtype=int)
        # Each column is sorted once, so that a cell needs only to count or sort whole numbers.
        self.dense_ranks = [np.unique(values, return_inverse=True)[1] for values in columns.T]
        self.stratified_ranks = [
            np.lexsort((tie_breaks, values, self.strata)).argsort() for values in (columns.T if equalised else ())
        ]

    def grow(self) -> "CellTree":
        """Make the best cut that is allowed, again and again, until none is left or there are MOST_CELLS."""
        open_cells = {1: self._options(1)}
        while len(self.cuts) + 1 < MOST_CELLS:
            offers = [offer for options in open_cells.values() for offer in self._best(options)]
            if not offers:
                break
            _, options, at = max(offers, key=lambda offer: offer[0])
            cut = options.cuts[at]
            if self._make(options, at):
                del open_cells[cut.cell]
                open_cells |= {cell: self._options(cell) for cell in (2 * cut.cell, 2 * cut.cell + 1)}
            else:
                options.gains[at] = -1
        return self

    def replay(self, cuts: Sequence[Cut]) -> "CellTree":
        """Make those of another cohort's cuts that keep k and the ceilings in this one."""
        for cut in cuts:
            if (self.cells == cut.cell).any():
                options = self._options(cut.cell)
                if cut in options.cuts and self._affordable(options)[at := options.cuts.index(cut)]:
                    self._make(options, at)
        return self

    def _best(self, options: _Options) -> Iterator[tuple[float, _Options, int]]:
        price = PRICE * options.costs[:, : 2 * self.pairs].max(axis=1, initial=0.0) / max(self.limit, 1e-9)
        net = np.where(self._affordable(options), options.gains - price, -1)
        if net.max(initial=-1) >= LEAST_GAIN:
            yield net.max(), options, int(net.argmax())

    def _affordable(self, options: _Options) -> np.ndarray:
        return (self.spent + options.costs <= np.maximum(self.allowed, self.spent + 1e-15)).all(axis=1)

    def _make(self, options: _Options, at: int) -> bool:
        cut = options.cuts[at]
        rows = np.flatnonzero(self.cells == cut.cell)
        upper = self._steps(rows, cut.column) >= cut.step
        # The search counted rows. Here students are counted.
        if pd.Series(self.cohort.students[rows]).groupby(self.classes[rows] * 2 + upper).nunique().min() < self.k:
            return False
        self.cells[rows] = 2 * cut.cell + upper
        self.cuts.append(cut)
        self.gain += options.gains[at]
        self.spent += options.costs[at]
        return True

    def _steps(self, rows: np.ndarray, column: int) -> np.ndarray:
        """The quantile of each row within its stratum. A student alone in one keeps their place in the whole cell."""
        ranks = self.dense_ranks[column][rows]
        weights = self.weights[rows]
        strata = self.strata[rows]
        tied = np.bincount(ranks)
        place = (tied.cumsum()[ranks] - tied[ranks] / 2) / len(rows)
        if self.equalised:
            order = self.stratified_ranks[column][rows].argsort()
            totals = np.bincount(strata, weights)
            before = np.empty(len(rows))
            before[order] = weights[order].cumsum() - weights[order] - (totals.cumsum() - totals)[strata[order]]
            place = (before + weights * place) / totals[strata]
        return np.clip((place * QUANTILES).astype(int), 0, QUANTILES - 1)

    def _options(self, cell: int) -> _Options:
        rows = np.flatnonzero(self.cells == cell)
        cuts = []
        gains = []
        costs = []
        for column in range(self.columns.shape[1]):
            steps = self._steps(rows, column)
            counts = _both_parts(steps, self.classes[rows])
            sizes = counts.sum(axis=2)
            sums = np.stack([_both_parts(steps, 0 * steps, guide)[:, :, 0] for guide in self.guide[rows].T], axis=2)
            explained = ((sums**2).sum(axis=2) / np.maximum(sizes, 1)).sum(axis=0)
            leaks = self._leaks(rows, steps)
            allowed = ((counts == 0) | (counts >= self.k)).all(axis=(0, 2)) & (sizes > 0).all(axis=0)
            cuts += [Cut(cell, column, int(step)) for step in np.flatnonzero(allowed)]
            # Step 0 leaves the cell whole.
            gains.append((explained - explained[0])[allowed])
            costs.append((leaks - leaks[0])[allowed])
        return _Options(cuts, np.concatenate(gains), np.concatenate(costs))

    def _leaks(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """For each step, the cell's part in every budget."""
        whole, others, exposed = ([np.zeros((QUANTILES, 0))] for _ in range(3))
        for name, groups in self.cohort.protected.items():
            totals = np.array(groups.sizes)
            members = [self.weights[rows] * (groups.of_row[rows] == group) for group in range(len(totals))]
            for found, classes in ((others, self.cohort.open_classes), (whole, self.classes)):
                counts = np.stack([_both_parts(steps, classes[rows], member) for member in members], axis=3)
                first, second = ((counts / totals)[..., side] for side in groups.pairs.T)
                found.append(np.abs(first - second).sum(axis=(0, 2)) / 2 * self.held[name])
            rest = counts.sum(axis=3, keepdims=True) - counts
            skewed = (counts > SKEW * totals / (totals.sum() - totals) * rest) & (counts >= self.k / 2)
            exposed.append((counts * skewed).sum(axis=(0, 2)) / totals.sum())
        return np.hstack(whole + others + exposed)

    def _ceilings(self, classes: np.ndarray) -> np.ndarray:
        """For each pair of groups of each attribute, and zero for a pair that is not held to the ceiling."""
        protected = self.cohort.protected
        ceilings = [exact_ceiling(classes, protected[name], self.weights) * self.held[name] for name in protected]
        return np.concatenate([[], *ceilings])


def _exposure_budget(groups: Groups, limit: float) -> np.ndarray:
    """A quarter of the limit, or as many students as luck alone puts in skewed classes, which no attacker can find."""
    total = sum(groups.sizes)
    return np.maximum(limit / 4, np.log(CHANCE) / np.log(np.array(groups.sizes) / total) / 2 / total)


def _both_parts(steps: np.ndarray, classes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The weight of each class under each step and from it upwards, shaped (part, step, class)."""
    count = classes.max() + 1
    at_step = np.bincount(steps * count + classes, weights, QUANTILES * count).reshape(QUANTILES, count)
    lower = at_step.cumsum(axis=0) - at_step
    return np.stack([lower, at_step.sum(axis=0) - lower])
