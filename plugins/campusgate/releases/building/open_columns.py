"""The `attributes` of a features release, which leave as they are wherever enough students share them."""

import pandas as pd

from campusgate.config.kinds.features import FeaturesOptions
from campusgate.errors import BadInput
from campusgate.gates.case import Case
from campusgate.learning.encoding import row_classes
from campusgate.releases.building.cohort import FeatureCohort
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import TABLES

KEY = "release.attributes"
POOLED = "*"


def open_columns(case: Case, cohort: FeatureCohort) -> pd.DataFrame:
    shown = cohort.keys[[]].copy()
    tables = [table for table in selection.ATTRIBUTE_TABLES if set(TABLES[table].key) <= set(cohort.keys)]
    with case.connect() as connection:
        for name in case.options(FeaturesOptions).attributes:
            if sql.find_column(name, ["student_id", "grade_points", *case.policy.outcomes]):
                raise BadInput(f"{KEY}: {name!r} is an id or an outcome. Outcomes leave as a `target`.")
            if column := sql.find_column(name, cohort.keys):
                shown[column] = cohort.keys[column]
                continue
            table, column = selection.require(connection, name, tables, KEY)
            key = list(TABLES[table].key)
            query = f"SELECT {sql.names(key)}, min({sql.name(column)}::VARCHAR) AS value FROM {table} GROUP BY ALL"
            shown[column] = cohort.keys.merge(connection.execute(query).df(), how="left", on=key)["value"].to_numpy()
    return shown


def pool_rare(shown: pd.DataFrame, cohort: FeatureCohort, k: int) -> pd.DataFrame:
    """Blank the combinations that are too rare in some outcome, or that have only one.

    Dropping those rows instead would erase small groups, and tell the outcome of the students who are left.
    """
    if shown.empty:
        return shown
    combinations, outcomes = pd.Series(row_classes(shown), shown.index), row_classes(cohort.targets)
    variety = min(2, outcomes.max() + 1)

    def unsafe(labels: pd.Series) -> pd.Series:
        sizes = cohort.students.groupby([labels, outcomes]).nunique().groupby(level=0)
        return (sizes.min() < k) | (sizes.size() < variety)

    pooled = combinations.map(unsafe(combinations))
    # The pool must be safe itself, so it takes in the smallest other combinations until it is.
    for smallest in combinations[~pooled].value_counts(ascending=True).index:
        if not pooled.any() or not unsafe(pooled)[True]:
            break
        pooled |= combinations == smallest
    return shown.astype("str").mask(pooled, POOLED, axis=0)
