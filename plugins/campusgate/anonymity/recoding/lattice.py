"""A table with a hierarchy for each quasi-identifier, and what each choice of levels would cost.

A node is a level for each column. A cell loses (values covered − 1) / (values in the hierarchy − 1), a suppressed cell
loses 1, and a recoding's loss is the mean over cells, in which some columns may count for more than others.
"""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import EVERY, Outcome, checks, combined, given_away
from campusgate.anonymity.recoding import representation
from campusgate.anonymity.recoding.privacy_model import Demands, PrivacyModel, numbered
from campusgate.anonymity.recoding.quasi_identifier import QuasiIdentifier
from campusgate.anonymity.recoding.representation import ROUNDING
from campusgate.config.hierarchy import Hierarchy
from campusgate.learning.students import student_weights

Node = tuple[int, ...]
MOST_EQUITY_GROUPS = 50  # A column with more values, such as a postcode, is generalised like any other.


@dataclass(frozen=True)
class Recoding:
    """How far each cell is generalised, which rows are not suppressed, and what that loses."""

    levels: np.ndarray  # for each row and column
    kept: np.ndarray
    loss: float
    node: Node | None = None  # where every row has the same levels, but for those with floors of their own
    caveat: str = ""  # why it is not proven to lose the least
    limited_by: str | None = None  # the protected attribute for whose sake finer recodings were passed over
    held_back: int = 0  # of the rows that are not kept, those left out for earlier releases' sake


