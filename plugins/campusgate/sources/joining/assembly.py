"""Joins the sources' staged files into a snapshot. Events are not read again: their files are shared."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from campusgate.config.source import GradeScale, Source
from campusgate.errors import BadInput
from campusgate.sources.formats import format_of, revisions_of
from campusgate.sources.joining import identities
from campusgate.sources.joining.accounts import Accounts
from campusgate.sources.joining.grades import apply_scale
from campusgate.sources.joining.merging import FALLBACK, merged
from campusgate.sources.joining.staging import Stage
from campusgate.sources.joining.term_codes import decode_terms
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.missing_numbers import empty_missing_numbers
from campusgate.sources.spellings import unify_spellings
from campusgate.sources.staged_files import StagedFile, StagedTable, share
from campusgate.warehouse import sql
from campusgate.warehouse.aliases import HASHED
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import ALIASES, BOOKKEEPING, HASHED_ALIASES, QUARANTINE, Activity, Manifest
from campusgate.warehouse.writing import save
from campusgate.workspace import Workspace

KEY = TABLES["activity"].key


def assemble(
    connection: sql.Connection, workspace: Workspace, loaded: Sequence[LoadedSource], folder: Path
) -> Manifest:
    """Write a snapshot's tables into `folder`, and return its manifest."""
    accounts, sources = Accounts(connection, workspace), [each.source for each in loaded]
    stages = [_staged(connection, number, each, accounts) for number, each in enumerate(loaded)]
    _number_students(stages, loaded)
    # An LMS's own 41 is not the registrar's 0000041.
    from_lms = [number for number, source in enumerate(sources) if format_of(source).accumulates]
    identities.restore_spellings([s for n, s in enumerate(stages) if n not in from_lms or sources[n].ids])
    whole = Stage(connection, "whole")
    identities.note_overlaps(whole, stages, sources)
    has_roster = any("students" in stage for stage in stages)
    _gather(whole, stages)
    _unify_categories(whole)
    identities.place_activity(whole, sources, from_lms)
    expected = [table for table in TABLES if table in whole]
    if not has_roster:
        everyone = (
            f"SELECT student_id, NULL::INTEGER AS _load, {2 * FALLBACK} AS _source FROM {whole.values('student_id')}"
        )
        whole.add("students", f"{everyone} ANTI JOIN {whole.or_empty('students', 'student_id')} USING (student_id)")
    rows = {table: _write_table(whole, table, folder) for table in TABLES if table != "activity"}
    rows["activity"] = (
        sql.scalar(connection, f"SELECT sum(_rows::BIGINT) FROM {whole.or_empty('activity', '_rows')}") or 0
    )
    _write_aliases(whole, folder)
    return Manifest(
        created=datetime.now(UTC),
        inputs=_inputs(loaded),
        loads=accounts.close(folder / QUARANTINE),
        rows=rows,
        expected=expected,
        activity=[_write_activity(whole, n, each, folder) for n, each in enumerate(loaded) if _events(each)],
        numbered=any(map(_lacks_ids, loaded)),
        revisions=revisions_of(sources),
        partly_known=sum(stage.partly_known for stage in stages),
        unread=[name for each in loaded for name in each.unread],
        matches=[match for stage in [*stages, whole] for match in stage.matches],
        doubts=[doubt for stage in [*stages, whole] for doubt in stage.doubts],
    )


def _staged(connection: sql.Connection, number: int, loaded: LoadedSource, accounts: Accounts) -> Stage:
    """One source's tables, in the ids and codes of the release."""
    stage, source, format = Stage(connection, f"source_{number}"), loaded.source, format_of(loaded.source)
    for table, query in accounts.open(number, loaded).items():
        stage.put(table, query)
    stage.doubts += loaded.doubts
    if source.ids:
        identities.read_mapping(stage, source.ids)
    identities.gather_aliases(stage, loaded)
    identities.skip_declared_staff(stage, source)
    format.combine(stage, loaded)
    identities.skip_declared_staff(stage, source)
    stage.tables &= {*TABLES, "aliases", "described", "id_map"}
    if source.ids:
        identities.apply_mapping(stage, source)
    if source.courses:
        renamed = sql.lookup("course", source.courses)
        stage.rename("course", f"SELECT course AS old, {renamed} AS new FROM {stage.values('course')}")
    decode_terms(stage, source.terms)
    if source.grades or format.grades:
        apply_scale(stage, source.grades or GradeScale(), format.grades)
    _expect_declared(stage, source)
    return stage


def _expect_declared(stage: Stage, source: Source) -> None:
    """What a source maps, or says how to interpret, should be there."""
    for name in source.columns:
        for table in set(stage.having(name)) & set(TABLES) - {"activity"}:
            stage.expect_values(table, [name], "Check the header that its `columns` names.")
    if (source.grades or format_of(source).grades) and source.table in {None, "enrollments"}:
        advice = "Name the header of the results, as in `columns: {grade: HEADER}` or `columns: {score: HEADER}`."
        stage.expect_values("enrollments", ["passed", "grade", "score"], advice)


