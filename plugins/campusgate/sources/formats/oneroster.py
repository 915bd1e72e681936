"""OneRoster 1.1 and 1.2 in CSV: bulk sets and the deltas after them, each a folder or a zip."""

import re
from dataclasses import replace
from pathlib import Path

from campusgate.errors import BadInput
from campusgate.sources.formats import Format
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loader import Loader
from campusgate.sources.reader import read_whole
from campusgate.warehouse import sql

RACES = {
    "americanIndianOrAlaskaNative": "American Indian or Alaska Native",
    "asian": "Asian",
    "blackOrAfricanAmerican": "Black or African American",
    "nativeHawaiianOrOtherPacificIslander": "Native Hawaiian or Other Pacific Islander",
    "white": "White",
}
# Names and passwords are never read.
USED = {
    "users": ["role", "identifier", "username", "email", "grades", "userIds", "userMasterIdentifier"],
    "roles": ["userSourcedId", "role"],
    "demographics": ["birthDate", "sex", *RACES, "demographicRaceTwoOrMoreRaces", "hispanicOrLatinoEthnicity"],
    "enrollments": ["classSourcedId", "userSourcedId", "role", "beginDate", "endDate"],
    "classes": ["courseSourcedId", "classCode", "termSourcedIds"],
    "courses": ["courseCode", "title"],
    "academicsessions": ["title", "type", "startDate", "endDate"],
    "lineitems": ["classSourcedId", "resultValueMax", "dueDate"],
    "results": ["lineItemSourcedId", "studentSourcedId", "scoreStatus", "score"],
}
TYPES = dict.fromkeys(["score", "resultValueMax"], "DOUBLE")
TYPES |= dict.fromkeys(["beginDate", "startDate", "endDate", "dueDate", "dateLastModified"], "TIMESTAMP")
LISTED = r"\{[^}]*\}|[^,{}\s][^,{}]*"  # an item in braces may hold commas, as a directory's names do
USER_ID = r"^\{?(?:[^:]*:)?\s*(.*?)\s*\}?$"  # one item of `userIds`, as in {LDAP:kim},{LTI:41}
DELETED = "lower(status) IN ('tobedeleted', 'inactive')"


def read(loader: Loader) -> None:
    """Load the files of one OneRoster set."""
    files = {file.stem: file for file in loader.files}
    if "manifest" not in files:
        raise BadInput(f"{loader.file.place.parent}: manifest.csv is missing. It says which files are deltas.")
    manifest = read_whole(loader.connection, files["manifest"], "manifest", replace(loader.reading, lenient=True))
    pairs = (
        f"SELECT lower({manifest.column('propertyName')}), lower({manifest.column('value')}) FROM manifest AS export"
    )
    modes = dict(loader.connection.execute(pairs).fetchall())
    for name in USED:
        mode = modes.get(f"file.{name}", "absent")
        if name not in files and mode != "absent":
            loader.contents.marks.append(name)
        elif name in files:
            # Lists share a cell, joined by commas, so only scores are numbers.
            export = loader.open(
                files[name], decimal=loader.source.decimal if name in {"results", "lineitems"} else "none"
            )
            id = export.column("sourcedId", *(["userSourcedId"] if name == "demographics" else []))
            columns = {column: export.optional(column) for column in [*USED[name], "status", "dateLastModified"]}
            columns |= {"id": id, "bulk": str(mode != "delta")}
            loader.load(export, f"roster_{name}", columns, faults={"sourcedId is empty": f"{id} IS NULL"}, types=TYPES)
            if name == "users":
                extensions = [header for header in export.columns if header.casefold().startswith("metadata")]
                loader.keep_ids(export, id, extensions)


def combine(stage: Stage, loaded: LoadedSource) -> None:
    """Join the sets' records into canonical tables, and note every id that a user has had."""
    # First, since an opt-out may name an id that has since been changed.
    users = _table(stage, "users")
    items = f"regexp_extract_all(userIds, '{LISTED}')"
    listed = f"list_transform({items}, lambda item: regexp_extract(trim(item), '{USER_ID}', 1))"
    ids = f"list_concat([identifier, username, email, userMasterIdentifier], {listed})"
    stage.add("aliases", f"FROM (SELECT id AS student_id, unnest({ids}) AS alias FROM {users}) WHERE alias <> ''")
    for name in sorted({mark for staged in loaded.staged_files for mark in staged.contents.marks}):
        stage.doubts.append(f"A OneRoster manifest lists the file {name}.csv, which is not there.")
    tables = [f"roster_{name}" for name in USED if f"roster_{name}" in stage]
    _doubt_order(stage, loaded, tables)
    for table in tables:
        stage.skip(table, "replaced by a later bulk set", f"_load < (SELECT max(_load) FROM {stage[table]} WHERE bulk)")
        stage.keep_first(
            table, "replaced by a later version", "id", "bulk, try_cast(dateLastModified AS TIMESTAMP) DESC"
        )
    for table, column in {"users": "userSourcedId", "classes": "classSourcedId"}.items():
        gone = f"SELECT id FROM {_table(stage, table)} WHERE {DELETED}"
        stage.skip("roster_enrollments", "its user or class is deleted", f"{column} IN ({gone})")
    for table in tables:
        stage.skip(table, "deleted", DELETED)
    stage.skip("roster_enrollments", "staff", "lower(role) <> 'student'")
    if "roster_enrollments" in stage:
        _enrol(stage)
    _describe(stage)
    _name_students(stage, loaded)


