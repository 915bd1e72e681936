"""Moves one export's rows into a staged file, so that each is loaded, skipped by a rule, or quarantined."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from campusgate.config import Source
from campusgate.errors import BadInput
from campusgate.sources import times, tracing
from campusgate.sources.reader import Export, File, ReadOptions, open_export, readable
from campusgate.sources.repeats import may_repeat
from campusgate.sources.staged_files import NOTED, StagedContents, StagedTable, summarise, table_file
from campusgate.sources.unread_ids import UNREAD_IDS, save_unread_ids
from campusgate.warehouse import sql
from campusgate.warehouse.row_status import RowStatus
from campusgate.warehouse.schema import NO, NO_NUMBER, TABLES, UNNAMED, YES, TableSchema
from campusgate.warehouse.snapshot import BOOKKEEPING, Load
from campusgate.warehouse.writing import save
from campusgate.workspace import Workspace

EXPECTED = {"DOUBLE": "a number", "INTEGER": "a whole number", "BOOLEAN": "yes or no", "TIMESTAMP": "a date and time"}
LONGEST_REJECT = 9000  # DuckDB keeps only the start of a longer one
ALIAS_SEPARATOR = "chr(31)"


class Loader:
    """What a format's `read` is given: `open` a file, then `load` its rows into a table."""

    def __init__(
        self, connection: sql.Connection, workspace: Workspace, source: Source, files: Sequence[File], folder: Path
    ) -> None:
        self.connection = connection
        self.workspace = workspace
        self.source = source
        self.files = files
        self.file = files[0]  # most formats are read one file at a time
        self.folder = folder
        self.contents = StagedContents()
        self.reading = ReadOptions(
            source.encoding, source.decimal, source.sheet, tuple(source.missing), numbered=source.table is None
        )
        self._emptied: dict[Path, list[str]] = {}  # by file, the headers in which `missing` hides values

    def open(self, file: File | None = None, *, missing: tuple[str, ...] = (), **reading: Any) -> Export:
        """`missing` and `reading` are what the format knows of its files."""
        wanted = replace(self.reading, missing=self.reading.missing + missing, **reading)
        file = file or self.file
        export = open_export(self.connection, file, wanted)
        self._emptied[export.path] = tracing.emptied_headers(self.connection, self.source, file, wanted)
        return export

    def declared(self, export: Export) -> dict[str, str]:
        """The source's `columns` as SQL. Several headers are joined by a space."""
        cells = {name: [export.column(header) for header in headers] for name, headers in self.source.columns.items()}
        return {
            name: found[0] if len(found) == 1 else f"nullif(concat_ws(' ', {', '.join(found)}), '')"
            for name, found in cells.items()
        }

    def attributes(self, export: Export, headers: Sequence[str]) -> dict[str, str]:
        """Further columns under their own names, but for those that the source maps or ignores."""
        mapped = [header for found in self.source.columns.values() for header in found]
        taken = {export.find(name) for name in [*mapped, *self.source.ignore]}
        reserved = {*BOOKKEEPING, "file_row_number", "file_index", "rowid"}
        return {
            f"{header}_" if header.casefold() in reserved else header: f"export.{sql.name(header)}"
            for header in headers
            if header not in taken and not sql.find_column(header, self.source.columns)
        }

    def remembered(self, export: Export, column: str, value: str) -> str:
        """SQL for `value`, which follows from a `column` of few values, worked out once for those of the first rows."""
        first = f"(FROM {export.relation} LIMIT {times.ROWS_SEEN}) AS export"
        pairs = f"SELECT DISTINCT {column} AS own, {value} AS meaning FROM {first} WHERE own || meaning IS NOT NULL"
        with readable(export.path):
            known = dict(self.connection.execute(f"{pairs} LIMIT 200").fetchall())
        return f"coalesce({sql.lookup(column, known)}, {value})"

    def load(
        self,
        export: Export,
        table: str,
        columns: Mapping[str, str],
        *,
        skip: Mapping[str, str] | None = None,
        faults: Mapping[str, str] | None = None,
        clock: Literal["iso", "unix", "any"] = "any",
        types: Mapping[str, str] | None = None,
    ) -> None:
        """Add the export's rows to `table`: a canonical one, or one that the format's `combine` will use.

        `columns` gives each column's text as SQL over `export`. `skip` and `faults` name the SQL conditions under
        which a row is skipped or quarantined. `clock` says how `time` is spelled. In a table that is not canonical,
        `types` names the columns that hold a `DOUBLE` or a `TIMESTAMP`. A row with anything else is quarantined.
        """
        skip = skip or {}
        skips = list(skip)
        rules: dict[str, str] = {
            **({RowStatus.MALFORMED: export.broken} if export.broken else {}),
            **skip,
            **(faults or {}),
        }
        staged_table = StagedTable(
            name=str(len(self.contents.pieces)),
            input=[file.place for file in self.files].index(export.path),
            load=Load(file="", table=table, loaded=0),
        )
        path = table_file(self.folder, staged_table)
        with readable(export.path):
            completed = self._completed(export, table, columns)
            query = self._judged(export, table, completed, rules, skips, clock, types or {})
            # DuckDB cannot tell the size of a file that it does not sample, and would hold it in memory for a join.
            self.connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            self.connection.execute(f"SET preserve_insertion_order = {export.ordered}")
            staged_table.load.loaded = save(self.connection, query, path)
            self.connection.execute("RESET disabled_optimizers; RESET preserve_insertion_order")
        statuses = f"SELECT _fate, count(*) FROM {sql.parquet([path])} WHERE _fate IS NOT NULL GROUP BY 1 ORDER BY 1"
        for why, rows in self.connection.execute(statuses).fetchall():
            staged_table.load.set_aside(rows, why, fault=why not in skips)
        self._quarantine(export, staged_table)
        if table == "activity":
            self._index(staged_table, columns)
        staged_table.lineage = tracing.trace(self.connection, self.source, export, table, completed)
        staged_table.lineage.emptied = self._emptied.get(export.path, [])
        self.contents.pieces.append(staged_table)
        # An LMS's log has ids of sessions and the like, so its format says which columns are worth a second reading.
        if "student_id" in completed and table != "activity" and "numbered" not in self.contents.marks:
            read = tracing.headers_in(" ".join(completed.values()), export)
            self.keep_ids(export, completed["student_id"], [name for name in export.columns if name not in read])

    def keep_ids(self, export: Export, student: str, headers: Sequence[str]) -> None:
        """After `load`, let opt-outs find each row's `student`, given as SQL, by any id under these `headers`."""
        staged_table = self.contents.pieces[-1]
        path = table_file(self.folder, staged_table, UNREAD_IDS)
        if save_unread_ids(self.connection, self.workspace, export, student, headers, path):
            staged_table.notes.append(UNREAD_IDS)

    def pass_over(self, export: Export, rule: str) -> None:
        """Count the rows of a file that nothing needs."""
        self.load(replace(export, broken=None), "none", {}, skip={rule: "true"})

    def _completed(self, export: Export, table: str, given: Mapping[str, str]) -> dict[str, str]:
        """Canonical columns under their own spelling, and the course and term that the source declares."""
        shape = TABLES.get(table, TableSchema(()))
        columns = {sql.find_column(name, shape.types) or name: value for name, value in given.items()}
        for name in {"course", "term"} & set(shape.key):
            if declared := getattr(self.source, name):
                columns[name] = sql.text(declared)
            elif table in {"activity", "enrollments", "assessments"}:
                columns.setdefault(name, sql.text(UNNAMED))
        if table == "activity":
            columns.setdefault("count", "'1'")
        for name in shape.key:
            if name not in columns:
                raise BadInput(f"{export.path}: no column is {name}. Name its header: `columns: {{{name}: HEADER}}`.")
        return {name: columns[name] for name in [*(name for name in shape.types if name in columns), *columns]}

    def _judged(
        self,
        export: Export,
        table: str,
        columns: dict[str, str],
        rules: dict[str, str],
        skips: list[str],
        clock: str,
        types: Mapping[str, str],
    ) -> str:
        """The rows in the file's order, typed, each with its row status. Each layer is computed once for the next."""
        shape = TABLES.get(table, TableSchema(()))
        texts = {name: f"text_{at}" for at, name in enumerate(columns)}
        values = dict(texts)
        typed = []
        checks = {f"{name} is empty": f"{texts[name]} IS NULL" for name in shape.key}
        if id := texts.get("student_id"):
            # Every id that begins with the same digits would be one student.
            rounded = f"CASE WHEN contains({id}, 'E+') THEN regexp_full_match({id}, '\\d([.,]\\d+)?E\\+\\d+') END"
            checks["a spreadsheet has rounded student_id, as in 1.2E+11"] = rounded
        for at, (name, text) in enumerate(texts.items()):
            if (kind := shape.types.get(name) or types.get(name, "")) in EXPECTED:
                values[name] = f"value_{at}"
                cast = self._time(export, columns[name], text, clock) if kind == "TIMESTAMP" else _typed(text, kind)
                typed.append(f"{cast} AS value_{at}")
                # An event needs a real time, whereas a system may end a term or an enrolment in the year 9999.
                dated = None if name in types else times.plausible(values[name])
                sound = {"TIMESTAMP": dated, "DOUBLE": f"isfinite({values[name]})"}.get(kind)
                wrong = f"({sound}) IS NOT TRUE" if sound else f"{values[name]} IS NULL"
                if table != "activity":  # An event needs its time and its count.
                    wrong += f" AND lower({text}) NOT IN ({sql.texts(NO_NUMBER)})"
                checks[f"{name} is not {EXPECTED[kind]}"] = f"{text} IS NOT NULL AND {wrong}"
        if table == "activity" and (when := [texts[name] for name in ("time", "day") if name in texts]):
            checks["the row has no time or day"] = " AND ".join(f"{text} IS NULL" for text in when)
        shown = {name: text for name, text in texts.items() if name not in BOOKKEEPING} or {"row": "NULL"}
        content = f"to_json({{{', '.join(f'{sql.text(name)}: {text}' for name, text in shown.items())}}})::VARCHAR"
        faulty = "_fate IS NOT NULL" + (f" AND _fate NOT IN ({sql.texts(skips)})" if skips else "")
        first = [*(f"({columns[name]}) AS {text}" for name, text in texts.items()), f"{_first_of(rules)} AS _rule"]
        last = [
            *(f"{value} AS {sql.name(name)}" for name, value in values.items()),
            "_fate",
            f"CASE WHEN {faulty} THEN {content} END AS _raw",
        ]
        return f"""
            SELECT {", ".join(last)} FROM (
                SELECT *, coalesce(_rule, {_first_of(checks)}) AS _fate FROM (
                    SELECT {", ".join(["*", *typed])} FROM (
                        SELECT {", ".join(first)} FROM {export.relation} AS export)))"""

    def _time(self, export: Export, column: str, text: str, clock: str) -> str:
        if clock == "any":
            return times.parser(self.connection, export, column, text, self.source)
        return (times.from_iso if clock == "iso" else times.from_unix)(text, self.source.time_zone)

    def _quarantine(self, export: Export, staged_table: StagedTable) -> None:
        rows = sql.parquet([table_file(self.folder, staged_table)], "file_row_number = true")
        query = (
            f"SELECT CASE WHEN {export.ordered} THEN file_row_number + 1 END AS row, NULL::BIGINT AS line, "
            f"_fate AS reason, _raw AS content FROM {rows} WHERE _raw IS NOT NULL"
        )
        export.refuse_overlong(self.connection)
        if export.rejects:
            # A quote that is never closed takes the lines after it, and each of them counts.
            lines = "len(string_split(trim(csv_line, chr(10) || chr(13)), chr(10)))"
            malformed, runaway = sql.row(
                self.connection,
                f"SELECT sum({lines}), min(line) FILTER (length(csv_line) > {LONGEST_REJECT}) FROM {export.rejects}",
            )
            if runaway:
                raise BadInput(f"{export.path}, line {runaway}: a quote is never closed, or the line has no end.")
            if malformed:
                staged_table.load.quarantined[RowStatus.MALFORMED] = malformed
                reason = sql.text(RowStatus.MALFORMED)
                query += f" UNION ALL SELECT NULL, line, {reason}, to_json(csv_line) FROM {export.rejects}"
        if staged_table.load.quarantined:
            save(self.connection, query, table_file(self.folder, staged_table, "quarantine"))

    def _index(self, staged_table: StagedTable, columns: Mapping[str, str]) -> None:
        summarise(self.connection, self.folder, staged_table)
        rows = sql.parquet([table_file(self.folder, staged_table)])
        if "_event" in columns:
            staged_table.repeats = may_repeat(self.connection, rows, staged_table.load.loaded)
        for note in (note for note in NOTED if note in columns):
            noted = f"SELECT DISTINCT {note} AS id FROM {rows} WHERE {note} IS NOT NULL"
            if save(self.connection, noted, table_file(self.folder, staged_table, note)):
                staged_table.notes.append(note)


def aliases(*ids: str) -> dict[str, str]:
    """The column that carries a student's other ids, by which an opt-out may name them."""
    return {"_aliases": f"nullif(concat_ws({ALIAS_SEPARATOR}, {', '.join(ids)}), '')"}


def _first_of(rules: Mapping[str, str]) -> str:
    cases = " ".join(f"WHEN {test} THEN {sql.text(name)}" for name, test in rules.items())
    return f"CASE {cases} END" if rules else "NULL::VARCHAR"


def _typed(text: str, kind: str) -> str:
    if kind == "BOOLEAN":
        return f"CASE WHEN lower({text}) IN ({sql.texts(YES)}) THEN true WHEN lower({text}) IN ({sql.texts(NO)}) THEN false END"  # noqa: E501
    if kind == "INTEGER":  # a cast alone would round
        whole = f"NOT contains({text}, '.') OR try_cast({text} AS DOUBLE) % 1 = 0"
        return f"CASE WHEN {whole} THEN try_cast({text} AS INTEGER) END"
    return f"nullif(try_cast(rtrim({text}, '% ') AS DOUBLE), 'NaN'::DOUBLE)"
