"""The ledger's table, in SQLite or PostgreSQL, brought up to date on first use."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from campusgate.errors import BadInput, Unavailable
from campusgate.ledger.entry import Entry, Row
from campusgate.workspace import Workspace

if TYPE_CHECKING:
    import sqlalchemy as sa

REVISION = "0001"
VERSION_TABLE = "campusgate_version"
TABLE = "campusgate_ledger"
COLUMNS = [field.name for field in fields(Entry)]


class LedgerTable:
    """The rows of a workspace's ledger. It checks no hash or seal, which is left to `Ledger`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._url = os.environ.get("CAMPUSGATE_LEDGER")
        self._file = workspace.home / "ledger.sqlite"

    def select(self, clauses: str, **values: Any) -> list[Row]:
        """The rows that the SQL `clauses` pick. `values` fill their named parameters."""
        query = f"SELECT {', '.join(COLUMNS)} FROM {TABLE} {clauses}"
        with self._embedded() as embedded:
            if embedded:
                return embedded.execute(query, values).fetchall()
        import sqlalchemy as sa

        with self._transaction() as connection:
            return [tuple(row) for row in connection.execute(sa.text(query), values)]

    def insert(self, entries: Sequence[Entry]) -> None:
        """All of them or none."""
        statement = f"INSERT INTO {TABLE} ({', '.join(COLUMNS)}) VALUES ({', '.join(f':{name}' for name in COLUMNS)})"
        rows = [asdict(entry) for entry in entries]
        with self._embedded() as embedded:
            if embedded:
                embedded.executemany(statement, rows)
                return
        import sqlalchemy as sa

        with self._transaction() as connection:
            connection.execute(sa.text(statement), rows)

    @contextmanager
    def _embedded(self) -> Iterator[sqlite3.Connection | None]:
        """A transaction on the workspace's own file, or None if that is not in use or must be migrated first.

        Importing SQLAlchemy takes longer than all the rest of `campusgate list`.
        """
        if self._url or not self._file.exists():
            yield None
            return
        try:
            with closing(sqlite3.connect(self._file)) as connection, connection:
                is_current = False
                with suppress(sqlite3.OperationalError):  # It has no tables yet.
                    is_current = connection.execute(f"SELECT * FROM {VERSION_TABLE}").fetchall() == [(REVISION,)]
                yield connection if is_current else None
        except sqlite3.Error as error:
            raise Unavailable(f"The ledger's database failed: {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator["sa.Connection"]:
        import sqlalchemy as sa

        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise Unavailable(f"The ledger's database failed: {str(error.orig).splitlines()[0]}") from None

    @cached_property
    def _engine(self) -> "sa.Engine":
        import sqlalchemy as sa

        self.workspace.folder()
        try:
            url = self._url or sa.URL.create("sqlite", database=str(self._file))
            engine = sa.create_engine(url, poolclass=sa.NullPool)
        except sa.exc.ArgumentError:
            raise BadInput("CAMPUSGATE_LEDGER is not a database URL that SQLAlchemy knows.") from None
        except ImportError as error:
            raise BadInput(f"CAMPUSGATE_LEDGER needs the package {error.name}. Install it.") from None
        if _revision(engine) != REVISION:
            with self.workspace.lock("ledger"):
                _migrate(engine)
        return engine


def _revision(engine: "sa.Engine") -> str | None:
    with engine.connect() as connection:
        if not engine.dialect.has_table(connection, VERSION_TABLE):
            return None
        return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def _migrate(engine: "sa.Engine") -> None:
    from alembic import command, config

    if (_revision(engine) or "") > REVISION:
        raise BadInput("The ledger was written by a later campusgate: upgrade campusgate.")
    settings = config.Config()
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with engine.begin() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")  # The driver would commit each CREATE by itself.
        settings.attributes["connection"] = connection
        command.upgrade(settings, "head")
