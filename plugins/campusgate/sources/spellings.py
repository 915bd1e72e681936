"""Values of a category that differ only in case or a final full stop are one value."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from campusgate.sources.id_signs import Heading, are_codes, heading_of
from campusgate.warehouse import sql
from campusgate.warehouse.categories import folded

MOST_CATEGORIES = 5000  # A column with more values holds no categories.


def unify_spellings(
    connection: sql.Connection,
    tables: Sequence[str],
    *,
    leave: Collection[str | None] = (),
    headers: Mapping[str, str] | None = None,
    weight: str = "1",
) -> list[str]:
    """Rewrite each category of the stored `tables` in its commonest spelling, and return the headers that changed.

    Columns of one name share their spellings. Those in `leave` are not touched, nor are ids, in which case may count.
    `headers` gives the header of a column that is stored under another name, and `weight` is SQL for the rows that a
    stored row stands for.
    """
    places = defaultdict(list)
    for table in tables:
        for column in _of_few_texts(connection, table, leave):
            places[column].append(table)
    changed = []
    for column, having in places.items():
        header = (headers or {}).get(column, column)
        name = sql.name(column)
        cells = " UNION ALL ".join(f"SELECT {name} AS cell, {weight} AS weight FROM {table}" for table in having)
        if respelled := _respellings(connection, header, cells):
            changed.append(header)
            for table in having:
                rarer = f"{name} IN ({sql.texts(respelled)})"
                connection.execute(f"UPDATE {table} SET {name} = {sql.lookup(name, respelled)} WHERE {rarer}")
    return changed


def _of_few_texts(connection: sql.Connection, table: str, leave: Collection[str | None]) -> list[str]:
    texts = [name for name in sql.text_columns_of(connection, table) if name not in leave]
    if not texts:
        return []
    counts = ", ".join(f"approx_count_distinct({sql.name(name)})" for name in texts)
    distinct = sql.row(connection, f"SELECT {counts} FROM {table}")
    return [name for name, count in zip(texts, distinct, strict=True) if count <= MOST_CATEGORIES]


def _respellings(connection: sql.Connection, header: str, cells: str) -> dict[str, str]:
    """Each rarer spelling, with the commonest. Of equally common ones, the first in alphabetical order counts."""
    counted = f"SELECT cell, sum(weight) AS rows FROM ({cells}) WHERE cell IS NOT NULL GROUP BY 1"
    found = connection.execute(f"SELECT cell, {folded('cell')}, rows FROM ({counted}) ORDER BY 3 DESC, 1").fetchall()
    counts = Counter({cell: rows for cell, _, rows in found})
    mostly_unique = 2 * len(counts) > counts.total()
    names_people = heading_of(header) >= Heading.CODE and (mostly_unique or are_codes(header, counts))
    if names_people or (mostly_unique and are_codes(header, counts)):
        return {}
    usual: dict[str, str] = {}
    return {cell: usual[key] for cell, key, _ in found if usual.setdefault(key, cell) != cell}
