"""Canvas Data 2: snapshots and increments of its tables, as JSON Lines, CSV, TSV or Parquet."""

from datetime import timedelta
from functools import partial
from itertools import accumulate, pairwise

from campusgate.errors import BadInput
from campusgate.sources.activity_types import activity_type
from campusgate.sources.files import documents
from campusgate.sources.formats import Format
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loader import Loader
from campusgate.sources.reader import JSON_SUFFIXES, Export, open_text, readable
from campusgate.warehouse import sql
from campusgate.warehouse.schema import UNNAMED

# table: (the columns that are used, and sets of columns of which any tells a file of it)
USED: dict[str, tuple[str, list[str]]] = {
    "web_logs": (
        "timestamp user_id real_user_id course_id quiz_id discussion_id assignment_id url http_status "
        "web_application_controller web_application_action",
        ["timestamp url", "timestamp web_application_controller", "timestamp user_id"],
    ),
    "enrollments": ("user_id course_id type workflow_state", ["user_id course_id type"]),
    "scores": (
        "enrollment_id course_score current_score final_score override_score workflow_state",
        ["enrollment_id course_score"],
    ),
    "pseudonyms": (
        "user_id sis_user_id unique_id integration_id workflow_state",
        ["user_id unique_id", "user_id sis_user_id"],
    ),
    "communication_channels": ("user_id path", ["user_id path_type"]),
    "users": ("merged_into_user_id", ["sortable_name", "merged_into_user_id"]),
    "courses": ("course_code enrollment_term_id workflow_state", ["course_code"]),
    "enrollment_terms": ("sis_source_id term_code name workflow_state", ["term_code"]),
}
OF_TERMS = {"name", "sis_source_id", "start_at", "end_at", "workflow_state", "created_at", "updated_at"}
OF_TERMS |= {"sis_batch_id", "integration_id", "grading_period_group_id"}
TYPES = dict.fromkeys(["current_score", "final_score", "override_score"], "DOUBLE") | {"changed": "TIMESTAMP"}
RECORDS_SEEN = 500
LONGEST_GAP = timedelta(days=2)


def read(loader: Loader) -> None:
    """Load one file of a Canvas Data 2 table."""
    export, table = _open(loader)
    if table is None:
        loader.pass_over(export, "a table that is not needed")
    elif table == "web_logs":
        _read_requests(loader, export)
    else:
        columns = {name: export.optional(f"value.{name}", name) for name in USED[table][0].split()}
        if loader.file.suffix == ".tsv":
            # Canvas's TSV doubles a backslash, as in a Windows login. No id or code holds the tabs that it escapes too.
            columns = {name: rf"replace({cell}, '\\', '\')" for name, cell in columns.items()}
        version = {"id": _id(export), "changed": export.optional("meta.ts"), "action": export.optional("meta.action")}
        loader.load(
            export, f"canvas_{table}", columns | version, faults={"id is empty": f"{_id(export)} IS NULL"}, types=TYPES
        )


def _open(loader: Loader) -> tuple[Export, str | None]:
    """The client's file names do not tell the table, so its columns must."""
    file = loader.file
    if file.suffix not in JSON_SUFFIXES:
        opened = partial(loader.open, missing=("NULL", "\\N"), quoted=file.suffix != ".tsv")
        export = opened(decimal="none")
        values = {name.casefold().replace(" ", "_").removeprefix("value.") for name in export.columns}
        table = _table(loader, {name for name in values if name != "id" and "." not in name})
        # Only scores have fractions, which a spreadsheet may have given commas.
        return opened() if table == "scores" else export, table
    records = documents.records(file, open_text(loader.connection, file, loader.reading))
    some = f"(FROM {records} WHERE json_exists(json, '$.value') LIMIT {RECORDS_SEEN})"
    with readable(file):
        found = set(documents.keys(loader.connection, some, "$.value"))
        table = (
            _table(loader, found) if found or sql.scalar(loader.connection, f"SELECT count(*) FROM {records}") else None
        )
    names = ["key.id", "meta.ts", "meta.action", *(f"value.{name}" for name in USED.get(table or "", [""])[0].split())]
    return documents.picked(file, records, {name: f"$.{name}" for name in names}), table


def _table(loader: Loader, columns: set[str]) -> str | None:
    if not columns:  # deletions alone
        named = [segment.casefold().split(".")[0] for segment in loader.file.place.parts[-3:]]
        if table := next((name for name in reversed(named) if name in USED), None):
            return table
        raise BadInput(f"{loader.file}: its rows do not tell their table. Put it in a folder named after the table.")
    told = (table for table, (_, signs) in USED.items() if any(set(sign.split()) <= columns for sign in signs))
    is_terms = columns <= OF_TERMS and "name" in columns and columns & {"start_at", "end_at", "sis_source_id"}
    return next(told, "enrollment_terms" if is_terms else None)


