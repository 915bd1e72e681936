"""Features from the institution's records, such as age, entry scores and earlier grades."""

from collections.abc import Collection, Sequence

import pandas as pd

from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.features.history import before_term
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import TABLES

KEY = "release.columns"


def own_columns(rows: pd.DataFrame, table: str, barred: Collection[str]) -> pd.DataFrame:
    """Every column of the rows but the key, the empty ones and those whose folded names are `barred`."""
    skipped = {*barred, *TABLES[table].key}
    return rows[[name for name, column in rows.items() if fold(str(name)) not in skipped and column.notna().any()]]


def listed_columns(
    connection: sql.Connection,
    rows: pd.DataFrame,
    table: str,
    wanted: Sequence[str],
    outcomes: Collection[str],
    term_order: Sequence[str],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The `wanted` columns for each of the rows of `table`, and their meanings. `outcomes` are folded names."""
    key = TABLES[table].key
    reachable = [
        table,
        *(other for other in (*selection.ATTRIBUTE_TABLES, "courses") if set(TABLES[other].key) < set(key)),
    ]
    columns, meanings = {}, {}
    for name in wanted:
        owner, column = selection.require(connection, name, reachable, KEY)
        shared = list(TABLES[owner].key)
        if column in shared:
            raise BadInput(f"{KEY}: {name!r} identifies a row, so it cannot be a feature; remove it")
        known = connection.execute(
            f"SELECT {sql.names(shared)}, min({sql.name(column)}) AS value FROM {owner} "
            f"WHERE {sql.name(column)} IS NOT NULL GROUP BY ALL"
        ).df()
        if owner == "student_terms" != table:
            columns[f"previous_{column}"] = before_term(connection, rows, known, term_order)
            meanings[f"previous_{column}"] = f"The student's {column} in their latest earlier term"
        elif fold(column) in outcomes:
            raise BadInput(f"{KEY}: {name!r} is an outcome, so it cannot be a feature; remove it")
        else:
            columns[column] = rows[shared].merge(known, how="left", on=shared)["value"]
            meanings[column] = f"As in the export of {owner}"
    return pd.DataFrame(columns, index=rows.index), meanings
