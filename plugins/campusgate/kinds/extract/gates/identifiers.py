"""Does an extract hold an identifier, free text or a protected attribute that its agreement does not list?"""

import re
from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from campusgate.anonymity.identifying import ANYWHERE, BIRTH_HEADER, HEADERS, Identifier, identifying, words
from campusgate.anonymity.source_ids import SourceIds
from campusgate.config.agreement import Agreement
from campusgate.config.remedies import leave_out
from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.gate import gate
from campusgate.gates.result import GateResult
from campusgate.gates.shared.origins import Origin, behind, origins_of
from campusgate.gates.shared.repeated_columns import ProtectedColumns, relabelled_identifier
from campusgate.kinds.extract.outgoing import OutgoingTable, read_back
from campusgate.kinds.extract.rows import agreement_of
from campusgate.reports.blocks import Note
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import ALIASES

BATCH = 200_000  # distinct values in memory at once
LOOKED_FOR = (
    "Every column of text was checked, by its header and by all its values, for names, e-mail and street addresses, "
    "phone numbers, national ids, IP addresses, birth dates, free text and codes that are each one student's own. "
    "Under random codes, so was it for the exports' own ids and plain hashes of them. Each was also compared with the "
    "exports' protected and identifying columns, under any name and any labels."
)
LIST_THE_ATTRIBUTE = "have the agreement list the attribute that is repeated, under `tables`."
# With one of these, a code hides nobody.
DIRECT: set[str] = {
    Identifier.STUDENT_IDS,
    Identifier.HASHED_IDS,
    Identifier.EMAIL_ADDRESSES,
    Identifier.PHONE_NUMBERS,
    Identifier.NATIONAL_IDS,
}


@gate(Form.IDENTIFIED)
def check(context: ReleaseContext) -> GateResult:
    """The verdict on every outgoing column."""
    agreement = agreement_of(context)
    origins = origins_of(context)
    listed = [column for columns in agreement.tables.values() for column in columns]
    protected = ProtectedColumns(context, origins, real_rows=True, agreed=listed)
    agreed = []
    unlisted = {}  # the column's name, by its description
    repeated = {}
    with read_back(context) as (connection, tables):
        ids = None if agreement.identified else _source_ids(connection, context)
        for table in tables:
            for name in _worth_reading(table):
                column = _Column(context, connection, table, name, origins)
                found = column.identifiers(ids)
                if outside := found - _allowed(column.headers, agreement):
                    unlisted[column.described(outside)] = name
                elif found:
                    agreed.append(column.described(found))
                if attribute := column.repeated_attribute(protected):
                    repeated[f"{column.title} repeats {attribute}, which the agreement does not list."] = name
    problems = list(repeated)
    remedies = [f"{leave_out(repeated.values())}, or {LIST_THE_ATTRIBUTE}"] if repeated else []
    if unlisted:
        named = ", ".join(unlisted)
        problems.append(f"These columns identify students in a way that the agreement does not list: {named}.")
        remedies.append(_remedy(agreement, list(unlisted.values())))
    count = len(unlisted) + len(repeated)
    return GateResult(
        name="identifiers",
        verdict="fail" if problems else "pass",
        summary=" ".join(problems) or _nothing_unlisted(agreement, agreed),
        remedy=" ".join(remedies),
        measure="Columns that identify or repeat a protected attribute, outside the agreement",
        value=count,
        low=count,
        high=count,
        limit=0,
        details=[Note(text=LOOKED_FOR)],
    )


