"""Keeps a search within the inference limit.

The gate's attack is too slow to run at every node. A quick one steers the search, the full one checks the winner,
and the search runs again, more strictly, if that fails. Small groups steer it only once the winner is shown to give one
away: tested at every node, some would always stand out by chance.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import combined
from campusgate.anonymity.recoding.lattice import Lattice, Recoding
from campusgate.anonymity.recoding.search import Accept
from campusgate.config import Limits
from campusgate.leakage.assessment import Assessment, InferenceFinding
from campusgate.leakage.attack import TAIL
from campusgate.leakage.ceiling import allowance, exact_ceiling, shares
from campusgate.leakage.exposure import ODDS
from campusgate.leakage.groups import MOST_GROUPS, UNMEASURED, Groups, find_groups
from campusgate.leakage.small_groups import SmallGroupTests
from campusgate.learning.students import student_folds, student_weights

CEILING_ONLY = math.inf  # the margin at which the quick attack counts for nothing, and only the exact ceiling does
# Added to the quick attack's figure, round by round.
MARGINS = (0.0, 0.015, 0.04, CEILING_ONLY)
# Times the gate's significance levels. A small group that is known to stand out must not merely scrape through.
CAUTION = 5
SHUFFLES = 199
# The findings that a coarser recoding may mend. It cannot mend the others, such as too few students.
REFUSED = {InferenceFinding.LEAKS, InferenceFinding.EXPOSES, InferenceFinding.UNPROVEN}
SMOOTHING = 4  # students added to every share, so that a value seen in one group alone is not infinite evidence
LUCK = 0.01  # the chance that any class is taken to expose its students when it does not


@dataclass(frozen=True)
class _KeptRows:
    """The rows that a recoding keeps and whose protected group is measured. Each array has an entry for each."""

    positions: np.ndarray  # in the lattice's table
    groups: Groups
    weights: np.ndarray  # each student's sum to 1
    quasi_identifiers: list[np.ndarray]  # each column's labels, as numbers
    outcomes: list[np.ndarray]
    classes: np.ndarray  # the equivalence classes
    classes_with_outcomes: np.ndarray  # the same, split by outcomes: all that a reader sees of a row


class InferenceConstraint:
    """Steers a search of `lattice` away from recodings that give away one of the `protected` attributes.

    It only chooses among recodings. The inference gate judges the chosen one afresh, and has the last word.
    """

    def __init__(self, lattice: Lattice, protected: Mapping[str, pd.Series], limits: Limits, seed: int) -> None:
        self.lattice = lattice
        self.limits = limits
        self.seed = seed
        found = {name: find_groups(values, lattice.students, limits.k) for name, values in protected.items()}
        self.groups = {name: groups for name, groups in found.items() if 2 <= len(groups.names) <= MOST_GROUPS}
        self.folds = student_folds(lattice.students, seed, folds=2)
        self.refused: str | None = None  # the attribute that last ruled a recoding out
        self.tries = 1  # what the quick attack's confidence level is corrected for
        self.watched: dict[str, np.ndarray] = {}  # by attribute, the small groups that a winner gave away

    def search(
        self, find: Callable[[Accept | None], Recoding | None], assess: Callable[[Recoding, str], Assessment]
    ) -> Recoding | None:
        """The best recoding under the loosest margin that the full attack bears out, or else the last one tried.

        `find` gives the best recoding that a test accepts, and `assess` runs the full attack on one attribute.
        """
        finest = find(None)
        if finest is None or not self.groups:
            return finest
        if self._is_promising(finest) and self.passes_full_attack(finest, assess):
            return finest
        last = None
        margins = list(MARGINS)
        while margins:
            found = find(lambda recoding: self._accepts(recoding, margins[0]))
            if found is None:
                return last or finest
            watched_before = len(self.watched)
            if last is None or found.loss != last.loss:
                last = self._with_reason(found)
                if self.passes_full_attack(found, assess):
                    break
            # A newly watched attribute already makes the search stricter, so the same margin gets another round.
            if len(self.watched) == watched_before:
                margins.pop(0)
        return last

    def _is_promising(self, recoding: Recoding) -> bool:
        """Whether the quick attack's estimate is within the limits.

        Its margin of error must not cost detail in a file that the full attack lets through.
        """
        most_exposed = self.limits.exposed_share / 2
        return all(
            self._within_limits(recoding, attribute, margin=0.0, most_exposed=most_exposed, upper_bound=False)
            for attribute in self.groups
        )

    def _with_reason(self, recoding: Recoding) -> Recoding:
        """`recoding`, marked with the attribute for whose sake finer ones were refused, if any were."""
        if not self.refused:
            return recoding
        caveat = f"finer recodings were passed over because they may give away {self.refused}"
        return replace(recoding, caveat=caveat, limited_by=self.refused)

    def passes_full_attack(self, recoding: Recoding, assess: Callable[[Recoding, str], Assessment]) -> bool:
        """Whether the full attack lets `recoding` through. If not, the small groups that stood out are watched."""
        for attribute, groups in self.groups.items():
            # No attacker beats the exact ceiling, but it says nothing of small groups.
            if not groups.small.any() and self._within_limits(
                recoding, attribute, margin=CEILING_ONLY, most_exposed=0.0
            ):
                continue
            assessment = assess(recoding, attribute)
            if assessment.finding in REFUSED:
                standing_out = assessment.groups.named(assessment.standing_out)
                if standing_out:
                    self.watched[attribute] = np.isin(groups.names, standing_out) | self.watched.get(attribute, False)
                return False
        return True

    def _accepts(self, recoding: Recoding, margin: float) -> bool:
        """The test that steers the search: whether the quick attack is within the limits for every attribute."""
        most_exposed = self.limits.exposed_share / 2 if margin == 0 else 0.0
        for attribute in self.groups:
            if not self._within_limits(recoding, attribute, margin=margin, most_exposed=most_exposed):
                self.refused = attribute
                # Each refusal is one more chance to find a column that seems safe by luck.
                self.tries = min(self.tries + 1, len(self.lattice.columns))
                return False
        return True

    def _within_limits(
        self, recoding: Recoding, attribute: str, *, margin: float, most_exposed: float, upper_bound: bool = True
    ) -> bool:
        """Whether `recoding` meets the four conditions below, with `margin` to spare on the quick attack.

        The attack counts by its upper confidence bound, or without `upper_bound` by its estimate.
        """
        limit = self.limits.inference_advantage
        rows = self._kept_rows(recoding, attribute)
        pairs = self._pairs_held_to_limit(rows.groups, attribute, margin)

        def advantage_within(classes: np.ndarray, columns: list[np.ndarray], allowed: np.ndarray | float) -> bool:
            ceiling = exact_ceiling(classes, rows.groups, rows.weights)[pairs]
            if (ceiling <= allowed).all():
                return True
            if margin == CEILING_ONLY:
                return False
            advantage, error = _quick_attack(classes, columns, rows.groups, rows.weights, self.folds[rows.positions])
            if upper_bound:
                advantage = advantage + NormalDist().inv_cdf(1 - TAIL / self.tries) * error
            return bool((np.minimum(ceiling, advantage[pairs] + margin) <= allowed).all())

        # 1. The whole row is within the limit, or adds little where the outcomes alone are past it.
        outcome_classes = combined(np.zeros_like(rows.positions), *rows.outcomes)
        allowed = allowance(exact_ceiling(outcome_classes, rows.groups, rows.weights), limit)[pairs]
        if not advantage_within(rows.classes_with_outcomes, rows.quasi_identifiers + rows.outcomes, allowed):
            return False
        # 2. Where the outcomes raised the allowance, the quasi-identifiers alone are still within the limit.
        if (allowed != limit).any() and not advantage_within(rows.classes, rows.quasi_identifiers, limit):
            return False
        # 3. Few enough students have a group that can be told nearly for certain.
        if _exposed_share(rows.classes_with_outcomes, rows.groups, rows.weights) > most_exposed:
            return False
        # 4. No small group that an earlier winner gave away still stands out.
        return not self._watched_group_stands_out(attribute, rows)

    def _kept_rows(self, recoding: Recoding, attribute: str) -> _KeptRows:
        lattice = self.lattice
        groups = self.groups[attribute]
        positions = np.flatnonzero(recoding.kept & (groups.of_row != UNMEASURED))
        outcomes = [values[positions] for values in lattice.privacy.sensitive]
        classes = lattice.classes(recoding.levels)[positions]
        return _KeptRows(
            positions=positions,
            groups=replace(groups, of_row=groups.of_row[positions]),
            weights=student_weights(lattice.students[positions]),
            quasi_identifiers=[pd.factorize(marks[positions])[0] for marks in lattice.marks_at(recoding.levels)],
            outcomes=outcomes,
            classes=classes,
            classes_with_outcomes=combined(classes, *outcomes),
        )

    def _pairs_held_to_limit(self, groups: Groups, attribute: str, margin: float) -> np.ndarray:
        """For each pair, whether both groups count: those that are not small, and in the last round the watched."""
        held = ~groups.small
        if attribute in self.watched and margin == CEILING_ONLY:
            held |= self.watched[attribute]
        return groups.pairs_among(held)

    def _watched_group_stands_out(self, attribute: str, rows: _KeptRows) -> bool:
        if attribute not in self.watched:
            return False
        others = pd.DataFrame(dict(enumerate(rows.quasi_identifiers)), index=rows.positions, dtype="category")
        outcomes = pd.DataFrame(dict(enumerate(rows.outcomes)), index=rows.positions, dtype="category")
        students = self.lattice.students[rows.positions]
        tests = SmallGroupTests(others, outcomes, rows.groups, students, self.seed, SHUFFLES)
        return bool(tests.standing_out.either(CAUTION)[self.watched[attribute]].any())


def _quick_attack(
    whole: np.ndarray, columns: list[np.ndarray], groups: Groups, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the best of a lookup of the row, of each column, and naive Bayes; and its standard error."""
    count = len(groups.names)
    sizes = np.maximum(np.bincount(groups.of_row, weights, count), 1)

    def evidence(values: np.ndarray) -> np.ndarray:
        # Each half of the students is scored from the other.
        tables = np.array([shares(values, groups, weights * (folds != half)) for half in (0, 1)])
        return np.log(tables + SMOOTHING / sizes.sum())[folds, values]

    apart = [evidence(values) for values in columns]
    members = [np.flatnonzero(groups.of_row == group) for group in range(count)]
    best = np.zeros(len(groups.pairs))
    for scores in [evidence(whole), np.sum(apart, axis=0), *apart]:
        # How much more often than not each group's students are put in it, and not in each other group.
        lead = np.array(
            [weights[own] @ np.sign(scores[own, group, None] - scores[own]) for group, own in enumerate(members)]
        )
        lead /= 2 * sizes[:, None]
        best = np.maximum(best, (lead + lead.T)[tuple(groups.pairs.T)])
    return best, np.sqrt((0.25 / sizes)[groups.pairs].sum(axis=1))


def _exposed_share(classes: np.ndarray, groups: Groups, weights: np.ndarray) -> float:
    """The share of students in classes where their group has ODDS times its usual odds, beyond what luck would do."""
    from scipy.special import betainc

    sizes = np.bincount(groups.of_row, weights, len(groups.names))
    students = max(sizes.sum(), 1)
    base_rate = sizes / students
    # For each class and group, the class's students who are in the group, and those who are not.
    members = shares(classes, groups, weights) * sizes
    others = (members.sum(axis=1, keepdims=True) - members).clip(min=0)
    near_certain = (members > 0) & (members * (1 - base_rate) >= ODDS * base_rate * others)
    # The binomial chance of so many members or more, with Bonferroni's correction for every class and group.
    p_values = betainc(
        members[near_certain], others[near_certain] + 1, np.broadcast_to(base_rate, members.shape)[near_certain]
    )
    significant = p_values < LUCK / members.size
    return float(members[near_certain][significant].sum() / students)
