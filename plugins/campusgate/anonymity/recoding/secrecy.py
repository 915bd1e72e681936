"""Keeps a search within the inference limit.

The gate's attack is too slow to run at every node. A quick one steers the search, the full one checks the winner,
and the search runs again, more strictly, if that fails.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from campusgate.anonymity.recoding.lattice import Lattice, Recoding, combined
from campusgate.anonymity.recoding.search import Accept
from campusgate.config import Limits
from campusgate.leakage.assessment import Assessment
from campusgate.leakage.attack import TAIL
from campusgate.leakage.ceiling import allowance, exact_ceiling, shares
from campusgate.leakage.exposure import ODDS
from campusgate.leakage.groups import MOST_GROUPS, UNMEASURED, Groups, find_groups
from campusgate.learning.students import student_folds, student_weights

# Added to the quick attack's figure, round by round. In the last round only the exact ceiling counts.
MARGINS = (0.0, 0.015, 0.04, math.inf)
SMALL_GROUP = 400  # students, below which chance alone can use up the limit
LIMITED = "finer recodings were passed over because they may give away"


class Secrecy:
    def __init__(self, lattice: Lattice, protected: Mapping[str, pd.Series], limits: Limits, seed: int) -> None:
        self.lattice, self.limits = lattice, limits
        found = {name: find_groups(values, lattice.students, limits.k) for name, values in protected.items()}
        self.groups = {name: groups for name, groups in found.items() if 2 <= len(groups.names) <= MOST_GROUPS}
        self.folds = student_folds(lattice.students, seed, folds=2)
        self.refused: str | None = None  # the attribute that last ruled a recoding out
        self.tries = 1

    def search(
        self, find: Callable[[Accept | None], Recoding | None], assess: Callable[[Recoding, str], Assessment]
    ) -> Recoding | None:
        """What `find` gives under the loosest margin that the full attack bears out."""
        if not self.groups:
            return find(None)
        last = None
        for margin in MARGINS:
            found = find(lambda recoding, margin=margin: self._accepts(recoding, margin))  # type: ignore[misc]
            if found is None:
                return last or find(None)
            if last and found.loss == last.loss:
                continue
            last = replace(found, caveat=self._caveat(self.refused)) if self.refused else found
            doubtful = [name for name, groups in self.groups.items() if not self._within(found, groups, math.inf, 0.0)]
            if not any(assess(found, name).finding in {"leaks", "exposes", "unproven"} for name in doubtful):
                break
        return last

    def _accepts(self, recoding: Recoding, margin: float) -> bool:
        exposed = self.limits.exposed_share / 2 if margin == 0 else 0.0
        for name, groups in self.groups.items():
            if not self._within(recoding, groups, margin, exposed):
                # Each refusal is one more chance to find a column that looks harmless by luck.
                self.refused, self.tries = name, min(self.tries + 1, len(self.lattice.columns))
                return False
        return True

    def _caveat(self, name: str) -> str:
        groups = self.groups[name]
        if len(groups.names) == 2 or groups.sizes[-1] >= SMALL_GROUP:
            return f"{LIMITED} {name}"
        return (
            f"{LIMITED} {name}. Its small group {groups.names[-1]} is the hardest to prove safe, so less may be lost "
            "if that is filled in, or left out with `where`"
        )

    def _within(self, recoding: Recoding, groups: Groups, margin: float, exposed: float) -> bool:
        lattice, limit = self.lattice, self.limits.inference_advantage
        rows = np.flatnonzero(recoding.kept & (groups.of_row != UNMEASURED))
        groups, weights = replace(groups, of_row=groups.of_row[rows]), student_weights(lattice.students[rows])
        marks = np.take_along_axis(lattice.marks, (recoding.levels + lattice.offsets).T, 0)
        columns = [pd.factorize(column[rows])[0] for column in marks]
        outcomes = [values[rows] for values in lattice.sensitive]
        classes = lattice.classes(recoding.levels)[rows]

        def advantage(whole: np.ndarray, parts: list[np.ndarray], allowed: np.ndarray | float) -> np.ndarray:
            ceiling = exact_ceiling(whole, groups, weights)
            if math.isinf(margin) or (ceiling <= allowed).all():
                return ceiling
            found, error = _quick_attack(whole, parts, groups, weights, self.folds[rows])
            return np.minimum(ceiling, found + NormalDist().inv_cdf(1 - TAIL / self.tries) * error + margin)

        allowed = allowance(exact_ceiling(combined(np.zeros_like(rows), *outcomes), groups, weights), limit)
        whole = combined(classes, *outcomes)
        return bool(
            (advantage(whole, columns + outcomes, allowed) <= allowed).all()
            and ((allowed == limit).all() or (advantage(classes, columns, limit) <= limit).all())
            and _exposed_share(whole, groups, weights) <= exposed
        )


def _quick_attack(
    whole: np.ndarray, columns: list[np.ndarray], groups: Groups, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the best of a lookup of the row, of each column, and naive Bayes; and its standard error."""
    count = len(groups.names)
    sizes = np.maximum(np.bincount(groups.of_row, weights, count), 1)

    def evidence(values: np.ndarray) -> np.ndarray:
        # Each half of the students is scored from the other.
        tables = np.array([shares(values, groups, weights * (folds != half)) for half in (0, 1)])
        return np.log(tables + 4 / sizes.sum())[folds, values]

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
    """The students in classes where their group has ODDS times its usual odds, beyond what luck would do."""
    from scipy.special import betainc

    sizes = np.bincount(groups.of_row, weights, len(groups.names))
    right, base = shares(classes, groups, weights) * sizes, sizes / max(sizes.sum(), 1)
    wrong = (right.sum(axis=1, keepdims=True) - right).clip(min=0)
    certain = (right > 0) & (right * (1 - base) >= ODDS * base * wrong)
    luck = betainc(right[certain], wrong[certain] + 1, np.broadcast_to(base, right.shape)[certain])
    return float(right[certain][luck < 0.01 / right.size].sum() / max(sizes.sum(), 1))
