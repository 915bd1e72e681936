"""Who is who: id mappings, ids that a spreadsheet has respelled, and people who are not students."""

from collections.abc import Sequence

from campusgate.config import Source
from campusgate.config.source import IdMapping
from campusgate.errors import BadInput
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loader import ALIAS_SEPARATOR
from campusgate.sources.reader import ReadOptions, read_whole
from campusgate.sources.unread_ids import UNREAD_IDS
from campusgate.warehouse import sql
from campusgate.warehouse.schema import STUDENT_TABLES, UNNAMED
from campusgate.warehouse.snapshot import BOOKKEEPING, Match
from campusgate.warehouse.student_ids import comparable_id_sql

STAFF = "staff"


def label(source: Source) -> str:
    """What messages and reports call a source."""
    return source.path.name if source.path else f"the query for {source.table}"


def read_mapping(stage: Stage, ids: IdMapping) -> None:
    """Read a source's file of `ids` into the table `id_map`. An id that maps to two others is refused."""
    export = read_whole(stage.connection, ids.path, "mapping_file", ReadOptions(decimal="none"))
    pairs = f"SELECT DISTINCT {export.column(ids.own)} AS own, {export.column(ids.shared)} AS shared"
    stage.put("id_map", f"FROM ({pairs} FROM {export.relation} AS export) WHERE own NOTNULL AND shared NOTNULL")
    if twice := sql.scalar(stage.connection, f"SELECT count(*) - count(DISTINCT own) FROM {stage['id_map']}"):
        raise BadInput(f"{ids.path}: {twice:,} rows give a further {ids.shared!r} for one {ids.own!r}. Keep one each.")


def gather_aliases(stage: Stage, loaded: LoadedSource) -> None:
    """Collect the other ids that rows carry, and those of their unread columns, into the table `aliases`."""
    for table in set(stage.having("_aliases")) & set(stage.having("student_id")):
        split = f"unnest(string_split(_aliases, {ALIAS_SEPARATOR}))"
        stage.add("aliases", f"SELECT DISTINCT student_id, {split} AS alias FROM {stage[table]}")
    unread = [
        staged.file(staged_table, UNREAD_IDS)
        for staged in loaded.staged_files
        for staged_table in staged.contents.pieces
        if UNREAD_IDS in staged_table.notes
    ]
    if unread:
        stage.add("aliases", f"SELECT DISTINCT student_id, alias FROM {sql.parquet(unread)}")


def apply_mapping(stage: Stage, source: Source) -> None:
    """People whom the mapping lacks are skipped: under their own ids, they could be taken for others."""
    mapping, people = stage["id_map"], stage.values("student_id")
    found = respellings(people, f"(SELECT own AS student_id FROM {mapping})")
    stage.put("mapped", f"SELECT old, shared AS new FROM ({found}) JOIN {mapping} ON new = own")
    students = f"(FROM {people} WHERE student_id IN (SELECT old FROM {stage['mapped']}) OR {_not_staff(stage)})"
    _note_match(stage, source, "the id mapping", students, f"SELECT old FROM {stage['mapped']}")
    for table in stage.having("student_id"):
        stage.skip(table, "not in the id mapping", f"student_id NOT IN (SELECT old FROM {stage['mapped']})")
    stage.rename("student_id", f"FROM {stage['mapped']}")
    stage.add("aliases", f"SELECT shared AS student_id, own AS alias FROM {mapping}")


def respellings(ids: str, known: str) -> str:
    """SQL that pairs each of `ids` (`old`) with its exact or only loose match in `known` (`new`)."""
    return f"""
        SELECT student_id AS old, student_id AS new FROM {ids} SEMI JOIN {known} USING (student_id)
        UNION ALL
        SELECT student_id, new FROM (FROM {ids} ANTI JOIN {known} USING (student_id))
        JOIN (
            SELECT {comparable_id_sql("student_id")} AS loose, min(student_id) AS new
            FROM {known} GROUP BY 1 HAVING count(DISTINCT student_id) = 1
        ) ON loose = {comparable_id_sql("student_id")}"""


def restore_spellings(stages: Sequence[Stage]) -> None:
    """Give ids the spelling of the first table of students. One file may have been through a spreadsheet."""
    rosters = [stage[table] for table in ("students", "enrollments") for stage in stages if table in stage]
    for stage in stages if rosters else ():
        known = f"(SELECT student_id FROM {rosters[0]})"
        strangers = f"(FROM {stage.values('student_id')} ANTI JOIN {known} USING (student_id))"
        if sql.scalar(stage.connection, f"SELECT EXISTS {strangers}"):
            stage.rename("student_id", respellings(strangers, known))


