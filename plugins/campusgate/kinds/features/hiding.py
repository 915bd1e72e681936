"""Keeps the features of a release from naming a group in which nobody passed. Attributes are pooled elsewhere."""

import numpy as np
import pandas as pd

from campusgate.censoring.selection import SUM
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.features.cohort import FeatureCohort
from campusgate.kinds.features.groups import of_features
from campusgate.kinds.features.open_columns import pool_rare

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
