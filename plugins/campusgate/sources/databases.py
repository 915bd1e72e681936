"""A query on the institution's warehouse, streamed to a file and then read like any table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from campusgate.config import Source
from campusgate.config.source import SourceRules
from campusgate.errors import BadInput, CampusgateError, Unavailable
from campusgate.sources.declarations import as_declared
from campusgate.sources.formats import format_of
from campusgate.sources.loaded_source import LoadedSource, StagedOrigin
from campusgate.sources.loading import stage_files
from campusgate.sources.reader import File, scratch_folder
from campusgate.sources.repeats import without_repeats
from campusgate.sources.routes import Route, UrlOf, pinned_route
from campusgate.sources.staged_files import bounded_connection
from campusgate.storage import digest
from campusgate.warehouse import sql
from campusgate.workspace import Workspace

if TYPE_CHECKING:
    import sqlalchemy as sa

BATCH_ROWS = 50_000
READ_ONLY = dict.fromkeys(("postgresql", "mysql", "mariadb", "oracle"), "SET TRANSACTION READ ONLY")
READ_ONLY["sqlite"] = "PRAGMA query_only = ON"


def load_query(source: Source, rules: SourceRules, workspace: Workspace, url_of: UrlOf | None) -> LoadedSource:
    """Run the source's query on a connection that the policy allows, and stage its rows."""
    name = str(source.connection)
    route = pinned_route(name, rules, url_of)
    with bounded_connection(workspace) as connection:
        path = scratch_folder(connection) / f"{name}.parquet".replace("/", "_")
        _stream(name, route, str(source.query), path)
        # The same rows in another order are the same snapshot.
        hashed = f"SELECT md5_number(to_json([*COLUMNS(*)])::VARCHAR) AS hash FROM {sql.parquet([path])}"
        halves = f"sum((hash >> 64)::UBIGINT), sum((hash & {2**64 - 1}::UHUGEINT)::UBIGINT)"
        sums = sql.row(connection, f"SELECT count(*), {halves} FROM ({hashed})")
        content = digest([sql.columns_of(connection, sql.parquet([path])), sums])
        entry = StagedOrigin(
            names=[f"the query on {name}"], inputs={f"sql:{name}/{source.table}": content}, content=content, part=""
        )
        loaded = LoadedSource(source)
        staged = stage_files(source, [File(path)], content, workspace, {})
        staged = without_repeats(workspace, staged, [], immutable=format_of(source).immutable)
        loaded.add(entry, as_declared(workspace, staged, source))
    return loaded


def _stream(name: str, route: Route, query: str, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from campusgate.sources.one_select import one_select

    select = one_select(query, route.backend)
    with reading(name, route) as database:
        options = {"stream_results": True, "max_row_buffer": BATCH_ROWS, "no_parameters": True}
        result = database.exec_driver_sql(select, execution_options=options)
        schema = pa.schema([(column, pa.string()) for column in result.keys()])  # noqa: SIM118
        if len({column.casefold() for column in schema.names}) < len(schema):
            raise BadInput("sources: query: two columns have the same name. Rename one with AS.")
        with pq.ParquetWriter(path, schema) as writer:
            for rows in result.partitions(BATCH_ROWS):
                writer.write_table(pa.table([_texts(cells) for cells in zip(*rows, strict=True)], schema=schema))


def _texts(cells: Sequence[Any]) -> list[str | None]:
    return [cell if cell is None or type(cell) is str else str(cell) for cell in cells]


@contextmanager
def reading(name: str, route: Route) -> Iterator["sa.Connection"]:
    """A transaction that cannot write and is never committed. A server's own words may quote a row or a password."""
    import sqlalchemy as sa

    try:
        database = route.engine(route.port).connect()
        if route.backend == "bigquery":  # Its client logs in only when it is first used.
            database.exec_driver_sql("SELECT 1")
    except (ImportError, sa.exc.NoSuchModuleError):
        raise BadInput(f"sources: connection {name!r} needs a driver for {route.backend}. Install it.") from None
    except CampusgateError:
        raise
    except Exception as error:  # Hooks and clients have errors of their own, as for a key that cannot be read.
        raise Unavailable(
            f"Connection {name!r} could not be opened ({type(error).__name__}). Check the server, the login or key, "
            "the database and TLS."
        ) from None
    with database:
        try:
            if guard := READ_ONLY.get(route.backend):
                database.exec_driver_sql(guard)
            yield database
        except sa.exc.DBAPIError as error:
            cause = type(error.orig).__name__
            if error.connection_invalidated or (isinstance(error, sa.exc.OperationalError) and route.host):
                raise Unavailable(f"Connection {name!r} failed during the query ({cause}). Run again.") from None
            raise BadInput(f"sources: query: {name!r} refused it ({cause}). Try it in a database client.") from None
