"""Whom would predictions made from this release wrong?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from campusgate.censoring.usefulness import score
from campusgate.config.model import fold
from campusgate.disclosure import Form
from campusgate.errors import BadInput
from campusgate.fairness.attributes import quartiles
from campusgate.fairness.audit import Auditor, FairnessAudit
from campusgate.fairness.comparison import compare_models
from campusgate.fairness.evidence import audit_blocks, comparison_blocks
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.evidence import rows_for
from campusgate.gates.gate import gate
from campusgate.gates.result import GateResult
from campusgate.gates.shared.fairness_verdict import NAME, verdict
from campusgate.kinds.features.evidence import TABLE, FeaturesEvidence
from campusgate.kinds.features.options import FeaturesOptions
from campusgate.learning.encoding import as_numbers, row_classes
from campusgate.learning.students import student_folds
from campusgate.reports.blocks import Block, Note
from campusgate.warehouse import selection

# With so many rows alike, their share of the outcome is the best prediction there is, and trees would only find it.
ROWS_IN_A_CELL = 40


@gate(Form.REAL_ROWS)
def check(context: ReleaseContext) -> GateResult:
    options = context.options(FeaturesOptions)
    seed = context.seed(NAME)
    rows, students = context.candidate.read_linked(TABLE)
    evidence = FeaturesEvidence.of(context.candidate)
    keys = rows_for(evidence.keys, rows[CODE])
    before = rows_for(evidence.uncensored_scores, rows[CODE])
    features = rows.drop(columns=[CODE, *options.outcome_columns])
    attributes = _attributes(context, keys)
    if attributes.columns.empty:
        return GateResult(
            name=NAME,
            verdict="flag",
            summary="Fairness cannot be judged: the exports hold none of the policy's `equity` attributes.",
            remedy="Add one to the exports, or name another under `fairness: {groups: [...]}`.",
            limit=context.limits.fairness_gap,
        )
    by_size = Auditor(tolerance=context.limits.fairness_gap, k=context.smallest_group)
    # A requester's choice of reference may add a finding, and cannot hide one.
    chosen = [replace(by_size, references=options.fairness.reference)] if options.fairness.reference else []
    auditors = [auditor.fit(attributes, students) for auditor in (*chosen, by_size)]
    audits: dict[str, FairnessAudit] = {}
    details: list[Block] = []
    for target in options.outcome_columns:
        outcome = rows[target].to_numpy(int)
        usual = float(outcome.mean())
        scores, model = _scores(features, outcome, students, seed)
        auditor, audits[target] = max(
            ((auditor, auditor.audit(outcome, scores, usual)) for auditor in auditors),
            key=lambda pair: pair[1].finding.rank,
        )
        uncensored = None if options.method == "none" else auditor.audit(outcome, before[target], usual)
        details.append(_introduction(target, model, uncensored is not None))
        details += audit_blocks(audits[target], model, target, uncensored)
        if options.fairness.compare_models and 0 < usual < 1:
            courses = keys.get("course", np.zeros(len(keys)))
            meanings = {
                column.name: column.meaning for file in context.candidate.contents.files for column in file.columns
            }
            comparison = compare_models(features, outcome, courses, students, auditor, seed)
            details += comparison_blocks(comparison, target, meanings)
    return verdict(audits, details)


def _attributes(context: ReleaseContext, keys: pd.DataFrame) -> pd.DataFrame:
    """For each row, the policy's equity attributes that the exports hold, and those that the spec adds."""
    wanted = context.options(FeaturesOptions).fairness
    names = list({fold(name): name for name in [*wanted.groups, *context.policy.equity]}.values())
    with context.connect() as connection:
        for name in [*wanted.groups, *wanted.quartiles]:
            selection.require(connection, name, selection.ATTRIBUTE_TABLES, "release.fairness")
        groups, ranked = (
            selection.attributes(connection, columns).reindex(keys["student_id"]).reset_index(drop=True)
            for columns in (names, wanted.quartiles)
        )
    for column, values in ranked.items():
        numbers = as_numbers(values)
        if numbers is None:
            raise BadInput(f"release.fairness.quartiles: {column!r} is not all numbers. List it under `groups`.")
        groups[f"{column} quartile"] = quartiles(numbers, row_classes(keys.drop(columns="student_id")))
    return groups


def _scores(features: pd.DataFrame, outcome: np.ndarray, students: pd.Series, seed: int) -> tuple[np.ndarray, str]:
    """Each row's chance of the outcome, from a model that never saw its student, and that model's name."""
    cells = row_classes(features)
    count = cells.max() + 1
    if count * ROWS_IN_A_CELL > len(cells) and len(np.unique(outcome)) > 1:
        return score(features, outcome, students, seed), "Boosted trees"
    folds = student_folds(students, seed)
    chances = np.empty(len(cells))
    for held_out in np.unique(folds):
        seen = folds != held_out
        hits = np.bincount(cells[seen], outcome[seen], count)
        sizes = np.bincount(cells[seen], minlength=count)
        chances[~seen] = ((hits + outcome.mean()) / (sizes + 1))[cells[~seen]]
    return chances, "Averages of like rows"


def _introduction(target: str, model: str, censored: bool) -> Note:
    text = (
        f"A model of {target} ({model.lower()}) was built from the outgoing file, as a recipient might, and tested on "
        "students that it was not trained on. It says yes where a student's chance is at least the average."
    )
    compared = " “Censoring” compares each gap with that of boosted trees on the uncensored features."
    return Note(text=text + compared * censored)
