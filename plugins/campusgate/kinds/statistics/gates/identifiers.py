"""Does any column whose labels would leave name a student?"""

import pandas as pd

from campusgate.analyses import values
from campusgate.anonymity.identifying import identifying
from campusgate.anonymity.source_ids import SourceIds
from campusgate.config.model import fold
from campusgate.config.remedies import leave_out
from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.gate import gate
from campusgate.gates.result import GateResult
from campusgate.gates.shared.origins import behind, origins_of
from campusgate.gates.shared.repeated_columns import relabelled_identifier
from campusgate.kinds.statistics import plans
from campusgate.kinds.statistics.cohort import select_cohort


@gate(Form.AGGREGATES)
def check(context: ReleaseContext) -> GateResult:
    """A table's labels leave even where its figures are hidden, so each column under `by` is judged."""
    plan = plans.kept(context)
    cohort = plan.cohort if plan else select_cohort(context)
    ids = SourceIds(cohort.students.unique().tolist())
    origins = origins_of(context)
    declared = {fold(name) for name in context.spec.roles_under(context.policy)["identifier"]}
    names = list(dict.fromkeys(name for analysis in context.spec.release.analyses for name in analysis.by))
    found = {}
    for name in names:
        labels = values.labels(values.column_of(cohort.rows, name)).dropna()
        students = cohort.students[labels.index]
        pairs = len(pd.DataFrame({"student": students, "label": labels}).drop_duplicates())
        headers = [name, *(header for origin in behind(name, origins) for header in origin.headers)]
        signs = [
            "declared an identifier" if fold(name) in declared else None,
            ids.found_in(labels, students),
            *(
                identifying(own, labels.unique().tolist(), students.nunique(), context.limits.k, pairs)
                for own in headers
            ),
            relabelled_identifier(context, labels, students),
        ]
        if kind := next(filter(None, signs), None):
            found[name] = kind
    listed = ", ".join(f"{name} ({kind})" for name, kind in found.items())
    return GateResult(
        name="identifiers",
        verdict="fail" if found else "pass",
        summary=f"These columns identify students: {listed}."
        if found
        else "No column whose labels would leave holds names, contact details or student ids.",
        remedy=f"{leave_out(found)}." if found else "",
        measure="Columns that identify",
        value=len(found),
        low=len(found),
        high=len(found),
        limit=0,
    )
