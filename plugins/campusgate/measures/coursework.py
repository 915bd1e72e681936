"""Measures of what a student did in a course. Each function gives SQL for an enrolment's key and `value`.

Week 1 is the days 0 to 6 of the course.
"""

from collections.abc import Sequence

from campusgate.config.measure import Measure
from campusgate.errors import BadInput, suggestion
from campusgate.features.window import define_events
from campusgate.sources.activity_types import WORDS
from campusgate.warehouse import sql

KEY = "student_id, term, course"
EVERY_TYPE = "all"
OULAD_WORDS = {"forum": ["forumng"]}  # OULAD's types keep their own names in a snapshot
SUMMARIES = {"mean": "avg(score)", "lowest": "min(score)", "highest": "max(score)"}


def define_enrollments(connection: sql.Connection) -> None:
    """Where the exports list no enrolments, as with one course's log, take them from its activity and assessments."""
    if not sql.scalar(connection, "SELECT EXISTS (FROM enrollments)"):
        connection.execute(f"""
            CREATE TABLE enrollments_seen AS
            FROM enrollments UNION BY NAME (SELECT {KEY} FROM activity UNION SELECT {KEY} FROM assessments);
            CREATE OR REPLACE VIEW enrollments AS FROM enrollments_seen""")


def define_logs(connection: sql.Connection) -> None:
    """Create `events`, the activity with its day, and `logged`, the days and types that each class's log holds."""
    define_events(connection, None, {})
    connection.execute("""
        CREATE TABLE logged AS
        SELECT term, course, min(day) AS first_day, max(day) AS last_day, list(DISTINCT activity_type) AS types
        FROM events GROUP BY ALL""")
    if not sql.scalar(connection, "SELECT count(*) FROM logged"):
        raise BadInput("the exports hold no activity. Add a source that gives it.")


def activity(connection: sql.Connection, measure: Measure) -> str:
    """The count of events of some types. It is 0 only where the class's log covers the weeks."""
    counted = _of_types(connection, measure.activity or [])
    covered = "true"
    if measure.weeks:
        first_day = 7 * (measure.weeks[0] - 1)
        last_day = 7 * measure.weeks[1] - 1
        counted += f" AND day BETWEEN {first_day} AND {last_day}"
        covered = f"first_day < {first_day + 7} AND last_day >= {last_day}"
    return f"""
        SELECT {KEY}, coalesce(clicks, 0) AS value
        FROM (SELECT {KEY} FROM enrollments)
        SEMI JOIN (FROM logged WHERE {covered}) USING (term, course)
        LEFT JOIN (SELECT {KEY}, sum(clicks) AS clicks FROM events WHERE {counted} GROUP BY ALL) USING ({KEY})"""


def assessments(connection: sql.Connection, measure: Measure) -> str:
    """A summary of the results that were handed in. Of several attempts at one assessment, the latest counts."""
    if not sql.scalar(connection, "SELECT EXISTS (FROM assessments)"):
        raise BadInput("the exports hold no assessments. Add a source that gives them.")
    in_time = "true"
    covered = "true"
    if measure.until_week:
        if not sql.scalar(connection, "SELECT count(day) FROM assessments"):
            raise BadInput("the assessments have no `day`. Map one under the source's `columns`, or drop `until_week`.")
        in_time = f"day < {7 * measure.until_week}"
        covered = f"max(day) >= {7 * measure.until_week - 1}"
    value = SUMMARIES.get(str(measure.assessments), "count(assessment)")
    results = f"""
        SELECT {KEY}, assessment, first(score ORDER BY day DESC, score DESC) AS score
        FROM assessments WHERE {in_time} GROUP BY ALL"""
    return f"""
        SELECT {KEY}, {value} AS value
        FROM (SELECT {KEY} FROM enrollments)
        SEMI JOIN (SELECT term, course FROM assessments GROUP BY term, course HAVING {covered}) USING (term, course)
        LEFT JOIN ({results}) USING ({KEY}) GROUP BY ALL"""


def _of_types(connection: sql.Connection, wanted: Sequence[str]) -> str:
    """SQL that keeps events of the wanted types. A mistyped one is an error, since it would count as no activity."""
    if EVERY_TYPE in wanted:
        return "true"
    held = [name for (name,) in connection.execute("SELECT DISTINCT unnest(types)::VARCHAR FROM logged").fetchall()]
    types = []
    for word in map(str.lower, wanted):
        synonyms = [*WORDS.get(word, "").split(), *OULAD_WORDS.get(word, [])]
        found = [name for name in held if name.lower() == word] or [name for name in held if name.lower() in synonyms]
        if not found:
            raise BadInput(f"no activity has the type {word!r}; {suggestion(word, sorted(held))}")
        types += found
    return f"activity_type IN ({sql.texts(types)})"
