"""The rows of a features release, before censoring: who is in it, their features, targets and attributes."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from campusgate.config.kinds.features import FeaturesOptions, Target
from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.features import engagement
from campusgate.gates.candidate import CODE
from campusgate.gates.case import Case
from campusgate.learning.encoding import as_numbers
from campusgate.storage import digest, new_file
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import NO, TABLES, YES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeatureCohort:
    """Tables that share one index."""

    keys: pd.DataFrame  # student_id, and term and course where a row has them
    features: pd.DataFrame
    targets: pd.DataFrame  # 0 or 1
    attributes: pd.DataFrame  # the protected ones, empty where the data lacks them
    meanings: dict[str, str]
    left_out: dict[str, int] = field(default_factory=dict)  # rows, by reason

    @property
    def students(self) -> pd.Series:
        return self.keys["student_id"]

    def without(self, unwanted: pd.Series, reason: str) -> "FeatureCohort":
        if not unwanted.any():
            return self
        tables = {name: getattr(self, name)[~unwanted] for name in ("keys", "features", "targets", "attributes")}
        return replace(self, **tables, left_out=self.left_out | {reason: int(unwanted.sum())})


def select_cohort(case: Case) -> FeatureCohort:
    options, protected = case.options(FeaturesOptions), case.spec.protected_under(case.policy)
    with case.connect() as connection:
        table = options.table or _enrolments(connection)
        key = list(TABLES[table].key)
        where = selection.where_clause(connection, table, options.where, case.spec.term_order)
        rows = connection.execute(f"FROM {table} WHERE {where} ORDER BY {sql.names(key)}").df()
        if options.table:
            features = _own_columns(rows, key, [*protected, *case.policy.outcomes])
            meanings = dict.fromkeys(features, f"As in the export of {table}")
        else:
            found = _engagement(case, connection, options.weeks)
            features = found.reindex(pd.MultiIndex.from_frame(rows[key]), fill_value=0.0).reset_index(drop=True)
            meanings = {name: engagement.meaning(name) for name in features}
        targets = pd.DataFrame({target.column: _target(connection, table, rows, target) for target in options.target})
        attributes = selection.attributes(connection, protected).reindex(index=rows["student_id"], columns=protected)
    meanings |= {target.column: _target_meaning(target) for target in options.target}
    cohort = FeatureCohort(rows[key], features, targets, attributes.reset_index(drop=True), meanings)
    if options.cohort.one_course_per_student:
        shuffled = cohort.students.iloc[np.random.default_rng(case.seed("cohort")).permutation(len(rows))]
        cohort = cohort.without(shuffled.duplicated().sort_index(), "a further course of the same student")
    if options.cohort.active_only and not options.table:
        cohort = cohort.without(cohort.features["blocks"] == 0, "no activity")
    cohort = cohort.without(cohort.targets.isna().any(axis=1), "the target is missing")
    return replace(cohort, targets=cohort.targets.astype("int8"))


def _enrolments(connection: sql.Connection) -> str:
    """Where the exports list no enrolments, activity shows them."""
    if not sql.scalar(connection, "SELECT EXISTS (FROM activity)"):
        raise BadInput("release: the exports hold no activity. Add a source of it, or name a `table` of features.")
    if not sql.scalar(connection, "SELECT EXISTS (FROM enrollments)"):
        connection.execute(
            "CREATE OR REPLACE VIEW enrollments AS SELECT DISTINCT student_id, term, course FROM activity"
        )
    return "enrollments"


def _engagement(case: Case, connection: sql.Connection, weeks: int | None) -> pd.DataFrame:
    """Kept for later releases from the same snapshot."""
    name = f"engagement-{digest([engagement.VERSION, weeks, list(case.opt_outs)])[:16]}.parquet"
    path = case.snapshot.derived / name
    if not path.exists():
        log.info("Computing features from %s rows of activity", f"{case.snapshot.manifest.rows['activity']:,}")
        with new_file(path) as scratch:
            engagement.engagement_features(connection, weeks).to_parquet(scratch)
    return pd.read_parquet(path)


def _own_columns(rows: pd.DataFrame, key: list[str], barred: list[str]) -> pd.DataFrame:
    """Outcomes are never features, even those that are not this release's targets."""
    skipped = {fold(name) for name in [*key, *barred]}
    features = {}
    for name, column in rows.items():
        if fold(name) not in skipped and column.notna().any():
            numbers = as_numbers(column)
            features[f"{name}_" if fold(name) == CODE else name] = column if numbers is None else numbers
    if not features:
        raise BadInput("release.table: no rows are chosen, or they have no columns to serve as features.")
    return pd.DataFrame(features)


def _target(connection: sql.Connection, table: str, rows: pd.DataFrame, target: Target) -> pd.Series:
    owner, column = selection.require(connection, target.column, [table, *selection.ATTRIBUTE_TABLES], "release.target")
    key = [name for name in TABLES[owner].key if name in TABLES[table].key]
    known = connection.execute(
        f"SELECT DISTINCT {sql.names(key)}, lower({sql.name(column)}::VARCHAR) AS value "
        f"FROM {owner} WHERE {sql.name(column)} IS NOT NULL"
    ).df()
    if known.duplicated(key).any():
        raise BadInput(f"release.target: a row of {table} has several values of {column!r}. Use `table: {owner}`.")
    values = rows[key].merge(known, how="left", on=key)["value"]
    if not target.positive and not known["value"].isin(YES + NO).all():
        raise BadInput(
            f"release.target: {column!r} is not yes or no. Say what counts: `{{column: {column}, positive: [...]}}`."
        )
    wanted = pd.Series([value.lower() for value in target.positive or YES])
    numbers = pd.to_numeric(wanted, errors="coerce").dropna()
    positive = values.isin(wanted) | pd.to_numeric(values, errors="coerce").isin(numbers)
    return positive.astype(float).where(values.notna())


def _target_meaning(target: Target) -> str:
    return f"1 if {target.column} is {' or '.join(target.positive) or 'true'}, else 0"
