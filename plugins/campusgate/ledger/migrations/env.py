"""Alembic's entry point. The ledger runs it by itself, on its own connection."""

from alembic import context

from campusgate.ledger.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
