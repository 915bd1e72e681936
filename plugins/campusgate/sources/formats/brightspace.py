"""Brightspace Data Sets, full and differential. Each file is one data set, told by its columns."""

from campusgate.errors import BadInput
from campusgate.sources.formats import Format
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loader import Loader
from campusgate.sources.reader import Export
from campusgate.warehouse import sql
from campusgate.warehouse.schema import UNNAMED

# data set: (its key, the further columns that tell a file of it, the other columns that are read)
RECORDS = {
    "users": ("UserId", "UserName OrgDefinedId", "ExternalEmail"),
    "roles": ("RoleId", "RoleName ShowInGrades", ""),
    "units": ("OrgUnitId", "Organization Type Code", "OrgUnitTypeId StartDate EndDate"),
    "parents": ("OrgUnitId ParentOrgUnitId", "", "DateDeleted"),
    "enrollments": ("OrgUnitId UserId", "RoleName EnrollmentDate", "RoleId"),
    "changes": ("LogId", "OrgUnitId UserId RoleId Action EnrollmentDate", ""),
    "items": ("GradeObjectId", "TypeName Name", "GradeObjectTypeId"),
    "results": (
        "GradeObjectId OrgUnitId UserId",
        "PointsNumerator PointsDenominator",
        "WeightedNumerator WeightedDenominator IsExempt",
    ),
    "content": ("ContentObjectId", "OrgUnitId ContentObjectType", ""),
}
VERSIONING = ["Version", "LastModified", "IsDeleted"]
TYPES = {f"{kind}{part}": "DOUBLE" for kind in ("Points", "Weighted") for part in ("Numerator", "Denominator")}
TYPES |= dict.fromkeys(["StartDate", "EndDate", "EnrollmentDate", "LastModified"], "TIMESTAMP")
# activity type: the columns of the event's id, its item and its time
EVENTS = {
    "forum": ("PostId", "TopicId", "DatePosted"),
    "quiz": ("AttemptId", "QuizId", "TimeStarted"),
    "page": ("ContentObjectId", "ContentObjectId", "LastVisited"),
}
OF_CONTENT = "content:"  # Content User Progress names no course, so the topic stands in until it is looked up.
COURSE_OFFERING = "(OrgUnitTypeId = '3' OR lower(Type) = 'course offering')"
# The numbers of Brightspace's types of grade object, for exports that give only their names.
GRADE_TYPES = {"numeric": 1, "passfail": 2, "selectbox": 3, "finalcalculated": 7, "finaladjusted": 8}
STUDENT_ROLE = "student|learner"
OTHER_ROLE = "demo|test|view|assistant|staff|instructor|teacher|advis|support|service"


def read(loader: Loader) -> None:
    """Load one file of one data set. Names, comments and the text of posts are never read."""
    export = loader.open(decimal="none", lenient=True)
    for kind, columns in EVENTS.items():
        if all(map(export.find, ["UserId", *columns])):
            _read_events(loader, export, kind)
            return
    for name, (key, telling, _) in RECORDS.items():
        # A data set's log, such as Grade Objects Log, has its columns too.
        is_log = bool(export.find("LogId")) and key != "LogId"
        if not is_log and all(map(export.find, f"{key} {telling}".split())):
            if name == "results":  # The only one with fractions, which a spreadsheet may have given commas.
                export = loader.open(lenient=True)
            columns_read = {column: export.optional(column) for column in _columns(name)}
            columns_read["Version"] = export.optional("Version", "RowVersion")
            faults = {f"{column} is empty": f"{export.column(column)} IS NULL" for column in key.split()}
            loader.load(export, f"brightspace_{name}", columns_read, faults=faults, types=TYPES)
            return
    loader.pass_over(export, "a data set that is not needed")


def _columns(name: str) -> list[str]:
    return [*" ".join(RECORDS[name]).split(), *VERSIONING]


def _is_true(cell: str) -> str:
    return f"(lower({cell}) IN ('true', '1')) IS TRUE"


