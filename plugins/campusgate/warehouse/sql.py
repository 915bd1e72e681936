"""Small helpers over DuckDB. Users' text reaches SQL only through `name`, `text` or a parameter."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from campusgate.config.model import fold
from campusgate.errors import BadInput, Unavailable, suggestion
from campusgate.warehouse.scratch import private_folder

if TYPE_CHECKING:
    import pandas as pd

Connection = duckdb.DuckDBPyConnection

NO_DOWNLOADS: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


@contextmanager
def connect(*, spill_in: Path | None = None) -> Iterator[Connection]:
    """A connection that downloads nothing and spills rows only into a private folder."""
    try:
        with (
            private_folder(spill_in) as spill,
            duckdb.connect(config={**NO_DOWNLOADS, "temp_directory": str(spill)}) as connection,
        ):
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield connection
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise Unavailable(str(error).splitlines()[0]) from None


def name(identifier: str) -> str:
    """An identifier, quoted for SQL."""
    return '"' + identifier.replace('"', '""') + '"'


def text(value: object) -> str:
    """A value as an SQL string literal."""
    return "'" + str(value).replace("'", "''") + "'"


def names(identifiers: Iterable[str]) -> str:
    """Quoted identifiers, separated by commas."""
    return ", ".join(map(name, identifiers))


def texts(values: Iterable[object]) -> str:
    """String literals, separated by commas."""
    return ", ".join(map(text, values))


def lookup(value: str, meanings: Mapping[str, object]) -> str:
    """SQL for what `value` means, as text; NULL if it is not listed. Unlike a join, it keeps the rows' order."""
    if not meanings:
        return "NULL::VARCHAR"
    place = f"enum_code(try_cast({value} AS ENUM({texts(meanings)})))::INTEGER + 1"
    # Tested first, since a cast that fails is slow.
    return f"CASE WHEN {value} IN ({texts(meanings)}) THEN [{texts(meanings.values())}][{place}] END"


def trimmed(value: str) -> str:
    """SQL for text without its outer spaces, and NULL for none. Looking first is several times faster than `trim`."""
    padded = f"{value} < '!' OR ends_with({value}, ' ')"
    return f"CASE WHEN {padded} THEN nullif(trim({value}), '') ELSE {value} END"


def number_as_text(value: str) -> str:
    """SQL for a floating-point number as an export would spell it: 12.0 is `12`, and NaN is NULL."""
    whole = f"{value} = trunc({value}) AND abs({value}) < 1e15"
    return f"CASE WHEN {whole} THEN {value}::BIGINT::VARCHAR WHEN NOT isnan({value}) THEN {value}::VARCHAR END"


def parquet(paths: Iterable[Path], *options: str) -> str:
    """SQL that reads these files, whatever their folders are called."""
    listed = texts(glob.escape(str(path)) for path in paths)
    return f"read_parquet({', '.join([f'[{listed}]', 'hive_partitioning = false', *options])})"


def row(connection: Connection, query: str) -> tuple[Any, ...]:
    """The first row of a query's result."""
    return connection.execute(query).fetchall()[0]


def scalar(connection: Connection, query: str) -> Any:
    """The first value of a query's first row."""
    return row(connection, query)[0]


def frame(connection: Connection, query: str) -> "pd.DataFrame":
    """A query's result. By way of Arrow, text does not become a Python object for each cell, as it does in `df`."""
    return connection.sql(query).to_arrow_table().to_pandas()


def columns_of(connection: Connection, relation: str) -> list[str]:
    """The names of the columns of a table or a subquery."""
    return connection.sql(f"FROM {relation}").columns


def text_columns_of(connection: Connection, relation: str) -> list[str]:
    """The names of those that hold text."""
    rows = connection.sql(f"FROM {relation}")
    return [column for column, kind in zip(rows.columns, rows.types, strict=True) if kind.id == "varchar"]


def find_column(wanted: str, columns: Iterable[str]) -> str | None:
    """The column that `wanted` means: case and outer spaces do not count, and `sex` stands in for `gender`."""
    matches = [column for column in columns if fold(column) == fold(wanted)]
    return min(matches, key=lambda column: column.strip().casefold() != wanted.strip().casefold(), default=None)


def require_column(wanted: str, columns: Iterable[str], place: str) -> str:
    """The column that `wanted` means. If there is none, the error begins with `place` and suggests one."""
    columns = list(columns)
    found = find_column(wanted, columns)
    if found is None:
        raise BadInput(f"{place}: there is no column {wanted!r}; {suggestion(wanted, columns)}")
    return found