def _doubt_order(stage: Stage, loaded: LoadedSource, tables: list[str]) -> None:
    """A bulk set holds no date, so only its name says that it is the latest."""
    counts = (f"SELECT count(DISTINCT _load) FROM {stage[table]} WHERE bulk" for table in tables)
    dated = all(re.search(r"20\d\d-?(0[1-9]|1[0-2])", "/".join(Path(min(e.inputs)).parts[-2:])) for e in loaded.entries)
    if not dated and any(sql.scalar(stage.connection, count) > 1 for count in counts):
        stage.doubts.append(
            "Of several OneRoster bulk sets, only the last by name was used. Name them by date, as in 2025-02-03, "
            "or give each school's set a source of its own."
        )


def _table(stage: Stage, name: str) -> str:
    return stage.or_empty(f"roster_{name}", "id", "status", *USED[name])


def _enrol(stage: Stage) -> None:
    classes = _table(stage, "classes")
    stage.quarantine("roster_enrollments", "the user or role is empty", "userSourcedId || role IS NULL")
    termed = f"SELECT id FROM {classes} WHERE termSourcedIds IS NOT NULL"
    stage.quarantine(
        "roster_enrollments", "the class or its term is unknown", f"classSourcedId IN ({termed}) IS NOT TRUE"
    )
    has_results = sql.scalar(stage.connection, f"SELECT count(*) FROM {_table(stage, 'results')}")
    items = f"SELECT id FROM {_table(stage, 'lineitems')}"
    stage.skip("roster_results", "its line item is deleted or unknown", f"lineItemSourcedId IN ({items}) IS NOT TRUE")
    graded = f"""
        SELECT studentSourcedId AS userSourcedId, classSourcedId, lineItemSourcedId, got, most,
               try_cast(dueDate AS DATE) AS due
        FROM (SELECT *, try_cast(score AS DOUBLE) AS got FROM {_table(stage, "results")}) AS results
        JOIN (SELECT *, try_cast(resultValueMax AS DOUBLE) AS most FROM {_table(stage, "lineitems")}) AS items
            ON items.id = lineItemSourcedId
        WHERE lower(scoreStatus) = 'fully graded' AND got + most IS NOT NULL"""
    stage.put("attended", _terms_attended(stage))
    # A result counts in one of the student's terms: that in which it was due, or else the last.
    stage.put(
        "graded",
        f"""SELECT userSourcedId, classSourcedId, term_id, lineItemSourcedId, got, most
            FROM ({graded}) JOIN {stage["attended"]} USING (userSourcedId, classSourcedId)
            QUALIFY dense_rank() OVER (
                PARTITION BY userSourcedId, classSourcedId, lineItemSourcedId
                ORDER BY greatest(starts - due, due - ends, 0), starts DESC, term_id DESC, _load, _row) = 1""",
    )
    scores = f"""
        SELECT userSourcedId, classSourcedId, term_id, round(100 * sum(got) / nullif(sum(most), 0), 2) AS score
        FROM {stage["graded"]} GROUP BY ALL"""
    titled = f"(FROM {_table(stage, 'academicsessions')} QUALIFY count(*) OVER (PARTITION BY title) = 1)"
    stage.put(
        "enrollments",
        f"""SELECT userSourcedId AS student_id, coalesce(terms.title, term_id) AS term, score,
                   coalesce(courseCode, courses.title, classCode, classes.id) AS course, classSourcedId, term_id,
                   CASE WHEN is_first THEN own._load END AS _load, own._row
            FROM {stage["attended"]} AS own
            LEFT JOIN ({scores}) USING (userSourcedId, classSourcedId, term_id)
            JOIN {classes} AS classes ON classes.id = classSourcedId
            LEFT JOIN {_table(stage, "courses")} AS courses ON courses.id = courseSourcedId
            LEFT JOIN {titled} AS terms ON terms.id = term_id""",
    )
    stage.derive(
        "assessments",
        f"""SELECT DISTINCT student_id, term, course, lineItemSourcedId AS assessment,
                   round(100 * got / nullif(most, 0), 2) AS score
            FROM {stage["enrollments"]} AS own JOIN {stage["graded"]} AS graded USING (classSourcedId, term_id)
            WHERE userSourcedId = student_id""",
    )
    stage.put("enrollments", f"SELECT * EXCLUDE (classSourcedId, term_id) FROM {stage['enrollments']}")
    if has_results:
        stage.expect_values("enrollments", ["score"], "Only fully graded results with their lineItems.csv count.")
    stage.keep_first("enrollments", "a further class of the same course", "student_id, term, course", "score DESC")


