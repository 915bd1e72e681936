"""What a features release must leave out, lest it show beside an earlier release."""

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.comparison import TableComparison, rows_to_keep
from campusgate.anonymity.differencing.matching import PriorTables, with_recurring_quasi_identifiers
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.censoring.selection import SUM
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared import prior_releases
from campusgate.kinds.features.cohort import FeatureCohort
from campusgate.kinds.features.groups import read_targets
from campusgate.kinds.features.open_columns import pool_rare
from campusgate.learning.encoding import row_classes
from campusgate.warehouse.student_ids import comparable_ids


def shared_by_k(
    context: ReleaseContext, cohort: FeatureCohort, attributes: pd.DataFrame, prior: PriorTables
) -> tuple[FeatureCohort, pd.DataFrame]:
    """The cohort and its pooled `attributes`, such that k students share each row before any cell is cut."""
    k = context.limits.k
    while True:
        sharing = cohort.students.groupby(row_classes(cohort.targets)).transform("nunique")
        cohort = cohort.without(sharing < k, f"fewer than {k} students share its targets")
        pooled = pool_rare(context, attributes.loc[cohort.keys.index], cohort.targets, cohort.students)
        kept = np.ones(len(pooled), dtype=bool)
        if prior.tables and len(kept):
            kept = rows_to_keep(as_table(context, cohort, pooled), prior, k, kept, _without)
        if kept.all():
            return cohort, pooled
        reason = f"held back until {k} changes since an earlier release have gathered"
        cohort = cohort.without(pd.Series(~kept, pooled.index), reason)


def without_recurring_columns(
    context: ReleaseContext,
    cohort: FeatureCohort,
    attributes: pd.DataFrame,
    censored: pd.DataFrame,
    prior: PriorTables,
    notes: list[str],
) -> pd.DataFrame:
    """The `censored` columns, less any by which a reader could total this file and an earlier one, and find students.

    A cell's mean can be a label of earlier records, as when all its students have `effort` 2. `notes` says if any go.
    """
    if not prior.tables:
        return censored
    table = as_table(context, cohort, attributes, censored)
    known = with_recurring_quasi_identifiers(table, prior.tables).quasi_identifiers
    recurring = [name for name in known if name in censored]
    kept = censored.drop(columns=[*recurring, SUM], errors="ignore")
    if not recurring or kept.columns.empty or not any(TableComparison(table, prior, context.limits.k).clashes()):
        return censored
    notes.append("Some columns are withheld, because beside an earlier release they would make students stand out.")
    return kept


def as_table(
    context: ReleaseContext, cohort: FeatureCohort, attributes: pd.DataFrame, censored: pd.DataFrame | None = None
) -> ReleasedTable:
    """The cohort's targets and `attributes`, and any `censored` columns, ready to be compared."""
    keys = cohort.keys.reset_index(drop=True)
    table = ReleasedTable(
        id=context.id,
        rows=pd.concat([censored, cohort.targets, attributes], axis=1).reset_index(drop=True),
        keys=keys,
        students=comparable_ids(keys["student_id"]),
        codes=pd.Series(range(len(keys)), dtype="str"),
        outcomes=list(cohort.targets),
        quasi_identifiers=list(attributes),
        classes_are_known=False,
        readings=read_targets(context),
    )
    return prior_releases.new_table(context, table)


def _without(kept: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return kept & ~np.isin(np.arange(len(kept)), rows)