def _read_events(loader: Loader, export: Export, kind: str) -> None:
    """Content User Progress holds only each student's latest visit, so each new time is one more event."""
    own_id, item, time = map(export.column, EVENTS[kind])
    user = export.column("UserId")
    deleted = _is_true(export.optional("IsDeleted"))
    skip = {"deleted": deleted}
    if kind == "page":
        course = f"'{OF_CONTENT}' || {item}"
        event = f"concat_ws(' ', 'page', {own_id}, {user}, try_cast({time} AS TIMESTAMP))"
        skip["never visited"] = f"{time} IS NULL"
    else:
        course = export.column("OrgUnitId")
        event = f"'{kind} ' || {own_id}"
    columns = {
        "student_id": user,
        "course": course,
        "time": time,
        "item": f"'{kind} ' || {item}",
        "activity_type": sql.text(kind),
        "_event": event,
        "_voids": f"CASE WHEN {deleted} THEN {event} END",
    }
    loader.load(export, "activity", columns, skip=skip, clock="iso")


def combine(stage: Stage, loaded: LoadedSource) -> None:
    """Keep each record's latest version, and join the data sets into canonical tables."""
    # First, since an opt-out may name an id that has since been changed.
    others = "unnest([UserName, OrgDefinedId, ExternalEmail])"
    ids = f"SELECT UserId AS student_id, {others} AS alias FROM {_table(stage, 'users')}"
    stage.add("aliases", f"FROM ({ids}) WHERE alias IS NOT NULL")
    _doubt_withdrawals(stage)
    latest = "try_cast(Version AS BIGINT) DESC, try_cast(LastModified AS TIMESTAMP) DESC"
    for name, (key, _, _) in RECORDS.items():
        order = "try_cast(EnrollmentDate AS TIMESTAMP) DESC" if name == "enrollments" else latest
        stage.keep_first(f"brightspace_{name}", "replaced by a later version", ", ".join(key.split()), order)
    _place_content(stage)
    gone = f"SELECT OrgUnitId FROM {_table(stage, 'units')} WHERE {_is_true('IsDeleted')}"
    stage.skip("activity", "in a deleted course", f"course IN ({gone})")
    for name in ("units", "items", "results"):
        stage.skip(f"brightspace_{name}", "deleted", _is_true("IsDeleted"))
    if "brightspace_enrollments" in stage:
        _enrol(stage, loaded)
        _grade(stage)
        _settle_withdrawals(stage, loaded)
    elif {"brightspace_results", "brightspace_changes"} & stage.tables:
        raise _missing(loaded, "User Enrollments", "who is a student of each course")
    _name_courses(stage, loaded)
    _name_students(stage, loaded)


def _table(stage: Stage, name: str) -> str:
    return stage.or_empty(f"brightspace_{name}", *_columns(name))


def _missing(loaded: LoadedSource, data_set: str, purpose: str) -> BadInput:
    return BadInput(f"{loaded.source.path}: add the data set {data_set}, which says {purpose}.")


def _doubt_withdrawals(stage: Stage) -> None:
    if "brightspace_enrollments" in stage and "brightspace_changes" not in stage:
        files = sql.scalar(stage.connection, f"SELECT count(DISTINCT _load) FROM {stage['brightspace_enrollments']}")
        if files > 1:
            stage.doubts.append(
                "Brightspace's User Enrollments does not show who has left since an earlier file. Add the data set "
                "Enrollments and Withdrawals."
            )


def _place_content(stage: Stage) -> None:
    content = f"SELECT '{OF_CONTENT}' || ContentObjectId AS old, OrgUnitId AS new FROM {_table(stage, 'content')}"
    modules = f"SELECT old FROM ({content} WHERE lower(ContentObjectType) = 'module')"
    stage.skip("activity", "a module, whose topics count", f"course IN ({modules})")
    stage.rename("course", content)
    stage.quarantine("activity", "the topic is not in Content Objects", f"starts_with(course, '{OF_CONTENT}')")


