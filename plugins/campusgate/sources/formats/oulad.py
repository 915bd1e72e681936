"""The Open University Learning Analytics Dataset (Kuzilek, Hlosta and Zdrahal), as a folder of its CSV files."""

from pathlib import Path

from campusgate.config import Source
from campusgate.errors import BadInput
from campusgate.sources.intake import Intake
from campusgate.sources.reader import Export

NEEDED = ("studentInfo", "vle", "studentVle")
OF_STUDENT = ("gender", "region", "highest_education", "imd_band", "age_band", "disability")
OF_ENROLMENT = ("final_result", "num_of_prev_attempts", "studied_credits")


def files(source: Source) -> list[Path]:
    if not source.path.is_dir():
        raise BadInput(f"{source.path}: no such folder. For `format: oulad`, give the folder that holds its CSV files.")
    present = {path.name.split(".")[0].casefold(): path for path in sorted(source.path.iterdir(), reverse=True)}
    for name in NEEDED:
        if name.casefold() not in present:
            raise BadInput(f"{source.path}: {name}.csv is missing. An OULAD export needs {', '.join(NEEDED)}.")
    return [present[name.casefold()] for name in NEEDED]


def load(source: Source, intake: Intake) -> None:
    info, sites, clicks = (intake.open(path) for path in files(source))
    key, result = _key(info), f"lower({info.column('final_result')})"
    order = f"PARTITION BY {key['student_id']} ORDER BY {key['term']}, {key['course']}"
    intake.load(
        info,
        "students",
        {"student_id": key["student_id"], **_values(info, OF_STUDENT)},
        skip={"a further enrolment of the same student": f"row_number() OVER ({order}) > 1"},
    )
    outcomes = {
        "passed": f"({result} IN ('pass', 'distinction'))::VARCHAR",
        "withdrew": f"({result} = 'withdrawn')::VARCHAR",
    }
    intake.load(
        info,
        "enrollments",
        {**key, **outcomes, **_values(info, OF_ENROLMENT)},
        faults={"final_result is not one of OULAD's": f"{result} NOT IN ('pass', 'distinction', 'fail', 'withdrawn')"},
    )
    kinds = (
        f"SELECT {sites.column('id_site')} AS site, min({sites.column('activity_type')}) AS kind "
        f"FROM {sites.relation} AS export GROUP BY 1"
    )
    activity = {"day": clicks.column("date"), "item": clicks.column("id_site"), "count": clicks.column("sum_click")}
    intake.connection.execute(f"CREATE OR REPLACE TEMP TABLE sites AS {kinds}")
    intake.load(
        clicks,
        "activity",
        {**_key(clicks), **activity, "activity_type": "sites.kind"},
        joins=f"LEFT JOIN sites ON sites.site = {activity['item']}",
        faults={"id_site is not in vle": "sites.kind IS NULL", "sum_click is empty": f"{activity['count']} IS NULL"},
    )


def _key(export: Export) -> dict[str, str]:
    headers = {"student_id": "id_student", "course": "code_module", "term": "code_presentation"}
    return {column: export.column(header) for column, header in headers.items()}


def _values(export: Export, columns: tuple[str, ...]) -> dict[str, str]:
    """Some copies of the data set write a missing value as a question mark."""
    return {column: f"nullif({export.column(column)}, '?')" for column in columns}
