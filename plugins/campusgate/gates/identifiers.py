"""Does any outgoing column name a student, or repeat a protected attribute?"""

from collections.abc import Iterator

import pandas as pd

from campusgate.anonymity.identifying import Identifier, identifying
from campusgate.anonymity.source_ids import SourceIds
from campusgate.config.remedies import leave_out
from campusgate.disclosure import Form
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.gate import gate
from campusgate.gates.result import GateResult
from campusgate.gates.shared.origins import DERIVED_PREFIXES, Origin, behind, origins_of
from campusgate.gates.shared.repeated_columns import ProtectedColumns, relabelled_identifier
from campusgate.reports.blocks import Note
from campusgate.warehouse import sql
from campusgate.warehouse.schema import STUDENT_TABLES

LOOKED_FOR = (
    "Every column was checked, by its header and by its content, for names, e-mail and street addresses, phone "
    "numbers, national ids, IP addresses, birth dates, free text, codes that are each one student's own, and the "
    "exports' own ids or plain hashes of them. Each was also compared with the exports' protected and identifying "
    "columns, under any name and any labels."
)
NEARLY_UNIQUE = 3  # students to a value


Outgoing = tuple[str, pd.Series, pd.Series | None]  # a column's name, its values, and the student behind each


@gate(Form.REAL_ROWS, Form.SYNTHETIC)
def check(context: ReleaseContext) -> GateResult:
    """The verdict on every outgoing column."""
    return judge(context)


def judge(context: ReleaseContext, originals: pd.DataFrame | None = None) -> GateResult:
    """The verdict on the outgoing columns, and on the `originals` of any that were generalised, by student_id."""
    with context.snapshot.connect() as connection:
        query = " UNION ".join(f"SELECT student_id FROM {table}" for table in STUDENT_TABLES)
        ids = SourceIds([id for (id,) in connection.execute(query).fetchall()])
    columns = list(_outgoing(context))
    found: dict[str, str] = {
        name: kind
        for name, values, students in columns
        if (kind := _holds(name, values, students, ids, context.limits.k))
    }
    origins = origins_of(context)
    found = (
        dict(_disguised_identifiers(context, columns, origins)) | dict(_generalised_identifiers(originals, ids)) | found
    )
    found = _declared_identifiers(context, columns) | found
    repeated = dict(_repeated_attributes(context, columns, origins))
    listed = ", ".join(f"{name} ({kind})" for name, kind in found.items())
    remedy = f"{leave_out(found | repeated)}."
    if any(isinstance(kind, Identifier) and kind.generalisable for kind in found.values()):
        remedy += " `kind: records` sends a date as a month or a year, unless `exact` lists it."
    problems = [f"These columns identify students: {listed}."] if found else []
    problems += [f"`{name}` repeats {attribute}, which is protected." for name, attribute in repeated.items()]
    if repeated:
        remedy += (
            " A protected attribute can leave only under its own name; in real rows, the policy must `disclose` it."
        )
    count = len(found.keys() | repeated.keys())
    return GateResult(
        name="identifiers",
        verdict="fail" if problems else "pass",
        summary=" ".join(problems)
        or f"None of the {len(columns)} columns holds names, contact details or student ids.",
        remedy=remedy if problems else "",
        measure="Columns that identify, or repeat a protected attribute",
        value=count,
        low=count,
        high=count,
        limit=0,
        details=[Note(text=LOOKED_FOR)],
    )


def _outgoing(context: ReleaseContext) -> Iterator[Outgoing]:
    """Each column, with the student behind each row. Synthetic rows have none."""
    real = context.disclosure.form != Form.SYNTHETIC
    for table in context.candidate.tables:
        rows, students = context.candidate.read_linked(table) if real else (context.candidate.read(table), None)
        for name, values in rows.items():
            yield str(name), values, students


def _holds(name: str, values: pd.Series, students: pd.Series | None, ids: SourceIds, k: int) -> Identifier | None:
    values = values.dropna()
    if values.dtype.kind == "f" and (values % 1 != 0).any():
        return None
    text = values.astype("str").str.removesuffix(".0")
    students = None if students is None else students[text.index]
    if found := ids.found_in(text, students):
        return found
    if name == (CODE if students is not None else "student_id"):
        return None  # It is meant to tell rows apart, and only must not lead back to the source.
    if students is None:
        return _in_synthetic_rows(name, text.unique().tolist(), len(text), k)
    pairs = pd.DataFrame({"student": students, "value": text}).drop_duplicates()
    return identifying(name, text.unique().tolist(), students.nunique(), k, len(pairs))


def _in_synthetic_rows(header: str, values: list[str], rows: int, k: int) -> Identifier | None:
    """A synthetic date is drawn from a range that k students share, so however exact it is, it is nobody's."""
    kind = identifying(header, values, rows, k)
    return None if kind == Identifier.EXACT_DATES else kind


def _declared_identifiers(context: ReleaseContext, columns: list[Outgoing]) -> dict[str, str]:
    """Columns to which the dataset gives the role `identifier`, and measures that are made from one."""
    declared = [name for name in context.spec.roles_under(context.policy)["identifier"] if name != "student_id"]
    return {
        name: "an identifier, as the dataset says"
        for name, _, _ in columns
        if any(sql.find_column(name.removeprefix(prefix), declared) for prefix in ("", *DERIVED_PREFIXES))
    }


def _disguised_identifiers(
    context: ReleaseContext, columns: list[Outgoing], origins: list[Origin]
) -> Iterator[tuple[str, str]]:
    """Columns that identify under the header that the export gave them, or that relabel one that does."""
    for name, values, students in columns:
        if name in {CODE, "student_id"}:
            continue
        if students is not None and (kind := relabelled_identifier(context, values, students)):
            yield name, kind
        headers = {header for origin in behind(name, origins) for header in origin.headers} - {name}
        people = len(values) if students is None else students.nunique()
        for header in sorted(headers):
            holds = _in_synthetic_rows if students is None else identifying
            if kind := holds(header, values.dropna().astype("str").unique().tolist(), people, context.limits.k):
                yield name, kind


def _repeated_attributes(
    context: ReleaseContext, columns: list[Outgoing], origins: list[Origin]
) -> Iterator[tuple[str, str]]:
    real_rows = any(students is not None for _, _, students in columns)
    protected = ProtectedColumns(context, origins, real_rows=real_rows)
    for name, values, students in columns:
        if attribute := protected.repeated_by(name, values, students):
            yield name, attribute


def _generalised_identifiers(originals: pd.DataFrame | None, ids: SourceIds) -> Iterator[tuple[str, str]]:
    """A column of names or addresses has no harmless generalised form."""
    if originals is None:
        return
    for name, values in originals.drop(columns="student_id").items():
        kind = _holds(str(name), values, originals["student_id"], ids, NEARLY_UNIQUE)
        if kind and not kind.generalisable:
            yield str(name), kind
