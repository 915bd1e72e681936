"""When two ids are the same student's. Everything that compares students across files or releases asks here.

Stored lists hold keyed hashes of this form of an id, so a change to it needs a new version of those formats.
"""

import os
from functools import cache
from typing import TYPE_CHECKING

import duckdb

from campusgate.warehouse import sql

if TYPE_CHECKING:
    import pandas as pd


def comparable_id_sql(student_id: str) -> str:
    """SQL for an id without what spreadsheets and typists change. `student_id` is SQL for the id, as text.

    Case, outer spaces and quotes, leading zeros and the formatting of a number do not count: `0012345`, `12,345`,
    `12345.0` and `="12345"` are all `12345`, and `Ab7` is `ab7`.
    """
    text = f"lower(trim({student_id}, ' ''\"='))"
    without_decimals = f"regexp_replace({text}, '[.,]0{{1,2}}$', '')"
    digits = f"regexp_replace({without_decimals}, '[-,. ]', '', 'g')"
    is_number = f"regexp_full_match({text}, '\\d[-\\d,. ]*')"
    is_plain = f"regexp_full_match({student_id}, '[0-9A-Za-z]*')"  # as most are, which spares the slower steps
    return f"ltrim(CASE WHEN {is_plain} THEN lower({student_id}) WHEN {is_number} THEN {digits} ELSE {text} END, '0')"


def comparable_ids(ids: "pd.Series") -> "pd.Series":
    """`ids` as `comparable_id_sql` spells them: text, with the same index and name. A missing id stays missing.

    Each call is a query, so pass whole columns rather than one id at a time.
    """
    import pandas as pd
    import pyarrow as pa

    places, distinct = pd.factorize(ids)
    with _empty_database(os.getpid()).cursor() as cursor:
        cursor.register("ids", pa.table({"id": pa.array(distinct.astype("str"), pa.large_string())}))
        spelled = cursor.sql(f"SELECT {comparable_id_sql('id')} AS id FROM ids").to_arrow_table()["id"]
    values = pd.array(spelled, dtype="str").take(places, allow_fill=True)
    return pd.Series(values, index=ids.index, name=ids.name)


@cache
def _empty_database(process: int) -> sql.Connection:
    """One for each process, since opening it takes longer than the query. It has no threads, so a fork is safe."""
    return duckdb.connect(config={**sql.NO_DOWNLOADS, "threads": 1, "temp_directory": ""})
