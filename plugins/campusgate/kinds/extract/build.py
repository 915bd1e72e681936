"""Builds an extract: finds its students, gives them codes, and streams each table to its file."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from campusgate.config.agreement import Agreement
from campusgate.config.dataset import ColumnDescription
from campusgate.config.release import in_words
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.evidence import IdentifiedRowsEvidence
from campusgate.kinds.extract import rows
from campusgate.kinds.extract.consents import CONSENTING, load_consents
from campusgate.kinds.extract.evidence import disclosure_of
from campusgate.kinds.extract.options import ExtractOptions
from campusgate.releases.building.codes import codes_for
from campusgate.releases.building.drafts import Draft
from campusgate.releases.building.streamed import StreamedTable
from campusgate.reports.blocks import students
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import STUDENT_TABLES, TABLES

MEANINGS = {
    CODE: "A random code, which is the student's in every table and edition under this agreement",
    "student_id": "The institution's own id of the student",
    "passed": "Whether the student passed",
    "withdrew": "Whether the student withdrew",
    "count": "How many events the row stands for",
}


def build(context: ReleaseContext) -> Draft:
    """The tables that the spec lists, with the rows of those students whom the agreement covers."""
    options = context.options(ExtractOptions)
    agreement = rows.agreement_of(context)
    disclosure = disclosure_of(context)
    with rows.connect(context) as connection:
        held = _held_rows(connection, context)
        crosswalk = held[["student_id"]].drop_duplicates().sort_values("student_id", ignore_index=True)
        crosswalk[CODE] = crosswalk["student_id"] if agreement.identified else codes_for(context, crosswalk)
        queries = {table: rows.outgoing_rows(connection, context, table, shuffled=True) for table in options.tables}
        empty = [name for name in options.listed if not selection.locate(connection, name, list(options.tables))]
    shuffled = crosswalk.assign(place=np.random.default_rng().permutation(len(crosswalk)).astype("int32"))

    @contextmanager
    def connect() -> Iterator[sql.Connection]:
        with rows.connect(context) as connection:
            connection.register("shuffled", shuffled)
            cells = f"student_id::VARCHAR AS student_id, {CODE}::VARCHAR AS {CODE}, place"
            connection.execute(f"CREATE TABLE crosswalk AS SELECT {cells} FROM shuffled")
            yield connection

    count = students(len(crosswalk), context.smallest_group)
    label = "their student ids" if agreement.identified else "random codes"
    return Draft(
        summary=(
            f"These are real, recognisable students: the exact rows of {count} of them, under {label}. They leave "
            f"under the agreement {options.agreement} ({agreement.reference})."
        ),
        tables={table: StreamedTable(connect, query) for table, query in queries.items()},
        meanings={name: _meaning(context, name) for name in [CODE, "student_id", *options.listed]},
        crosswalk=crosswalk,
        disclosure=disclosure,
        evidence=IdentifiedRowsEvidence(held=held),
        notes=list(_notes(context, agreement, empty)),
    )


def _held_rows(connection: sql.Connection, context: ReleaseContext) -> pd.DataFrame:
    """The keys of the rows that would leave, table by table."""
    consents = rows.agreement_of(context).consents
    if consents:
        load_consents(connection, consents)
    consented = f"student_id IN (FROM {CONSENTING})" if consents else "true"
    selects = [
        f"SELECT DISTINCT {sql.text(table)} AS table_name, {sql.names(TABLES[table].key)} "
        f"FROM {rows.wanted_rows(connection, context, table)} WHERE {consented}"
        for table in context.options(ExtractOptions).tables
        if table in STUDENT_TABLES
    ]
    return connection.execute(" UNION ALL BY NAME ".join(selects)).df().astype("str")


def _notes(context: ReleaseContext, agreement: Agreement, empty: list[str]) -> Iterator[str]:
    if empty:
        yield f"These columns are empty, because the exports hold no values for them: {', '.join(empty)}."
    until = f" It ends on {agreement.ends}." if agreement.ends else ""
    yield (
        f"The agreement is {agreement.reference}, on the basis “{agreement.basis.replace('_', ' ')}”. Its purpose: "
        f"{agreement.purpose.rstrip('.')}.{until} Pass these rows to nobody whom it does not name."
    )
    if agreement.destroy_by:
        yield f"Under the agreement, destroy every copy by {agreement.destroy_by} at the latest."
    if agreement.destroy_after_days:
        yield f"Under the agreement, destroy every copy within {agreement.destroy_after_days} days of delivery."
    if conditions := in_words(agreement.where, "the agreement"):
        yield f"Under the agreement, the tables hold only the rows where {'; '.join(conditions)}."
    if agreement.consents:
        yield "Only students who consented are included. They may differ from the others, so totals are not the whole."
    if agreement.overrides_opt_outs:
        yield f"Students who opted out are included, for this reason: {agreement.overrides_opt_outs.rstrip('.')}."
    elif context.opt_outs:
        yield "Students who opted out are left out, so totals may be below the institution's own."
    if context.spec.release.format == "csv":
        yield "A text that a spreadsheet would run as a formula has an apostrophe before it. Nothing else is changed."


def _meaning(context: ReleaseContext, column: str) -> str:
    dataset = context.spec.dataset_under(context.policy)
    described = dataset.described(column) if dataset else ColumnDescription()
    zones = " or ".join(sorted({source.time_zone or "UTC" for source in context.spec.sources}))
    usual = MEANINGS | {"time": f"When it happened, in {zones}, or as the export had it if that named no time zone"}
    return described.description or described.label or usual.get(column, "As the institution's records have it")
