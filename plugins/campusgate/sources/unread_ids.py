"""Students' other ids in the columns of an export that are not loaded, by which an opt-out may still name them.

A source ignores a column so that its values are not stored, so only keyed hashes of these are kept.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from campusgate.sources.reader import Export, readable
from campusgate.warehouse import sql
from campusgate.warehouse.aliases import hashed_alias, id_columns
from campusgate.warehouse.writing import save
from campusgate.workspace import Workspace

UNREAD_IDS = "unread_ids"  # the kind of a staged table's file that holds them
SECRET_HEADER = re.compile(r"passw|pwd|secret|token", re.IGNORECASE)


def save_unread_ids(
    connection: sql.Connection, workspace: Workspace, export: Export, student: str, headers: Sequence[str], path: Path
) -> bool:
    """Write a `student_id` and a hashed `alias` for each id under `headers`, and say whether there were any.

    `student` is SQL over `export` for the student of a row.
    """
    headers = [header for header in headers if not SECRET_HEADER.search(header)]
    if not headers:
        return False
    # A header may itself be `student_id`. No header begins with a space.
    cells = {f" {header}": f"export.{sql.name(header)}" for header in headers}
    named = ", ".join(f"{cell} AS {sql.name(name)}" for name, cell in cells.items())
    rows = f"(SELECT ({student}) AS student_id, {named} FROM {export.relation} AS export WHERE ({student}) NOTNULL)"
    with readable(export.path):
        found = id_columns(connection, rows, list(cells))
        if not found:
            return False
        pairs = f"UNPIVOT (SELECT DISTINCT student_id, {sql.names(found)} FROM {rows}) ON {sql.names(found)}"
        # The first rows of a sorted log may be one student's, and then anything that is constant looks like an id.
        own = "count(DISTINCT value) OVER (PARTITION BY name) >= count(*) OVER (PARTITION BY name) / 2"
        ids = f"FROM (SELECT DISTINCT student_id, name, value FROM ({pairs})) QUALIFY {own}"
        return bool(
            save(connection, f"SELECT student_id, {hashed_alias('value', workspace)} AS alias FROM ({ids})", path)
        )
