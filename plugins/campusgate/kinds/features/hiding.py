"""Keeps the features of a release from naming a group in which nobody passed. Attributes are pooled elsewhere."""

import numpy as np
import pandas as pd

from campusgate.censoring.selection import SUM
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.features.cohort import FeatureCohort
from campusgate.kinds.features.groups import DECIMALS, of_features, read_targets, telling_cells
from campusgate.kinds.features.open_columns import pool_rare
from campusgate.learning.encoding import row_classes

MOST_LEFT_OUT = 0.05  # of the rows. Leaving out more failures than that would mislead, so the gate blocks instead.


def without_telling_rows(
    context: ReleaseContext, cohort: FeatureCohort, attributes: pd.DataFrame
) -> tuple[FeatureCohort, pd.DataFrame]:
    """For uncensored features: the cohort without the groups whose outcome would show, and its pooled attributes."""
    if cohort.keys.empty:
        return cohort, attributes
    pooled = pool_rare(context, attributes, cohort.targets, cohort.students)
    rows = pd.concat([cohort.features, pooled, cohort.targets], axis=1)
    unwanted = np.zeros(len(rows), dtype=bool)
    for grouping in of_features(context, rows, cohort.features):
        # The gate blocks a file with smaller groups whatever their outcome, and should measure it whole.
        if cohort.students.groupby(grouping.groups).nunique().min() < context.limits.k:
            return cohort, pooled
        unwanted |= grouping.exposed
    if unwanted.mean() > MOST_LEFT_OUT:
        return cohort, pooled
    return cohort.without(pd.Series(unwanted, rows.index), "their group's outcome would show"), pooled[~unwanted]


def with_telling_cells_merged(
    context: ReleaseContext, cohort: FeatureCohort, attributes: pd.DataFrame, censored: pd.DataFrame, notes: list[str]
) -> pd.DataFrame:
    """The `censored` columns, once each cell in which nobody passed has joined the nearest that has its `attributes`.

    Merging tells a reader less, so k and the ceilings still hold. `notes` says if any cells were merged.
    """
    targets = read_targets(context)
    alike = row_classes(attributes)
    spread = censored.std(ddof=0).replace(0, 1)
    merged = censored.copy()
    while telling := next(telling_cells(pd.concat([merged, attributes, cohort.targets], axis=1), targets), None):
        cells = telling.groups
        row = telling.named.argmax()
        others = np.flatnonzero((alike == alike[row]) & (cells != cells[row]))
        if not len(others):  # The gate says why it cannot leave.
            break
        distances = (((merged.iloc[others] - merged.iloc[row]) / spread) ** 2).sum(axis=1).to_numpy()
        both = np.isin(cells, cells[[row, others[distances.argmin()]]])
        merged.loc[both] = censored[both].mean().round(DECIMALS).to_numpy()
    if not merged.equals(censored):
        notes.append("Cells that would have shown all their students' results were merged with the nearest.")
    return merged


def without_telling_columns(
    context: ReleaseContext, cohort: FeatureCohort, attributes: pd.DataFrame, censored: pd.DataFrame, notes: list[str]
) -> pd.DataFrame:
    """The `censored` columns, less any that would name such a group or tell its outcome, which `notes` then says.

    If no column would be left, all stay, for the gate to say why they cannot leave.
    """
    rows = pd.concat([censored, attributes, cohort.targets], axis=1)
    telling = {
        name
        for grouping in of_features(context, rows, cohort.features)
        if grouping.exposed.any()
        for name in (*grouping.columns, *grouping.outcome.columns)
        if name in censored
    }
    # The sum of the columns, less those that stay, would give a withheld one back.
    kept = censored.drop(columns=[*telling, SUM], errors="ignore")
    if not telling or kept.columns.empty:
        return censored
    notes.append("Some columns are withheld, because their values would show the outcome of a whole group.")
    return kept
