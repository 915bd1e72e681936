"""`kind: features`: one row for each enrolment, with censored features and the targets."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd

from campusgate.censoring import saving
from campusgate.censoring.censor import Censor, Sample
from campusgate.censoring.certified import CertifiedCensor
from campusgate.censoring.comparison import compare_methods
from campusgate.censoring.usefulness import score
from campusgate.config.kinds.features import FeaturesOptions
from campusgate.errors import BadInput
from campusgate.features import engagement
from campusgate.gates.candidate import CODE
from campusgate.gates.case import Case
from campusgate.learning.encoding import row_classes
from campusgate.releases import censor_notes
from campusgate.releases.codes import codes_for
from campusgate.releases.cohort import FeatureCohort, select_cohort
from campusgate.releases.drafts import Draft
from campusgate.releases.holding_back import held_back
from campusgate.releases.release import Release
from campusgate.reports.blocks import Table, students
from campusgate.warehouse import selection, sql

SAVED_CENSOR = "censor.json"

log = logging.getLogger(__name__)


def build(case: Case) -> Draft:
    options, cohort, k = case.options(FeaturesOptions), select_cohort(case), case.limits.k
    shown = _shown(case, cohort)
    cohort = replace(cohort, features=cohort.features.drop(columns=list(shown), errors="ignore"))
    if options.method != "none":
        sharing = cohort.students.groupby(row_classes(shown.join(cohort.targets))).transform("nunique")
        cohort = cohort.without(sharing < k, f"fewer than {k} students share its targets and attributes")
        beside = cohort.targets.join(shown)
        changed = held_back(case, cohort.keys, beside, list(cohort.targets))
        cohort = cohort.without(changed, f"held back until {k} changes since an earlier release have gathered")
        shown = shown.loc[cohort.keys.index]
    # A code for each row, not each student: linked rows would tell more than any cell does.
    codes = codes_for(case, cohort.keys)
    meanings = cohort.meanings | dict.fromkeys(shown, "As in the exports")
    draft = Draft(summary="", tables={}, meanings=meanings, crosswalk=cohort.keys.join(codes))
    released = cohort.features
    if len(codes):
        released, uncensored_scores = _censor(case, cohort, shown, draft)
        kept = {"keys": cohort.keys, "uncensored": cohort.features, "uncensored_scores": uncensored_scores}
        draft.private |= {name: table.join(codes) for name, table in kept.items()}
    draft.tables["features"] = pd.concat([codes, released, shown, cohort.targets], axis=1)
    draft.summary = _summary(case, cohort, released, shown)
    draft.notes += cohort.notes
    draft.notes.append("Each row has its own code, so a student's rows cannot be linked to each other.")
    if cohort.left_out:
        rows = [[reason, students(count, k)] for reason, count in cohort.left_out.items()]
        draft.details.append(Table(title="Rows left out", header=["Why", "Rows"], rows=rows))
    return draft


def _shown(case: Case, cohort: FeatureCohort) -> pd.DataFrame:
    """The attributes that the spec asks to send as they are."""
    options, shown = case.options(FeaturesOptions), cohort.keys[[]].copy()
    with case.connect() as connection:
        for name in options.attributes:
            if sql.find_column(name, ["student_id", *case.policy.outcomes]):
                raise BadInput(f"release.attributes: {name!r} is an id or an outcome. Outcomes leave as a `target`.")
            if key := sql.find_column(name, cohort.keys):
                shown[key] = cohort.keys[key]
            else:
                _, column = selection.require(connection, name, selection.ATTRIBUTE_TABLES, "release.attributes")
                shown[column] = cohort.students.map(selection.attributes(connection, [name])[name])
    return shown


def _censor(case: Case, cohort: FeatureCohort, shown: pd.DataFrame, draft: Draft) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that leave, and each row's chances of the targets from all its features."""
    options, seed = case.options(FeaturesOptions), case.seed("censor")
    totals = cohort.features[[]] if options.table else engagement.summaries(cohort.features)
    features = (
        cohort.features.join(totals) if options.method == "certified" or options.compare_methods else cohort.features
    )
    sample = Sample.of(features, cohort.targets, cohort.attributes[case.withheld], cohort.students, shown)
    settings: dict[str, Any] = {
        "k": case.limits.k,
        "limit": case.limits.inference_advantage,
        "exposed_limit": case.limits.exposed_share,
        "smallest_group": case.smallest_group,
        "random_state": seed,
    }
    if options.compare_methods:
        log.info("Comparing the methods of censoring")
        draft.details += censor_notes.comparison(compare_methods(sample, list(totals), **settings), settings["limit"])
    if options.method == "none":
        draft.notes.append("The features are not censored.")
        return cohort.features, _scores(cohort, seed)
    log.info("Censoring %s features", cohort.features.shape[1])
    if options.censor:
        censor = _saved_censor(case, options, settings)
        # A kind of activity that nobody did this term is zero, and a missing column of a table is unknown.
        known = sample.features.reindex(columns=censor.features_, fill_value=None if options.table else 0.0)
        released = censor.transform(replace(sample, features=known))
        draft.notes.append(f"The censor was fitted for release {options.censor}, and applied to these students.")
    else:
        summaries = {"summaries": list(totals)} if options.method == "certified" else {}
        censor = saving.METHODS[options.method](**settings, **summaries)
        released = censor.fit_transform(sample)
    meanings = cohort.meanings | {name: engagement.meaning(name) for name in totals} | censor.meanings()
    draft.meanings |= {name: f"{meanings.get(name, name)}; the mean of the student's cell" for name in released}
    draft.notes += censor_notes.guarantees(censor)
    draft.details += censor_notes.details(censor, sample)
    draft.private[SAVED_CENSOR] = saving.dumps(censor)
    draft.private["trained_on"] = draft.crosswalk.loc[~censor.unseen_, [CODE]]
    scored = isinstance(censor, CertifiedCensor) and not options.censor
    return released, censor.outlook_.chances_ if scored else _scores(cohort, seed)  # type: ignore[attr-defined]