def _id(export: Export) -> str:
    return export.column("key.id", "id")


def _read_requests(loader: Loader, export: Export) -> None:
    cell = {name: export.optional(f"value.{name}", name) for name in USED["web_logs"][0].split()}
    deleted = f"{export.optional('meta.action')} = 'D'"
    path = _before("?", cell["url"])
    thing = f"coalesce('quiz ' || {cell['quiz_id']}, 'discussion ' || {cell['discussion_id']}, 'assignment ' || {cell['assignment_id']})"  # noqa: E501
    loader.load(
        export.deriving(_word=_before("/", cell["web_application_controller"])),
        "activity",
        {
            "student_id": cell["user_id"],
            "course": cell["course_id"],
            "time": cell["timestamp"],  # meta.ts is when the row reached the data lake
            "item": f"coalesce({thing}, {path})",
            **activity_type("_word"),
            "_event": _id(export),
            "_voids": f"CASE WHEN {deleted} THEN {_id(export)} END",
        },
        skip={
            "a deletion": deleted,
            "made by no user": f"{cell['user_id']} IS NULL",
            "made by staff acting as the student": f"{cell['real_user_id']} <> {cell['user_id']}",
            "outside any course": f"{cell['course_id']} IS NULL",
            "a background call": f"{cell['web_application_action']} = 'ping' OR starts_with({cell['url']}, '/api/')",
            "a request that failed": f"try_cast({cell['http_status']} AS INTEGER) >= 400",
        },
        clock="iso",
    )


def _before(mark: str, text: str) -> str:
    return f"CASE WHEN contains({text}, '{mark}') THEN split_part({text}, '{mark}', 1) ELSE {text} END"


def combine(stage: Stage, loaded: LoadedSource) -> None:
    """Keep each record's latest version, and join the Canvas tables into canonical ones."""
    # First, since an opt-out may name a login that has since been changed or deleted.
    logins = _or_empty(stage, "pseudonyms")
    others = f"SELECT user_id AS student_id, unnest([sis_user_id, unique_id, integration_id]) AS alias FROM {logins}"
    addresses = f"SELECT user_id, path FROM {_or_empty(stage, 'communication_channels')}"
    stage.add("aliases", f"FROM ({others} UNION ALL {addresses}) WHERE alias IS NOT NULL")
    for table in (f"canvas_{name}" for name in USED):
        stage.keep_first(table, "replaced by a later version", "id", "try_cast(changed AS TIMESTAMP) DESC NULLS LAST")
    courses = _or_empty(stage, "courses")
    gone = f"SELECT id FROM {courses} WHERE action = 'D' OR workflow_state = 'deleted'"
    stage.skip("activity", "in a deleted course", f"course IN ({gone})")
    stage.skip("canvas_enrollments", "in a deleted course", f"course_id IN ({gone})")
    for table in (f"canvas_{name}" for name in USED if f"canvas_{name}" in stage):
        state = " OR workflow_state = 'deleted'" if "workflow_state" in stage.columns(table) else ""
        stage.skip(table, "deleted", f"action = 'D'{state}")
    if "canvas_enrollments" in stage:
        stage.expect_values("canvas_enrollments", ["workflow_state"], "Export it: it tells who has dropped a course.")
        _enrol(stage, loaded)
    _name_courses(stage, loaded)
    stage.rename("student_id", f"SELECT id AS old, merged_into_user_id AS new FROM {_or_empty(stage, 'users')}")
    _name_students(stage, loaded)
    alike = "student_id, term, course"
    stage.keep_first("enrollments", "a further section of the same course", alike, "withdrew, score DESC")
    if "enrollments" in stage and not sql.scalar(
        stage.connection, f"SELECT bool_or(withdrew) FROM {stage['enrollments']}"
    ):
        # An institution that deletes dropped enrolments would seem to have no withdrawals, against its registrar.
        stage.put("enrollments", f"SELECT * EXCLUDE (withdrew) FROM {stage['enrollments']}")
    if "canvas_scores" in stage:
        stage.expect_values("enrollments", ["score"], "Export `scores` again once work has been graded.")
    _note_gaps(stage, loaded)


def _or_empty(stage: Stage, table: str) -> str:
    return stage.or_empty(f"canvas_{table}", "id", "action", *USED[table][0].split())


