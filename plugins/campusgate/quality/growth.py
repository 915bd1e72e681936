"""Tells a log of activity that has grown with time from one that has grown in any other way."""

from collections.abc import Mapping

from campusgate.warehouse import sql

# Rows by calendar and day. Events that have times share one calendar, and the others count days within their term.
DailyRows = Mapping[str, Mapping[int, int]]
CALENDAR = "CASE WHEN time IS NULL THEN term ELSE '' END"
DAY = "coalesce(time::DATE - DATE '1970-01-01', day)"
WEEK = 7


def daily_rows(connection: sql.Connection) -> dict[str, dict[int, int]]:
    """The rows of `activity` on each day that has any."""
    counted = f"SELECT {CALENDAR}, {DAY} AS number, count(*) FROM activity GROUP BY ALL"
    found: dict[str, dict[int, int]] = {}
    for calendar, day, rows in connection.execute(f"FROM ({counted}) WHERE number NOTNULL ORDER BY ALL").fetchall():
        found.setdefault(calendar, {})[day] = rows
    return found


def ordinary_growth(before: DailyRows, now: DailyRows, limit: float) -> int:
    """How many rows lie on days after the earlier log ended, and came at most `limit` faster than it ever filled."""
    growth = 0
    for calendar, earlier in before.items():
        last = max(earlier)
        later = [rows for day, rows in now.get(calendar, {}).items() if day > last]
        if later and sum(later) / len(later) <= (1 + limit) * _busiest_pace(earlier, min(len(later), WEEK)):
            growth += sum(later)
    return growth


def copies_of_a_row(connection: sql.Connection, before: DailyRows) -> tuple[float, float] | None:
    """How often the average row of `activity` occurs in `before`'s last week, and since. None if either is empty."""
    ends = " ".join(f"WHEN {sql.text(calendar)} THEN {max(days)}" for calendar, days in before.items())
    cells = sql.names(sql.columns_of(connection, "activity"))
    rows = f"SELECT {DAY} - CASE {CALENDAR} {ends} END AS days_later, hash({cells}) AS content FROM activity"
    found = connection.execute(f"""
        SELECT days_later > 0, count(*) / count(DISTINCT content) FROM ({rows}) WHERE days_later > -{WEEK} GROUP BY 1
    """).fetchall()
    copies = dict(found)
    return (copies[False], copies[True]) if len(copies) == 2 else None


def _busiest_pace(rows_by_day: Mapping[int, int], days: int) -> float:
    """The most rows to a day in any run of so many days. Days without rows are passed over."""
    rows = [rows_by_day[day] for day in sorted(rows_by_day)]
    days = min(days, len(rows))
    return max(sum(rows[start : start + days]) for start in range(len(rows) - days + 1)) / days
