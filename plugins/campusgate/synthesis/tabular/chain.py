"""A table as a chain of conditionals: each column is drawn given those before it, within the table's rules."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from campusgate.synthesis.tabular.boosting import Conditional, fit_conditional
from campusgate.synthesis.tabular.columns import MISSING, ModelledColumn
from campusgate.synthesis.tabular.cross_table import fit_cross_table_start
from campusgate.synthesis.tabular.linear import fit_linear_start
from campusgate.synthesis.tabular.rules import TOLERANCE, Rules, find_rules

MOST_INPUTS = 200  # earlier columns that one column's model reads
CHECKING_SHARE = 0.12  # of the students; they tell the trees when to stop
NEVER_BY_CHANCE = 8  # A pair of levels that no real row has, where chance would give this many, is impossible.
SMALLEST_LEAF = 20  # students
OFTEN_EQUAL = 0.1  # the excess share of rows in which two numbers are equal
REDRAWS = 3


@dataclass(frozen=True)
class _Link:
    """How one column is drawn."""

    at: int
    inputs: list[int]
    conditional: Conditional
    possible: dict[int, np.ndarray]  # by earlier column: whether each of its levels occurs with each of this one's
    twin: tuple[int, np.ndarray] | None  # an earlier number, and by level the chance of equalling it where it fits


class Chain:
    """Rows are matrices of floats, as `Column.read` gives them. The first `given` columns are supplied, not drawn."""

    def __init__(self, columns: list[ModelledColumn], k: int, given: int = 0) -> None:
        self.columns = columns
        self.k = k
        self.given = given

    def fit(self, rows: np.ndarray, students: np.ndarray, random: np.random.Generator) -> "Chain":
        """Learn the rules and a conditional for each column. `students` numbers the student behind each row."""
        self.rules_ = find_rules(rows, self.columns, students, self.k, self.given)
        rows = protected(rows, self.columns)
        levels = self._levels(rows)
        count = int(students.max()) + 1
        is_checking = (random.permutation(count) < CHECKING_SHARE * count)[students]
        smallest_leaf = round(max(self.k * len(rows) / count, SMALLEST_LEAF))
        earlier = list(range(self.given))
        self.links_ = []
        for at in _order(self.columns, self.rules_, self.given):
            counts = {other: self._cross(levels, other, at) for other in earlier}
            inputs = sorted(earlier, key=lambda other: -_association(counts[other]))[:MOST_INPUTS]
            column = self.columns[at]
            given = [self.columns[other] for other in inputs]
            table = None
            if inputs:
                shape = (given[0].size, column.size)
                table = fit_cross_table_start(levels[:, inputs[0]], levels[:, at], shape, students, self.k)
            start = table or fit_linear_start(levels[:, inputs], given, levels[:, at], column, random)
            conditional = fit_conditional(
                start, levels[:, inputs], given, levels[:, at], column, is_checking, smallest_leaf, random
            )
            possible = {other: mask for other in earlier if not (mask := _possible(counts[other])).all()}
            self.links_.append(_Link(at, inputs, conditional, possible, self._twin(rows, levels, at, inputs)))
            earlier.append(at)
        return self

    def draw(self, given: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A whole row for each row of `given`, and whether it keeps every rule. The others are for discarding."""
        rows, is_broken = self._draw_once(given, random)
        for _ in range(REDRAWS):
            if is_broken.any():
                rows[is_broken], is_broken[is_broken.copy()] = self._draw_once(given[is_broken], random)
        return rows, ~is_broken

    def _draw_once(self, given: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        rows = np.full((len(given), len(self.columns)), np.nan, order="F")
        rows[:, : self.given] = given
        levels = self._levels(rows)
        is_broken = np.zeros(len(rows), dtype=bool)
        drawn = set(range(self.given))
        for link in self.links_:
            column = self.columns[link.at]
            chances = link.conditional.chances(levels[:, link.inputs])
            allowed = chances.copy()
            for other, mask in link.possible.items():
                allowed *= mask[levels[:, other]]
            # Ranges of numbers can rule each other out by chance. The hard rules are checked at the end.
            is_stuck = ~allowed.any(axis=1)
            allowed[is_stuck] = chances[is_stuck]
            levels[:, link.at] = choose(allowed, random)
            rows[:, link.at] = self._values(link, rows, levels[:, link.at], random)
            self._apply_rules(rows, link.at, drawn)
            values = rows[:, link.at]
            levels[:, link.at] = column.levels(values)
            if column.is_number:
                is_broken |= (values < column.cells.low[0] - TOLERANCE) | (values > column.cells.high[-1] + TOLERANCE)
            is_broken |= self._is_impossible(link, levels)
            drawn.add(link.at)
        return rows, is_broken | self.rules_.broken(rows)

    def _is_impossible(self, link: _Link, levels: np.ndarray) -> np.ndarray:
        """Whether a row pairs categories, or has a pattern of empty cells, that no real row has."""
        own = levels[:, link.at]
        impossible = np.zeros(len(levels), dtype=bool)
        for other, mask in link.possible.items():
            is_unseen = ~mask[levels[:, other], own]
            if self.columns[other].is_number or self.columns[link.at].is_number:
                is_unseen &= (own == MISSING) | (levels[:, other] == MISSING)
            impossible |= is_unseen
        return impossible

    def _values(self, link: _Link, rows: np.ndarray, levels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        column = self.columns[link.at]
        values = column.draw(levels, random)
        if link.twin:
            other, chance = link.twin
            candidate = column.protect(column.rounded(rows[:, other]))
            is_equal = (column.levels(candidate) == levels) & (random.random(len(rows)) < chance[levels])
            values = np.where(is_equal, candidate, values)
        return values

    def _apply_rules(self, rows: np.ndarray, at: int, drawn: set[int]) -> None:
        """Bring column `at` into line with the columns that are drawn already."""
        column = self.columns[at]
        values = rows[:, at]
        for ordering in self.rules_.orderings:
            if ordering.lesser == at and ordering.greater in drawn:
                bound = rows[:, ordering.greater] - ordering.gap
                beyond = values > bound
                values[beyond] = column.protect(column.rounded(bound[beyond] - 0.499 * column.step))
            elif ordering.greater == at and ordering.lesser in drawn:
                bound = rows[:, ordering.lesser] + ordering.gap
                beyond = values < bound
                values[beyond] = column.protect(column.rounded(bound[beyond] + 0.499 * column.step))
        for rule in self.rules_.derivations:
            if rule.target == at and drawn.issuperset(rule.sources):
                applies, derived = rule.derive(rows)
                values[applies] = derived[applies]

    def _levels(self, rows: np.ndarray) -> np.ndarray:
        levels = np.zeros(rows.shape, np.uint8, order="F")
        for at, column in enumerate(self.columns):
            levels[:, at] = column.levels(rows[:, at])
        return levels

    def _cross(self, levels: np.ndarray, first: int, second: int) -> np.ndarray:
        shape = (self.columns[first].size, self.columns[second].size)
        cells = levels[:, first].astype(np.intp) * shape[1] + levels[:, second]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def _twin(self, rows: np.ndarray, levels: np.ndarray, at: int, inputs: list[int]) -> tuple[int, np.ndarray] | None:
        """The earlier number that this one most often equals, and by level the chance of that where it fits."""
        column = self.columns[at]
        other = often_equal(rows, self.columns, at, inputs)
        if other is None:
            return None
        fits = np.bincount(levels[column.levels(rows[:, other]) == levels[:, at], at], minlength=column.size)
        equal = np.bincount(levels[rows[:, other] == rows[:, at], at], minlength=column.size)
        return other, equal / (fits + 1)


def often_equal(rows: np.ndarray, columns: list[ModelledColumn], at: int, others: Iterable[int]) -> int | None:
    """The number among `others` that column `at` most often equals, as hours passed do hours attempted, if any."""
    numbers = [other for other in others if columns[other].is_number]
    if not columns[at].is_number or not numbers:
        return None
    shifted = np.roll(rows[:, at], len(rows) // 2)
    excess = [np.mean(rows[:, other] == rows[:, at]) - np.mean(rows[:, other] == shifted) for other in numbers]
    return numbers[int(np.argmax(excess))] if max(excess) >= OFTEN_EQUAL else None


def protected(rows: np.ndarray, columns: list[ModelledColumn]) -> np.ndarray:
    """The rows without their rare values and extremes."""
    return np.array([column.protect(rows[:, at]) for at, column in enumerate(columns)]).reshape(-1, len(rows)).T


def choose(chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One place for each row, in proportion to its `chances`."""
    cumulative = chances.cumsum(axis=1)
    thresholds = (1 - random.random(len(chances))) * cumulative[:, -1]
    return (cumulative < thresholds[:, None]).sum(axis=1)


def _expected(counts: np.ndarray) -> np.ndarray:
    return np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()


def _association(counts: np.ndarray) -> float:
    """The G statistic of a cross-table, less what chance gives it."""
    held = counts > 0
    freedom = (held.any(axis=0).sum() - 1) * (held.any(axis=1).sum() - 1)
    return float(2 * (counts[held] * np.log(counts[held] / _expected(counts)[held])).sum() - freedom)


def _possible(counts: np.ndarray) -> np.ndarray:
    return (counts > 0) | (_expected(counts) < NEVER_BY_CHANCE)


def _order(columns: list[ModelledColumn], rules: Rules, given: int) -> list[int]:
    """Categories before numbers, and each column after those from which a rule derives it, as far as can be."""
    order: list[int] = []
    visited = set(range(given))

    def visit(at: int) -> None:
        if at not in visited:
            visited.add(at)
            for rule in rules.derivations:
                for source in rule.sources if rule.target == at else []:
                    visit(source)
            order.append(at)

    # Totals go first, so that a circle of rules is never broken at one of them.
    totals = {rule.target for rule in rules.derivations if len(rule.sources) > 1}
    for at in sorted(range(given, len(columns)), key=lambda at: (columns[at].is_number, at not in totals)):
        visit(at)
    return order
