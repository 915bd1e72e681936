"""A student's values in the terms before and after a row's own.

`rows` has a student_id and a term, and `known` has those and a value.
"""

from collections.abc import Sequence

import pandas as pd

from campusgate.errors import BadInput
from campusgate.warehouse import sql
from campusgate.warehouse.terms import ordered_terms


def before_term(
    connection: sql.Connection, rows: pd.DataFrame, known: pd.DataFrame, term_order: Sequence[str]
) -> pd.Series:
    """The latest value from an earlier term. That of the row's own term is written when it has ended."""
    rows, known = _numbered(connection, term_order, rows, known)
    rows, known = rows.sort_values("term"), known.sort_values(["term", "value"])
    found = pd.merge_asof(rows, known, on="term", by="student_id", allow_exact_matches=False)
    return found["value"].set_axis(rows.index).sort_index()


def over_next_terms(
    connection: sql.Connection, rows: pd.DataFrame, known: pd.DataFrame, count: int, term_order: Sequence[str]
) -> pd.Series:
    """The mean over the next `count` terms. Missing where the student took none, or the exports end sooner."""
    rows, known = _numbered(connection, term_order, rows, known)
    complete = rows["term"] + count <= known["term"].max()
    if not complete.any():
        raise BadInput(f"release.target: the exports hold no term that is followed by {count} more. Add later terms.")
    credited = pd.concat([known.assign(term=known["term"] - ahead) for ahead in range(1, count + 1)])
    # Rounded, so that equal means are equal whatever the order of their terms.
    means = credited.groupby(["student_id", "term"])["value"].mean().round(9)
    return rows.join(means, on=["student_id", "term"])["value"].where(complete)


def _numbered(
    connection: sql.Connection, term_order: Sequence[str], rows: pd.DataFrame, known: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    places = {term: at for at, term in enumerate(ordered_terms(connection, term_order))}
    return rows[["student_id"]].assign(term=rows["term"].map(places)), known.assign(term=known["term"].map(places))
