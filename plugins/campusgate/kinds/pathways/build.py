"""`kind: pathways`: synthetic students, from a model of four fifths of the real ones. The gates get the rest."""

import logging
from dataclasses import replace

import pandas as pd

from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.evidence import Evidence
from campusgate.kinds.pathways.evidence import HELD_OUT, PathwaysEvidence, disclosure_of
from campusgate.kinds.pathways.histories import HELD_OUT_SHARE, continuing_students, control_of, read_histories
from campusgate.kinds.pathways.options import PathwaysOptions
from campusgate.kinds.pathways.seeds import sampling_seed
from campusgate.kinds.pathways.short_terms import skipped_terms
from campusgate.releases.building.codes import random_codes
from campusgate.releases.building.drafts import Draft
from campusgate.releases.building.privacy_notes import budget_note
from campusgate.reports.blocks import Block, Note, students
from campusgate.synthesis.histories import OBSERVED, Histories, no_rows
from campusgate.synthesis.privacy.wording import guarantee, shares_table
from campusgate.synthesis.synthesiser import Synthesiser, TooFewStudents, privacy_plan

MEANINGS = {
    "student_id": "An invented id of a synthetic student, who stands for no real one",
    "term": "The term, counted from 1 at the student's entry; a gap is a term away",
    "course": "A course; OTHER-1, OTHER-2 and so on stand for courses too rare to be named",
    "grade": "A synthetic grade, spelled as the institution spells it",
}
NOTES = [
    "These students are synthetic. Each was drawn from a statistical model of real students' records, and none is a "
    "real person. Check any finding against real data before acting on it.",
    "Every pathway runs for the full number of terms or until the student leaves; none is cut off by the date of the "
    "export. Rare values of an attribute appear as (other) or as a common value.",
]
SKIPPED = (
    "Some terms, such as summers, are not counted. Missing one is no gap, and the courses taken in one are not in "
    "these files. So a student may have more credit than the files show, or a prerequisite that they do not show."
)
MOST_BY_DEFAULT = 200_000
MOST_LISTED = 12  # terms

log = logging.getLogger(__name__)


def build(context: ReleaseContext) -> Draft:
    """The summary, notes and meanings leave, so they hold nothing that the students' data decides."""
    options = context.options(PathwaysOptions)
    real = read_histories(context)
    meanings = {name: f"The synthetic student's {name}" for name in options.attributes} | MEANINGS
    draft = Draft(
        summary="",
        tables={},
        meanings=meanings,
        crosswalk=no_rows(CODE, "student_id"),
        disclosure=disclosure_of(options),
        evidence=Evidence(),
        notes=list(NOTES),
    )
    if skipped := skipped_terms(context):
        draft.notes.append(SKIPPED)
        draft.details.append(_skipped_note(skipped))
    # Under `epsilon`, one student must not be able to decide whether a whole term's students are read.
    if options.epsilon is None and not _has_whole_cohorts(context) and (under_way := continuing_students(real)).any():
        real = real.only(~under_way)
        text = (
            f"The {students(int(under_way.sum()), context.limits.k)} students of the export's first term were left "
            "out. They far outnumber any later intake, so most were already under way and would have passed as new."
        )
        draft.details.append(Note(text=text))
    control = control_of(real, context)
    plan = privacy_plan(options)
    if plan and (cost := draft.disclosure.privacy_cost):
        draft.details += [
            budget_note(context, cost, list(real.students["student_id"])),
            shares_table(plan),
            *_public_notes(context, options),
        ]
    log.info("Fitting the %s model", options.model)
    synthesiser = Synthesiser(options=options, k=context.limits.k, random_state=context.seed("pathways"))
    try:
        training = real.only(~control)
        reference = synthesiser.fit(training)
        if plan:
            # The gates must see the real students whole, with whatever the private schema leaves out.
            reference = Synthesiser(options=options.without_privacy(), k=context.limits.k)
            reference.fit_schema(training)
    except TooFewStudents:
        draft.summary = "Nothing: no term has enough students."
        draft.tables = {"students": no_rows("student_id")}
        return draft

    schema = synthesiser.schema_
    count = options.students or min(round(synthesiser.students_ / (1 - HELD_OUT_SHARE)), MOST_BY_DEFAULT)
    log.info("Sampling the students")
    seed = sampling_seed(context, synthesiser, training)
    invented = synthesiser.sample(count, prefix=f"synthetic-{random_codes(1)[0][:8]}", seed=seed)
    draft.tables = {"students": invented.students}
    if schema.courses:
        draft.tables["enrollments"] = invented.enrollments
    if schema.termly or not schema.min_load:
        draft.tables["student_terms"] = invented.student_terms
    draft.summary = (
        f"{count:,} synthetic students over {schema.terms} terms"
        + (f", with courses and grades from {int((~schema.pooled).sum()):,} courses" if schema.courses else "")
        + ", drawn from a model of the real ones."
    )
    if plan:
        draft.summary += f" {guarantee(plan.epsilon)}"
        draft.notes.append(
            f"The data is ({plan.epsilon:g}, {plan.delta:g})-differentially private for each student's whole record, "
            "and so is every figure in the recipient's data sheet. The reviewers' report, which has exact figures "
            "about the real students, is outside that guarantee, and so is the decision to release."
        )
    real = replace(real, students=real.students.assign(**{HELD_OUT: control}))
    counted = real.from_entry(reference.calendar_, reference.schema_.terms)
    draft.evidence = PathwaysEvidence(
        students=counted.students,
        student_terms=counted.student_terms,
        enrollments=counted.enrollments,
        cohort=real.students[["student_id"]] if plan else None,
        model=synthesiser.to_json(),
        schema=reference.schema_,
    )
    draft.details.insert(0, _cohort_note(counted.students, reference.schema_.terms, context.limits.k))
    draft.details += _entry_notes(real)
    return draft


