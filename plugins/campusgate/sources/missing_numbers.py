"""`NA` and its relatives are empty cells in a column that otherwise holds numbers, or yes and no."""

from collections.abc import Collection

from campusgate.warehouse import sql
from campusgate.warehouse.schema import NO, NO_NUMBER, YES


def empty_missing_numbers(connection: sql.Connection, table: str, leave: Collection[str | None] = ()) -> None:
    """Empty those cells of a stored `table`. Left as text, one of them would turn a score into a category."""
    texts = [sql.name(name) for name in sql.text_columns_of(connection, table) if name not in leave]
    if not texts:
        return
    marks = {name: f"lower({name}) IN ({sql.texts(NO_NUMBER)})" for name in texts}
    marked = sql.row(connection, f"SELECT {', '.join(f'bool_or({mark})' for mark in marks.values())} FROM {table}")
    for name in (name for name, has_marks in zip(texts, marked, strict=True) if has_marks):
        numbers = f"bool_and(try_cast({name} AS DOUBLE) NOTNULL)"
        answers = f"bool_and(lower({name}) IN ({sql.texts([*YES, *NO])}))"
        if sql.scalar(connection, f"SELECT {numbers} OR {answers} FROM {table} WHERE NOT {marks[name]}"):
            connection.execute(f"UPDATE {table} SET {name} = NULL WHERE {marks[name]}")
