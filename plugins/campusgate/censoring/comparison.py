"""Where each method lies between usefulness and leakage."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from campusgate.censoring.censor import Sample
from campusgate.censoring.saving import METHODS
from campusgate.censoring.usefulness import balanced_accuracy, score
from campusgate.leakage.attack import Attack
from campusgate.leakage.attackers import boosted_trees
from campusgate.leakage.groups import find_groups
from campusgate.learning.encoding import typed


@dataclass(frozen=True)
class Point:
    method: str
    in_cells: bool
    utility: float  # balanced accuracy, for the target that fares worst
    leakage: float  # the advantage of boosted trees on the whole table, for the attribute that fares worst


def compare_methods(sample: Sample, summaries: list[str], **settings: Any) -> list[Point]:
    """Every method in cells, as it would leave, and the paper's two also as the paper would send them."""
    k, seed = settings.get("k", 10), settings.get("random_state", 0)

    def point(method: str, in_cells: bool, table: pd.DataFrame) -> Point:
        outcomes = [outcome.to_numpy() for _, outcome in sample.targets.items()]
        utility = min(balanced_accuracy(y, score(table, y, sample.students, seed)) for y in outcomes)
        whole, leakage = typed(table.join(sample.targets)), 0.0
        for _, values in sample.protected.items():
            if len((groups := find_groups(values, sample.students, k)).names) > 1:
                attack = Attack(whole, groups, sample.students, seed, {"boosted trees": boosted_trees})
                leakage = max(leakage, float(attack.value.max()))
        return Point(method, in_cells, utility, leakage)

    points = [point("none", False, sample.features)]
    for method, kind in METHODS.items():
        censor = kind(**settings, **({"summaries": summaries} if kind.may_equalise else {}))
        points.append(point(method, True, censor.fit_transform(sample)))
        if not kind.may_equalise:
            points.append(point(method, False, censor.represent(sample.features)))
    return points
