"""Hasan and Fritz's features: three for each activity type and five of persistence, so 65 for OULAD's 20 types."""

import re

import pandas as pd

from campusgate.warehouse import sql

VERSION = 1  # of the definitions; raise it when they change, so that stored features are computed again
KEY = ["student_id", "term", "course"]
PERSISTENCE = {
    "blocks": "Runs of consecutive weeks with activity",
    "block_min": "Weeks in the shortest run",
    "block_max": "Weeks in the longest run",
    "block_mean": "Mean weeks in a run",
    "block_variance": "Variance of the weeks in a run",
}
BY_TYPE = {
    "clicks": "Clicks on {}",
    "sessions": "Sessions on {}",
    "coverage": "Percentage of the course's {} items that were opened",
}


def define_visits(connection: sql.Connection, weeks: int | None) -> None:
    """Create the view `visits`: activity within the window, with a day, and one row for each session.

    A row with a day and no time is a session already. Timed events on one item in one day make one session, and
    their days count from the first event of the course and term.
    """
    window = f"day < {7 * weeks}" if weeks else "true"
    described = "student_id, term, course, coalesce(activity_type, 'activity') AS activity_type, item"
    timed = f"""
        UNION ALL
        SELECT {described}, coalesce(day, time::DATE - start) AS day, sum(coalesce(count, 1))
        FROM activity
        JOIN (SELECT term, course, min(time)::DATE AS start FROM activity GROUP BY ALL) USING (term, course)
        WHERE time IS NOT NULL
        GROUP BY ALL"""
    has_times = sql.scalar(connection, "SELECT EXISTS (FROM activity WHERE time IS NOT NULL)")
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW visits AS
        FROM (
            SELECT {described}, day, coalesce(count, 1) AS clicks FROM activity WHERE time IS NULL
            {timed if has_times else ""}
        )
        WHERE {window}""")


def engagement_features(connection: sql.Connection, weeks: int | None = None) -> pd.DataFrame:
    """One row for each enrolment with activity in the first `weeks`, indexed by KEY."""
    define_visits(connection, weeks)
    by_type = connection.execute("""
        WITH offered AS (
            SELECT term, course, activity_type, count(*) AS items
            FROM (SELECT DISTINCT term, course, activity_type, item FROM visits) GROUP BY ALL
        ), by_item AS (
            SELECT student_id, term, course, activity_type, item, sum(clicks) AS clicks, count(*) AS sessions
            FROM visits GROUP BY ALL
        ), used AS (
            SELECT student_id, term, course, activity_type,
                   sum(clicks)::DOUBLE AS clicks, sum(sessions)::DOUBLE AS sessions, count(*) AS opened
            FROM by_item GROUP BY ALL
        )
        SELECT used.* EXCLUDE (opened), 100 * opened / items AS coverage
        FROM used JOIN offered USING (term, course, activity_type)""").df()
    persistence = connection.execute("""
        WITH weeks AS (
            SELECT DISTINCT student_id, term, course, floor(day / 7)::INTEGER AS week FROM visits
        ), numbered AS (
            SELECT *, week - row_number() OVER (PARTITION BY student_id, term, course ORDER BY week) AS run FROM weeks
        ), runs AS (
            SELECT student_id, term, course, run, count(*)::DOUBLE AS weeks FROM numbered GROUP BY ALL
        )
        SELECT student_id, term, course, count(*)::DOUBLE AS blocks, min(weeks) AS block_min, max(weeks) AS block_max,
               avg(weeks) AS block_mean, round(var_pop(weeks), 9) AS block_variance
        FROM runs GROUP BY ALL""").df()
    wide = by_type.pivot(index=KEY, columns="activity_type", values=list(BY_TYPE))
    labels = _labels(sorted(set(by_type["activity_type"])))
    wide.columns = [f"{measure}_{labels[kind]}" for measure, kind in wide.columns]
    return persistence.set_index(KEY).join(wide).fillna(0.0).sort_index()


def summaries(features: pd.DataFrame) -> pd.DataFrame:
    """The few totals that say most about how a student took part."""
    return pd.DataFrame(
        {
            "active_weeks": (features["blocks"] * features["block_mean"]).round(),
            "longest_run": features["block_max"],
            "sessions": features.filter(regex="^sessions_").sum(axis=1),
        }
    )


def meaning(feature: str) -> str:
    totals = {
        "active_weeks": "Weeks with any activity (blocks × block_mean)",
        "longest_run": "Weeks in the longest run of active weeks (block_max)",
        "sessions": "Sessions of every type (the sum of the sessions features)",
    }
    measure, _, kind = feature.partition("_")
    return (PERSISTENCE | totals).get(feature) or BY_TYPE[measure].format(kind)


def _labels(kinds: list[str]) -> dict[str, str]:
    """Activity types as parts of column names, all different."""
    labels: dict[str, str] = {}
    for kind in kinds:
        label = re.sub(r"\W+", "_", kind.casefold()).strip("_")
        while label in labels.values():
            label += "_"
        labels[kind] = label
    return labels
