"""Choosing rows by a spec's `where`, and looking up students' attributes."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from campusgate.config.model import fold
from campusgate.config.release import Between, Condition
from campusgate.errors import BadInput
from campusgate.warehouse import sql
from campusgate.warehouse.categories import folded
from campusgate.warehouse.schema import NO, TABLES, YES
from campusgate.warehouse.terms import ordered_terms

log = logging.getLogger(__name__)

ATTRIBUTE_TABLES = ("students", "student_terms", "enrollments")


def locate(connection: sql.Connection, column: str, tables: Sequence[str]) -> tuple[str, str] | None:
    """The first of `tables` that holds values of `column`, and its spelling there."""
    for table in tables:
        found = sql.find_column(column, sql.columns_of(connection, table))
        if found and sql.scalar(connection, f"SELECT EXISTS (FROM {table} WHERE {sql.name(found)} IS NOT NULL)"):
            return table, found
    return None


def require(connection: sql.Connection, column: str, tables: Sequence[str], key: str) -> tuple[str, str]:
    """Like `locate`, but a missing column is an error that names the spec's `key`."""
    if place := locate(connection, column, tables):
        return place
    sql.require_column(column, [name for table in tables for name in sql.columns_of(connection, table)], key)
    raise BadInput(f"{key}: the exports hold no values of {column!r}. Map it under the source's `columns`.")


def where_clause(
    connection: sql.Connection,
    table: str,
    where: Mapping[str, Condition],
    term_order: Sequence[str],
    *,
    every_value_occurs: bool = True,
) -> str:
    """SQL that keeps the rows of `table` that `where` asks for.

    Conditions on another table's columns keep the rows that share a key with one row there that meets them all.
    With `every_value_occurs`, a listed value that no row has is taken for a mistake.
    """
    tables = list(dict.fromkeys([table, *ATTRIBUTE_TABLES, *(["courses"] if "course" in TABLES[table].key else [])]))
    places = {column: require(connection, column, tables, f"release.where.{column}") for column in where}
    tests: dict[str, list[str]] = defaultdict(list)
    for column, (owner, found) in places.items():
        test = _test(connection, owner, found, where[column], term_order)
        if every_value_occurs:
            _require_matches(connection, tables, column, where[column])
        tests[owner].append(test)
        # "Enrolled in BIO101 in 2024" is one enrolment, though `term` was first found in another table.
        for other in {other for other, _ in places.values() if found in TABLES[other].key} - {owner}:
            tests[other].append(test)
    clauses = tests.pop(table, [])
    for owner, owner_tests in tests.items():
        key = ", ".join(column for column in TABLES[owner].key if column in TABLES[table].key)
        clauses.append(f"({key}) IN (SELECT {key} FROM {owner} WHERE {' AND '.join(owner_tests)})")
    return " AND ".join(clauses) or "true"


def attributes(connection: sql.Connection, wanted: Sequence[str]) -> pd.DataFrame:
    """Each student's value, as text, of those of `wanted` that the snapshot has, indexed by student_id.

    Where a student's rows differ, the earliest term's value counts.
    """
    places = {attribute: locate(connection, attribute, ATTRIBUTE_TABLES) for attribute in wanted}
    found = {attribute: place for attribute, place in places.items() if place}
    if not found:
        return pd.DataFrame()
    earliest = [
        f"(SELECT student_id, {_earliest(table, column)}::VARCHAR AS value_{at} FROM {table} "
        f"WHERE {sql.name(column)} IS NOT NULL GROUP BY student_id)"
        for at, (table, column) in enumerate(found.values())
    ]
    joined = earliest[0] + "".join(f" FULL JOIN {values} USING (student_id)" for values in earliest[1:])
    return (
        sql.frame(connection, f"FROM {joined} ORDER BY student_id")
        .set_index("student_id")
        .set_axis(list(found), axis=1)
    )


def _earliest(table: str, column: str) -> str:
    """The SQL aggregate for a column's value in the first of a student's rows, by the table's key."""
    name = sql.name(column)
    order = [key for key in TABLES[table].key if key != "student_id"]
    return f"arg_min({name}, ({sql.names(order)}, {name}))" if order else f"min({name})"


def _require_matches(connection: sql.Connection, tables: Sequence[str], column: str, condition: Condition) -> None:
    """A mistyped value would shrink the cohort unseen. It may be a student's, so the message gives its place."""
    if isinstance(condition, Between) or fold(column) == "student_id":  # a student who is named may have opted out
        return
    absent = set(range(1, len(condition) + 1))
    for table in tables:
        if absent and (found := sql.find_column(column, sql.columns_of(connection, table))):
            kind = TABLES[table].types.get(found, "VARCHAR")
            wanted = f"unnest([{sql.texts(_spelled(condition, kind))}]) WITH ORDINALITY AS wanted(value, place)"
            held = f"try_cast(value AS {kind}) IN (SELECT own.{sql.name(found)} FROM {table} AS own)"
            if _is_category(connection, table, found):
                held = f"{folded('value')} IN (SELECT {folded(f'own.{sql.name(found)}')} FROM {table} AS own)"
            absent -= {place for (place,) in connection.execute(f"SELECT place FROM {wanted} WHERE {held}").fetchall()}
    advice = "Spell values as the exports do, with no wildcard. For a range, write `from` and `to`."
    if len(absent) == len(condition):  # the release is empty, which the gates block
        log.warning("release.where.%s: no row meets it. %s", column, advice)
    elif absent:
        raise BadInput(f"release.where.{column}: no row has value {min(absent)} of the {len(condition)}. {advice}")


def _is_category(connection: sql.Connection, table: str, column: str) -> bool:
    """A snapshot keeps one spelling of each category, which may change with the exports. So any spelling matches."""
    is_key = any(column in shape.key for shape in TABLES.values())
    return not is_key and connection.sql(f"SELECT {sql.name(column)} FROM {table}").types[0].id == "varchar"


def _spelled(values: Sequence[str], kind: str) -> list[str]:
    if kind != "BOOLEAN":
        return list(values)
    return [str(value.lower() in YES) if value.lower() in YES + NO else "" for value in values]


def _test(connection: sql.Connection, table: str, column: str, condition: Condition, term_order: Sequence[str]) -> str:
    value, kind = sql.name(column), TABLES[table].types.get(column, "VARCHAR")
    if not isinstance(condition, Between):
        if _is_category(connection, table, column):
            wanted = f"unnest([{sql.texts(condition)}]::VARCHAR[]) AS wanted(value)"
            return f"{folded(value)} IN (SELECT {folded('wanted.value')} FROM {wanted})"
        return f"{value} IN (SELECT try_cast(unnest([{sql.texts(_spelled(condition, kind))}]) AS {kind}))"
    bounds = {sign: bound for sign, bound in ((">=", condition.start), ("<=", condition.end)) if bound is not None}
    if column == "term":
        terms = ordered_terms(connection, term_order, also=list(bounds.values()))
        value = f"list_position([{sql.texts(terms)}], term)"
        return " AND ".join(f"{value} {sign} {terms.index(bound) + 1}" for sign, bound in bounds.items())
    numeric = all(sql.scalar(connection, f"SELECT try_cast({sql.text(b)} AS DOUBLE) NOTNULL") for b in bounds.values())
    value = f"try_cast({value} AS DOUBLE)" if numeric else f"{value}::VARCHAR"
    cast = "::DOUBLE" if numeric else ""
    return " AND ".join(f"{value} {sign} {sql.text(bound)}{cast}" for sign, bound in bounds.items())
