"""The National Student Clearinghouse's Postsecondary Data Partnership: analysis-ready files, and submissions."""

import re
from dataclasses import replace

from campusgate.errors import BadInput
from campusgate.sources.files.headers import letters
from campusgate.sources.formats import Format
from campusgate.sources.joining import term_codes
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loader import Loader, aliases
from campusgate.sources.reader import Export, File, ReadOptions, open_export, open_text, readable
from campusgate.warehouse import sql

IDS = ("Student GUID", "Study ID", "Student ID")
# The columns that are read, without their punctuation. Any other may identify a student, and is read only if mapped.
LISTED = re.compile(
    r"studentage|race|ethnicity|gender|institutionid|cohort(term((begin|end)date)?)?|(naspa)?firstgen(eration)?"
    r"|enrollment(type|intensityfirstterm)|(math|english|reading)placement|dualandsummerenrollment"
    r"|pell(statusfirstyear|recipient)|attendancestatusterm1|(credential|degree)typesought(year1)?"
    r"|(programofstudy|gpagroup)(term|year)1|numberofcredits(attempted|earned)(year\d)?|retention|persistence"
    r"|(attempted|completed?)?(gateway|dev)(math|english)(status|year1|y1|gradey1)?|timetocredential|specialprogram"
    r"|(years|firstyear)to(bachelors?|associatesorcertificate)at(cohort|other)inst"
    r"|yearsoflastenrollmentat(cohort|other)institution|(incarcerated|military|employment|disability)status"
    r"|(mostrecent|first)(bachelors|associatesorcertificate|lastenrollment)atotherinstitution(state|carnegie|locale)"
    r"|foreignlanguagecompletion|sectionid|course(name|cip|type|begindate|enddate|instructor(employmentstatus|rank))"
    r"|mathorenglishgateway|corequisitecourse|grade|deliverymethod|corecourse(type)?|corecompetencycompleted"
    r"|enrolledatotherinstitutions|enrollmentrecordatotherinstitutions(state|carnegie|locale)s"
    r"|credentialengineidentifier|hs(completion(status|year)|(un)?weightedgpa)|transferintent"
    r"|(semestersession|overall)gpa|numberofcollegecredits(attemptedto)?transfer(accepted)?"
)
RECORD_TYPE = "CH1"  # the first header of a submission
TRAILER = "T1"
FRAMING_RECORDS = 3  # A trailer counts the header record, the column headers and itself.
OF_STUDENT = ["Student Age", "Race", "Ethnicity", "Gender", "Institution ID", "Cohort", "Cohort Term"]
CREDITS = "Number of Credits Attempted"
CASE_VARIES = [*OF_STUDENT, "Enrollment Type", "Enrollment Intensity First Term"]
# The headers that give the years to each credential. The first counts to the earliest one, and older files lack it.
CREDENTIALS = {
    "Bachelor's": ("First Year to Bachelors at cohort inst.", "Years to Bachelors at cohort inst."),
    "Associate or certificate": (
        "First Year to Associates or Certificate at cohort inst.",
        "Years to Associates or Certificate at cohort inst.",
    ),
}
FLAGS = {"true": "1", "false": "0", "1.0": "1", "0.0": "0"}


def read(loader: Loader) -> None:
    """Load one cohort file or course file."""
    # NA is a code of its own: not applicable.
    export = loader.open(missing=("UK", "uk", "-1", "-1.0"), trailer=TRAILER)
    declared = loader.declared(export)
    ids = {"student_id": declared.get("student_id") or export.column(*IDS), **aliases(*map(export.optional, IDS))}
    skip = {"the trailer": _is_trailer(export)}
    if export.find("Course Prefix", "Course Number", "Grade"):
        columns = ids | _of_course(export) | _rest(loader, export, (CREDITS,)) | declared
        loader.load(export, "enrollments", columns, skip=skip)
    else:
        export.header("Cohort")
        loader.load(export, "students", ids | _rest(loader, export, ()) | declared, skip=skip)
    if export.find(RECORD_TYPE):
        _check_trailer(loader, export)


def as_table(connection: sql.Connection, file: File) -> Export:
    """The file without a submission's trailer."""
    export = open_export(connection, file, ReadOptions(trailer=TRAILER))
    return replace(export, relation=f"(FROM {export.relation} AS export WHERE ({_is_trailer(export)}) IS NOT TRUE)")


def _is_trailer(export: Export) -> str:
    return f"{export.optional(RECORD_TYPE)} = '{TRAILER}'"


