"""Runs an institution's own suites through Great Expectations, where the data lies."""

import itertools
import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import great_expectations as gx
import sqlalchemy as sa
from duckdb_engine import ConnectionWrapper
from sqlalchemy.engine.cursor import FullyBufferedCursorFetchStrategy

from campusgate.quality.comparisons import Prepared, prepare
from campusgate.quality.own_suites import expectations_in
from campusgate.quality.result import ExpectationResult
from campusgate.warehouse import sql


def validate_own(connection: sql.Connection, suites: Mapping[Path, str]) -> list[ExpectationResult]:
    """Run each suite on the table that `suites` names for it."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    findings = []
    with warnings.catch_warnings(action="ignore"), _buffered_results():
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = {"globally": False}
        source = context.data_sources.add_sql(
            "snapshot",
            connection_string="duckdb:///:memory:",
            kwargs={"creator": lambda: ConnectionWrapper(connection.cursor())},
        )
        views = (f"checked_{number}" for number in itertools.count())

        def run(table: str, relation: str, expectations: Iterable[Any]) -> list[ExpectationResult]:
            view = next(views)
            connection.execute(f"CREATE OR REPLACE VIEW {view} AS FROM {relation}")
            batch = source.add_table_asset(view, table_name=view).add_batch_definition_whole_table(view).get_batch()
            suite = gx.ExpectationSuite(table, expectations=list(expectations))
            results = batch.validate(suite, result_format="BASIC").results
            return sorted((_finding(table, result) for result in results), key=lambda finding: finding.description)

        # Each file runs apart, since a suite takes two expectations that differ only in their wording for one.
        for path, table in suites.items():
            own = [prepare(connection, table, expectation) for expectation in expectations_in(path)]
            for relation in dict.fromkeys(one.relation for one in own):
                findings += run(table, relation, (one.expectation for one in own if one.relation == relation))
            findings += dict.fromkeys(finding for one in own for finding in _unreadable(table, one))
    return findings


def _unreadable(table: str, prepared: Prepared) -> Iterator[ExpectationResult]:
    """A cell that cannot be converted would pass unchecked, as an empty one does."""
    expectation = prepared.expectation
    # A query may have dealt with such cells itself, so they only flag.
    blocks = expectation.severity == "critical" and expectation.expectation_type != "unexpected_rows_expectation"
    for column, found in prepared.types.items():
        if found.unreadable:
            description = f"have a value of {column} that is not a {found.noun}, so it cannot be compared"
            yield ExpectationResult(table, description, met=False, ran=True, unexpected=found.unreadable, blocks=blocks)


def _finding(table: str, result: Any) -> ExpectationResult:
    """Other expectations' observed values, such as a maximum, are students' values."""
    expectation = result.expectation_config
    counted = "observed_value" if expectation.type == "unexpected_rows_expectation" else "unexpected_count"
    ran = bool(result.success or result.result)
    blocks = expectation.severity == "critical" or not ran
    return ExpectationResult(
        table, expectation.description, bool(result.success), ran, result.result.get(counted), blocks
    )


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
