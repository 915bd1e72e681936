"""Reads the histories that a pathways spec asks for from the snapshot."""

import numpy as np
import pandas as pd

from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.pathways.options import PathwaysOptions
from campusgate.kinds.pathways.short_terms import skipped_terms
from campusgate.synthesis.grades import FACTS
from campusgate.synthesis.histories import Histories
from campusgate.warehouse import sql
from campusgate.warehouse.selection import where_clause
from campusgate.warehouse.terms import ordered_terms

# Where a row has no grade, its score or its result stands in.
GRADE = """coalesce(
    grade, regexp_replace(score::VARCHAR, '\\.0$', ''),
    CASE WHEN withdrew THEN 'withdrew' WHEN passed THEN 'passed' WHEN NOT passed THEN 'failed' END
)"""
HELD_OUT_SHARE = 0.2
INTAKE_SHARES = (0.1, 0.5)  # of a college's students, the least and the most who are new in a term that begins a year


def control_of(real: Histories, context: ReleaseContext) -> np.ndarray:
    """Who is held out. It is drawn for each student alone, so that no student's presence moves another across."""
    ids = real.students["student_id"].to_numpy(object)
    return pd.util.hash_array(ids, hash_key=f"{context.seed('held out'):016d}") < HELD_OUT_SHARE * 2.0**64


def read_histories(context: ReleaseContext) -> Histories:
    """`where` chooses students. Its conditions on terms and courses also choose among their rows."""
    options = context.options(PathwaysOptions)
    order = context.spec.term_order
    skipped = skipped_terms(context)
    with context.connect() as connection:

        def where(table: str, *columns: str) -> str:
            conditions = {name: test for name, test in options.where.items() if not columns or fold(name) in columns}
            return where_clause(connection, table, conditions, order)

        terms = ordered_terms(connection, order)
        if not terms:
            raise BadInput("A pathways release needs `enrollments` or `student_terms`. Add one under `sources`.")
        # A skipped term has the position of the last one before it that counts.
        counts = ~np.isin(terms, skipped)
        connection.register(
            "calendar", pd.DataFrame({"term": terms, "position": counts.cumsum() - 1, "counts": counts})
        )
        # A student who entered before the terms that `where` asks for would pass as new, so is left out.
        connection.execute(
            f"""CREATE TABLE cohort AS
            WITH attended AS (
                SELECT student_id, term, {where("enrollments", "term")} AS asked FROM enrollments
                UNION ALL SELECT student_id, term, {where("student_terms", "term")} FROM student_terms
            )
            SELECT student_id FROM attended JOIN calendar USING (term)
            WHERE counts AND student_id IN (SELECT student_id FROM students WHERE {where("students")})
            GROUP BY student_id HAVING min(position) FILTER (asked) = min(position)"""
        )

        def read(table: str, columns: list[str], condition: str = "true", counts: bool = True) -> pd.DataFrame:
            term = [] if table == "students" else ["(SELECT position FROM calendar WHERE term = rows.term) AS term"]
            in_terms = f"SEMI JOIN (FROM calendar WHERE counts = {counts}) USING (term)"
            query = f"""SELECT {", ".join(["student_id", *term, *columns])}
                FROM (FROM {table} WHERE {condition}) AS rows SEMI JOIN cohort USING (student_id)
                {"" if table == "students" else in_terms} ORDER BY ALL"""
            return connection.execute(query).df()

        listed = _attribute_columns(connection, options.attributes)
        facts = [f"{name}::DOUBLE AS {name}" for name in FACTS if name in sql.columns_of(connection, "enrollments")]
        of_terms = "student_terms", listed["student_terms"], where("student_terms", "term")
        student_terms = read(*of_terms)
        if skipped and options.exit and (column := options.spelled(options.exit.column)) in student_terms:
            student_terms = _with_exits(student_terms, read(*of_terms, counts=False), column, options.exit.values)
        return Histories(
            students=read("students", listed["students"]),
            student_terms=student_terms,
            enrollments=read(
                "enrollments",
                ["course", f"{GRADE} AS grade", "credits", *facts],
                where("enrollments", "term", "course", "subject"),
            ),
            courses=connection.execute("SELECT course, subject, prerequisite FROM courses ORDER BY ALL").df(),
        )


def continuing_students(real: Histories) -> pd.Series:
    """Marks everyone in the export's first term, if most of them must have entered before it.

    That shows when later intakes go on at a fraction of the first term's size. An export of whole cohorts has either
    intakes of much the same size, or hardly any after its first.
    """
    entry = real.attendance.groupby("student_id")["term"].min()
    intakes = entry.value_counts()
    first = entry.min()
    later = intakes[intakes.index >= first + 2]  # The very next term's may be a cohort's own late starters.
    is_under_way = len(later) > 0 and INTAKE_SHARES[0] <= later.max() / intakes[first] < INTAKE_SHARES[1]
    return real.students["student_id"].map(entry).eq(first) & is_under_way


def _with_exits(counted: pd.DataFrame, skipped: pd.DataFrame, column: str, values: list[str]) -> pd.DataFrame:
    """The `counted` rows, in which a student who graduated in a `skipped` summer does so in their last term before."""
    exits = [value.casefold() for value in values]

    def is_exit(rows: pd.DataFrame) -> pd.Series:
        return rows[column].astype("str").str.casefold().isin(exits)

    first_exits = skipped[is_exit(skipped)].drop_duplicates("student_id").set_index("student_id")
    earlier = counted[counted["term"] <= counted["student_id"].map(first_exits["term"])]
    last = earlier.drop_duplicates("student_id", keep="last")
    moved = last.loc[~is_exit(last), "student_id"].map(first_exits[column])
    return counted.assign(**{column: moved.reindex(counted.index).astype("str").fillna(counted[column])})


def _attribute_columns(connection: sql.Connection, attributes: list[str]) -> dict[str, list[str]]:
    """By header alone: which table holds an attribute must not depend on any one student's value."""
    headers = {table: sql.columns_of(connection, table) for table in ("students", "student_terms")}
    listed: dict[str, list[str]] = {table: [] for table in headers}
    for name in attributes:
        found = sql.require_column(name, [*headers["students"], *headers["student_terms"]], "release.attributes")
        table = "students" if found in headers["students"] else "student_terms"
        listed[table].append(f"rows.{sql.name(found)}::VARCHAR AS {sql.name(name)}")
    return listed