def _enrol(stage: Stage, loaded: LoadedSource) -> None:
    listed = stage["canvas_enrollments"]
    # StudentViewEnrollment begins as a student's does, and is the Test Student.
    for rule, kind in {"the Test Student": "= 'StudentViewEnrollment'", "staff": "<> 'StudentEnrollment'"}.items():
        others = (
            f"SELECT user_id, course_id FROM {listed} WHERE type {kind} "
            f"EXCEPT SELECT user_id, course_id FROM {listed} WHERE type = 'StudentEnrollment'"
        )
        stage.skip("activity", rule, f"EXISTS (FROM ({others}) WHERE user_id = student_id AND course_id = course)")
        stage.skip("canvas_enrollments", rule, f"type {kind}")
    stage.skip("canvas_enrollments", "never taken up", "workflow_state IN ('invited', 'creation_pending', 'rejected')")
    stage.quarantine("canvas_enrollments", "the user, course or type is empty", "user_id || course_id || type IS NULL")
    stage.skip("canvas_scores", "not the course's total", "lower(course_score) NOT IN ('true', 't', '1') IS NOT FALSE")
    # The final score counts ungraded work as zero. Where nothing is graded, there is no current score.
    ungraded = "current_score IS NULL AND try_cast(final_score AS DOUBLE) = 0"
    total = f"try_cast(coalesce(override_score, CASE WHEN ({ungraded}) IS NOT TRUE THEN final_score END) AS DOUBLE)"
    passed = "CASE WHEN withdrew THEN false END AS passed," if loaded.source.grades else ""
    stage.put(
        "enrollments",
        f"""SELECT user_id AS student_id, {sql.text(UNNAMED)} AS term, course_id AS course,
                   workflow_state IS NOT DISTINCT FROM 'inactive' AS withdrew, {passed}
                   CASE WHEN NOT withdrew THEN total END AS score, _load, _row
            FROM {listed} LEFT JOIN (
                SELECT enrollment_id AS id, max({total}) AS total FROM {_or_empty(stage, "scores")} GROUP BY 1
            ) USING (id)""",
    )


def _name_courses(stage: Stage, loaded: LoadedSource) -> None:
    """By their codes and terms, where those tables were exported."""
    names = f"""
        SELECT listed.id, listed.course_code AS code,
               coalesce(terms.sis_source_id, terms.term_code, terms.name, listed.enrollment_term_id) AS term
        FROM {_or_empty(stage, "courses")} AS listed
        LEFT JOIN {_or_empty(stage, "enrollment_terms")} AS terms ON terms.id = listed.enrollment_term_id"""
    source, unnamed = loaded.source, sql.text(UNNAMED)
    for table in (table for table in ("activity", "enrollments") if table in stage):
        stage.connection.execute(f"""
            UPDATE {stage[table]} AS own SET
                course = coalesce({sql.lookup("own.course", source.courses)}, names.code, own.course),
                term = CASE WHEN own.term = {unnamed} AND {not (source.term or source.terms.dates)}
                            THEN coalesce(names.term, own.term) ELSE own.term END
            FROM ({names}) AS names WHERE names.id = own.course""")
    if source.term and "enrollments" in stage:
        stage.connection.execute(f"UPDATE {stage['enrollments']} SET term = {sql.text(source.term)}")


def _name_students(stage: Stage, loaded: LoadedSource) -> None:
    """By their SIS ids, where logins were exported. A user can have several logins."""
    logins = _or_empty(stage, "pseudonyms")
    keeps_own = loaded.source.ids or loaded.source.columns.get("student_id") == ["user_id"]
    if not keeps_own and sql.scalar(stage.connection, f"SELECT count(sis_user_id) FROM {logins}"):
        oldest = "arg_min(sis_user_id, try_cast(id AS BIGINT))"
        sis = f"SELECT user_id AS student_id, {oldest} AS sis FROM {logins} GROUP BY 1"
        renamed = "SELECT student_id AS old, coalesce(sis, 'canvas:' || student_id) AS new"
        stage.rename("student_id", f"{renamed} FROM {stage.values('student_id')} LEFT JOIN ({sis}) USING (student_id)")


def _note_gaps(stage: Stage, loaded: LoadedSource) -> None:
    """Canvas keeps requests for 30 days. Days that no export covers would pass for days on which nobody worked."""
    staged_tables = [staged.events for staged in loaded.staged_files if staged.events]
    spans = sorted(
        (staged_table.first, staged_table.last)
        for staged_table in staged_tables
        if staged_table.first and staged_table.last
    )
    for (_, end), (start, _) in pairwise(accumulate(spans, lambda so_far, span: (span[0], max(so_far[1], span[1])))):
        if start - end > LONGEST_GAP:
            stage.doubts.append(f"No Canvas export covers the days between {end:%Y-%m-%d} and {start:%Y-%m-%d}.")


FORMAT = Format("Canvas Data 2", read, combine, signs=(("key.id",), ("key", "value")), accumulates=True, revision=4)
