"""The Open University Learning Analytics Dataset (Kuzilek, Hlosta and Zdrahal), as a folder of its CSV files."""

from campusgate.errors import BadInput
from campusgate.sources.formats import Format
from campusgate.sources.intake import Intake
from campusgate.sources.loading import Loaded
from campusgate.sources.reader import Export, read_whole
from campusgate.sources.staging import Stage
from campusgate.warehouse import sql

NEEDED = ("studentInfo", "vle", "studentVle")
OF_STUDENT = ["gender", "region", "highest_education", "imd_band", "age_band", "disability"]
OF_ENROLMENT = ["final_result", "num_of_prev_attempts", "studied_credits"]


def read(intake: Intake) -> None:
    files = {file.stem: file for file in intake.files}
    for name in NEEDED:
        if name.casefold() not in files:
            raise BadInput(f"{intake.source.path}: {name}.csv is missing. An OULAD export needs {', '.join(NEEDED)}.")
    # Some copies of the data set write a missing value as a question mark.
    info = intake.open(files["studentinfo"], missing=("?",))
    result = f"lower({info.column('final_result')})"
    outcomes = {
        "passed": f"({result} IN ('pass', 'distinction'))::VARCHAR",
        "withdrew": f"({result} = 'withdrawn')::VARCHAR",
    }
    intake.load(
        info,
        "enrollments",
        {**_key(info), **outcomes, **{name: info.column(name) for name in OF_STUDENT + OF_ENROLMENT}},
        faults={"final_result is not one of OULAD's": f"{result} NOT IN ('pass', 'distinction', 'fail', 'withdrawn')"},
    )
    sites = read_whole(intake.connection, files["vle"], "sites", intake.reading)
    site, kind = sites.column("id_site"), sites.column("activity_type")
    kinds = f"SELECT {site}, min({kind}) FROM sites AS export WHERE {site} NOTNULL AND {kind} NOTNULL GROUP BY 1"
    clicks = intake.open(files["studentvle"])
    activity = {"day": clicks.column("date"), "item": clicks.column("id_site"), "count": clicks.column("sum_click")}
    intake.load(
        clicks.deriving(_kind=sql.lookup(activity["item"], dict(intake.connection.execute(kinds).fetchall()))),
        "activity",
        {**_key(clicks), **activity, "activity_type": "_kind"},
        faults={"id_site is not in vle": "_kind IS NULL", "sum_click is empty": f"{activity['count']} IS NULL"},
    )


def combine(stage: Stage, loaded: Loaded) -> None:
    stage.describe_students("enrollments", OF_STUDENT, "term, course")


def _key(export: Export) -> dict[str, str]:
    headers = {"student_id": "id_student", "course": "code_module", "term": "code_presentation"}
    return {column: export.column(header) for column, header in headers.items()}


FORMAT = Format(
    "The Open University Learning Analytics Dataset",
    read,
    combine,
    signs=(("code_module", "code_presentation", "id_student"),),
    together=[name.casefold() for name in NEEDED],
)
