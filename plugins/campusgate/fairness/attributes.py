"""The attributes of an audit: their groups, reference groups, intersections and quartiles."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from campusgate.config.model import fold
from campusgate.errors import BadInput, suggestion
from campusgate.leakage.groups import MISSING, POOLED, UNMEASURED, find_groups

QUARTILES = ["Q1 (lowest)", "Q2", "Q3", "Q4 (highest)"]


@dataclass(frozen=True)
class Attribute:
    name: str
    groups: list[str]
    of_row: np.ndarray  # a position in `groups`
    reference: int
    intersection: bool = False


def attributes_of(
    table: pd.DataFrame, students: np.ndarray, k: int, references: Mapping[str, str], intersections: bool
) -> list[Attribute]:
    """One for each column and, if asked, for each pair of columns that have groups to compare."""
    known = {fold(name) for name in table}
    for name in references:
        if fold(name) not in known:
            raise BadInput(f"reference: {name!r} is not audited; {suggestion(name, table.columns)}")
    chosen = {fold(name): group for name, group in references.items()}
    single = [_attribute(str(name), values, students, k, chosen.get(fold(name))) for name, values in table.items()]
    pairs = combinations([one for one in single if len(one.groups) > 1], 2) if intersections else []
    return [*single, *(_intersection(one, other, students, k) for one, other in pairs)]


def quartiles(values: pd.Series, classes: np.ndarray) -> pd.Series:
    """Each value's quartile within its class. Equal values share one, and a class of fewer than four has none."""
    by_class = values.groupby(classes)
    sizes = by_class.transform("count").to_numpy()
    position = pd.Series(share_below(by_class.rank().to_numpy(float), sizes, len(QUARTILES)), index=values.index)
    return position.where(sizes >= len(QUARTILES)).map(dict(enumerate(QUARTILES)))


def share_below(ranks: np.ndarray, count: np.ndarray | int, parts: int) -> np.ndarray:
    """Which of `parts` equal parts each mid-rank is in, from 0. Without ties, this is cutting at the quantiles."""
    return np.maximum(np.ceil(parts * (ranks - 1) / np.maximum(count - 1, 1)) - 1, 0)


def _attribute(name: str, values: pd.Series, students: np.ndarray, k: int, reference: str | None) -> Attribute:
    groups, of_row = _grouped(values, students, k)
    if reference is None:
        return Attribute(name, groups, of_row, _largest(groups))
    matches = [at for at, group in enumerate(groups) if group.casefold() == reference.strip().casefold()]
    if not matches:
        raise BadInput(f"reference: {name} has no group {reference!r} of {k} students; {suggestion(reference, groups)}")
    return Attribute(name, groups, of_row, groups.index(reference) if reference in groups else matches[0])


def _intersection(one: Attribute, other: Attribute, students: np.ndarray, k: int) -> Attribute:
    def label(pair: int) -> str:
        return f"{one.groups[pair // len(other.groups)]} × {other.groups[pair % len(other.groups)]}"

    pair_of_row, pairs = pd.factorize(one.of_row * len(other.groups) + other.of_row)
    groups, of_row = _grouped(np.array([label(pair) for pair in pairs], dtype=object)[pair_of_row], students, k)
    both = label(one.reference * len(other.groups) + other.reference)
    reference = groups.index(both) if both in groups else _largest(groups)
    return Attribute(f"{one.name} × {other.name}", groups, of_row, reference, intersection=True)


def _grouped(values: pd.Series | np.ndarray, students: np.ndarray, k: int) -> tuple[list[str], np.ndarray]:
    """Students too few even to pool still make a group, so that the audit says that it cannot speak for them."""
    found = find_groups(values, students, k)
    unmeasured = found.of_row == UNMEASURED
    return found.names + [POOLED] * bool(unmeasured.any()), np.where(unmeasured, len(found.names), found.of_row)


def _largest(groups: list[str]) -> int:
    return next((at for at, group in enumerate(groups) if group not in {MISSING, POOLED}), 0)