def _has_whole_cohorts(context: ReleaseContext) -> bool:
    """Whether the steward says so, or the spec chooses its own first term."""
    dataset = context.spec.dataset_under(context.policy)
    return bool(dataset and dataset.coverage.begins_with_entrants) or "term" in map(fold, context.spec.release.where)


def _cohort_note(real: pd.DataFrame, terms: int, k: int) -> Note:
    held = int(real[HELD_OUT].sum())
    cut_off = int((real[OBSERVED] < terms).sum())
    return Note(
        text=f"The model was fitted to {students(len(real) - held, k)} real students, and {students(held, k)} more "
        f"were held out to judge it. The export cuts off {students(cut_off, k)} late entrants before term {terms}; "
        "they do not count as having left."
    )


def _entry_notes(real: Histories) -> list[Block]:
    entrants = real.attendance.groupby("student_id")["term"].min().value_counts().sort_index()
    if len(entrants) <= 2 or entrants.iloc[0] <= 2 * entrants.iloc[1:].max():
        return []
    text = (
        "Far more students begin in the export's first term than in any other, so many were probably under way "
        "already and pass as new. To leave them out, start `where: {term: {from: ...}}` a term later."
    )
    return [Note(text=text)]


def _skipped_note(skipped: list[str]) -> Note:
    listed = ", ".join(skipped[-MOST_LISTED:]) + (", and earlier ones" if len(skipped) > MOST_LISTED else "")
    return Note(text=f"These terms do not count, and their rows were left out: {listed}. `skip_terms` chooses them.")


def _public_notes(context: ReleaseContext, options: PathwaysOptions) -> list[Block]:
    """A list of courses that was made from enrolments is no public fact, whatever the spec says."""
    if options.public.catalogue:
        origins = [(source.table, (source.path, source.sheet, source.query)) for source in context.spec.sources]
        own = {origin for table, origin in origins if table == "courses"}
        plain = all(source.format in {"table", "sql"} for source in context.spec.sources)
        if not (plain and own) or any(origin in own for table, origin in origins if table != "courses"):
            raise BadInput(
                "release.public.catalogue: `courses` must come from a file or query of its own, and every source must "
                "be of the format table or sql. Otherwise remove this key, and courses are chosen privately."
            )
    declared = ["the catalogue's courses"] * options.public.catalogue
    declared += [f"the values of {name}" for name in options.public.values]
    text = f"The spec declares these public, so the guarantee does not cover them: {', '.join(declared)}. Check that."
    return [Note(text=text)] if declared else []
