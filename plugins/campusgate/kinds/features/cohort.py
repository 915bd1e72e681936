"""The rows of a features release, before censoring: who is in it, their features, targets and attributes."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from campusgate.anonymity.outcomes import is_outcome
from campusgate.config import Policy
from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.features import administrative, engagement
from campusgate.features.stored import EnrolmentActivity, activity_of
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.features.options import FeaturesOptions
from campusgate.kinds.features.targets import target_meaning, target_values
from campusgate.learning.encoding import as_numbers
from campusgate.learning.ordering import row_order
from campusgate.measures.coursework import define_enrollments
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import TABLES

# In the header of a result that was known beforehand.
EARLIER = re.compile(r"prior|prev|earlier|entry|admission|placement|school|(?<![a-z])(hs|sat|act)(?![a-z])", re.I)


@dataclass(frozen=True)
class FeatureCohort:
    """Tables that share one index."""

    keys: pd.DataFrame  # student_id, and term and course where a row has them
    features: pd.DataFrame
    targets: pd.DataFrame  # 0 or 1
    attributes: pd.DataFrame  # those that must stay behind, empty where the data lacks them
    meanings: dict[str, str]
    left_out: dict[str, int] = field(default_factory=dict)  # rows, by reason
    notes: list[str] = field(default_factory=list)  # for the data sheet and the report

    @property
    def students(self) -> pd.Series:
        return self.keys["student_id"]

    def without(self, unwanted: pd.Series, reason: str) -> "FeatureCohort":
        """The cohort without the `unwanted` rows, which are counted under `reason`."""
        if not unwanted.any():
            return self
        tables = {name: getattr(self, name)[~unwanted] for name in ("keys", "features", "targets", "attributes")}
        return replace(self, **tables, left_out=self.left_out | {reason: int(unwanted.sum())})


def select_cohort(context: ReleaseContext) -> FeatureCohort:
    """The rows that the spec chooses from the snapshot, with their features, targets and attributes."""
    options = context.options(FeaturesOptions)
    with context.connect() as connection:
        table = options.table or _enrolments(connection)
        key = list(TABLES[table].key)
        if not sql.scalar(connection, f"SELECT EXISTS (FROM {table})"):
            raise BadInput(f"release.table: the exports hold no {table}. Add a source of them, or name another table.")
        where = selection.where_clause(connection, table, options.where, context.spec.term_order)
        rows = connection.execute(f"FROM {table} WHERE {where} ORDER BY {sql.names(key)}").df()
        features, meanings, notes = _from_records(context, connection, table, rows)
        idle = pd.Series(False, rows.index)
        unlogged = pd.Series(False, rows.index)
        targets = {}
        if not options.table:
            activity = _from_activity(context, connection, rows[key])
            features = activity.features.join(features)
            meanings |= {name: engagement.meaning(name) for name in activity.features}
            idle = pd.Series(activity.idle)
            unlogged = pd.Series(~activity.logged)
            notes += activity.notes
        for target in options.target:
            targets[target.column], remarks = target_values(connection, table, rows, target, context.spec.term_order)
            meanings[target.column] = target_meaning(target)
            notes += remarks
        attributes = context.withheld_values(connection).reindex(index=rows["student_id"])
    if features.columns.empty:
        raise BadInput(
            "release: no rows are chosen, or they have nothing to serve as features. Check `where` and the exports."
        )
    cohort = FeatureCohort(
        rows[key], features, pd.DataFrame(targets), attributes.reset_index(drop=True), meanings, notes=notes
    )
    # Zeros there would teach a model that idle students pass.
    cohort = cohort.without(unlogged, "its class has no log of activity for the whole window")
    cohort = cohort.without(cohort.targets.isna().any(axis=1), "the target is missing")
    if options.cohort.one_course_per_student:
        order = np.random.default_rng(context.seed("cohort")).permutation(len(cohort.keys))
        further = cohort.students.iloc[order].duplicated().sort_index()
        cohort = cohort.without(further, "a further course of the same student")
    if options.cohort.active_only:
        cohort = cohort.without(idle[cohort.keys.index], "no activity")
    return replace(cohort, targets=cohort.targets.astype("int8"))


def in_content_order(cohort: FeatureCohort, open_values: pd.DataFrame) -> tuple[FeatureCohort, pd.DataFrame]:
    """`cohort` and the `open_values` beside it, with their rows sorted by what they hold.

    Folds follow the order of rows. Ids may be mere row numbers, so in their order a shuffle would reroll the folds.
    """
    content = pd.concat([cohort.features, cohort.targets, cohort.attributes, open_values], axis=1)
    order = row_order(content, cohort.students)
    names = ("keys", "features", "targets", "attributes")
    tables = {name: getattr(cohort, name).iloc[order].reset_index(drop=True) for name in names}
    return replace(cohort, **tables), open_values.iloc[order].reset_index(drop=True)


def _enrolments(connection: sql.Connection) -> str:
    """The table whose rows get features of activity."""
    if not sql.scalar(connection, "SELECT EXISTS (FROM activity)"):
        raise BadInput("release: the exports hold no activity. Add a source of it, or name a `table` of features.")
    define_enrollments(connection)
    return "enrollments"


def _from_activity(context: ReleaseContext, connection: sql.Connection, keys: pd.DataFrame) -> EnrolmentActivity:
    """The features that the spec asks for."""
    options = context.options(FeaturesOptions)
    found = activity_of(keys, context.snapshot, connection, options, context.opt_outs)
    if len(keys) and found.idle.all():
        raise BadInput(
            "release: none of the chosen enrolments has activity in the window. Check `weeks` and `term_starts`, and "
            "that the activity and the enrolments spell student_id, term and course alike."
        )
    if "time" not in options.features or found.timed[found.logged].all():
        return found
    if found.timed.any():
        return replace(
            found, notes=[*found.notes, "Time on task is empty for the classes whose activity has no times of day."]
        )
    return replace(
        found,
        features=found.features.drop(columns=engagement.chosen(found.features, ["time"]).columns),
        notes=[*found.notes, "Time on task is left out, because the activity has no times of day."],
    )


def _from_records(
    context: ReleaseContext, connection: sql.Connection, table: str, rows: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, str], list[str]]:
    """The features from the records, their meanings, and notes.

    Outcomes are never features, even those that are not this release's targets, or not in this policy.
    """
    options = context.options(FeaturesOptions)
    protected = {fold(name) for name in context.spec.protected_under(context.policy)}
    outcomes = {fold(name) for name in [*context.policy.outcomes, *Policy().outcomes, "grade_points"]}
    for name in options.columns:
        if fold(name) in protected:
            raise BadInput(f"release.columns: {name!r} is protected. To send it openly, list it under `attributes`.")
    notes = []
    if options.table and not options.columns:
        found = administrative.own_columns(rows, table, protected | outcomes)
        # A result of the same term or course is known only when the target is, and would stand in for it.
        results = [
            name for name in found if table != "students" and not EARLIER.search(name) and is_outcome(name, found[name])
        ]
        if results:
            found = found.drop(columns=results)
            notes.append(
                f"These columns read as results, and are no features unless `columns` lists them: {', '.join(results)}."
            )
        described = dict.fromkeys(found, f"As in the export of {table}")
    else:
        found, described = administrative.listed_columns(
            connection, rows, table, options.columns, outcomes, context.spec.term_order
        )
    features = {}
    meanings = {}
    for header, column in found.items():
        taken = fold(header) == CODE or (not options.table and engagement.is_feature_name(header))
        name = f"own_{header}" if taken else header
        numbers = as_numbers(column)
        features[name] = column if numbers is None else numbers
        meanings[name] = described[header]
    return pd.DataFrame(features, index=rows.index), meanings, notes
