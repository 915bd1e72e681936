"""`kind: features`: one row for each enrolment, with censored features and the targets."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd

from campusgate.anonymity.differencing.matching import PriorTables
from campusgate.censoring import charts, saving
from campusgate.censoring.censor import Censor, Sample
from campusgate.censoring.certified import CertifiedCensor
from campusgate.censoring.comparison import compare_methods
from campusgate.censoring.usefulness import score
from campusgate.errors import BadInput
from campusgate.features import engagement
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared import prior_releases
from campusgate.kinds.features import censor_notes
from campusgate.kinds.features.cohort import FeatureCohort, in_content_order, select_cohort
from campusgate.kinds.features.editions import brought_up_to_date
from campusgate.kinds.features.evidence import TABLE, FeaturesEvidence, disclosure_of
from campusgate.kinds.features.hiding import with_telling_cells_merged, without_telling_columns, without_telling_rows
from campusgate.kinds.features.holding_back import shared_by_k, without_recurring_columns
from campusgate.kinds.features.kept_features import kept_features
from campusgate.kinds.features.open_columns import POOLED, open_columns
from campusgate.kinds.features.options import FeaturesOptions
from campusgate.releases.building.codes import codes_for
from campusgate.releases.building.drafts import Draft
from campusgate.releases.building.editions.last_edition import LastEdition, with_ids
from campusgate.releases.release import Release
from campusgate.reports.blocks import Table, students
from campusgate.warehouse.student_ids import comparable_ids

log = logging.getLogger(__name__)


def build(context: ReleaseContext) -> Draft:
    """The draft of a features release: the cohort's features, censored by the spec's method, with its evidence.

    Raises `NothingNew` if the recipient has this very file.
    """
    cohort = select_cohort(context)
    k = context.limits.k
    cohort, open_values = in_content_order(cohort, open_columns(context, cohort))
    cohort = replace(cohort, features=cohort.features.drop(columns=list(open_values), errors="ignore"))
    real = pd.concat([cohort.students, _with_totals(context, cohort), open_values, cohort.targets], axis=1)
    last = _last_edition(context)
    is_censored = context.options(FeaturesOptions).method != "none"
    if is_censored:
        updated = brought_up_to_date(context, cohort, open_values, last)
        cohort, open_values = updated or shared_by_k(context, cohort, open_values, last.prior)
    else:
        cohort, open_values = without_telling_rows(context, cohort, open_values)
    # A code for each row, not each student: linked rows would tell more than any cell does.
    codes = codes_for(context, cohort.keys)
    meanings = cohort.meanings | dict.fromkeys(
        open_values, f"As in the exports, or {POOLED} where that would tell too much"
    )
    evidence = FeaturesEvidence(
        keys=cohort.keys.join(codes),
        ids=last.ids.of(comparable_ids(cohort.students)),
        withheld=cohort.attributes.set_axis(cohort.students).reset_index().drop_duplicates("student_id"),
        uncensored=cohort.features.join(codes),
        uncensored_scores=codes.to_frame(),
        trained_on=codes.to_frame().iloc[:0],
        real=None,
        censor=None,
    )
    draft = Draft(
        summary="",
        tables={},
        meanings=meanings,
        crosswalk=evidence.keys,
        disclosure=with_ids(disclosure_of(context.options(FeaturesOptions))),
        evidence=evidence,
    )
    released = cohort.features
    if len(codes):
        released, uncensored_scores = _censor(context, cohort, open_values, draft, evidence)
        if is_censored:
            released = with_telling_cells_merged(context, cohort, open_values, released, draft.notes)
            released = without_telling_columns(context, cohort, open_values, released, draft.notes)
            released = without_recurring_columns(context, cohort, open_values, released, last.prior, draft.notes)
        evidence.uncensored_scores = uncensored_scores.join(codes)
    table = pd.concat([codes, released, open_values, cohort.targets], axis=1)
    draft.tables = {TABLE: table}
    evidence.real = real[["student_id", *(name for name in table if name in real)]]
    draft.summary = _summary(context, cohort, released, open_values)
    draft.notes += cohort.notes
    draft.notes.append("Each row has its own code, so a student's rows cannot be linked to each other.")
    if cohort.left_out:
        draft.notes.append(f"Rows were left out for these reasons: {'; '.join(cohort.left_out)}.")
        rows = [[reason, students(count, k)] for reason, count in cohort.left_out.items()]
        draft.details.append(Table(title="Rows left out", header=["Why", "Rows"], rows=rows))
    return draft


def _with_totals(context: ReleaseContext, cohort: FeatureCohort) -> pd.DataFrame:
    """The cohort's features, and the totals of its activity."""
    if context.options(FeaturesOptions).table:
        return cohort.features
    totals = engagement.summaries(cohort.features)
    return cohort.features.join(totals.drop(columns=list(cohort.features), errors="ignore"))


def _last_edition(context: ReleaseContext) -> LastEdition:
    try:
        prior = prior_releases.held_tables(context)
    except prior_releases.Incomparable:  # The gates say so.
        return LastEdition(context, None, PriorTables([]))
    editions = (
        release
        for release in reversed(context.prior_releases)
        if release.spec.name == context.spec.name and isinstance(release.spec.release, FeaturesOptions)
    )
    return LastEdition(context, next(editions, None), prior)