def _terms_attended(stage: Stage) -> str:
    """SQL for each enrolment in each of its class's terms that its dates overlap, or failing that in the nearest.

    A class may list its year and its grading periods beside its terms. An input row is counted once, as `is_first`.
    """
    listed = f"""
        SELECT DISTINCT id AS classSourcedId, trim(unnest(string_split(termSourcedIds, ','))) AS term_id
        FROM {_table(stage, "classes")}"""
    terms = f"""
        SELECT classSourcedId, term_id, try_cast(startDate AS DATE) AS starts, try_cast(endDate AS DATE) AS ends
        FROM ({listed}) LEFT JOIN {_table(stage, "academicsessions")} AS sessions ON sessions.id = term_id
        QUALIFY rank() OVER (PARTITION BY classSourcedId ORDER BY term_id = '', sessions.id IS NULL,
            CASE lower(type) WHEN 'schoolyear' THEN 1 WHEN 'gradingperiod' THEN 2 ELSE 0 END) = 1"""
    # End dates are exclusive. A date that is not given sets no bound.
    days_apart = "greatest(starts - try_cast(endDate AS DATE) + 1, try_cast(beginDate AS DATE) - ends + 1, 0)"
    overlapping = f"""
        SELECT userSourcedId, classSourcedId, term_id, starts, ends, _load, _row
        FROM {stage["roster_enrollments"]} JOIN ({terms}) USING (classSourcedId)
        QUALIFY rank() OVER (PARTITION BY _load, _row ORDER BY {days_apart}) = 1"""
    turn = "row_number() OVER (PARTITION BY _load, _row ORDER BY starts, term_id)"
    return f"SELECT *, {turn} = 1 AS is_first FROM ({overlapping})"


def _describe(stage: Stage) -> None:
    """1.1 gives a user's role in users.csv, and 1.2 in roles.csv."""
    students = f"""
        SELECT id FROM {_table(stage, "users")} WHERE lower(role) = 'student'
        UNION SELECT userSourcedId FROM {_table(stage, "roles")} SEMI JOIN {_table(stage, "users")} AS users
            ON users.id = userSourcedId WHERE lower(role) = 'student'
        UNION SELECT student_id FROM {stage.or_empty("enrollments", "student_id")}"""
    stage.put("enrolled", students)
    for table in ("roster_users", "roster_demographics"):
        stage.skip(table, "not a student", f"id NOT IN (FROM {stage['enrolled']})")
    flags = {column: f"lower({column}) = 'true'" for column in USED["demographics"]}
    several = f"{flags['demographicRaceTwoOrMoreRaces']} OR {' + '.join(f'(({flags[race]}) IS TRUE)::INT' for race in RACES)} > 1"  # noqa: E501
    single = " ".join(f"WHEN {flags[race]} THEN '{name}'" for race, name in RACES.items())
    ethnicity = sql.lookup("lower(hispanicOrLatinoEthnicity)", {"true": "Hispanic", "false": "Not Hispanic"})
    stage.put(
        "students",
        f"""SELECT id AS student_id, lower(sex) AS gender, CASE WHEN {several} THEN 'Two or more races' {single} END
                AS race, {ethnicity} AS ethnicity, birthDate AS birth_date, grades AS year_level,
                NULL::INTEGER AS _load, NULL::BIGINT AS _row
            FROM {stage["enrolled"]} LEFT JOIN {_table(stage, "demographics")} USING (id)
            LEFT JOIN {_table(stage, "users")} USING (id)""",
    )


def _name_students(stage: Stage, loaded: LoadedSource) -> None:
    users = _table(stage, "users")
    for wanted in loaded.source.columns.get("student_id", []):
        column = sql.require_column(wanted, ["sourcedId", "identifier", "username", "email"], "sources: columns")
        if column != "sourcedId":
            stage.rename("student_id", f"SELECT id AS old, coalesce({column}, 'oneroster:' || id) AS new FROM {users}")


FORMAT = Format(
    "A OneRoster set",
    read,
    combine,
    signs=(("propertyName", "value"), ("sourcedId", "dateLastModified")),
    together=["manifest", *USED],
    revision=4,
    combine_revision=2,
)