def _lacks_ids(loaded: LoadedSource) -> bool:
    return any("numbered" in staged.contents.marks for staged in loaded.staged_files)


def _number_students(stages: Sequence[Stage], loaded: Sequence[LoadedSource]) -> None:
    """Files without ids were numbered from 1 each. Their numbers run on, so that no two students share one."""
    earlier = 0
    for stage, each in zip(stages, loaded, strict=True):
        if _lacks_ids(each):
            if not all("numbered" in staged.contents.marks for staged in each.staged_files):
                raise BadInput(f"{each.source.path}: some of its files have a student_id, and some do not.")
            number = f"({earlier} + row_number() OVER (ORDER BY _load, _row))::VARCHAR"
            stage.put("students", f"SELECT * REPLACE ({number} AS student_id) FROM {stage['students']}")
            earlier += sql.scalar(stage.connection, f"SELECT count(*) FROM {stage['students']}")


def _gather(whole: Stage, stages: Sequence[Stage]) -> None:
    for number, stage in enumerate(stages):
        for table in (table for table in TABLES if table in stage):
            whole.connection.execute(f"ALTER TABLE {stage[table]} ADD COLUMN _source INTEGER DEFAULT {number}")
            whole.take(table, stage)
        if "aliases" in stage:
            whole.add("aliases", f"SELECT student_id, alias FROM {stage['aliases']}")
    for number, stage in enumerate(stages):
        if "described" in stage:
            rank = f"NULL::INTEGER AS _load, {FALLBACK + number} AS _source"
            whole.add("students", f"SELECT *, {rank} FROM {stage['described']}")


def _unify_categories(whole: Stage) -> None:
    """Give each category one spelling, in every table that has its column, and a missing number none. Keys stay."""
    tables = [table for table in TABLES if table in whole and table != "activity"]
    fixed = {*BOOKKEEPING, "prerequisite", *(name for shape in TABLES.values() for name in shape.key)}
    for table in tables:
        empty_missing_numbers(whole.connection, whole[table], leave=fixed)
    unify_spellings(whole.connection, [whole[table] for table in tables], leave=fixed)


def _write_table(whole: Stage, table: str, folder: Path) -> int:
    shape = TABLES[table]
    rows = f"{shape.empty} UNION ALL BY NAME ({merged(whole, table)})" if table in whole else shape.empty
    return save(whole.connection, f"FROM ({rows}) ORDER BY {sql.names(shape.key)}", folder / f"{table}.parquet")


def _write_aliases(whole: Stage, folder: Path) -> None:
    known = f"SELECT student_id, student_id AS alias FROM {whole.values('student_id')}"
    others = f"SELECT DISTINCT student_id, alias FROM {whole.or_empty('aliases', 'student_id', 'alias')}"
    is_hashed = f"starts_with(alias, '{HASHED}')"
    save(whole.connection, f"{known} UNION {others} WHERE alias <> '' AND NOT {is_hashed}", folder / ALIASES)
    if sql.scalar(whole.connection, f"SELECT EXISTS ({others} WHERE {is_hashed})"):
        save(whole.connection, f"{others} WHERE {is_hashed}", folder / HASHED_ALIASES)


def _write_activity(whole: Stage, number: int, loaded: LoadedSource, folder: Path) -> Activity:
    files, events = [], _events(loaded)
    for at, (staged, staged_table) in enumerate(events):
        files.append(f"activity-{number}-{at}.parquet")
        share(staged.file(staged_table), folder / files[-1])
    own = f"{whole['activity']} WHERE _source = {number}"
    unchanged = " AND ".join(f"{name} = own_{name}" for name in KEY)
    as_read = sql.scalar(whole.connection, f"SELECT coalesce(sum(_rows), 0) FROM {own} AND {unchanged}")
    placement = None
    if as_read != sum(staged_table.load.loaded for _, staged_table in events):
        placement = f"placement-{number}.parquet"
        columns = [*KEY, *(f"own_{name}" for name in KEY)]
        save(whole.connection, f"SELECT {sql.names(columns)} FROM {own}", folder / placement)
    return Activity(
        source=number,
        first=min((staged_table.first for _, staged_table in events if staged_table.first), default=None),
        last=max((staged_table.last for _, staged_table in events if staged_table.last), default=None),
        files=files,
        filtered=any(staged_table.load.rows > staged_table.load.loaded for _, staged_table in events),
        placement=placement,
    )


def _events(loaded: LoadedSource) -> list[tuple[StagedFile, StagedTable]]:
    return [(staged, staged.events) for staged in loaded.staged_files if staged.events]


def _inputs(loaded: Sequence[LoadedSource]) -> dict[str, str]:
    """A file that has been overwritten since is told apart by its hash."""
    inputs: dict[str, str] = {}
    for entry in reversed([entry for each in loaded for entry in each.entries]):
        for path, sha256 in entry.inputs.items():
            inputs[path if inputs.get(path, sha256) == sha256 else f"{path} ({sha256[:8]})"] = sha256
    return dict(sorted(inputs.items()))