def _censor(
    context: ReleaseContext, cohort: FeatureCohort, open_values: pd.DataFrame, draft: Draft, evidence: FeaturesEvidence
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that leave, and each row's chances of the targets from all its features."""
    options = context.options(FeaturesOptions)
    seed = context.seed("censor")
    totals = cohort.features[[]] if options.table else engagement.summaries(cohort.features)
    features = (
        cohort.features.join(totals) if options.method == "certified" or options.compare_methods else cohort.features
    )
    sample = Sample.of(features, cohort.targets, cohort.attributes, cohort.students, open_values)
    settings: dict[str, Any] = {
        "k": context.limits.k,
        "limit": context.limits.inference_advantage,
        "exposed_limit": context.limits.exposed_share,
        "smallest_group": context.smallest_group,
        "linkable": context.recipient.linkable,
        "random_state": seed,
    }
    if options.compare_methods:
        log.info("Comparing the methods of censoring")
        draft.details += charts.comparison(compare_methods(sample, list(totals), **settings), settings["limit"])
    if options.method == "none":
        draft.notes.append("The features are not censored.")
        return cohort.features, _scores(cohort, seed)
    log.info("Censoring %s features", cohort.features.shape[1])
    if options.censor:
        censor = _saved_censor(context, cohort, settings)
        # A kind of activity that nobody did this term is zero, and a missing column of a table is unknown.
        fitted_features = sample.features.reindex(columns=censor.features_, fill_value=None if options.table else 0.0)
        released = censor.transform(replace(sample, features=fitted_features))
        draft.notes.append(f"The censor was fitted for release {options.censor}, and applied to these students.")
    elif options.keep:
        censor = CertifiedCensor(summaries=kept_features(options.keep, features), requested=True, **settings)
        released = censor.fit_transform(sample)
    else:
        censor = saving.new_censor(options.method, list(totals), **settings)
        released = censor.fit_transform(sample)
    meanings = cohort.meanings | {name: engagement.meaning(name) for name in totals}
    # A feature of activity that stays behind has a name that nothing else on the page explains.
    unexplained = [name for name in features if name not in released and engagement.is_feature_name(name)]
    meanings |= censor.meanings({} if options.table else {name: f"“{meanings[name]}”" for name in unexplained})
    draft.meanings |= {name: f"{meanings.get(name, name)}; the mean of the student's cell" for name in released}
    draft.notes += censor_notes.guarantees(censor)
    draft.notes += censor_notes.cautions(list(released), list(cohort.targets), list(open_values))
    draft.details += censor_notes.details(censor, sample, meanings)
    evidence.censor = saving.dumps(censor)
    evidence.trained_on = draft.crosswalk.loc[~censor.unseen_, [CODE]]
    scored = isinstance(censor, CertifiedCensor) and not options.censor
    return released, censor.predictor_.chances_ if scored else _scores(cohort, seed)  # type: ignore[attr-defined]


def _scores(cohort: FeatureCohort, seed: int) -> pd.DataFrame:
    return cohort.targets.apply(lambda outcome: score(cohort.features, outcome.to_numpy(), cohort.students, seed))


def _saved_censor(context: ReleaseContext, cohort: FeatureCohort, settings: dict[str, Any]) -> Censor:
    options = context.options(FeaturesOptions)
    earlier = Release(str(options.censor), context.snapshot.workspace)
    fitted_for = earlier.spec.release
    evidence = FeaturesEvidence.of(earlier.candidate)
    if evidence.censor is None or fitted_for.model_dump().get("censor"):
        raise BadInput(f"release.censor: {earlier.id} fitted no censor, or it was purged. Name one that did.")
    for key in ("method", "target", "weeks", "table", "keep"):
        if getattr(fitted_for, key) != getattr(options, key):
            raise BadInput(f"release.{key}: must be as in {earlier.id}, whose censor is to be applied.")
    learned = evidence.keys.merge(evidence.uncensored, on=CODE)
    # Students numbered by row share ids between exports, so a row is the same only if its features are too.
    rows = cohort.keys.join(cohort.features)
    common = [name for name in rows if name in learned]
    if len(rows[common].astype("str").merge(learned[common].astype("str"))) > len(rows) / 100:
        raise BadInput(
            f"release.censor: it learned the outcomes of some of these rows in {earlier.id}. "
            "Choose only new rows with `where`, or remove this key."
        )
    if _has_opted_out(context, learned["student_id"]):
        raise BadInput(f"release.censor: a student behind {earlier.id} has since opted out. Remove this key.")
    censor = saving.loads(evidence.censor)
    vars(censor).update(settings)
    return censor


def _has_opted_out(context: ReleaseContext, student_ids: pd.Series) -> bool:
    """Whether any of these students is on the list, by their own id or by another that today's exports know."""
    with context.connect() as connection:
        found = [id for (id,) in connection.execute("SELECT id FROM left_out").fetchall()]
    listed = comparable_ids(pd.Series([*context.opt_outs, *found], dtype="str"))
    return bool(comparable_ids(student_ids).isin(listed).any())


def _summary(context: ReleaseContext, cohort: FeatureCohort, released: pd.DataFrame, open_values: pd.DataFrame) -> str:
    options = context.options(FeaturesOptions)
    k = context.limits.k
    about = (
        f"from {options.table}" if options.table else "about online activity" + " and records" * bool(options.columns)
    )
    window = f" in the first {options.weeks} weeks" if options.weeks and not options.table else ""
    return (
        f"A table of {students(cohort.students.nunique(), k)} real students under random codes: {released.shape[1]} "
        f"{'uncensored' if options.method == 'none' else 'blurred'} column{'s' * (released.shape[1] != 1)} "
        f"{about}{window}, with {' and '.join(f'`{name}`' for name in [*open_values, *cohort.targets])}."
    )
