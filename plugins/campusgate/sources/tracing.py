"""Records an export's lineage while it is open, since the columns that a spec leaves out are not kept."""

import re
from collections.abc import Mapping
from dataclasses import replace

from campusgate.config import Source
from campusgate.sources.files.cells import is_value
from campusgate.sources.reader import Export, File, ReadOptions, open_export, readable
from campusgate.warehouse import sql
from campusgate.warehouse.lineage import ColumnLineage, ExportLineage
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import BOOKKEEPING

HEADER_IN_SQL = re.compile(r'export\."((?:[^"]|"")+)"')
ROWS_COMPARED = 50_000


def trace(
    connection: sql.Connection, source: Source, export: Export, table: str, columns: Mapping[str, str]
) -> ExportLineage:
    """The lineage of `columns`, each given as SQL over `export`, which `source` loads into `table`."""
    public = {name: value for name, value in columns.items() if name not in BOOKKEEPING}
    lineage = ExportLineage(
        table=table,
        columns={name: ColumnLineage(headers=headers_in(value, export)) for name, value in public.items()},
        displaced=_displaced(source, export),
    )
    if public and (headers := _worth_comparing(lineage)):
        with readable(export.path):
            repeated = _repeated_headers(connection, export, public, headers)
        for name, column in lineage.columns.items():
            column.repeats = repeated[name]
    return lineage


def emptied_headers(connection: sql.Connection, source: Source, file: File, reading: ReadOptions) -> list[str]:
    """The file's headers under which the source's `missing` hides values. `NA`, `-` and the like are no values."""
    values = [spelling for spelling in source.missing if is_value(spelling)]
    if not values:
        return []
    export = open_export(connection, file, replace(reading, missing=()))
    tests = ", ".join(f"bool_or({sql.name(header)} IN ({sql.texts(values)}))" for header in export.columns)
    with readable(file):
        found = sql.row(connection, f"SELECT {tests} FROM {export.relation}")
    return [header for header, emptied in zip(export.columns, found, strict=True) if emptied]


def headers_in(expression: str, export: Export) -> list[str]:
    """The export's headers that an SQL expression reads."""
    named = (quoted.replace('""', '"') for quoted in HEADER_IN_SQL.findall(expression))
    return [header for header in dict.fromkeys(named) if header in export.columns]


def _displaced(source: Source, export: Export) -> list[str]:
    mapped = [header for headers in source.columns.values() for header in headers]
    named = {export.find(name) for name in [*mapped, *source.ignore, *source.columns]}
    return [header for header in export.columns if header in named or sql.find_column(header, source.columns)]


def _worth_comparing(lineage: ExportLineage) -> list[str]:
    """The displaced headers, but for the id and a log's own fields, whose mapping would cost a second reading."""
    routine = TABLES["activity"].types if lineage.table == "activity" else ["student_id"]
    mapped = {header for name in routine if name in lineage.columns for header in lineage.columns[name].headers}
    return [header for header in lineage.displaced if header not in mapped]


def _repeated_headers(
    connection: sql.Connection, export: Export, columns: Mapping[str, str], headers: list[str]
) -> dict[str, list[str]]:
    """For each column, which of `headers` it repeats, in a sample that owes nothing to the order of the rows."""
    from campusgate.warehouse.association import repeats

    cells = [*columns.values(), *(f"export.{sql.name(header)}" for header in headers)]
    named = ", ".join(f"({cell})::VARCHAR AS cell_{at}" for at, cell in enumerate(cells))
    rows = f"(SELECT {named} FROM {export.relation} AS export) AS cells"
    sample = connection.execute(f"FROM {rows} ORDER BY hash(cells) LIMIT {ROWS_COMPARED}").df().astype("category")
    loaded = sample.iloc[:, : len(columns)].set_axis(list(columns), axis=1)
    originals = sample.iloc[:, len(columns) :].set_axis(headers, axis=1)
    has_ids = "student_id" in loaded and loaded["student_id"].nunique() > 1
    students = loaded["student_id"] if has_ids else None
    return {
        name: [header for header in headers if repeats(loaded[name], originals[header], students)] for name in columns
    }