def _enrol(stage: Stage, loaded: LoadedSource) -> None:
    """A student's last enrolment or withdrawal in a course offering says whether they stayed."""
    if "brightspace_units" not in stage:
        raise _missing(loaded, "Organizational Units", "which enrolments are in courses")
    offerings = f"(FROM {stage['brightspace_units']} WHERE {COURSE_OFFERING})"
    _mark_student_roles(stage)
    shown = "UserId, OrgUnitId, try_cast(EnrollmentDate AS TIMESTAMP) AS changed, _load, _row"
    by_name = f"RoleName IN (SELECT RoleName FROM {stage['student_roles']})"
    current = stage["brightspace_enrollments"]
    stage.put("listed", f"SELECT {shown}, false AS has_left, {by_name} AS is_student FROM {current}")
    if not sql.scalar(stage.connection, f"SELECT bool_or(is_student) FROM {stage['listed']}"):
        raise _missing(loaded, "Role Details", "which roles are students'")
    if "brightspace_changes" in stage:
        by_id = f"RoleId IN (SELECT RoleId FROM {stage['student_roles']})"
        has_left = "regexp_matches(lower(Action), '^(unenrol|withdr)')"
        changes = stage["brightspace_changes"]
        stage.add("listed", f"SELECT {shown}, {has_left} AS has_left, {by_id} AS is_student FROM {changes}")
    stage.skip("listed", "not in a course offering", f"OrgUnitId NOT IN (SELECT OrgUnitId FROM {offerings})")
    stage.keep_first("listed", "replaced by a later version", "UserId, OrgUnitId", "changed DESC, has_left")
    staff = f"FROM {stage['listed']} WHERE is_student IS NOT TRUE AND UserId = student_id AND OrgUnitId = course"
    stage.skip("activity", "staff", f"EXISTS ({staff})")
    stage.skip("listed", "staff", "is_student IS NOT TRUE")
    starts = f"SELECT try_cast(StartDate AS TIMESTAMP) FROM {offerings} AS unit WHERE unit.OrgUnitId = own.OrgUnitId"
    stage.skip("listed", "never taken up", f"has_left AND changed < ({starts})")
    # Clearing a class list after the course has ended is no withdrawal.
    withdrew = "has_left AND (changed > try_cast(EndDate AS TIMESTAMP)) IS NOT TRUE"
    stage.put(
        "enrollments",
        f"""SELECT UserId AS student_id, {sql.text(UNNAMED)} AS term, OrgUnitId AS course, {withdrew} AS withdrew,
                   own._load, own._row
            FROM {stage["listed"]} AS own JOIN {offerings} USING (OrgUnitId)""",
    )


def _mark_student_roles(stage: Stage) -> None:
    """Each institution names its own roles. Role Details says which are graded; without it, the name must tell."""
    if "brightspace_roles" in stage:
        roles = f"{stage['brightspace_roles']} WHERE {_is_true('ShowInGrades')}"
    else:
        roles = f"{stage['brightspace_enrollments']} WHERE regexp_matches(lower(RoleName), '{STUDENT_ROLE}')"
    others = f"regexp_matches(lower(RoleName), '\\b({OTHER_ROLE})')"
    stage.put("student_roles", f"SELECT DISTINCT RoleId, RoleName FROM {roles} AND NOT {others}")


def _percentage(kind: str) -> str:
    return f"round(100 * try_cast({kind}Numerator AS DOUBLE) / nullif(try_cast({kind}Denominator AS DOUBLE), 0), 2)"