class _Column:
    """One outgoing column. Its distinct pairs of a student and a value stay in DuckDB, until the next is read."""

    def __init__(
        self,
        context: ReleaseContext,
        connection: sql.Connection,
        table: OutgoingTable,
        name: str,
        origins: list[Origin],
    ) -> None:
        self.context = context
        self.connection = connection
        self.name = name
        self.title = f"`{name}` of `{table.name}`"
        # A catalogue has no students, and the link is meant to tell students apart.
        self.is_link = name == table.link
        self.describes_students = bool(table.link) and not self.is_link
        exported = [header for origin in behind(name, origins) for header in origin.headers]
        self.headers = list(dict.fromkeys([name, *exported]))
        rows = f"SELECT DISTINCT {table.link or 'NULL'} AS who, {sql.name(name)} AS cell FROM {table.relation}"
        connection.execute(f"""
            CREATE OR REPLACE TABLE pairs AS SELECT student_id, regexp_replace(cell::VARCHAR, '\\.0$', '') AS cell
            FROM ({rows}) LEFT JOIN crosswalk ON who::VARCHAR = code
        """)

    def described(self, kinds: set[str]) -> str:
        """The column in words, with these kinds of identifier."""
        return f"{self.title} ({' and '.join(sorted(kinds))})"

    def identifiers(self, ids: SourceIds | None) -> set[str]:
        """Every kind of identifier that it holds, going by its values, its headers or its role in the dataset."""
        found = self._in_values(ids)
        if found or self.is_link:
            return found
        declared = self.context.spec.roles_under(self.context.policy)["identifier"]
        if any(sql.find_column(header, declared) for header in self.headers):
            return _named_by(self.name) or {Identifier.STUDENT_IDS}
        if not self.describes_students or sql.find_column(self.name, agreement_of(self.context).identifiers):
            return set()
        relabelled = relabelled_identifier(self.context, self._sample["cell"], self._sample["student_id"])
        return {relabelled} if relabelled else set()

    def repeated_attribute(self, protected: ProtectedColumns) -> str | None:
        """The protected attribute that it repeats, if any. One that leaves under its own name may imply another."""
        attributes = self.context.spec.protected_under(self.context.policy)
        if not self.describes_students or sql.find_column(self.name, attributes):
            return None
        return protected.repeated_by(self.name, self._sample["cell"], self._sample["student_id"])

    @cached_property
    def _sample(self) -> pd.DataFrame:
        """The pairs of as many students as fit in a batch."""
        one_in = sql.scalar(self.connection, "SELECT count(*) FROM pairs") // BATCH + 1
        return self.connection.execute(f"FROM pairs WHERE hash(student_id) % {one_in} = 0").df().astype("str")

    def _in_values(self, ids: SourceIds | None) -> set[str]:
        """Only the distinct values come out of DuckDB, a batch at a time."""
        filled = "pairs WHERE cell IS NOT NULL"
        people, pairs = sql.row(self.connection, f"SELECT count(DISTINCT student_id), count(*) FROM {filled}")
        values = self.connection.execute(f"SELECT cell, min(student_id) FROM {filled} GROUP BY 1 ORDER BY hash(cell)")
        k = self.context.smallest_group
        found: set[Identifier | None] = set()
        while batch := values.fetchmany(BATCH):
            cells = [cell for cell, _ in batch]
            text = "\n".join(cells)
            found |= {kind for kind, pattern in ANYWHERE.items() if pattern.search(text)}
            if self.describes_students and not _are_fractions(cells):
                found |= {identifying(header, cells, people, k, pairs) for header in self.headers}
                if ids:
                    read = pd.DataFrame(batch, columns=["cell", "student_id"], dtype="str")
                    found.add(ids.found_in(read["cell"], read["student_id"]))
        return {kind for kind in found if kind}


def _nothing_unlisted(agreement: Agreement, agreed: list[str]) -> str:
    if agreed:
        return f"The agreement lists every column that identifies students: {', '.join(agreed)}."
    beside = " besides the student ids, which the agreement allows" if agreement.identified else ""
    return f"No column was found to hold names, contact details, ids or free text{beside}."


def _remedy(agreement: Agreement, columns: list[str]) -> str:
    remedy = f"{leave_out(columns)}, or clean those values in the export."
    if agreement.basis != "research_code":
        remedy += " If the agreement does allow this, have the policy list each column under its `identifiers`."
        if not agreement.identified:
            remedy += " Ids and contact details also need `identified: true`."
    return remedy


def _worth_reading(table: OutgoingTable) -> Iterator[str]:
    """All but the random code, and the canonical scores, counts and times, which were typed as they were loaded."""
    types = TABLES[table.name].types
    for column in table.columns:
        if column != "code" and types.get(column.casefold(), "VARCHAR") == "VARCHAR":
            yield column


def _source_ids(connection: sql.Connection, context: ReleaseContext) -> SourceIds:
    aliases = sql.parquet([context.snapshot.folder / ALIASES])
    query = f"SELECT student_id FROM crosswalk UNION SELECT student_id FROM students UNION SELECT alias FROM {aliases}"
    return SourceIds([id for (id,) in connection.execute(query).fetchall()])


def _are_fractions(cells: list[str]) -> bool:
    return all(re.fullmatch(r"-?\d+(\.\d+)?(e-?\d+)?", cell) for cell in cells) and any("." in cell for cell in cells)


def _allowed(headers: list[str], agreement: Agreement) -> set[str]:
    """The identifiers that the agreement lists for a column. One that lists `email` has listed e-mail addresses.

    The first of `headers` is the column's name, and the others are those that the exports gave it.
    """
    column = headers[0]
    if sql.find_column(column, agreement.identifiers):
        barred = set() if agreement.identified else DIRECT.union(*map(_named_by, headers))
        return {kind for kind in Identifier if kind not in barred}
    if not (agreement.identified and agreement.lists(column)):
        return set()
    return _named_by(column) | ({Identifier.BIRTH_DATES} if BIRTH_HEADER.search(words(column)) else set())


def _named_by(column: str) -> set[str]:
    return {kind for kind, heading in HEADERS.items() if re.fullmatch(heading, words(column))}
