"""Would the outgoing files give their recipient a false finding?"""

from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.findings.figures import INTERVAL, Figure
from campusgate.gates.findings.stored import stored_verdict
from campusgate.gates.findings.study import Study, study_release
from campusgate.gates.findings.wording import sentence, with_interval
from campusgate.gates.gate import gate
from campusgate.gates.result import GateResult
from campusgate.reports.blocks import Block, Note, Table

NAME = "findings"
MOST_IN_SUMMARY = 3
MOST_ROWS = 200


@gate(Form.REAL_ROWS, Form.SYNTHETIC)
def check(context: ReleaseContext) -> GateResult | None:
    """Flag the figures that the file gets wrong or cannot give. None if there is nothing to compare."""
    stored = stored_verdict(context)
    return stored.result if stored else verdict_on(study_release(context), context)


def verdict_on(study: Study | None, context: ReleaseContext) -> GateResult | None:
    """The gate's result for the `study` of a release."""
    if study is None or not (study.figures or study.impossible):
        return None
    return result_of(study, is_private=context.disclosure.privacy_cost is not None)


def result_of(study: Study, *, is_private: bool = False) -> GateResult:
    """The verdict on `study`, with real beside released for the report."""
    changed = study.changed
    total = len(study.figures)
    sentences = [f"The analysis {name} cannot be run: {reason}." for name, reason in study.impossible.items()]
    if changed:
        sentences.append(f"Of {total:,} figures compared with the real students', the file fails on {len(changed):,}.")
        sentences += [sentence(one, with_real=not one.real_is_secret) for one in changed[:MOST_IN_SUMMARY]]
    if changed and is_private:
        sentences.append("Under the privacy guarantee, the data sheet cannot tell the recipient which.")
    flagged = bool(sentences)
    if not flagged:
        sentences = [f"No clear change was found in any figure that was compared with the real one ({total:,} in all)."]
    return GateResult(
        name=NAME,
        verdict="flag" if flagged else "pass",
        summary=" ".join(sentences),
        remedy=_remedy(study, is_private) if flagged else "",
        measure="Figures and analyses that do not hold",
        value=len(changed) + len(study.impossible),
        details=_details(study),
    )


def _remedy(study: Study, is_private: bool) -> str:
    advice = ["Approve only if the recipient's purpose does not rest on these figures."]
    if study.impossible:
        advice.append("Send the columns that each analysis needs, or take it out of `analyses`.")
    if study.changed and is_private:
        advice.append("A higher `epsilon` or more real students would lessen the noise.")
    advice.append("For the real figures, ask for `kind: statistics`.")
    return " ".join(advice)


def _details(study: Study) -> list[Block]:
    topics: dict[str | None, list[Figure]] = {}
    for figure in [*study.changed, *(one for one in study.figures if not one.change)]:
        topics.setdefault(figure.analysis, []).append(figure)
    blocks: list[Block] = []
    for analysis, figures in topics.items():
        blocks.append(
            Table(
                title=f"The analysis {analysis}" if analysis else "Outcomes, and equity groups' sizes and gaps",
                header=["Figure", "Real (95% interval)", "From the file", "Finding"],
                rows=[_row(figure) for figure in figures[:MOST_ROWS]],
            )
        )
        if len(figures) > MOST_ROWS:
            blocks.append(Note(text=f"The table leaves out {len(figures) - MOST_ROWS:,} more, of less concern."))
    notes = [
        "The file is flagged when a figure differs by enough to matter, and by more than chance explains among so "
        "many. Every figure whose interval misses the real value by enough to matter is then marked. "
        f"A band is read as its middle. Groups of fewer than {study.k} students are not compared."
    ]
    if any(figure.real_is_secret for figure in study.figures):
        notes.append("A real figure is not shown where, beside the file's, it could tell some students' values.")
    if study.unsent:
        notes.append(f"The file lacks {' and '.join(sorted(study.unsent))}. Those shares show who was left out of it.")
    return [*blocks, Note(text=" ".join(notes))]


def _row(figure: Figure) -> list[str]:
    holds = "no clear change" if figure.released else "too few students to tell"
    released = figure.released
    is_covered = released and abs(released.value - figure.real.value) <= INTERVAL * released.error
    secret = "in the file's interval" if is_covered and not figure.change else "not shown"
    return [
        figure.subject[0].upper() + figure.subject[1:],
        secret if figure.real_is_secret else with_interval(figure, figure.real),
        with_interval(figure, figure.released) if figure.released else "none",
        # How it changed would tell in which direction the hidden figure lies.
        ("does not hold" if figure.real_is_secret else figure.change.value) if figure.change else holds,
    ]
