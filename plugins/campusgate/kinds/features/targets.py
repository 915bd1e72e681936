"""A spec's targets, for each row of a canonical table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from campusgate.errors import BadInput
from campusgate.features.history import over_next_terms
from campusgate.features.outcomes import above_class_median, among, yes_or_no
from campusgate.kinds.features.options import Target
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import TABLES

KEY = "release.target"


def target_values(
    connection: sql.Connection, table: str, wanted: pd.DataFrame, target: Target, term_order: Sequence[str]
) -> tuple[pd.Series, list[str]]:
    """1, 0 or missing for each of the `wanted` keys of `table`, and notes for the data sheet."""
    key = list(TABLES[table].key)
    # The whole table, since a class's median does not depend on which of its students a spec chooses.
    rows = sql.frame(connection, f"SELECT DISTINCT {sql.names(key)} FROM {table}")
    values = _values(connection, table, rows, target, term_order)
    notes = []
    if target.above:
        classes = rows.groupby(key[1:]).ngroup().to_numpy() if key[1:] else np.zeros(len(rows))
        found = above_class_median(values, classes)
    elif target.at_least is not None:
        found = (values >= target.at_least).astype(float).where(values.notna())
    else:
        advice = f"Say what counts, as in `{{column: {target.column}, positive: [...]}}`, or give `at_least` a number."
        found = yes_or_no(values, target.positive, f"{KEY}, {target.column}", advice)
        if absent := [value for value in target.positive if not among(values, [value]).any()]:
            notes.append(f"No student's {target.column} is {' or '.join(absent)}, which the spec counts as 1.")
    return wanted[key].merge(rows.assign(found=found), how="left", on=key)["found"], notes


def target_meaning(target: Target) -> str:
    """What the target's column holds, in words for the recipient."""
    what = f"the mean {target.column} of the next {target.next_terms} terms" if target.next_terms else target.column
    if target.above:
        return f"1 if {what} is above the median of the class, else 0"
    if target.at_least is not None:
        return f"1 if {what} is at least {target.at_least:g}, else 0"
    return f"1 if {what} is {' or '.join(target.positive) or 'true'}, else 0"


def _values(
    connection: sql.Connection, table: str, rows: pd.DataFrame, target: Target, term_order: Sequence[str]
) -> pd.Series:
    tables = ["student_terms", "enrollments"] if target.next_terms else [table, *selection.ATTRIBUTE_TABLES]
    owner, column = selection.require(connection, target.column, tables, KEY)
    recorded = sql.frame(
        connection,
        f"SELECT DISTINCT {sql.names(TABLES[owner].key)}, {sql.name(column)}::VARCHAR AS value "
        f"FROM {owner} WHERE {sql.name(column)} IS NOT NULL",
    )
    if target.numeric:
        recorded["value"] = pd.to_numeric(recorded["value"], errors="coerce").astype(float)
        if not np.isfinite(recorded["value"]).all():
            raise BadInput(f"{KEY}: {column!r} is not all numbers. Leave a missing one empty, or use `positive`.")
    else:
        recorded["value"] = recorded["value"].str.casefold()
    if target.next_terms:
        if "term" not in rows:
            raise BadInput(f"{KEY}: `next_terms` counts from a row's term, and the rows of {table} have none.")
        return over_next_terms(connection, rows, recorded, target.next_terms, term_order)
    shared = [name for name in TABLES[owner].key if name in rows]
    recorded = recorded[[*shared, "value"]].drop_duplicates()
    if recorded.duplicated(shared).any():
        raise BadInput(f"{KEY}: a row of {table} has several values of {column!r}. Use `table: {owner}`.")
    return rows[shared].merge(recorded, how="left", on=shared)["value"]
