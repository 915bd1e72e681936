"""The activity that features may see: that of each class's first weeks."""

import math
from collections.abc import Mapping
from datetime import date, timedelta

import pandas as pd

from campusgate.errors import BadInput
from campusgate.warehouse import sql

# A class has begun when so many of its students have appeared, so that a few early visitors do not start it.
QUORUM_SHARE = 0.05
QUORUM = 3


def define_events(connection: sql.Connection, weeks: int | None, declared: Mapping[str, date]) -> list[str]:
    """Create the view `events`: activity before the window's end, with its day. Returns notes for the data sheet."""
    times, undated, dated = sql.row(
        connection,
        "SELECT count(*) FILTER (day ISNULL AND time NOTNULL), count(*) FILTER (day ISNULL AND time ISNULL), "
        "count(day) FROM activity",
    )
    if weeks and undated and not times + dated:
        raise BadInput("release.weeks: the activity has no `day` or `time`. Map one under the source's `columns`.")
    notes, day, joined = [], "day", ""
    if times:
        starts = _starts(connection, declared)
        connection.register("starts", starts)
        day, joined = "coalesce(day, time::DATE - start::DATE)", "LEFT JOIN starts USING (term, course)"
        if weeks and (inferred := int((~starts["declared"]).sum())):
            notes.append(
                f"`term_starts` gives no start for {inferred:,} of {len(starts):,} classes, so their weeks count from "
                "the day on which their students began to appear."
            )
    elif declared:
        notes.append("`term_starts` was not needed: the activity comes with its own days.")
    if weeks and undated:
        notes.append("Activity with no day or time is left out, since it may come after the window.")
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW events AS
        FROM (
            SELECT student_id, term, course, coalesce(activity_type, 'activity') AS activity_type, item, time,
                   {day} AS day, coalesce(count, 1) AS clicks
            FROM activity {joined}
        )
        WHERE {f"day < {7 * weeks}" if weeks else "true"}""")
    return notes


def _starts(connection: sql.Connection, declared: Mapping[str, date]) -> pd.DataFrame:
    arrivals = connection.execute("""
        SELECT term, course, first_day, count(*) AS students
        FROM (
            SELECT term, course, student_id, min(time)::DATE AS first_day
            FROM activity WHERE day ISNULL AND time NOTNULL GROUP BY ALL
        )
        GROUP BY ALL ORDER BY ALL""").fetchall()
    sizes = connection.execute("SELECT term, course, count(*) FROM enrollments GROUP BY ALL").fetchall()
    enrolled = {(term, course): size for term, course, size in sizes}
    by_class: dict[tuple[str, str], dict[date, int]] = {}
    for term, course, day, students in arrivals:
        by_class.setdefault((term, course), {})[day] = students
    given = {name.casefold(): start for name, start in declared.items()}
    rows = []
    for (term, course), days in by_class.items():
        start = given.get(f"{term}/{course}".casefold()) or given.get(term.casefold())
        size = enrolled.get((term, course)) or sum(days.values())
        rows.append((term, course, start or _opening_day(days, size), start is not None))
    starts = pd.DataFrame(rows, columns=["term", "course", "start", "declared"])
    if declared and not starts["declared"].any():
        terms = ", ".join(sorted(set(starts["term"]))[:10])
        raise BadInput(f"release.term_starts: it names none of the activity's terms; choose from {terms}")
    return starts


def _opening_day(arrivals: Mapping[date, int], size: int) -> date:
    """The first of the unbroken run of days on which new students brought the class to its quorum."""
    missing = min(max(QUORUM, QUORUM_SHARE * size), math.ceil(size / 2))
    for day, students in arrivals.items():
        if day - timedelta(days=1) not in arrivals:
            start = day
        missing -= students
        if missing <= 0:
            return start
    return min(arrivals)
