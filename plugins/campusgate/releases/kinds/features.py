"""`kind: features`: one row for each enrolment, with censored features and the targets."""

import logging

import pandas as pd

from campusgate.censoring.censor import Censor, Sample
from campusgate.censoring.certified import CertifiedCensor
from campusgate.censoring.outlook import Outlook
from campusgate.config.kinds.features import FeaturesOptions
from campusgate.features import engagement
from campusgate.gates.case import Case
from campusgate.gates.inference_details import accuracy
from campusgate.learning.encoding import row_classes
from campusgate.releases.codes import codes_for
from campusgate.releases.cohort import FeatureCohort, select_cohort
from campusgate.releases.drafts import Draft
from campusgate.reports.blocks import Table, students

log = logging.getLogger(__name__)


def build(case: Case) -> Draft:
    options, cohort, k = case.options(FeaturesOptions), select_cohort(case), case.limits.k
    if options.method != "none":
        sharing = cohort.students.groupby(row_classes(cohort.targets)).transform("nunique")
        cohort = cohort.without(sharing < k, f"fewer than {k} students share its targets")
    # A code for each row, not each student: linked rows would tell more than any cell does.
    codes = codes_for(case, cohort.keys)
    draft = Draft(summary="", tables={}, meanings=dict(cohort.meanings), crosswalk=cohort.keys.join(codes))
    released = cohort.features
    if len(codes):
        released, uncensored_scores = _censor(case, cohort, draft)
        kept = {"keys": cohort.keys, "uncensored": cohort.features, "uncensored_scores": uncensored_scores}
        draft.private |= {name: table.join(codes) for name, table in kept.items()}
    draft.tables["features"] = pd.concat([codes, released, cohort.targets], axis=1)
    draft.summary = _summary(case, cohort, released)
    draft.notes.append("Each row has its own code, so a student's rows cannot be linked to each other.")
    if cohort.left_out:
        rows = [[reason, students(count, k)] for reason, count in cohort.left_out.items()]
        draft.details.append(Table(title="Rows left out", header=["Why", "Rows"], rows=rows))
    return draft


def _censor(case: Case, cohort: FeatureCohort, draft: Draft) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that leave, and each row's chances of the targets from all its features."""
    options, seed = case.options(FeaturesOptions), case.seed("censor")
    if options.method == "none":
        draft.notes.append("The features are not censored.")
        return cohort.features, Outlook().fit(
            cohort.features, cohort.targets, cohort.students.to_numpy(), seed
        ).chances_
    log.info("Censoring %s features", cohort.features.shape[1])
    totals = cohort.features[[]] if options.table else engagement.summaries(cohort.features)
    sample = Sample.of(cohort.features.join(totals), cohort.targets, cohort.attributes[case.withheld], cohort.students)
    censor = CertifiedCensor(
        summaries=list(totals),
        k=case.limits.k,
        limit=case.limits.inference_advantage,
        smallest_group=case.smallest_group,
        random_state=seed,
    )
    released = censor.fit_transform(sample)
    meanings = {name: engagement.meaning(name) for name in totals} | censor.meanings()
    draft.meanings |= {name: f"{meaning}; the mean of the student's cell" for name, meaning in meanings.items()}
    draft.notes += _guarantees(censor)
    return released, censor.outlook_.chances_


def _guarantees(censor: Censor) -> list[str]:
    notes = [
        f"Students were sorted into {censor.cells_.max() + 1} cells, and each row holds its cell's means in place of "
        f"the student's own values. At least {censor.k} students share every row, targets included."
    ]
    notes += [
        f"No attacker who holds only this file can tell {name} with more than {accuracy(ceiling.exact)} balanced "
        f"accuracy. For new students from the same population the bound is {accuracy(ceiling.for_new_students)}, "
        "with 95% confidence."
        for name, ceiling in censor.ceilings_.items()
    ]
    if censor.equalised_:
        notes.append(
            f"The cells were cut separately within each group of {' and '.join(censor.ceilings_)}, so two students who "
            "behaved alike can be in different cells. These columns are not for decisions about individuals."
        )
    return notes


def _summary(case: Case, cohort: FeatureCohort, released: pd.DataFrame) -> str:
    options, k = case.options(FeaturesOptions), case.limits.k
    about = f"from {options.table}" if options.table else "about online activity"
    window = f" in the first {options.weeks} weeks" if options.weeks and not options.table else ""
    return (
        f"A table of {students(cohort.students.nunique(), k)} real students under random codes: {released.shape[1]} "
        f"{'uncensored' if options.method == 'none' else 'blurred'} columns {about}{window}, and "
        f"{' and '.join(f'`{target}`' for target in cohort.targets)}."
    )
