"""Every id by which a snapshot knows its students, and whom a list of ids names."""

import re
from collections.abc import Collection, Mapping

from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.student_ids import comparable_id_sql
from campusgate.workspace import Workspace

ROWS_SEEN = 2000
NEARLY_ALL = 0.9  # an export may repeat a placeholder, or give a few students two logins
# Such as `sis_id`, `StudentNumber`, `Matric No` or `Login`, once split into lower-case words.
ID_HEADER = re.compile(
    r"\b(\w{0,8}id|ids|identifier|number|no|nr|num|matric\w*|login|logon|user ?name|e ?mail|mail|ssn|upn|eppn)\b"
)
# The ids of these can be as unique as a student's, and could be taken for another student's.
NOT_OF_STUDENTS = re.compile(
    r"\b(row|line|record|course|class|section|enrol\w*|term|transaction|event|session|paid|aid|of)\b"
)
# An address, letters with digits, or a login such as `ann.lee`. No figure or name looks like that, so a chance match
# with an opt-out is unlikely.
ID_SHAPE = r"\S+@\S+|\S*(\pL\S*\d|\d\S*\pL)\S*|\p{Ll}[\p{Ll}._-]+"
HASHED = "hashed:"  # begins an alias of which only a keyed hash is kept


def all_aliases(connection: sql.Connection, recorded: str, tables: Mapping[str, str]) -> str:
    """SQL for pairs of `student_id` and `alias`.

    `recorded` is SQL for those that the formats and mappings gave, and `tables` for the canonical tables by name.
    Their further columns add any id that only a plain table holds, such as an e-mail address.
    """
    selects = [f"SELECT student_id, alias FROM {recorded}"]
    for table, relation in tables.items():
        if "student_id" in TABLES[table].key and table != "activity":
            further = [column for column in sql.columns_of(connection, relation) if column not in TABLES[table].types]
            for column in map(sql.name, id_columns(connection, relation, further)):
                selects.append(f"SELECT student_id, {column}::VARCHAR FROM {relation} WHERE {column} IS NOT NULL")
    return f"({' UNION '.join(selects)})"


def hashed_alias(id: str, workspace: Workspace) -> str:
    """SQL for the form in which an id is kept if its column is not loaded. `id` is SQL for it, as text."""
    key = workspace.derive("aliases").hex()
    return f"'{HASHED}' || left(sha256('{key}' || {comparable_id_sql(id)}), 32)"


def spellings_of(ids: Collection[str], workspace: Workspace) -> str:
    """SQL for each of `ids` (`listed`) beside each `spelling` that it may have as a comparable alias."""
    listed = f"unnest([{sql.texts(ids)}]::VARCHAR[]) AS given(listed)"
    # xAPI may know a student by the hash of their address alone.
    forms = f"[listed, sha1('mailto:' || lower(listed)), {hashed_alias('listed', workspace)}]"
    spelled = comparable_id_sql("form")
    return f"(SELECT listed, {spelled} AS spelling FROM (SELECT listed, unnest({forms}) AS form FROM {listed}))"


def named_by(ids: Collection[str], aliases: str, workspace: Workspace) -> str:
    """SQL for each of `ids` (`listed`) beside the `student_id` of each student whom it names, however it is spelled."""
    same = f"spelling = {comparable_id_sql('alias')}"
    return f"(SELECT listed, student_id FROM {spellings_of(ids, workspace)} JOIN {aliases} ON {same})"


def id_columns(connection: sql.Connection, relation: str, columns: list[str]) -> list[str]:
    """Those of `columns` that give each `student_id` one value of their own, and are headed or shaped as ids are."""
    found = _which_are_ids(connection, relation, columns)
    for column in columns:
        # A newer kind of id may be empty in all the first rows.
        if column not in found and _is_headed_as_id(column):
            found |= _which_are_ids(connection, f"(FROM {relation} WHERE {sql.name(column)} IS NOT NULL)", [column])
    return [column for column, is_id in found.items() if is_id]


def _which_are_ids(connection: sql.Connection, relation: str, columns: list[str]) -> dict[str, bool]:
    """For each column that has values in the first rows, whether they are students' ids."""
    if not columns:
        return {}
    numbered = ", ".join(f'{sql.name(column)}::VARCHAR AS "{place}"' for place, column in enumerate(columns))
    sample = f"(SELECT student_id, {numbered} FROM {relation} LIMIT {ROWS_SEEN})"
    counts = connection.execute(f"""
        SELECT place::INTEGER, count(DISTINCT cell), count(DISTINCT student_id), count(DISTINCT (student_id, cell)),
               avg(regexp_full_match(cell, {sql.text(ID_SHAPE)})::INTEGER)
        FROM (UNPIVOT {sample} ON COLUMNS(* EXCLUDE (student_id)) INTO NAME place VALUE cell) GROUP BY 1 ORDER BY 1
    """).fetchall()
    found = {}
    for place, values, students, pairs, shaped in counts:
        one_to_one = min(values, students) >= NEARLY_ALL * pairs
        found[columns[place]] = one_to_one and (_is_headed_as_id(columns[place]) or shaped >= NEARLY_ALL)
    return found


def _is_headed_as_id(header: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", header).lower()
    return bool(ID_HEADER.search(words)) and not NOT_OF_STUDENTS.search(words)