def _grade(stage: Stage) -> None:
    """The adjusted final grade overrules the calculated one. A student who withdrew has no score."""
    named = sql.lookup("regexp_replace(lower(TypeName), '\\W|grade', '', 'g')", GRADE_TYPES)
    graded = f"""
        SELECT UserId AS student_id, OrgUnitId AS course, GradeObjectId, Name,
               coalesce(GradeObjectTypeId, {named}) AS type,
               {_percentage("Points")} AS points, {_percentage("Weighted")} AS weighted
        FROM {_table(stage, "results")} JOIN {_table(stage, "items")} USING (GradeObjectId)
        WHERE NOT {_is_true("IsExempt")}"""
    totals = f"""
        SELECT student_id, course, arg_max(coalesce(weighted, points), type) AS total
        FROM ({graded}) WHERE type IN ('7', '8') GROUP BY ALL"""
    stage.derive(
        "assessments",
        f"""SELECT student_id, term, course, concat(Name, ' (', GradeObjectId, ')') AS assessment, points AS score
            FROM {stage["enrollments"]} JOIN ({graded}) USING (student_id, course)
            WHERE type IN ('1', '2', '3') AND points IS NOT NULL""",
    )
    stage.put(
        "enrollments",
        f"""SELECT own.*, CASE WHEN NOT withdrew THEN total END AS score
            FROM {stage["enrollments"]} AS own LEFT JOIN ({totals}) USING (student_id, course)""",
    )
    if "brightspace_results" in stage:
        stage.expect_values("enrollments", ["score"], "Add Grade Objects, and export once final grades are calculated.")


def _settle_withdrawals(stage: Stage, loaded: LoadedSource) -> None:
    """Only Enrollments and Withdrawals says who withdrew. As under any scale of grades, they have not passed."""
    if "brightspace_changes" not in stage:
        stage.put("enrollments", f"SELECT * EXCLUDE (withdrew) FROM {stage['enrollments']}")
    elif loaded.source.grades:
        stage.put("enrollments", f"SELECT *, CASE WHEN withdrew THEN false END AS passed FROM {stage['enrollments']}")


def _name_courses(stage: Stage, loaded: LoadedSource) -> None:
    """By their codes where those tell them apart, and in the semester that is their parent."""
    units = _table(stage, "units")
    semesters = f"""
        SELECT link.OrgUnitId, min(coalesce(parent.Code, parent.OrgUnitId)) AS term
        FROM {_table(stage, "parents")} AS link JOIN {units} AS parent ON parent.OrgUnitId = ParentOrgUnitId
        WHERE DateDeleted IS NULL AND lower(parent.Type) IN ('semester', 'term') GROUP BY 1"""
    names = f"""
        SELECT OrgUnitId, term, CASE WHEN count(*) OVER (PARTITION BY Code, term) = 1 THEN Code END AS code
        FROM {units} LEFT JOIN ({semesters}) USING (OrgUnitId) WHERE {COURSE_OFFERING}"""
    source = loaded.source
    declared = sql.text(source.term) if source.term else "NULL"
    semester = "NULL" if source.terms.dates else "names.term"
    for table in {"activity", "enrollments", "assessments"} & stage.tables:
        stage.connection.execute(f"""
            UPDATE {stage[table]} AS own SET
                course = coalesce({sql.lookup("own.course", source.courses)}, names.code, own.course),
                term = coalesce({declared}, {semester}, own.term)
            FROM ({names}) AS names WHERE names.OrgUnitId = own.course""")


def _name_students(stage: Stage, loaded: LoadedSource) -> None:
    """By the id that the institution gave them, where Users was exported."""
    (wanted, *_) = loaded.source.columns.get("student_id", ["UserId" if loaded.source.ids else "OrgDefinedId"])
    column = sql.require_column(wanted, ["UserId", "OrgDefinedId", "UserName", "ExternalEmail"], "sources: columns")
    users = _table(stage, "users")
    if column != "UserId" and sql.scalar(stage.connection, f"SELECT count({column}) FROM {users}"):
        renamed = f"SELECT student_id AS old, coalesce({column}, 'brightspace:' || student_id) AS new"
        stage.rename(
            "student_id", f"{renamed} FROM {stage.values('student_id')} LEFT JOIN {users} ON UserId = student_id"
        )


FORMAT = Format(
    "Brightspace Data Sets",
    read,
    combine,
    signs=(
        *(tuple(f"{key} {telling}".split()) for key, telling, _ in RECORDS.values() if key != "UserId"),
        ("UserId", "OrgDefinedId", "SignupDate"),  # The Advanced Data Sets, which are plain tables, name users too.
        *(("UserId", *columns) for columns in EVENTS.values()),
    ),
    accumulates=True,
)
