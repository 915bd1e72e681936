"""Rows of several files that describe the same student, enrolment or course become one."""

from campusgate.sources.joining.staging import Stage
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import BOOKKEEPING

FALLBACK = 1_000_000  # added to `_source` for rows that give way to any other without comment


def merged(whole: Stage, table: str) -> str:
    """SQL for the finished table.

    Where sources disagree, the one listed first counts, and the reviewers are told. Rows that one file repeats, or
    on which one source's files disagree, stay apart: nothing says which is right, and the quality gate fails them.
    """
    rows, key = whole[table], sql.names(TABLES[table].key)
    columns = [name for name in whole.columns(table) if name not in BOOKKEEPING]
    values = [sql.name(name) for name in columns if name not in TABLES[table].key]
    as_they_are = f"SELECT {sql.names(columns)} FROM {rows}"
    shared = f"SELECT {key} FROM {rows} GROUP BY ALL HAVING count(*) > 1"
    if not sql.scalar(whole.connection, f"SELECT EXISTS ({shared})"):
        return as_they_are
    differ = " OR ".join(f"min({value}) <> max({value})" for value in values) or "false"
    whole.put(
        "apart",
        f"SELECT {key} FROM {rows} GROUP BY {key}, _source HAVING count(_load) > count(DISTINCT _load) OR {differ}",
    )
    joinable = f"{rows} ANTI JOIN {whole['apart']} USING ({key})"
    disputed = (
        f"SELECT count(*) FROM (SELECT 1 FROM {joinable} WHERE _source < {FALLBACK} GROUP BY {key} HAVING {differ})"
    )
    if count := sql.scalar(whole.connection, disputed):
        whole.doubts.append(f"The sources disagree about {count:,} rows of {table}; the source listed first was used.")
    firsts = "".join(f", arg_min({value}, _source) AS {value}" for value in values)
    return (
        f"{as_they_are} SEMI JOIN {whole['apart']} USING ({key}) "
        f"UNION ALL BY NAME SELECT {key}{firsts} FROM {joinable} GROUP BY {key}"
    )
