"""What a synthetic release discloses, and what its gates compare: the outgoing students, and the real ones."""

from dataclasses import dataclass

import pandas as pd

from campusgate.disclosure import Disclosure, Form, PrivacyCost
from campusgate.gates.context import ReleaseContext
from campusgate.gates.findings.comparison import Comparison
from campusgate.gates.result import GateResult
from campusgate.gates.shared.balanced_copies import BalancedEvidence
from campusgate.gates.shared.synthetic_tables import comparison_of, too_few
from campusgate.kinds.synthetic.options import SyntheticOptions
from campusgate.reports.spreadsheet import as_text
from campusgate.synthesis.evaluation.tables import TableSamples
from campusgate.synthesis.tabular.controls import FOLD, STUDENT

TABLE = "synthetic"


@dataclass(kw_only=True)
class SyntheticEvidence(BalancedEvidence):
    """`real` and `controls` have `student_id` and a fold: the student's, or the one that the copy never saw."""

    real: pd.DataFrame
    controls: pd.DataFrame | None  # None where there are too few students to judge by


def disclosure_of(options: SyntheticOptions) -> Disclosure:
    """Synthetic rows, which rest on all the chosen students."""
    students = SyntheticEvidence.path("real")
    cost = None
    read_later = BalancedEvidence.paths()
    if options.epsilon is not None:
        cost = PrivacyCost(epsilon=options.epsilon, delta=options.delta, students=students)
        read_later = []
    return Disclosure(form=Form.SYNTHETIC, students=students, shows=[], privacy_cost=cost, read_later=read_later)


def released_rows(context: ReleaseContext) -> pd.DataFrame:
    """The outgoing table, without a CSV file's guards against formulas."""
    rows = context.candidate.read(TABLE)
    if context.spec.release.format != "csv":
        return rows
    real = SyntheticEvidence.of(context.candidate).real
    texts = {*real.columns, *(text for _, values in real.select_dtypes("str").items() for text in values.dropna())}
    guarded = {as_text(text): text for text in texts if as_text(text) != text}
    return rows.rename(columns=guarded).replace(guarded)


def samples_or_refusal(context: ReleaseContext, gate: str) -> TableSamples | GateResult:
    """The candidate's tables for `gate` to compare, or its inconclusive result if they are too small."""
    evidence = SyntheticEvidence.of(context.candidate)
    released = released_rows(context)
    if refusal := too_few(gate, evidence.real[STUDENT].nunique(), released[STUDENT].nunique()):
        return refusal
    if evidence.controls is None:
        raise LookupError("the control copies are missing")
    order = context.options(SyntheticOptions).order
    return TableSamples.of(evidence.real, released, evidence.controls, order, context.limits.k)


def comparisons(context: ReleaseContext) -> list[Comparison]:
    """The real table beside the outgoing one, for the `findings` gate."""
    real = SyntheticEvidence.of(context.candidate).real.drop(columns=FOLD)
    return [comparison_of(real, released_rows(context))]
