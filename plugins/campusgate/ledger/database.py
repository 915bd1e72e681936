"""The ledger's table, and an engine on which it is up to date."""

import os
from pathlib import Path

import sqlalchemy as sa

from campusgate.errors import BadInput
from campusgate.workspace import Workspace

REVISION = "0001"
VERSION_TABLE = "campusgate_version"

entries = sa.table(
    "campusgate_ledger",
    *(sa.column(name) for name in ("seq", "at", "release", "event", "actor", "body", "previous", "hash", "seal")),
)


def open_engine(workspace: Workspace) -> sa.Engine:
    default = sa.URL.create("sqlite", database=str(workspace.folder() / "ledger.sqlite"))
    try:
        engine = sa.create_engine(os.environ.get("CAMPUSGATE_LEDGER") or default, poolclass=sa.NullPool)
    except sa.exc.ArgumentError:
        raise BadInput("CAMPUSGATE_LEDGER is not a database URL that SQLAlchemy knows.") from None
    if _revision(engine) != REVISION:
        with workspace.lock("ledger"):
            _migrate(engine)
    return engine


def _revision(engine: sa.Engine) -> str | None:
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        return connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))


def _migrate(engine: sa.Engine) -> None:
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
