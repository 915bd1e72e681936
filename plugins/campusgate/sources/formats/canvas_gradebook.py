"""The CSV export of one course's Canvas gradebook."""

import re
from dataclasses import replace

from campusgate.errors import BadInput
from campusgate.sources.formats import Format
from campusgate.sources.joining.gradebooks import NAME_THE_TOTAL, list_assessments
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loader import Loader, aliases
from campusgate.sources.reader import Export, File, ReadOptions, open_export
from campusgate.warehouse import sql

ASSIGNMENT = re.compile(r"[(\uff08]\d+[)\uff09]$")  # a header ends in the assignment's id
# The header of a total for one grading period.
TOTAL = re.compile(r"(?:.* )?(?:Current|Final|Override) (?:Score|Grade|Points) \((.+)\)", re.IGNORECASE)
TEST_STUDENT = ("student, test", "test student")
TEST_LOGIN = "[0-9a-f]{40}"  # Canvas gives the Test Student a hash as its login, in any language.


def read(loader: Loader) -> None:
    """Load the students' grades from one course's gradebook."""
    # EX is excused, and N/A is not assigned.
    export = loader.open(missing=("EX", "N/A"), lenient=True)
    own, sis = export.column("ID"), export.optional("SIS User ID")
    by_sis = export.find("SIS User ID") and not loader.source.ids
    declared = loader.declared(export)
    periods = _periods(export)
    period = _period_of_totals(export, periods, declared)
    totals = [header for header in export.columns if (match := TOTAL.fullmatch(header)) and match[1] in periods]
    assignments = [header for header in export.columns if ASSIGNMENT.search(header) and header not in totals]
    columns = {
        "student_id": f"coalesce({sis}, 'canvas:' || {own})" if by_sis else own,
        "score": _total(export, "Score", period),
        "grade": _total(export, "Grade", period),
        "section": export.optional("Section"),
        **loader.attributes(export, assignments),
        **aliases(own, sis, export.optional("SIS Login ID"), export.optional("Integration ID")),
    }
    loader.load(export, "enrollments", columns | declared, skip=_not_students(export))


def as_table(connection: sql.Connection, file: File) -> Export:
    """The gradebook without the rows that are no student's."""
    export = open_export(connection, file, ReadOptions(lenient=True))
    others = " OR ".join(f"({condition})" for condition in _not_students(export).values())
    return replace(export, relation=f"(FROM {export.relation} AS export WHERE ({others}) IS NOT TRUE)")


def _not_students(export: Export) -> dict[str, str]:
    """The rules that skip a row, each with its condition. The rows above the students have no id, in any language."""
    in_parts = f"{export.optional('LastName')} || ', ' || {export.optional('FirstName')}"
    name = f"coalesce({export.optional('Student')}, {in_parts}, '')"
    has_test_login = f"regexp_full_match({export.optional('SIS Login ID')}, '{TEST_LOGIN}')"
    is_test = f"(lower({name}) IN ({sql.texts(TEST_STUDENT)}) OR {has_test_login})"
    return {
        "a row of posting policies or points possible": f"{export.column('ID')} IS NULL AND {name} NOT LIKE '%,%'",
        "the Test Student": f"{export.optional('SIS User ID')} IS NULL AND {is_test}",
    }


def combine(stage: Stage, loaded: LoadedSource) -> None:
    """List each student's points on each assignment."""
    stage.expect_values("enrollments", ["score", "grade"], NAME_THE_TOTAL)
    list_assessments(stage, {column: column for column in stage.columns("enrollments") if ASSIGNMENT.search(column)})


def _periods(export: Export) -> list[str]:
    """The grading periods that have totals. An assignment called `Final Score` ends in its id, and stands alone."""
    named = dict.fromkeys(match[1] for header in export.columns if (match := TOTAL.fullmatch(header)))
    return [name for name in named if not name.isdecimal() or export.find(f"Current Score ({name})")]


def _period_of_totals(export: Export, periods: list[str], declared: dict[str, str]) -> str:
    """What follows `Final Score` in the header of the course's total."""
    if not periods or export.find("Final Score", "Current Score"):
        return ""
    if len(periods) == 1:
        return f" ({periods[0]})"
    if not {"score", "grade"} & declared.keys():
        raise BadInput(f"{export.path}: has totals for several grading periods. {NAME_THE_TOTAL}")
    return ""


def _total(export: Export, what: str, period: str) -> str:
    """A teacher's override, or else the total that counts ungraded work as zero. With nothing graded there is none."""
    total = export.optional(f"Final {what}{period}", f"Current {what}{period}")
    if export.find(f"Current Score{period}") and export.find(f"Final Score{period}"):
        current = export.column(f"Current Score{period}")
        final = export.column(f"Final Score{period}")
        total = f"CASE WHEN {current} IS NOT NULL OR try_cast({final} AS DOUBLE) <> 0 THEN {total} END"
    return f"coalesce({export.optional(f'Override {what}{period}')}, {total})"


FORMAT = Format(
    "A Canvas gradebook",
    read,
    combine,
    signs=(("ID", "SIS Login ID", "Section"), ("Student", "ID", "Section")),
    revision=3,
    combine_revision=2,
    as_table=as_table,
)
