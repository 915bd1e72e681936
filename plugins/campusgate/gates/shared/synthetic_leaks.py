"""What the `memorisation` gate says of copies and revealed groups, for any kind of synthetic release."""

from collections.abc import Sequence

from campusgate.gates.result import GateResult
from campusgate.reports.blocks import Note, students
from campusgate.synthesis.evaluation.copies import Copies
from campusgate.synthesis.evaluation.groups import RevealedGroup

MOST_WAYS = 8  # of describing a group, that are listed one by one


def with_disclosures(
    result: GateResult,
    copies: Copies,
    groups: Sequence[RevealedGroup],
    k: int,
    remedy: str,
    flags: Sequence[GateResult | None] = (),
) -> GateResult:
    """The attacks' `result`, failed for verbatim copies, or flagged for revealed groups and for any of `flags`."""
    result = result.model_copy(update={"details": [*result.details, _copies_note(copies, k)]})
    if copies.beyond_chance and result.verdict != "fail":
        summary = (
            f"The files hold the whole records of {students(copies.students, k)} real students, which is more than "
            "chance explains."
        )
        return result.model_copy(update={"verdict": "fail", "summary": summary, "remedy": remedy})
    if result.blocks:
        return result

    concerns = []
    remedies = []
    for secret in dict.fromkeys(group.secret for group in groups):
        about = [group for group in groups if group.secret == secret]
        concerns.append(_concern(about, k))
        remedies.append(_remedy(about))
    if groups:
        concerns.append("Whoever knows that a student is in such a group learns that about them.")
        remedies.append("Merge each with a larger group in the export, or take those columns out of the release.")
    for flag in filter(None, flags):
        concerns.append(flag.summary)
        remedies.append(flag.remedy)
    if not concerns:
        return result
    summary = " ".join([*concerns, result.summary])
    remedy = " ".join(remedies)
    return result.model_copy(update={"verdict": "flag", "summary": summary, "remedy": remedy})


def _copies_note(copies: Copies, k: int) -> Note:
    return Note(
        text=f"Every synthetic record was compared with every real one. Of the students behind the model who are like "
        f"no other, {students(copies.students, k)} have an exact match. At the rate of the held-out students, chance "
        f"would give {students(round(copies.expected), k)}."
    )


def _concern(groups: Sequence[RevealedGroup], k: int) -> str:
    """Describes the plainest of the groups that give one secret away."""
    group = min(groups, key=lambda group: (len(group.columns), -group.students))
    fact = f"did not pass, going by {group.secret}" if group.is_outcome else f"have the same {group.secret}"
    return (
        f"In a group of {students(group.students, k)} real students with the same {' and '.join(group.columns)}, "
        f"all or nearly all {fact}, and the synthetic students show it."
    )


def _remedy(groups: Sequence[RevealedGroup]) -> str:
    """Names every column that describes such a group, leaving out the pairs in which one is enough by itself."""
    alone = {group.columns[0] for group in groups if len(group.columns) == 1}
    plainest = [group.columns for group in groups if len(group.columns) == 1 or alone.isdisjoint(group.columns)]
    ways = list(dict.fromkeys(plainest))
    described = "; ".join(" and ".join(columns) for columns in ways)
    if len(ways) > MOST_WAYS:
        described = "some of " + ", ".join(dict.fromkeys(name for columns in ways for name in columns))
    return f"To see the groups, count {groups[0].secret} in the outgoing files by: {described}."