def place_activity(whole: Stage, sources: Sequence[Source], from_lms: Sequence[int]) -> None:
    """File activity under its enrolment, and skip what an LMS logged of people who are not students."""
    if "activity" not in whole:
        return
    enrollments = whole.or_empty("enrollments", "student_id", "term", "course")
    fits = " AND ".join(
        f"(own.{name} = listed.{name} OR {sql.text(UNNAMED)} IN (own.{name}, listed.{name}))"
        for name in ("term", "course")
    )
    enrolled = f"EXISTS (FROM {enrollments} AS listed WHERE own.student_id = listed.student_id AND {fits})"
    whole.skip("activity", STAFF, f"_staff AND NOT {enrolled}")
    roster = "enrollments" if "enrollments" in whole else "students"
    for number in from_lms if roster in whole else ():
        own = f"_source = {number}"
        listed = enrolled if roster == "enrollments" else f"student_id IN (SELECT student_id FROM {whole[roster]})"
        if roster == "enrollments":
            _skip_other_courses(whole, own, fits)
        people = f"(SELECT DISTINCT student_id FROM {whole['activity']} WHERE {own})"
        _note_match(
            whole,
            sources[number],
            roster,
            people,
            f"SELECT student_id FROM {whole['activity']} AS own WHERE {own} AND {listed}",
        )
        whole.skip("activity", f"not in {roster}", f"{own} AND NOT {listed}")
    if "enrollments" in whole and any(_has_unnamed(whole, table) for table in ("activity", "enrollments")):
        _file_under_enrolments(whole, fits, enrolled)


def _has_unnamed(whole: Stage, table: str) -> bool:
    return sql.scalar(whole.connection, f"SELECT EXISTS (FROM {whole[table]} WHERE '{UNNAMED}' IN (term, course))")


def _file_under_enrolments(whole: Stage, fits: str, enrolled: str) -> None:
    enrollments = whole["enrollments"]
    whole.connection.execute(f"""
        UPDATE {whole["activity"]} AS kept SET term = found.term, course = found.course FROM (
            SELECT own.rowid AS id, min(listed.term) AS term, min(listed.course) AS course
            FROM {whole["activity"]} AS own
            JOIN {enrollments} AS listed ON own.student_id = listed.student_id AND {fits}
            GROUP BY 1 HAVING count(DISTINCT (listed.term, listed.course)) = 1
        ) AS found WHERE kept.rowid = found.id""")
    placed = f"(student_id, term, course) IN (SELECT student_id, term, course FROM {enrollments})"
    unplaced = f"{sql.text(UNNAMED)} IN (term, course) AND {enrolled} AND NOT {placed}"
    whole.quarantine(
        "activity", "several enrolments fit: give the source a `course`, a `term` or `terms.dates`", unplaced
    )


def note_overlaps(whole: Stage, stages: Sequence[Stage], sources: Sequence[Source]) -> None:
    """Files that each describe students should describe the same ones, or else quite different things."""
    described = [(stage, source) for stage, source in zip(stages, sources, strict=True) if "students" in stage]
    for stage, source in described[1:]:
        first, first_source = described[0]
        if not _are_alike(stage, first):
            people = f"(SELECT DISTINCT student_id FROM {stage['students']})"
            _note_match(whole, source, label(first_source), people, f"SELECT student_id FROM {first['students']}")


def _are_alike(one: Stage, other: Stage) -> bool:
    """Files that share most of their columns are parts of one roster, though a term's export may add a column."""
    ours, theirs = (
        {name.casefold() for name in stage.columns("students")} - {"student_id", *BOOKKEEPING} for stage in (one, other)
    )
    return ours == theirs or 2 * len(ours & theirs) > len(ours | theirs)


def skip_declared_staff(stage: Stage, source: Source) -> None:
    """Skip the rows of the people whom the source lists under `staff`."""
    for table in STUDENT_TABLES if source.staff else ():
        stage.skip(table, STAFF, f"student_id IN ({sql.texts(source.staff)})")


def _skip_other_courses(whole: Stage, of_source: str, fits: str) -> None:
    """A site's log covers courses that are not wanted. But so it seems when a course has two names."""
    offerings = f"(SELECT DISTINCT term, course FROM {whole['enrollments']}) AS listed"
    other = f"{of_source} AND NOT EXISTS (FROM {offerings} WHERE {fits})"
    if sql.scalar(whole.connection, f"SELECT EXISTS (FROM {whole['activity']} AS own WHERE {other})"):
        logged = f"(SELECT DISTINCT term, course FROM {whole['activity']}) AS own"
        silent = f"SELECT count(*) FROM {offerings} WHERE NOT EXISTS (FROM {logged} WHERE {fits})"
        if count := sql.scalar(whole.connection, silent):
            whole.doubts.append(
                f"{count:,} courses have enrolments and no activity, while others have activity and no enrolments. "
                "If they are the same courses, match their names under the source's `courses` or `terms`."
            )
        whole.skip("activity", "in a course that has no enrolments", other)


def _not_staff(stage: Stage) -> str:
    if "activity" not in stage:
        return "true"
    return f"student_id NOT IN (SELECT student_id FROM {stage['activity']} WHERE _staff)"


def _note_match(stage: Stage, source: Source, against: str, people: str, found: str) -> None:
    total, matched = sql.row(
        stage.connection, f"SELECT count(*), count(*) FILTER (student_id IN ({found})) FROM {people}"
    )
    stage.matches.append(Match(source=label(source), against=against, people=total, matched=matched))