def _scores(cohort: FeatureCohort, seed: int) -> pd.DataFrame:
    return cohort.targets.apply(lambda outcome: score(cohort.features, outcome.to_numpy(), cohort.students, seed))


def _saved_censor(case: Case, options: FeaturesOptions, settings: dict[str, Any]) -> Censor:
    earlier = Release(str(options.censor), case.snapshot.workspace)
    fitted_for, path = earlier.spec.release, earlier.candidate.private / SAVED_CENSOR
    if not path.exists():
        raise BadInput(f"release.censor: {earlier.id} has no saved censor, or it was purged. Remove this key.")
    for key in ("method", "target", "weeks", "table"):
        if getattr(fitted_for, key) != getattr(options, key):
            raise BadInput(f"release.{key}: must be as in {earlier.id}, whose censor is to be applied.")
    if set(case.opt_outs) & set(earlier.candidate.read_private("keys")["student_id"]):
        raise BadInput(f"release.censor: a student behind {earlier.id} has since opted out. Remove this key.")
    censor = saving.loads(path.read_text(encoding="utf-8"))
    vars(censor).update(settings)
    return censor


def _summary(case: Case, cohort: FeatureCohort, released: pd.DataFrame, shown: pd.DataFrame) -> str:
    options, k = case.options(FeaturesOptions), case.limits.k
    about = f"from {options.table}" if options.table else "about online activity"
    window = f" in the first {options.weeks} weeks" if options.weeks and not options.table else ""
    return (
        f"A table of {students(cohort.students.nunique(), k)} real students under random codes: {released.shape[1]} "
        f"{'uncensored' if options.method == 'none' else 'blurred'} column{'s' * (released.shape[1] != 1)} "
        f"{about}{window}, with {' and '.join(f'`{name}`' for name in [*shown, *cohort.targets])}."
    )
