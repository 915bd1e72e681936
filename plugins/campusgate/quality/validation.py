"""Runs the suites where the data lies, and keeps counts alone."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.cursor import FullyBufferedCursorFetchStrategy

from campusgate.warehouse import sql


@dataclass(frozen=True)
class Finding:
    table: str
    description: str
    met: bool
    unexpected: int | None  # None if the expectation could not be run


def validate(connection: sql.Connection, rows: dict[str, int]) -> list[Finding]:
    """Check each table that has rows; expectations hold on an empty table, so it proves nothing."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    import great_expectations as gx
    from duckdb_engine import ConnectionWrapper

    from campusgate.quality.suites import suite_for

    findings = []
    with warnings.catch_warnings(action="ignore"), _buffered_results():
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = {"globally": False}
        source = context.data_sources.add_sql(
            "snapshot",
            connection_string="duckdb:///:memory:",
            kwargs={"creator": lambda: ConnectionWrapper(connection.cursor())},
        )
        for table in (table for table, count in rows.items() if count):
            batch = source.add_table_asset(table, table_name=table).add_batch_definition_whole_table(table).get_batch()
            suite = gx.ExpectationSuite(table, expectations=list(suite_for(table, rows)))
            results = batch.validate(suite, result_format="BASIC").results
            findings += sorted((_finding(table, result) for result in results), key=lambda found: found.description)
    return findings


def _finding(table: str, result: Any) -> Finding:
    count = result.result.get("unexpected_count", result.result.get("observed_value"))
    return Finding(table, result.expectation_config.description, bool(result.success), count)


@contextmanager
def _buffered_results() -> Iterator[None]:
    """Great Expectations fetches rows after releasing the connection, by when DuckDB has dropped them."""

    def buffer(connection: Any, cursor: Any, _statement: str, _parameters: Any, context: Any, _many: bool) -> None:
        if connection.dialect.name == "duckdb" and context is not None and cursor.description:
            context.cursor_fetch_strategy = FullyBufferedCursorFetchStrategy(cursor, cursor.description)

    sa.event.listen(sa.Engine, "after_cursor_execute", buffer)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", buffer)