def _check_trailer(loader: Loader, export: Export) -> None:
    """A submission ends with a count of its records. A spreadsheet pads that line to the table's width."""
    load = loader.contents.pieces[-1].load
    found = load.rows - sum(load.skipped.values()) + FRAMING_RECORDS
    count = f"SELECT max({export.column(export.columns[1])}) FROM {export.relation} AS export"
    with readable(export.path):
        stated = sql.scalar(loader.connection, f"{count} WHERE {_is_trailer(export)}")
    if stated is None and export.rejects:
        tail = open_text(loader.connection, loader.file, loader.reading).tail
        unpadded = re.search(rf'^"?{TRAILER}\W+(\d+)', tail, re.MULTILINE)
        stated = unpadded[1] if unpadded else None
    if stated is None:
        raise BadInput(f"{export.path}: the trailer record {TRAILER} is missing, as if cut short. Export it again.")
    if stated.lstrip("0") != str(found):
        raise BadInput(f"{export.path}: has {found:,} records, but its trailer gives another count. Export it again.")


def _of_course(export: Export) -> dict[str, str]:
    year, prefix, number, credits = map(export.column, ["Academic Year", "Course Prefix", "Course Number", CREDITS])
    season = export.column("Academic Term", "Term")
    calendar_year = f"try_cast(left({year}, 4) AS INTEGER) + (lower({season}) <> 'fall')::INTEGER"
    return {
        "term": term_codes.label(calendar_year, season),
        "course": f"upper({prefix}) || ' ' || regexp_replace({number}, '\\.0$', '')",
        "credits": credits,
        "subject": f"upper({prefix})",
    }


def _rest(loader: Loader, export: Export, used: tuple[str, ...]) -> dict[str, str]:
    taken = {export.find(name) for name in used}
    listed = [header for header in export.columns if LISTED.fullmatch(letters(header)) and header not in taken]
    columns = loader.attributes(export, listed)
    for name in ("Retention", "Persistence"):
        if (header := export.find(name)) in columns:
            columns[header] = f"coalesce({sql.lookup(f'lower({columns[header]})', FLAGS)}, {columns[header]})"
    if (header := export.find("Institution ID")) in columns:
        columns[header] = f"lpad({columns[header]}, 8, '0')"
    names = {export.find(name): name for name in CASE_VARIES} | {export.find("Disability Status"): "disability"}
    return {names.get(header, header): cell for header, cell in columns.items()}


def combine(stage: Stage, loaded: LoadedSource) -> None:
    """Keep one enrollment for each course, list the courses, and spell each label one way."""
    if "enrollments" in stage:
        alike = "student_id, term, course"
        stage.keep_first("enrollments", "a lab or further section of the same course", alike, "credits DESC, grade")
        offered = f"SELECT DISTINCT course, subject, NULL::INTEGER AS _load FROM {stage['enrollments']}"
        stage.put("courses", offered)
        stage.put("enrollments", f"SELECT * EXCLUDE (subject) FROM {stage['enrollments']}")
    for column in CASE_VARIES:
        if spelled := [f"SELECT {sql.name(column)} AS old FROM {stage[table]}" for table in stage.having(column)]:
            # By a fixed rule: were it the commonest spelling, one student could change what a release shows.
            stage.rename(column, f"SELECT old, upper(old) AS new FROM ({' UNION ALL '.join(spelled)})")
    stage.describe_students("enrollments", OF_STUDENT, "term")
    if "students" in stage:
        _list_degrees(stage)


def _list_degrees(stage: Stage) -> None:
    """The cohort file gives only the academic year of a credential, so it is dated at that year's end. 0 means none."""
    selects = []
    for degree, headers in CREDENTIALS.items():
        found = (sql.find_column(header, stage.columns("students")) for header in headers)
        if columns := [f"nullif(try_cast({sql.name(column)} AS INTEGER), 0)" for column in found if column]:
            years = f"coalesce({', '.join(columns)})"
            term = term_codes.label(f"try_cast(left(Cohort, 4) AS INTEGER) + {years}", "'Summer'")
            selects.append(
                f"SELECT student_id, {term} AS term, {sql.text(degree)} AS degree FROM {stage['students']} "
                f"WHERE {years} > 0 AND {term} IS NOT NULL"
            )
    if selects:
        stage.derive("degrees", " UNION ALL ".join(selects))


FORMAT = Format(
    "A file of the Postsecondary Data Partnership",
    read,
    combine,
    signs=(("Cohort", "Cohort Term", "Institution ID"),),
    grades="pdp",
    revision=3,
    combine_revision=2,
    as_table=as_table,
)
