"""The next edition of a features release.

Its targets and attributes are the last edition's, with the changes that differencing cannot expose. Nobody is taken to
know a student's features, so those are always today's, and the cells are cut afresh.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.changes import Unsafe
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.gates.context import ReleaseContext
from campusgate.gates.evidence import rows_for
from campusgate.kinds.features.cohort import FeatureCohort, in_content_order
from campusgate.kinds.features.evidence import FeaturesEvidence
from campusgate.kinds.features.holding_back import as_table
from campusgate.kinds.features.open_columns import POOLED, pool_rare
from campusgate.kinds.features.options import FeaturesOptions
from campusgate.learning.encoding import row_classes
from campusgate.releases.building.editions.last_edition import LastEdition, says_the_same
from campusgate.releases.building.editions.next_edition import NO_ROW, Edition, next_edition
from campusgate.releases.building.editions.wording import currency


def brought_up_to_date(
    context: ReleaseContext, cohort: FeatureCohort, attributes: pd.DataFrame, last: LastEdition
) -> tuple[FeatureCohort, pd.DataFrame] | None:
    """The next edition's cohort and its attributes, or None if they must be chosen afresh.

    Raises `NothingNew` if the recipient has these very rows, made from these very features.
    """
    targets = list(cohort.targets)
    names = [*targets, *attributes]
    if cohort.keys.empty or not (last.table and last.is_continued and set(names) <= set(last.table.rows)):
        return None
    then = replace(last.table, rows=last.table.rows[names].astype(dict.fromkeys(targets, "int8")))
    today = as_table(context, cohort, _labelled_as_before(attributes, then.rows[list(attributes)]))
    if not last.is_matched_with(today):
        return None
    features_then = _features_then(context, last, then, cohort.features)
    must_go = last.ids.may_have_opted_out(then.students)
    if features_then is None:
        must_go |= ~_is_among(then.keys.assign(student_id=then.students), today.keys.assign(student_id=today.students))
    edition = next_edition(
        context, today, then, last.prior, must_go=must_go, own_rules=partial(_unsafe_rows, context, targets)
    )
    if edition.is_too_far_behind:
        return None
    features = _features_of(edition, cohort.features, features_then)
    rows = edition.table.rows
    if features_then is not None and says_the_same(
        replace(edition.table, rows=rows.join(features)), replace(then, rows=then.rows.join(features_then))
    ):
        last.end_if_repeated()
    keys = edition.table.keys
    updated = replace(
        cohort,
        keys=keys,
        features=features,
        targets=rows[targets].astype("int8"),
        attributes=last.withheld_values(keys["student_id"]).loc[keys["student_id"]].reset_index(drop=True),
        notes=[*cohort.notes, currency(context, edition.outdated, int((~edition.kept).sum()))],
    )
    return in_content_order(updated, rows[list(attributes)])


def _labelled_as_before(attributes: pd.DataFrame, then: pd.DataFrame) -> pd.DataFrame:
    """Today's `attributes`, pooled where the last edition had a pool and did not show that combination."""
    today = attributes.astype("str")
    if today.columns.empty or not (then == POOLED).all(axis=1).any():
        return today
    return today.mask(pd.Series(~_is_among(today, then), today.index), POOLED, axis=0)


def _is_among(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    own, theirs = np.split(row_classes(pd.concat([rows, others], ignore_index=True)), [len(rows)])
    return np.isin(own, theirs)


def _features_then(
    context: ReleaseContext, last: LastEdition, then: ReleasedTable, today: pd.DataFrame
) -> pd.DataFrame | None:
    """For each row of the last edition, its features in `today`'s columns. None once they have been purged."""
    assert last.release
    try:
        stored = rows_for(FeaturesEvidence.of(last.release.candidate).uncensored, then.codes)
    except FileNotFoundError:
        return None
    # A kind of activity that nobody did then is zero, and a missing column of a table is unknown.
    return stored.reindex(columns=today.columns, fill_value=None if context.options(FeaturesOptions).table else 0.0)


def _features_of(edition: Edition, today: pd.DataFrame, then: pd.DataFrame | None) -> pd.DataFrame:
    """Today's features for each row of `edition`, or the last edition's for a row that has gone."""
    has_gone = edition.todays_rows == NO_ROW
    places = np.arange(len(has_gone))
    features = today.iloc[edition.todays_rows[~has_gone]].set_axis(places[~has_gone])
    if then is not None and has_gone.any():
        features = pd.concat([features, then.iloc[edition.last_rows[has_gone]].set_axis(places[has_gone])])
    return features.sort_index()


def _unsafe_rows(context: ReleaseContext, targets: list[str], table: ReleasedTable, students: pd.Series) -> Unsafe:
    """A test of any choice of the rows of `table`: k students must share each, and none may need pooling."""

    def unsafe(sent: np.ndarray) -> np.ndarray:
        rows = table.rows[sent]
        labels = rows.drop(columns=targets)
        is_rare = students[sent].groupby(row_classes(rows)).transform("nunique") < context.limits.k
        pooled = pool_rare(context, labels, rows[targets].astype("int8"), students[sent])
        found = np.zeros(len(sent), dtype=bool)
        found[sent] = is_rare if is_rare.any() else ((pooled == POOLED) & (labels != POOLED)).any(axis=1)
        return found

    return unsafe
