"""What the data sheet tells the recipient of the comparisons. It leaves, so it says less than the report does."""

from campusgate.gates.context import ReleaseContext
from campusgate.gates.findings.figures import Figure
from campusgate.gates.findings.gate import verdict_on
from campusgate.gates.findings.stored import store_verdict
from campusgate.gates.findings.study import Study, study_release
from campusgate.gates.findings.wording import sentence
from campusgate.warehouse import sql

MOST_LISTED = 40
PRIVATE = (
    "This sheet cannot say which findings hold, because that would depend on the real students and so break the "
    "privacy guarantee. The noise can change the size and the sign of any gap, most of all for small groups. Have each "
    "finding checked against the real data before you rely on it."
)
UNCHECKED = "Nothing else was compared, so other findings may differ from the real ones."


def findings_for_recipient(context: ReleaseContext) -> list[str]:
    """Sentences on what holds in a built release and what does not. Empty if nothing was compared.

    The gate's verdict on the same comparisons is stored with the candidate.
    """
    if context.disclosure.privacy_cost:
        return [PRIVATE] if "findings" in context.spec.release.gates else []
    study = study_release(context)
    store_verdict(context, verdict_on(study, context))
    return describe(study.without_unsent(), context.withheld, context.limits.k) if study else []


def describe(study: Study, withheld: list[str], k: int) -> list[str]:
    """The sentences for `study`, with nothing about the `withheld` attributes or about fewer than k students."""
    topics: dict[str, list[Figure]] = {}
    for figure in study.figures:
        if not any(sql.find_column(column, withheld) for column in figure.columns):
            topics.setdefault(_topic(figure), []).append(figure)
    lines = [f"The analysis {name} cannot be run on this file." for name in study.impossible]
    room = MOST_LISTED
    for topic, figures in topics.items():
        changed = [figure for figure in figures if figure.change]
        named = [figure for figure in changed if _may_name(figure, study, k)][:room]
        room -= len(named)
        lines += [f"Does not hold: {sentence(one, with_real=_may_tell(one, study))}" for one in named]
        if len(named) < len(changed):
            lines.append(f"Does not hold: {topic}. Some groups are missing, merged with others or misrepresented.")
        elif changed and len(changed) < len(figures):
            lines.append(f"No clear change was found in the rest of {topic}.")
        elif not changed:
            lines.append(f"Holds: no clear change was found in {topic}.")
    return [*lines, f"Groups of fewer than {study.k} students were not compared. {UNCHECKED}"] if lines else []


def _topic(figure: Figure) -> str:
    if figure.analysis:
        return f"the analysis {figure.analysis}"
    if figure.unit == "share":
        return f"the sizes of the groups of {figure.columns[0]}"
    if figure.is_contrast:
        return f"the gaps in {figure.columns[1]} by {figure.columns[0]}"
    return f"the overall figures of {figure.columns[0]}"


def _may_name(figure: Figure, study: Study, k: int) -> bool:
    """Whether the recipient may be told that this very figure does not hold.

    To name a group that the file lacks would hint at why it was left out. To name one whose pass rate is wrong would
    tell that its absent students fared unlike those who are there.
    """
    if figure.released is None or min(figure.real.students, figure.released.students) < k:
        return False
    return figure.same_students or not study.same_students or study.outcomes.isdisjoint(figure.measured)


def _may_tell(figure: Figure, study: Study) -> bool:
    """Whether the recipient may have the real figure.

    Of real rows, it is told only where the file has the very same students. That rule does not look at anyone's result,
    so a figure's absence says nothing about those who were left out.
    """
    if figure.real_is_secret:
        return False
    return figure.same_students or not study.same_students
