"""Adds measures to a snapshot's tables, as further columns of text like any other."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from campusgate.config.dataset import Coverage
from campusgate.config.measure import Measure
from campusgate.errors import BadInput
from campusgate.measures import coursework, expressions, progress
from campusgate.measures.calendar import define_calendar
from campusgate.storage import digest, new_folder
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import Snapshot
from campusgate.warehouse.writing import save

VERSION = 3  # of the definitions; raise it when one changes, so that stored measures are computed again
MEASURED_TABLES = ("students", "enrollments")
NAMED_TABLES = (*MEASURED_TABLES, "student_terms", "courses")  # whose columns a spec can name
DECIMALS = 6


@dataclass(frozen=True)
class Definitions:
    """Everything besides the data that decides the measures' values."""

    measures: Mapping[str, Measure]  # one for each column
    coverage: Coverage
    term_order: Sequence[str]


@contextmanager
def connect(snapshot: Snapshot, definitions: Definitions, opt_outs: Collection[str]) -> Iterator[sql.Connection]:
    """The canonical tables with their measures. The students in `opt_outs` are absent, and shape no measure."""
    folder = _stored(snapshot, definitions, opt_outs) if definitions.measures else None
    with snapshot.connect(without_students=opt_outs) as connection:
        for path in sorted(folder.glob("*.parquet")) if folder else ():
            connection.execute(f"CREATE OR REPLACE VIEW {path.stem} AS FROM {sql.parquet([path])}")
        yield connection


def _stored(snapshot: Snapshot, definitions: Definitions, opt_outs: Collection[str]) -> Path:
    """The folder of the tables that have measures. It is kept for every later gate and release of the snapshot."""
    measures = [[name, measure.model_dump(mode="json")] for name, measure in definitions.measures.items()]
    recipe = [VERSION, measures, definitions.coverage.model_dump(), list(definitions.term_order), sorted(opt_outs)]
    folder = snapshot.derived / f"measures-{digest(recipe)[:16]}"
    with snapshot.workspace.lock(f"measures-{snapshot.id}"):
        if not folder.exists():
            with snapshot.connect(without_students=opt_outs) as connection, new_folder(folder) as scratch:
                calculation = _Calculation(connection, definitions, snapshot.manifest.created.date())
                for table, relation in calculation.run().items():
                    ordered = f"FROM {relation} ORDER BY {sql.names(TABLES[table].key)}"
                    save(connection, ordered, scratch / f"{table}.parquet")
    return folder


class _Calculation:
    """Works the measures out in order, so that SQL can use those above it."""

    def __init__(self, connection: sql.Connection, definitions: Definitions, loaded: date) -> None:
        self.connection = connection
        self.loaded = loaded
        self.definitions = definitions
        self.relations: dict[str, str] = {table: table for table in MEASURED_TABLES}
        self.has_calendar = False
        self.has_logs = False

    def run(self) -> dict[str, str]:
        """For each table that gains a column, the name of a view of it with its measures."""
        taken = [column for table in NAMED_TABLES for column in sql.columns_of(self.connection, table)]
        if any(measure.activity or measure.assessments for measure in self.definitions.measures.values()):
            coursework.define_enrollments(self.connection)
        for number, (name, measure) in enumerate(self.definitions.measures.items()):
            try:
                # Gates know gender or an outcome by its name, so no measure may stand in for such a column.
                if sql.find_column(name, taken):
                    raise BadInput("the exports have a column of this name. Give the measure another.")
                self._add(number, name, *self._values(measure))
            except BadInput as error:
                raise BadInput(f"measures.{name}: {error}") from None
        return {table: relation for table, relation in self.relations.items() if relation != table}

    def _values(self, measure: Measure) -> tuple[str, str]:
        """The table that a measure belongs to, and SQL for that table's key and the measure's `value`."""
        connection = self.connection
        if measure.sql:
            table, values = expressions.evaluate(connection, measure, self.relations)
            connection.register("evaluated", values)
            return table, "FROM evaluated"
        if measure.activity:
            if not self.has_logs:
                coursework.define_logs(connection)
                self.has_logs = True
            return "enrollments", coursework.activity(connection, measure)
        if measure.assessments:
            return "enrollments", coursework.assessments(connection, measure)
        return "students", self._of_progress(measure)

    def _of_progress(self, measure: Measure) -> str:
        connection = self.connection
        if measure.counts_from_entry and not self.has_calendar:
            define_calendar(connection, self.definitions.coverage, self.loaded)
            self.has_calendar = True
        if measure.entry:
            return progress.entry(connection, measure)
        if measure.graduated_within:
            return progress.graduated(connection, measure.graduated_within)
        if measure.retained_after:
            return progress.retained(measure.retained_after)
        if measure.first or measure.last:
            return progress.first_or_last(connection, measure, self.definitions.term_order)
        return progress.total(connection, measure)

    def _add(self, number: int, name: str, table: str, values: str) -> None:
        key = sql.names(TABLES[table].key)
        text = _as_text(self.connection.sql(f"SELECT value FROM ({values})").types[0].id)
        self.connection.execute(f"""
            CREATE TABLE measure_{number} AS SELECT {key}, min({text}) AS {sql.name(name)} FROM ({values}) GROUP BY ALL;
            CREATE VIEW measured_{number} AS FROM {self.relations[table]} LEFT JOIN measure_{number} USING ({key})""")
        self.relations[table] = f"measured_{number}"


def _as_text(kind: str) -> str:
    """SQL for `value` as an export would spell it: yes is 1, and 12.0 is 12."""
    if kind == "boolean":
        return "value::INTEGER::VARCHAR"
    if kind in {"double", "float", "decimal"}:
        rounded = sql.number_as_text(f"round(value::DOUBLE, {DECIMALS})")
        return f"CASE WHEN isfinite(value::DOUBLE) THEN {rounded} END"
    return "value::VARCHAR"
