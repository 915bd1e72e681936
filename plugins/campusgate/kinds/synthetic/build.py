"""`kind: synthetic`: invented students from a model of all the real ones, and control copies for the gates."""

import hashlib
import logging
from contextlib import suppress

import pandas as pd

from campusgate.config.model import fold
from campusgate.features import engagement
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.synthetic_tables import FEWEST_REAL
from campusgate.kinds.synthetic.editions import changes_since_copies, fingerprints_of
from campusgate.kinds.synthetic.evidence import TABLE, SyntheticEvidence, disclosure_of
from campusgate.kinds.synthetic.options import SyntheticOptions
from campusgate.kinds.synthetic.rows import read_rows
from campusgate.releases.building.codes import random_codes
from campusgate.releases.building.drafts import Draft
from campusgate.releases.building.nothing_new import NothingNew
from campusgate.releases.building.privacy_notes import budget_note
from campusgate.reports.blocks import Note
from campusgate.synthesis.histories import no_rows
from campusgate.synthesis.privacy.wording import guarantee
from campusgate.synthesis.tabular import wording
from campusgate.synthesis.tabular.controls import FOLD, STUDENT, control_copies, invent
from campusgate.synthesis.tabular.estimator import TOLERANCE, TableSynthesiser
from campusgate.warehouse.schema import TABLES

log = logging.getLogger(__name__)


def build(context: ReleaseContext) -> Draft:
    """The summary, notes and meanings leave, so with `epsilon` they hold nothing that the students' data decides."""
    options = context.options(SyntheticOptions)
    real = read_rows(context)
    students = list(real[STUDENT].unique())
    fingerprints = fingerprints_of(context, real) if options.epsilon is None else None
    draft = Draft(
        summary="Nothing: too few students are chosen.",
        tables={TABLE: no_rows(STUDENT)},
        meanings=_meanings(context, list(real.columns)),
        crosswalk=no_rows(CODE, STUDENT),
        disclosure=disclosure_of(options),
        evidence=SyntheticEvidence(
            real=real.assign(**{FOLD: 0}), controls=None, fingerprints=fingerprints, closely_matched=None
        ),
        notes=wording.notes(context.limits.k, options.epsilon, options.delta, options.table != "students"),
    )
    if len(students) < max(FEWEST_REAL, 3 * context.limits.k):
        return draft
    if fingerprints is not None:
        _require_something_new(context, fingerprints)
    if cost := draft.disclosure.privacy_cost:
        draft.details += [budget_note(context, cost, students), wording.shares_table(cost.epsilon, cost.delta)]
    if public := ", ".join(options.public.values):
        text = f"The spec declares the values of {public} public, so the guarantee does not cover them. Check that."
        draft.details.append(Note(text=text))

    synthesiser = _synthesiser(context, real)
    log.info("Fitting a model of %s columns", real.shape[1] - 1)
    invented = invent(synthesiser, real, options.students)
    count = invented[STUDENT].nunique()
    log.info("Making the control copies")
    folds, controls = control_copies(synthesiser, real, count, context.seed("synthetic controls"))

    prefix = f"synthetic-{random_codes(1)[0][:8]}"
    draft.tables = {TABLE: invented.assign(**{STUDENT: prefix + invented[STUDENT].str.removeprefix("synthetic")})}
    draft.evidence = SyntheticEvidence(
        real=real.assign(**{FOLD: folds}),
        controls=controls,
        fingerprints=fingerprints,
        closely_matched=_columns_of_models(options) if synthesiser.is_closely_matched_ else None,
    )
    rows = f" in {len(invented):,} rows" if len(invented) > count else ""
    draft.summary = (
        f"{count:,} synthetic students{rows}, with {real.shape[1] - 1} columns, drawn from a model of the real ones."
    )
    if options.epsilon is not None:
        draft.summary += f" {guarantee(options.epsilon)}"
    draft.details += wording.rules_table(synthesiser.rules_)
    return draft


def _require_something_new(context: ReleaseContext, fingerprints: pd.DataFrame) -> None:
    """Raise `NothingNew` if the recipient has this very request's copy of all but a few of these students."""
    k = context.limits.k
    with suppress(FileNotFoundError):  # The gate `memorisation` says so.
        for prior, changed in changes_since_copies(context, fingerprints):
            if changed < k and prior.spec.release == context.spec.release:
                raise NothingNew(
                    prior.id,
                    f"The recipient has {prior.id}, and fewer than {k} students have joined, left or changed since.",
                )


def _columns_of_models(options: SyntheticOptions) -> pd.DataFrame:
    return pd.DataFrame({"column": [fold(name) for one in options.analyses if one.model for name in one.columns]})


def _synthesiser(context: ReleaseContext, real: pd.DataFrame) -> TableSynthesiser:
    options = context.options(SyntheticOptions)
    columns = {name.casefold() for name in real.columns}
    purpose = "synthetic"
    if options.epsilon is None:
        # Two editions that were drawn with one seed would differ only where their students do.
        content = pd.util.hash_pandas_object(real.drop(columns=STUDENT), index=False).to_numpy()
        purpose += f" {hashlib.sha256(content.tobytes()).hexdigest()}"
    has_whole_key = len(options.order) == len(TABLES[options.table].key) - 1
    # Beside other figures about real students, masking matters more than a small group's coefficient.
    has_other_figures = any(not prior.disclosure.privacy_cost for prior in context.prior_releases)
    return TableSynthesiser(
        student=None if options.table == "students" else STUDENT,
        key=options.order if has_whole_key and options.table != "students" else (),
        k=context.limits.k,
        # The gate `findings` reports an analysis that needs a column which is not sent.
        analyses=[one for one in options.analyses if all(name.casefold() in columns for name in one.columns)],
        tolerance=None if has_other_figures else TOLERANCE,
        epsilon=options.epsilon,
        delta=options.delta,
        public=options.public.values,
        parse_text=True,
        random_state=context.seed(purpose),
    )


def _meanings(context: ReleaseContext, names: list[str]) -> dict[str, str]:
    listed = context.options(SyntheticOptions).columns
    meanings = {name: f"The synthetic student's {name}" for name in listed}
    meanings[STUDENT] = "An invented id of a synthetic student, who stands for no real one"
    return {name: meanings.get(name) or engagement.meaning(name) for name in names}
