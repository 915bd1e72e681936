"""Moodle's export of one course's grades."""

import re

from campusgate.errors import BadInput
from campusgate.sources.formats import Format
from campusgate.sources.joining.gradebooks import NAME_THE_TOTAL, list_assessments
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loader import Loader, aliases

# An item's header, as in `Quiz: Week 1 (Real)`: its name, and how its results are shown.
ITEM = re.compile(r"(.*:.*?) ?[(\uff08](real|percentage|letter)[)\uff09]", re.IGNORECASE)


def read(loader: Loader) -> None:
    """Load the students' grades from one course's grade export."""
    export = loader.open(missing=("-",), lenient=True)
    declared = loader.declared(export)
    ids = [export.optional("ID number"), export.optional("Username"), export.optional("Email address")]
    if "student_id" not in declared and not export.find("ID number", "Username", "Email address"):
        raise BadInput(
            f"{export.path}: has no column `ID number`, `Username` or `Email address`. If its headers are translated, "
            "name them with `columns: {student_id: HEADER, score: HEADER}`."
        )
    items = [name for name in export.columns if ITEM.match(name)]
    columns = {
        "student_id": f"coalesce({', '.join(ids)})",
        "score": export.optional("Course total (Percentage)", "Course total (Real)", "Course total"),
        "grade": export.optional("Course total (Letter)"),
        **{name: f"rtrim({cell}, '% ')" for name, cell in loader.attributes(export, items).items()},
        **aliases(*ids),
    }
    loader.load(export, "enrollments", columns | declared)


def combine(stage: Stage, loaded: LoadedSource) -> None:
    """List each student's result on each item: as a percentage if the export has one, and otherwise in points."""
    stage.expect_values("enrollments", ["score", "grade"], NAME_THE_TOTAL)
    columns = {}
    for display in ("real", "percentage"):
        for column in stage.columns("enrollments"):
            if (item := ITEM.fullmatch(column)) and item[2].lower() == display:
                columns[item[1]] = column
    list_assessments(stage, {column: name for name, column in columns.items()})


FORMAT = Format(
    "Moodle's grade export",
    read,
    combine,
    signs=(("Last downloaded from this course",), ("Course total (Real)",), ("Course total (Percentage)",)),
    revision=2,
    combine_revision=2,
)
