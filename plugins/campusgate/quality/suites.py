"""What is expected of each canonical table."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import Manifest

LONGEST_COURSE = 3660  # days


@dataclass(frozen=True)
class Expectation:
    """That a table has no rows of some kind."""

    unexpected_rows: str  # SQL from FROM onwards
    description: str  # completes "N rows ..."
    blocks: bool = True  # otherwise it flags


def suite_for(table: str, manifest: Manifest) -> Iterator[Expectation]:
    """The built-in expectations of `table`, but for those about other tables that have no rows."""
    key, rows = TABLES[table].key, manifest.rows
    if table == "activity":
        yield from _of_activity(manifest)
    elif table == "degrees":
        yield from _of_degrees(manifest)
    elif table == "assessments":
        yield from _of_assessments(manifest)
    else:
        yield Expectation(_repeated(table, *key), f"share their {', '.join(key)} with another")
    if table == "enrollments":
        yield from _of_enrollments(manifest)
    if table == "courses":
        needs = "SELECT trim(unnest(string_split(prerequisite, ';'))) AS course FROM courses"
        unknown = f"FROM ({needs}) ANTI JOIN courses USING (course) WHERE course <> ''"
        yield Expectation(unknown, "name a prerequisite that is not in courses", blocks=False)
    if table == "activity" and rows["enrollments"]:
        yield Expectation(_orphans(table, "enrollments"), "name an enrolment that is not in enrollments")
    elif table != "students" and "student_id" in key:
        yield Expectation(_orphans(table, "students"), "name a student who is not in students")


def _of_enrollments(manifest: Manifest) -> Iterator[Expectation]:
    yield Expectation("FROM enrollments WHERE credits < 0", "have negative credits")
    yield Expectation("FROM enrollments WHERE score < 0", "have a negative score", blocks=False)
    yield Expectation("FROM enrollments WHERE passed AND withdrew", "count as both passed and withdrawn", blocks=False)
    if manifest.rows["courses"]:
        yield Expectation(_orphans("enrollments", "courses"), "name a course that is not in courses", blocks=False)


def _of_degrees(manifest: Manifest) -> Iterator[Expectation]:
    """Two degrees in one term are a double major, so the key may repeat."""
    if manifest.rows["student_terms"]:
        never_enrolled = "FROM degrees ANTI JOIN student_terms USING (student_id)"
        yield Expectation(never_enrolled, "name a student who has no term in student_terms", blocks=False)


def _of_assessments(manifest: Manifest) -> Iterator[Expectation]:
    """A further attempt is handed in on another day."""
    twice = _repeated("assessments", *TABLES["assessments"].key, "day")
    yield Expectation(twice, "share their student_id, term, course, assessment and day with another", blocks=False)
    yield Expectation("FROM assessments WHERE score < 0", "have a negative score", blocks=False)
    if manifest.rows["enrollments"]:
        unknown = _orphans("assessments", "enrollments")
        yield Expectation(unknown, "name an enrolment that is not in enrollments", blocks=False)


def _of_activity(manifest: Manifest) -> Iterator[Expectation]:
    tomorrow = manifest.created + timedelta(days=2)  # in every time zone
    yield Expectation('FROM activity WHERE "count" < 0', "have a negative count")
    yield Expectation("FROM activity WHERE day IS NULL AND time IS NULL", "have neither a day nor a time")
    far = f"FROM activity WHERE day < -{LONGEST_COURSE} OR day > {LONGEST_COURSE}"
    yield Expectation(far, "have a day more than ten years from the course's start")
    if manifest.last:
        yield Expectation(f"FROM activity WHERE time > DATE '{tomorrow:%Y-%m-%d}'", "have a time in the future")


def _repeated(table: str, *columns: str) -> str:
    """Every row of each group of two or more. Grouping is several times faster than a window."""
    groups = f"SELECT count(*) AS size FROM {table} GROUP BY {', '.join(columns)} HAVING count(*) > 1"
    return f"FROM (SELECT unnest(range(size)) FROM ({groups}))"


def _orphans(table: str, parent: str) -> str:
    return f"FROM {table} ANTI JOIN {parent} USING ({', '.join(TABLES[parent].key)})"
