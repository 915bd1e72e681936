"""Reads the rows that a synthetic spec asks for from the snapshot."""

import pandas as pd

from campusgate.errors import BadInput
from campusgate.features.stored import activity_of
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.synthetic.options import SyntheticOptions
from campusgate.learning.ordering import row_order
from campusgate.synthesis.tabular.controls import STUDENT
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.terms import ordered_terms


def read_rows(context: ReleaseContext) -> pd.DataFrame:
    """`student_id`, the listed columns and any features, in an order that owes nothing to the ids or to the exports'.

    A student's rows are together, and in the order of their terms.
    """
    options = context.options(SyntheticOptions)
    key = list(TABLES[options.table].key)
    with context.connect() as connection:
        query = context.row_query(options.table).chosen(connection, options.columns)
        rows = connection.execute(query).df()
        rows = rows.astype({name: _nullable(values) for name, values in rows.items()})
        features = _features(context, connection, rows[key]) if options.table == "enrollments" else rows[[]]
        terms = ordered_terms(connection, context.spec.term_order) if "term" in key else []
    table = pd.DataFrame({name: rows[sql.require_column(name, rows, "release.columns")] for name in options.columns})
    table = pd.concat([rows[[STUDENT]], table, features.drop(columns=table.columns, errors="ignore")], axis=1)

    places = row_order(table.drop(columns=STUDENT), table[STUDENT])
    keys = rows[key].iloc[places].assign(**{STUDENT: pd.factorize(table[STUDENT].iloc[places])[0]})
    if terms:
        keys["term"] = pd.Index(terms).get_indexer(keys["term"])
    return table.loc[keys.sort_values(key, kind="stable").index].reset_index(drop=True)


def _nullable(values: pd.Series) -> object:
    """A type that is the same whether or not any cell is empty."""
    return {"b": "boolean", "i": "Int64", "O": "str"}.get(values.dtype.kind, values.dtype)


def _features(context: ReleaseContext, connection: sql.Connection, keys: pd.DataFrame) -> pd.DataFrame:
    """The features of activity for each of `keys`. They are empty where the class has no log."""
    options = context.options(SyntheticOptions)
    if not options.features:
        return keys[[]]
    if not sql.scalar(connection, "SELECT EXISTS (FROM activity)"):
        raise BadInput("release.features: the exports hold no activity. Add a source of it, or remove this key.")
    return activity_of(keys, context.snapshot, connection, options, context.opt_outs).features
