"""What a release's columns say about passing, from the policy, the snapshot and the labels themselves, in that order.

Builders and gates both read from the whole snapshot, so a scale does not shift with the rows that a spec chooses.
"""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from campusgate.anonymity.outcomes import OutcomeReading, Result
from campusgate.config import Policy
from campusgate.gates.context import ReleaseContext
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import NO, TABLES, YES

GRADED = ("grade", "score", "grade_points")  # A source's grade scale says which of these pass.
# Another outcome is read by `passed` only if it is a few labels that nearly always settle it.
MOST_LABELS = 30
SETTLED = 0.9


def is_declared(context: ReleaseContext, name: str) -> bool:
    """Whether the spec, the policy or the default policy calls this column an outcome."""
    outcomes = [
        *context.spec.release.outcome_columns,
        *context.policy.outcomes,
        *context.policy.adverse,
        *Policy().outcomes,
    ]
    return bool(sql.find_column(name, outcomes))


def read_columns(context: ReleaseContext, table: pd.DataFrame) -> dict[str, OutcomeReading]:
    """A reading for each column of `table` that holds outcomes, wherever the spec lists it."""
    if table.columns.empty:
        return {}
    with context.connect() as connection:
        readings = {str(name): read_column(context, connection, str(name), values) for name, values in table.items()}
    return {name: reading for name, reading in readings.items() if is_declared(context, name) or reading.is_outcome}


def read_column(context: ReleaseContext, connection: sql.Connection, name: str, values: pd.Series) -> OutcomeReading:
    """A reading of one column of the snapshot. `values` stand in for one that it lacks, such as a feature."""
    own_table = context.spec.release.row_table
    place = selection.locate(connection, name, [own_table, *selection.ATTRIBUTE_TABLES])
    declared: dict[str, bool | None] = {}
    if place is None:
        counts = {str(label): count for label, count in values.value_counts().items()}
    else:
        table, column = place
        cell = sql.name(column)
        query = f"SELECT {cell}::VARCHAR, count(*) FROM {table} WHERE {cell} NOTNULL GROUP BY ALL"
        counts = dict(connection.execute(query).fetchall())
        if is_declared(context, name):
            declared |= _by_passed(connection, table, column, counts)
            declared |= _by_inputs(context, connection, table, column) if len(counts) <= MOST_LABELS else {}
    if key := sql.find_column(name, context.policy.adverse):
        declared |= dict.fromkeys(context.policy.adverse[key], True)
    return OutcomeReading(_telling_header(context, name), counts, declared)


def _telling_header(context: ReleaseContext, name: str) -> str:
    """A measure may be called anything, so it is read under the header of what it measures."""
    measures = context.spec.measures_under(context.policy)
    if found := sql.find_column(name, measures):
        measure = measures[found]
        return measure.result_header or measure.first or measure.last or name
    return name


def _by_inputs(context: ReleaseContext, connection: sql.Connection, table: str, column: str) -> dict[str, bool | None]:
    """For an SQL measure, whether each label mostly goes with an adverse result in an outcome that it is made from."""
    measure = context.spec.measures_under(context.policy).get(column)
    answers: dict[str, bool | None] = {}
    for name in measure.inputs if measure and measure.sql else []:
        place = selection.locate(connection, name, [table, "students"])
        if place is None or place[1] == column:
            continue
        reading = read_column(context, connection, name, pd.Series())
        if not (reading.is_outcome or is_declared(context, name)):
            continue
        key = sql.names(TABLES[place[0]].key)
        pairs = connection.execute(f"""
            SELECT own.{sql.name(column)}, made_from.{sql.name(place[1])}::VARCHAR, count(*)
            FROM {table} AS own JOIN {place[0]} AS made_from USING ({key}) GROUP BY ALL""").fetchall()
        lead = Counter[str]()  # of adverse results over favourable ones
        for label, result, rows in pairs:
            if label is not None and reading.result(result) in {Result.ADVERSE, Result.FAVOURABLE}:
                lead[label] += rows if reading.result(result) == Result.ADVERSE else -rows
        for label, rows in lead.items():
            answers[label] = answers.get(label) or rows > 0
    return answers


def _by_passed(
    connection: sql.Connection, table: str, column: str, counts: Mapping[str, int]
) -> dict[str, bool | None]:
    """What the table's own `passed` and `withdrew` say of each label, where they always say the same."""
    graded = bool(sql.find_column(column, GRADED))
    passed = selection.locate(connection, "passed", [table])
    withdrew = selection.locate(connection, "withdrew", [table])
    if not passed or sql.find_column(column, ["passed", "withdrew"]) or (len(counts) > MOST_LABELS and not graded):
        return {}
    said = f"lower({sql.name(passed[1])}::VARCHAR)"
    left = f"lower({sql.name(withdrew[1])}::VARCHAR) IN ({sql.texts(YES)})" if withdrew else "false"
    adverse = f"""
        CASE WHEN {left} OR {said} IN ({sql.texts(NO)}) THEN true WHEN {said} IN ({sql.texts(YES)}) THEN false END
    """
    query = f"""
        SELECT {sql.name(column)}::VARCHAR, bool_and({adverse}) FROM {table} WHERE {sql.name(column)} NOTNULL
        GROUP BY ALL HAVING count(DISTINCT {adverse}) <= 1
    """
    answers = dict(connection.execute(query).fetchall())
    settled = {label: answer for label, answer in answers.items() if answer is not None}
    if sql.find_column(column, ["grade"]):
        # A grade that neither passes nor fails, such as the college's code for an audit, is no result.
        usual = OutcomeReading(column, counts)
        return {label: None for label in answers if usual.result(label) != Result.ADVERSE} | settled
    if graded or sum(counts[label] for label in settled) >= SETTLED * sum(counts.values()):
        return settled
    return {}
