"""Proves a draft with moves of the whole table, and hides more wherever that fails."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from campusgate.suppression.figures import Indices, Mask, Numbers
from campusgate.suppression.moves import STILL, Moves, Probe, reach_of
from campusgate.suppression.problem import Problem
from campusgate.suppression.variables import FALL, RISE

SLOW = 0.1  # Once a round that hides nothing proves a smaller share of what is lacking, it is time to buy.
ANY_PRICE = 1e3
NO_PRICE = 0.01  # a reward that buys nothing
EMPTY_PRICE = 1e-4  # keeps a move out of the empty cells that it has no use for


@dataclass(frozen=True)
class Effort:
    """How hard to search. Smaller purchases and more prunings hide less in the end, and take longer."""

    share: float  # of the open targets, for which one round buys
    fewest: int  # targets for which one round buys
    most: int
    prunings: int
    pushes_all: bool  # whether a round that buys also pushes the other targets, in place of rounds that only prove


class Completion:
    """Completes drafts, and remembers what it learns of the targets for the next one.

    A round is one linear programme, whose move serves many targets at once. A target is open until it has its width.
    """

    def __init__(self, problem: Problem, effort: Effort) -> None:
        self.problem = problem
        self.variables = problem.variables
        self.effort = effort
        self.limits = problem.variables.rooms.clip(max=problem.width)  # of each variable, with everything hidden
        self.needed_by: dict[int, list[int]] = defaultdict(list)
        self._random = np.random.default_rng(0)  # seeded, so that the pattern repeats
        self._reach = np.zeros_like(self.limits)
        self._moved = np.zeros_like(problem.targets)

    @property
    def protectable(self) -> Mask:
        """The targets, without those that no pattern protects."""
        return np.asarray(self.problem.targets & (self.limits.sum(axis=0) >= self.problem.width))

    def complete(self, draft: Mask) -> Mask:
        """The variables that must be hidden for every protectable target to have its width."""
        self._reach[:] = 0
        self._moved[:] = False
        self._prove(draft)
        hidden = draft.copy()
        while self._open.any():
            count = int(np.clip(self.effort.share * self._open.sum(), self.effort.fewest, self.effort.most))
            if not self._buy(hidden, count):
                self._buy(hidden, 1)
            hidden |= self._moved
            if not self.effort.pushes_all:
                self._prove(hidden)
        return self._moved.copy()

    @property
    def _open(self) -> Mask:
        return np.asarray(self.protectable & (self._reach.sum(axis=0) < self.problem.width))

    def _prove(self, hidden: Mask) -> None:
        """Credit the targets with the moves that the pattern allows as it is."""
        if not self._open.any():
            return
        moves = Moves(self.variables, hidden)
        while lacking := self._lacking:
            targets, steps = self._next_steps()
            self._credit(self._best(moves, targets, steps, self._random.lognormal(0, 1.5, len(targets))))
            if lacking - self._lacking <= SLOW * lacking:
                return

    @property
    def _lacking(self) -> float:
        """The width that the open targets lack between them."""
        return float((self.problem.width - self._reach.sum(axis=0))[self._open].sum())

    def _buy(self, hidden: Mask, count: int) -> bool:
        """Hide what it takes for `count` targets to make their next steps. Says whether that got anywhere."""
        targets, steps = self._next_steps()
        order = self._random.permutation(len(targets))[: None if self.effort.pushes_all and count > 1 else count]
        targets, steps = targets[order], steps[order]
        rewards = NO_PRICE * self._random.lognormal(0, 1, len(targets))
        rewards[:count] = ANY_PRICE
        moves = Moves(self.variables, hidden, for_sale=~hidden & self.variables.can_change)
        changes = self._best(moves, targets, steps, rewards)
        targets, steps = targets[:count], steps[:count]
        short = changes[targets] * np.sign(steps) + STILL < abs(steps)
        if short.any() and self._find_limits(targets[short]):
            # Where the reader's earlier figures hold one target back, they hold others back too.
            self._find_limits(np.flatnonzero(self._open))
            return True
        if short.all():
            if count == 1:
                self.limits[:, targets] = 0  # The solver's rounding must not keep the search going for ever.
            return False
        for variable in np.flatnonzero((abs(changes) > STILL) & ~hidden).tolist():
            self.needed_by[variable] += targets.tolist()
        self._credit(changes)
        return True

    def _next_steps(self) -> tuple[Indices, Numbers]:
        """The open targets, and how far to push each. A sum waits for its open atoms, whose moves mostly serve it."""
        is_open = self._open
        waits = abs(self.variables.matrix) @ is_open[: self.variables.atoms] > 0
        waits[: self.variables.atoms] = False
        targets = np.flatnonzero(is_open & ~waits)
        reach = self._reach[:, targets]
        wanted = np.minimum(self.limits[:, targets], self.problem.width - reach[::-1])
        can_rise, can_fall = wanted > reach
        falls = can_fall & (~can_rise | (self._random.random(len(targets)) < 0.5))
        return targets, np.where(falls, -wanted[FALL], wanted[RISE])

    def _best(self, moves: Moves, targets: Indices, steps: Numbers, rewards: Numbers) -> Numbers:
        # Uneven prices break ties, between which a move would be spread thinly.
        prices = self.problem.prices * self._random.uniform(1, 1.2, len(self._moved))
        upkeep = np.where(self.problem.is_empty & ~self._moved, EMPTY_PRICE, 0)
        return moves.best(targets, steps, rewards, prices, upkeep)

    def _credit(self, changes: Numbers) -> None:
        reach = np.maximum(self._reach, reach_of(changes))
        if (reach > self._reach)[:, self._open].any():
            self._reach = reach
            self._moved |= abs(changes) > STILL

    def _find_limits(self, targets: Indices) -> bool:
        """Find how far the targets can go with everything hidden. Says whether any has less room than was thought."""
        probe = Probe(self.variables, np.ones_like(self._moved))
        before = self.limits.sum()
        for side in (RISE, FALL):
            self.limits[side, targets] = [probe.goes(target, side, self.limits[side, target]) for target in targets]
        return bool(self.limits.sum() < before)
