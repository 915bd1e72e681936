"""Where terms stand in time, and where each institution's exports begin and end.

A term's position is 100 times its year plus its place in that year, so the same term a year later is 100 further on.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from campusgate.config.dataset import Coverage
from campusgate.errors import BadInput
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import UNNAMED

YEAR = 100
INSTITUTION_HEADERS = ("institution", "institution_id", "Institution ID")
SHORT_SEASONS = ("Winter", "Summer", "Summer II")  # in which most continuing students do not enrol
FIRST_MONTHS = {"Summer": 5, "Summer II": 6, "Fall": 8}
STRAY_SHARE = 0.02  # of the students in the fullest term of the same season, below which a term holds only strays
DECLARE_TERMS = "Say how its codes are built under the source's `terms`."


@dataclass(frozen=True)
class Term:
    """One term's place in time."""

    position: int
    calendar_year: int | None  # None for a code that may begin with an academic year
    is_main: bool = True
    first_month: int = 1  # the earliest in which such a term begins

    def begins_after(self, day: date) -> bool:
        """Whether the term is known not to have begun by that day."""
        return self.calendar_year is not None and (self.calendar_year, self.first_month) > (day.year, day.month)


def read_term(code: str) -> Term | None:
    """The place in time that a term's code shows, or None if it shows none."""
    year = r"((?:19|20)\d\d)"
    if decoded := re.fullmatch(rf"{year}-(\d) ([A-Za-z ]+)", code):  # as a source's `terms` spells them
        season = decoded[3]
        position = int(decoded[1]) * YEAR + int(decoded[2])
        return Term(position, int(decoded[1]), season not in SHORT_SEASONS, FIRST_MONTHS.get(season, 1))
    if month_letter := re.fullmatch(rf"{year}([A-L])", code):  # as in OULAD
        return Term(int(month_letter[1]) * YEAR + ord(month_letter[2]) - ord("A"), int(month_letter[1]))
    if day := re.fullmatch(rf"{year}-(\d\d)-\d\d", code):
        return Term(int(day[1]) * YEAR + int(day[2]), int(day[1]))
    if digits := re.fullmatch(rf"{year}[-/. ]?(\d\d?)?", code):
        return Term(int(digits[1]) * YEAR + int(digits[2] or 0), None if digits[2] else int(digits[1]))
    return None


def define_calendar(connection: sql.Connection, coverage: Coverage, loaded: date) -> None:
    """Create the tables from which entry and follow-up are read, for exports that were `loaded` on that day.

    `calendar` places each term. `attended` and `conferred` hold each student's terms and degrees, by position.
    `entrants` has those whose entry the exports show, with the position of the first term that the exports lack for
    enrolment (`enrolment_horizon`) and for degrees (`degree_horizon`).
    """
    terms = _terms(connection)
    calendar = {
        "term": list(terms),
        "position": [term.position for term in terms.values()],
        "calendar_year": pa.array([term.calendar_year for term in terms.values()], pa.int32()),
        "is_main": [term.is_main for term in terms.values()],
    }
    connection.register("calendar", pa.table(calendar))
    connection.execute(f"""
        CREATE TABLE sites AS SELECT student_id, {_site(connection, coverage)} AS site FROM students;
        CREATE TABLE attended AS
        SELECT student_id, site, term, position, is_main
        FROM (SELECT student_id, term FROM student_terms UNION ALL SELECT DISTINCT student_id, term FROM enrollments)
        JOIN calendar USING (term) JOIN sites USING (student_id);
        CREATE TABLE conferred AS
        SELECT student_id, site, position FROM degrees JOIN calendar USING (term) JOIN sites USING (student_id)""")
    _define_reach(connection, coverage, terms, loaded)
    # Whoever appears as soon as the exports begin, or holds an earlier degree, may have entered long before.
    connection.execute(f"""
        CREATE TABLE entrants AS
        SELECT * FROM (
            SELECT student_id, site, min(position) AS entry FROM attended GROUP BY ALL
        ) AS own
        JOIN reach USING (site)
        WHERE ({coverage.begins_with_entrants} OR entry > beginning)
          AND NOT EXISTS (FROM conferred WHERE student_id = own.student_id AND position < own.entry)""")