class Lattice:
    """Every full-domain generalisation of `table`, with the tests that decide whether one meets the `demands`.

    `students` says whose each row is. Where rows are `linked`, a reader sees all of a student's rows together, so two
    students share an equivalence class only if all their rows do. No group in an `equity` column may be erased.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        hierarchies: Mapping[str, Hierarchy],
        demands: Demands,
        *,
        sensitive: pd.DataFrame | None = None,
        equity: pd.DataFrame | None = None,
        students: pd.Series | None = None,
        linked: bool = False,
        outcomes: Mapping[str, Outcome] | None = None,
        equity_columns: Collection[str] = (),
        exact: Collection[str] = (),
        importance: Mapping[str, float] | None = None,
    ) -> None:
        """`outcomes` has the true results of each sensitive column, and of any quasi-identifier that is an outcome.

        `equity_columns` are the quasi-identifiers that name equity groups, and `exact` those that are never
        generalised. A column's loss counts `importance` times, or once if it has no entry.
        """
        self.demands = demands
        self.size = len(table)
        self.columns = {name: QuasiIdentifier(table[name], hierarchy) for name, hierarchy in hierarchies.items()}
        self.top: Node = tuple(0 if name in exact else column.height - 1 for name, column in self.columns.items())
        self.floors: np.ndarray | None = None  # for each row and column, the level below which no node takes it
        self.equity_columns = [
            at
            for at, (name, column) in enumerate(self.columns.items())
            if name in equity_columns and len(np.unique(column.of_row)) <= MOST_EQUITY_GROUPS
        ]
        counted = np.array([(importance or {}).get(name, 1.0) for name in self.columns])
        self.importance = counted / counted.sum()
        self.students = np.arange(self.size) if students is None else pd.factorize(students)[0]
        self.weights = student_weights(self.students)
        self.equity = numbered(equity)
        rated = [table[name] for name in outcomes or {} if name in self.columns]
        rated += [] if sensitive is None else [column for _, column in sensitive.items()]
        self._rated = [pd.factorize(column)[0] for column in rated]
        self.outcomes = dict(outcomes or {}) if demands.diversity > 1 else {}
        secrets = {name: outcome for name, outcome in self.outcomes.items() if name not in self.columns}
        self.privacy = PrivacyModel(demands, self.students, sensitive, secrets, linked=linked)
        self.linked = self.privacy.linked
        # Otherwise the groups that a reader can name are the classes, which `too_plain` judges.
        self.has_other_groups = any(self.linked or name in self.columns for name in self.outcomes)
        # Each label has a random number, so a row's class at any node is a sum. The gate counts again, exactly.
        random = np.random.default_rng(0)
        self.marks = np.array(
            [
                random.integers(2**64, size=len(codes), dtype=np.uint64)[codes][column.of_row]
                for column in self.columns.values()
                for codes in column.codes
            ]
        )
        heights = [column.height for column in self.columns.values()]
        self.offsets = np.cumsum([0, *heights[:-1]])  # where each column's levels begin among the marks
        self._mean_costs = self._level_costs(EVERY)

    @property
    def shape(self) -> tuple[int, ...]:
        """How many levels a node can give each column."""
        return tuple(level + 1 for level in self.top)

    def within(self, top: Node, floors: np.ndarray) -> Self:
        """This lattice with no node above `top`, and in which each row stays at or above its own `floors`."""
        narrowed = copy(self)
        narrowed.top = top
        narrowed.floors = floors
        narrowed.marks = np.array(
            [
                self.marks[offset + np.maximum(level, floors[:, at]), np.arange(self.size)]
                for at, (column, offset) in enumerate(zip(self.columns.values(), self.offsets, strict=True))
                for level in range(column.height)
            ]
        )
        narrowed._mean_costs = narrowed._level_costs(EVERY)
        return narrowed

    def levels_at(self, levels: Node | np.ndarray) -> np.ndarray:
        """The level of each row and column at a node, or with these levels of its own."""
        spread = np.broadcast_to(levels, (self.size, len(self.top)))
        return spread if self.floors is None else np.maximum(spread, self.floors)

    def bound(self, node: Node) -> float:
        """The loss with nothing suppressed, which no node above this one can beat."""
        return sum(costs[level] for costs, level in zip(self._mean_costs, node, strict=True))

    def bounds(self, nodes: np.ndarray, rows: np.ndarray | slice = EVERY) -> np.ndarray:
        """For each of `nodes`, the loss over `rows` with nothing suppressed."""
        costs = (costs[nodes[:, at]] for at, costs in enumerate(self._level_costs(rows)))
        return sum(costs, np.zeros(len(nodes)))

    def classes(self, levels: Node | np.ndarray) -> np.ndarray:
        """Every row's equivalence class, as a number, at a node or with levels of its own."""
        if isinstance(levels, tuple):
            return self.classes_from(self.marks[self.offsets + levels].sum(axis=0), EVERY)
        return self.classes_from(self.marks_at(levels).sum(axis=0), EVERY)

    def marks_at(self, levels: np.ndarray) -> np.ndarray:
        """For each column and row, the random number of the label that the row has at its entry of `levels`."""
        return np.take_along_axis(self.marks, (levels + self.offsets).T, 0)

    def classes_from(self, marks: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """The equivalence class of each of `rows`, from the sum of its labels' `marks`."""
        classes = pd.factorize(marks)[0]
        return self.privacy.together(classes, rows) if self.linked else classes

    def too_telling(self, levels: Node | np.ndarray, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, whether its class has a part in some other group whose outcome would show.

        Where an outcome is a quasi-identifier, the other columns name a group of several classes. Where a student's
        rows are linked, one course within a class is a group.
        """
        failing = np.zeros(len(rows), dtype=bool)
        if not self.has_other_groups or not len(rows):
            return failing
        levels_of = dict(zip(self.columns, self.levels_at(levels).T, strict=True))
        released = [
            self.columns[name].as_released(outcome, levels_of[name]) if name in levels_of else outcome
            for name, outcome in self.outcomes.items()
        ]
        # The true results count too: a group that alone had its outcome withheld would stand out for that.
        true = [replace(outcome, must_vary=np.zeros(self.size, dtype=bool)) for outcome in self.outcomes.values()]
        for outcome, secret in [*checks(released), *checks(true)]:
            # A reader names a group by every quasi-identifier but the outcome that they want to learn.
            marks = np.zeros(len(rows), dtype=np.uint64)
            for name, offset in zip(self.columns, self.offsets, strict=True):
                if name not in secret:
                    marks += self.marks[levels_of[name][rows] + offset, rows]
            groups = combined(pd.factorize(marks)[0], self.classes_from(marks, rows))
            failing |= given_away(outcome, groups, rows)
        return np.isin(classes, classes[failing])

    def settle(self, classes: np.ndarray, kept: np.ndarray, levels: Node | np.ndarray) -> np.ndarray:
        """Suppress until every class that is left meets k, l and t, and no group at `levels` shows its outcome.

        Each suppression moves what t is measured from, and may leave only the failures of a group.
        """
        while True:
            rows = np.flatnonzero(kept)
            left = pd.factorize(classes[rows])[0]
            failing = self.privacy.too_plain(left, rows)
            if not failing.any():
                failing = self.too_telling(levels, left, rows)
            if not failing.any():
                failing = self.privacy.too_far(left, rows, rows)
            if not failing.any():
                return kept
            kept = kept.copy()
            kept[rows[failing]] = False

    def affordable(self, kept: np.ndarray) -> bool:
        """Whether suppressing all but the `kept` rows is within both limits on suppression."""
        return self.may_suppress(self.size - int(np.count_nonzero(kept))) and self.spares_groups(kept)

    def may_suppress(self, rows: int) -> bool:
        """Whether this many rows are within `max_suppressed`."""
        return rows <= self.demands.max_suppressed * self.size + ROUNDING

    def spares_groups(self, kept: np.ndarray) -> bool:
        """Whether some row is `kept`, and no equity group of k or more loses more than `max_group_suppressed`."""
        for groups in self.equity:
            sizes = np.bincount(groups, self.weights)
            lost = np.bincount(groups[~kept], self.weights[~kept], len(sizes))
            erased = lost > self.demands.max_group_suppressed * sizes + ROUNDING
            if (erased & (sizes > self.demands.k - ROUNDING)).any():
                return False
        return bool(kept.any())

    def remnants(self, at: int, levels: np.ndarray, kept: np.ndarray, *, by_rates: bool = True) -> np.ndarray:
        """For each value of the equity column `at`, whether its label would stay on rows that misrepresent it."""
        column = list(self.columns.values())[at]
        groups = column.of_row
        has_label = column.is_own[levels[:, at], groups]
        could_show = np.bincount(groups, self.weights * has_label) > self.demands.k - ROUNDING
        rated = self._rated if by_rates else []
        return could_show & representation.remnants(groups, self.weights, has_label & kept, rated)

    def misrepresented(self, levels: np.ndarray, kept: np.ndarray, *, for_good: bool = False) -> np.ndarray:
        """For each row, whether an equity group of its student is suppressed unevenly, or is left as a remnant.

        With `for_good`, only the faults count that every finer recoding would have too.
        """
        failing = np.zeros(self.size, dtype=bool)
        overall = self.demands.max_suppressed if for_good else self.weights[~kept].sum() / self.weights.sum()
        for groups in self.equity:
            failing |= representation.unevenly_suppressed(groups, self.weights, kept, overall)[groups]
        for at, column in enumerate(self.columns.values()):
            if at in self.equity_columns:
                failing |= self.remnants(at, levels, kept, by_rates=not for_good)[column.of_row]
        return failing

    def is_acceptable(self, recoding: Recoding) -> bool:
        """Whether `recoding` is within the limits on suppression, and represents every equity group."""
        return self.affordable(recoding.kept) and not self.misrepresented(recoding.levels, recoding.kept).any()

    def suppression_cost(self, levels: np.ndarray, kept: np.ndarray) -> float:
        """What suppressing the rows that are not `kept` adds to a node's bound. Each of their cells loses 1."""
        suppressed = np.flatnonzero(~kept)
        added = [
            (1 - column.costs[levels[suppressed, at], column.of_row[suppressed]]).sum()
            for at, column in enumerate(self.columns.values())
        ]
        return float(self.importance @ added) / self.size

    def at(self, node: Node, kept: np.ndarray) -> Recoding:
        """The recoding that gives every row the levels of `node`, and suppresses those that are not `kept`."""
        levels = self.levels_at(node)
        return Recoding(levels, kept, self.bound(node) + self.suppression_cost(levels, kept), node)

    def settled(self, node: Node) -> Recoding:
        """The recoding at `node`, with every class suppressed that misses a demand."""
        return self.at(node, self.settle(self.classes(node), np.ones(self.size, dtype=bool), node))

    def losses(self, levels: np.ndarray, kept: np.ndarray) -> dict[str, float]:
        """Each column's mean loss, with these `levels` for each row and column."""
        return {
            name: float(np.where(kept, column.costs[levels[:, at], column.of_row], 1.0).sum() / max(self.size, 1))
            for at, (name, column) in enumerate(self.columns.items())
        }

    def recoding(self, levels: np.ndarray, kept: np.ndarray) -> Recoding:
        """The recoding with these `levels` for each row and column, and its loss."""
        return Recoding(levels, kept, float(self.importance @ list(self.losses(levels, kept).values())))

    def labels(self, levels: np.ndarray) -> pd.DataFrame:
        """The generalised quasi-identifiers of every row, suppressed or not."""
        return pd.DataFrame(
            {
                name: column.labels[levels[:, at], column.of_row]
                for at, (name, column) in enumerate(self.columns.items())
            },
            dtype="str",
        )

    def covers(self, levels: np.ndarray) -> dict[str, list[tuple[str | None, str | None]]]:
        """For each column, every label in use with each value that it stands for."""
        found = {}
        for at, (name, column) in enumerate(self.columns.items()):
            level, value = np.divmod(
                pd.unique(levels[:, at] * column.labels.shape[1] + column.of_row), column.labels.shape[1]
            )
            found[name] = list(zip(column.labels[level, value], column.labels[0, value], strict=True))
        return found

    def _level_costs(self, rows: np.ndarray | slice) -> list[np.ndarray]:
        """For each column, what each of its levels adds to the mean loss over `rows`."""
        found = []
        for at, column in enumerate(self.columns.values()):
            floors = np.zeros(1, dtype=int) if self.floors is None else self.floors[rows, at]
            if floors.any():
                levels = np.maximum(np.arange(column.height)[:, None], floors)
                costs = column.costs[levels, column.of_row[rows]].mean(axis=1)
            else:
                costs = column.costs_for(rows)
            found.append(costs * self.importance[at])
        return found
