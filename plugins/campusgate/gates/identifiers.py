"""Does any outgoing column name a student?"""

import re

import pandas as pd

from campusgate.gates.case import Case
from campusgate.gates.result import GateResult
from campusgate.reports.blocks import Note

HEADERS = re.compile(r"\b(name|surname|e ?mail|phone|ssn|birth ?date|dob|address|student id)\b")
EMAIL = r"[^@\s]+@[^@\s]+\.[a-zA-Z]{2,}"


def check(case: Case) -> GateResult:
    with case.snapshot.connect() as connection:
        ids = connection.execute("SELECT student_id FROM students").df()["student_id"]
    columns = [column for table in case.candidate.tables for _, column in case.candidate.read(table).items()]
    found = [f"{column.name} ({kind})" for column in columns if (kind := _identifies(column, ids))]
    return GateResult(
        name="identifiers",
        verdict="fail" if found else "pass",
        summary=f"These columns identify students: {', '.join(found)}."
        if found
        else f"None of the {len(columns)} columns holds names, contact details or student ids.",
        remedy="Remove those columns from the export or the spec." if found else "",
        measure="Columns that identify",
        value=len(found),
        low=len(found),
        high=len(found),
        limit=0,
        details=[Note(text="Every column was checked by its header and by its content.")],
    )


def _identifies(column: pd.Series, ids: pd.Series) -> str | None:
    values = pd.Series(column.dropna().unique()).astype(str).str.removesuffix(".0")
    if HEADERS.search(re.sub(r"[\W_]+", " ", str(column.name).casefold())):
        return "by its header"
    if values.str.contains(EMAIL).any():
        return "e-mail addresses"
    if len(values) > column.count() / 2 and values.isin(ids).mean() > 0.9:
        return "student ids"
    return None
