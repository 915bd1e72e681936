"""Moves an export's rows into a canonical table, so that each is loaded, skipped by a rule, or quarantined."""

from collections.abc import Mapping
from pathlib import Path

import duckdb

from campusgate.sources.reader import Export, open_export, unreadable
from campusgate.warehouse import sql
from campusgate.warehouse.schema import NO, STUDENT_TABLES, TABLES, YES
from campusgate.warehouse.snapshot import Load

MALFORMED = "the line is not a row of this table"
EXPECTED = {"DOUBLE": "a number", "INTEGER": "a whole number", "BOOLEAN": "yes or no", "TIMESTAMP": "a date and time"}


class Intake:
    def __init__(self, connection: sql.Connection) -> None:
        self.connection = connection
        self.loads: list[Load] = []
        connection.execute("CREATE TABLE quarantine (file VARCHAR, row BIGINT, reason VARCHAR, content VARCHAR)")
        for name, table in TABLES.items():
            columns = ", ".join(f"{sql.name(column)} {kind}" for column, kind in table.types.items())
            connection.execute(f"CREATE TABLE {name} ({columns}, _fate VARCHAR)")

    def open(self, path: Path) -> Export:
        return open_export(self.connection, path)

    def load(
        self,
        export: Export,
        table: str,
        columns: Mapping[str, str],
        *,
        joins: str = "",
        skip: Mapping[str, str] | None = None,
        faults: Mapping[str, str] | None = None,
    ) -> None:
        """Add the export's rows to `table`.

        `columns` gives each column's text as SQL over `export` and `joins`, which must keep one row for each row.
        `skip` and `faults` name the SQL conditions under which a row is skipped or quarantined.
        """
        skip, types = skip or {}, TABLES[table].types
        values = {column: _typed(value, types.get(column, "VARCHAR")) for column, value in columns.items()}
        rules = {**skip, **(faults or {})}
        for column, value in columns.items():
            if column in TABLES[table].key:
                rules[f"{column} is empty"] = f"({value}) IS NULL"
            elif types.get(column) in EXPECTED:
                rules[f"{column} is not {EXPECTED[types[column]]}"] = f"({value}) NOTNULL AND {values[column]} ISNULL"
        fate = f"CASE {' '.join(f'WHEN {test} THEN {sql.text(rule)}' for rule, test in rules.items())} END"
        selected = ", ".join(f"{value} AS {sql.name(column)}" for column, value in values.items())
        for column in columns:
            self.connection.execute(f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS {sql.name(column)} VARCHAR")
        try:
            rows = sql.scalar(
                self.connection,
                f"INSERT INTO {table} BY NAME SELECT {selected}, {fate} AS _fate "
                f"FROM {export.relation} AS export {joins}",
            )
        except duckdb.InvalidInputException:
            raise unreadable(export.path) from None
        counted = f"SELECT _fate, count(*) FROM {table} WHERE _fate IS NOT NULL GROUP BY 1 ORDER BY 1"
        fates = dict(self.connection.execute(counted).fetchall())
        self.connection.execute(f"DELETE FROM {table} WHERE _fate IS NOT NULL")
        skipped = {rule: count for rule, count in fates.items() if rule in skip}
        quarantined = {reason: count for reason, count in fates.items() if reason not in skip}
        if quarantined:
            # Numbering rows costs the parallel read, so it waits until there is something to number.
            self.connection.execute(
                f"INSERT INTO quarantine SELECT {sql.text(export.path)}, _row, {fate} AS reason, to_json(export) "
                f"FROM (SELECT *, row_number() OVER () AS _row FROM {export.relation}) AS export {joins} "
                f"WHERE reason IN ({sql.texts(quarantined)})"
            )
        if malformed := self._quarantine_malformed(export):
            quarantined[MALFORMED] = malformed
        loaded = rows - sum(fates.values())
        self.loads.append(
            Load(file=export.path.name, table=table, loaded=loaded, skipped=skipped, quarantined=quarantined)
        )

    def finish(self) -> dict[str, int]:
        """Close the tables, and count their rows."""
        loaded = {load.table for load in self.loads}
        for table in TABLES:
            self.connection.execute(f"ALTER TABLE {table} DROP COLUMN _fate")
        if "students" not in loaded:
            everyone = " UNION ".join(f"SELECT student_id FROM {table}" for table in STUDENT_TABLES)
            self.connection.execute(f"INSERT INTO students {everyone}")
        return {table: sql.scalar(self.connection, f"SELECT count(*) FROM {table}") for table in TABLES}

    def _quarantine_malformed(self, export: Export) -> int:
        if export.rejects is None:
            return 0
        return sql.scalar(
            self.connection,
            f"INSERT INTO quarantine SELECT DISTINCT {sql.text(export.path)}, line - 1, {sql.text(MALFORMED)}, "
            f"csv_line FROM {export.rejects}",
        )


def _typed(value: str, kind: str) -> str:
    if kind == "BOOLEAN":
        return f"CASE WHEN lower({value}) IN ({sql.texts(YES)}) THEN true WHEN lower({value}) IN ({sql.texts(NO)}) THEN false END"  # noqa: E501
    return f"try_cast({value} AS {kind})"