def _terms(connection: sql.Connection) -> dict[str, Term]:
    terms = {}
    for table in ("student_terms", "enrollments", "degrees"):
        for (code,) in connection.execute(f"SELECT DISTINCT term FROM {table}").fetchall():
            if term := read_term(code):
                terms[code] = term
            elif code != UNNAMED:
                raise BadInput(f"the terms of {table} do not show their year and season. {DECLARE_TERMS}")
            elif table == "degrees":
                raise BadInput("the degrees have no term. Map `term` under the source's `columns`.")
    if not terms:
        raise BadInput("the exports name no terms. Add a source for `student_terms`, with its `term`.")
    if len({term.calendar_year is None for term in terms.values()}) > 1:
        raise BadInput("the sources name their terms in different ways. Give each of them its `terms`.")
    return terms


def _site(connection: sql.Connection, coverage: Coverage) -> str:
    """SQL, on `students`, for the institution whose exports hold a student."""
    if coverage.by:
        place: tuple[str, str] | None
        place = selection.require(connection, coverage.by, selection.ATTRIBUTE_TABLES, "coverage.by")
    else:
        places = (selection.locate(connection, name, selection.ATTRIBUTE_TABLES) for name in INSTITUTION_HEADERS)
        place = next(filter(None, places), None)
    if place is None:
        return "''"
    table, column = place
    if table == "students":
        return f"coalesce({sql.name(column)}::VARCHAR, '')"
    earliest = f"SELECT arg_min({sql.name(column)}::VARCHAR, term) FROM {table} WHERE student_id = students.student_id"
    return f"coalesce(({earliest}), '')"


def _define_reach(connection: sql.Connection, coverage: Coverage, terms: dict[str, Term], loaded: date) -> None:
    """Create `reach`: for each institution, the first main term of its exports and the first terms that they lack."""
    last = _declared_end(coverage, terms)
    conferred = _recorded_terms(connection, "conferred")
    short = {term.position for term in terms.values() if not term.is_main}
    # A term that has yet to begin holds only advance registrations.
    to_come = {term.position for term in terms.values() if term.begins_after(loaded)}
    connection.execute(
        "CREATE TABLE reach (site VARCHAR, beginning INTEGER, enrolment_horizon INTEGER, degree_horizon INTEGER)"
    )
    for site, positions in _recorded_terms(connection, "attended").items():
        beginning = min(set(positions) - short or positions)
        latest = max(set(positions) - to_come or positions)
        enrolment_horizon = _term_after(last or latest, positions)
        degree_horizon = None
        if degrees := conferred.get(site):
            # Degrees that run on after the terms have ended are those of a few stragglers, and no full record.
            degree_horizon = _term_after(last or min(max(degrees), latest), [*degrees, *positions])
        connection.execute(
            "INSERT INTO reach VALUES (?, ?, ?, ?)", [site, beginning, enrolment_horizon, degree_horizon]
        )


def _recorded_terms(connection: sql.Connection, table: str) -> dict[str, list[int]]:
    """For each institution, the positions of the terms that a table records in earnest.

    A few transfer credits from 1995, or early registrations for next year, do not make the exports reach that far.
    """
    recorded = connection.execute(f"""
        SELECT site, list(position) FROM (
            FROM (SELECT site, position, count(DISTINCT student_id) AS students FROM {table} GROUP BY ALL)
            QUALIFY students >= {STRAY_SHARE} * max(students) OVER (PARTITION BY site, position % {YEAR})
        ) GROUP BY 1""")
    return dict(recorded.fetchall())


def _declared_end(coverage: Coverage, terms: dict[str, Term]) -> int | None:
    if coverage.last_term is None:
        return None
    last = read_term(coverage.last_term)
    example = max(terms, key=lambda code: terms[code].position)
    if last is None or (last.calendar_year is None) != (terms[example].calendar_year is None):
        raise BadInput(f"coverage.last_term: spell it as the dataset does, such as {example}.")
    return last.position


def _term_after(last: int, positions: Collection[int]) -> int:
    """The position of the term that follows `last`, in a year that has the terms which `positions` show."""
    places: Sequence[int] = sorted({position % YEAR for position in positions})
    start_of_year = last - last % YEAR
    later = [place for place in places if place > last % YEAR]
    return start_of_year + (later[0] if later else YEAR + places[0])
