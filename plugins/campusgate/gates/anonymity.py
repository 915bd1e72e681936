"""Could anyone be picked out of the file?"""

import pandas as pd

from campusgate.gates.candidate import CODE
from campusgate.gates.case import Case
from campusgate.gates.result import GateResult
from campusgate.learning.encoding import row_classes
from campusgate.reports.blocks import Table


def check(case: Case) -> GateResult:
    (table,) = case.candidate.tables
    rows, students = case.candidate.read_linked(table)
    # A code links its rows, so they are judged together.
    looks = (
        pd.Series(row_classes(rows.drop(columns=CODE))).groupby(rows[CODE]).transform(lambda c: str(sorted(c)))
        if rows[CODE].duplicated().any()
        else row_classes(rows.drop(columns=CODE))
    )
    sizes = students.groupby(looks).transform("nunique").groupby(students).min()
    k, limit = int(sizes.min()), case.limits.k
    below = float((sizes < limit).mean())
    passed = k >= limit
    return GateResult(
        name="anonymity",
        verdict="pass" if passed else "fail",
        summary=f"Every row looks the same for at least {k:,} students (the least allowed is {limit})."
        if passed
        else f"{below:.1%} of students have a row that fewer than {limit} students share, so they could be picked out.",
        remedy="" if passed else case.spec.release.less_revealing,
        measure="Fewest students who share a row",
        value=k,
        low=k,
        high=k,
        limit=limit,
        details=[
            Table(
                title="Counted in students, over every column but the code",
                header=["Students", "Distinct rows", f"Share of students below {limit}"],
                rows=[[f"{len(sizes):,}", f"{pd.Series(looks).nunique():,}", f"{below:.1%}"]],
            )
        ],
    )
