"""Any table whose columns the spec maps onto a canonical one."""

from pathlib import Path

from campusgate.config import Source
from campusgate.errors import BadInput
from campusgate.sources.intake import Intake
from campusgate.sources.reader import Export, matching_files
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES

# What a file that covers a single course or term is filed under.
UNNAMED = "all"


def files(source: Source) -> list[Path]:
    return matching_files(source.path)


def load(source: Source, intake: Intake) -> None:
    if source.table is None:
        raise BadInput(f"sources: say which `table` {source.path.name} fills; choose from {', '.join(TABLES)}")
    for path in files(source):
        export = intake.open(path)
        columns = _mapped(export, source.table, source.columns)
        if source.table == "students" and "student_id" not in columns:
            earlier = sum(load.rows for load in intake.loads if load.table == "students")
            columns["student_id"] = f"({earlier} + row_number() OVER ())::VARCHAR"
        if source.table in {"activity", "enrollments"}:
            columns = {"course": sql.text(UNNAMED), "term": sql.text(UNNAMED)} | columns
        if source.table == "activity":
            columns = {"count": "'1'"} | columns
        for column in TABLES[source.table].key:
            if column not in columns:
                raise BadInput(f"{path}: no column is {column}. Name its header: `columns: {{{column}: HEADER}}`.")
        intake.load(export, source.table, columns)


def _mapped(export: Export, table: str, declared: dict[str, str]) -> dict[str, str]:
    """Declared columns under their new names, and the rest under their own."""
    headers = {name: sql.require_column(header, export.columns, str(export.path)) for name, header in declared.items()}
    taken = {name.casefold() for name in [*headers, *headers.values()]}
    headers |= {header: header for header in export.columns if header.casefold() not in taken}
    return {
        sql.find_column(name, TABLES[table].types) or name: f"nullif(trim({export.column(header)}), '')"
        for name, header in headers.items()
    }
