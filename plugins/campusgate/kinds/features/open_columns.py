"""The `attributes` of a features release, which leave as they are wherever enough students share them."""

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import Outcome, checks, given_away, outcome_of
from campusgate.anonymity.outcomes import OutcomeReading
from campusgate.errors import BadInput
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.outcome_readings import read_columns
from campusgate.kinds.features.cohort import FeatureCohort
from campusgate.kinds.features.groups import read_targets, target_outcomes
from campusgate.kinds.features.options import FeaturesOptions
from campusgate.learning.encoding import row_classes
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import TABLES

KEY = "release.attributes"
POOLED = "*"


def open_columns(context: ReleaseContext, cohort: FeatureCohort) -> pd.DataFrame:
    """For each row of `cohort`, the attributes that the spec lists to leave uncensored."""
    open_values = cohort.keys[[]].copy()
    tables = [table for table in selection.ATTRIBUTE_TABLES if set(TABLES[table].key) <= set(cohort.keys)]
    with context.connect() as connection:
        for name in context.options(FeaturesOptions).attributes:
            if sql.find_column(name, ["student_id", "grade_points", *context.policy.outcomes]):
                raise BadInput(f"{KEY}: {name!r} is an id or an outcome. Outcomes leave as a `target`.")
            if column := sql.find_column(name, cohort.keys):
                open_values[column] = cohort.keys[column]
                continue
            table, column = selection.require(connection, name, tables, KEY)
            key = list(TABLES[table].key)
            query = f"SELECT {sql.names(key)}, min({sql.name(column)}::VARCHAR) AS value FROM {table} GROUP BY ALL"
            open_values[column] = cohort.keys.merge(connection.execute(query).df(), how="left", on=key)[
                "value"
            ].to_numpy()
    return open_values


def pool_rare(
    context: ReleaseContext, open_values: pd.DataFrame, targets: pd.DataFrame, students: pd.Series
) -> pd.DataFrame:
    """Blank the combinations that are too rare in some outcome, have only one, or in which nobody passed.

    Dropping those rows instead would erase small groups, and tell the outcome of the students who are left.
    """
    if open_values.empty:
        return open_values
    combinations = pd.Series(row_classes(open_values), open_values.index)
    classes = row_classes(targets)
    variety = min(2, classes.max() + 1)
    outcomes = target_outcomes(targets, read_targets(context))
    readings = read_columns(context, open_values)

    def too_rare(labels: pd.Series) -> pd.Series:
        sizes = students.groupby([labels, classes]).nunique().groupby(level=0)
        return labels.map((sizes.min() < context.limits.k) | (sizes.size() < variety))

    def blanked(pooled: pd.Series) -> pd.DataFrame:
        return open_values.astype("str").mask(pooled, POOLED, axis=0)

    pooled = too_rare(combinations)
    while True:
        exposed = _exposed(blanked(pooled), outcomes, readings)
        if (exposed & ~pooled).any():
            pooled |= exposed
        elif (pooled & (exposed | too_rare(pooled))).any() and not pooled.all():
            # The pool must be safe itself, so it takes in the smallest other combinations until it is.
            pooled |= combinations == combinations[~pooled].value_counts(ascending=True).index[0]
        else:
            return blanked(pooled)


def _exposed(open_values: pd.DataFrame, targets: list[Outcome], readings: dict[str, OutcomeReading]) -> np.ndarray:
    """The rows whose attributes name a group that gives away a target, or an attribute that is an outcome too."""
    outcomes = targets + [outcome_of(open_values[name], reading, declared=False) for name, reading in readings.items()]
    exposed = np.zeros(len(open_values), dtype=bool)
    for outcome, secret in checks(outcomes):
        exposed |= given_away(outcome, row_classes(open_values.drop(columns=list(secret), errors="ignore")))
    return exposed
