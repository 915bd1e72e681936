"""What the anonymity gate says of a release beside those that its recipient already has."""

from campusgate.anonymity.differencing.comparison import Clash, DifferencingAttack, TableComparison
from campusgate.anonymity.differencing.matching import Matched
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.gates.context import ReleaseContext
from campusgate.gates.result import SEVERITY, Judgement
from campusgate.gates.shared import prior_releases
from campusgate.reports.blocks import Block, Table, students

MATCH_THEM = (
    "Export the earlier students too, under the ids that they had, and choose this release's with `where`. "
    "If the ids were replaced, map the new ones to the old with each source's `ids`."
)


def beside_prior_releases(
    context: ReleaseContext, table: ReleasedTable, own_remedy: str | None = None
) -> tuple[Judgement, list[Block]]:
    """The finding on the candidate `table` beside the recipient's earlier releases; and tables for the report.

    `own_remedy` is the kind's way of fitting itself to earlier releases, if it has one that was not used.
    """
    k = context.limits.k
    try:
        prior = prior_releases.held_tables(context)
    except prior_releases.Incomparable as lost:
        return Judgement("inconclusive", str(lost), lost.remedy), []
    comparison = TableComparison(prior_releases.new_table(context, table), prior, k)
    findings = []
    if clashes := list(comparison.clashes()):
        findings.append(_exposed(context, clashes[0], own_remedy))
    elif clashes := list(comparison.mostly_adverse()):
        findings.append(_mostly_adverse(clashes[0]))
    if comparison.matched.unmatched:
        findings.append(judge_unmatched(comparison.matched))
    if not findings:
        count = len({old.id for old in prior.tables})
        releases = f"{count} earlier releases" if count > 1 else "earlier release"
        return Judgement("pass", f"Nobody stands out beside the {releases} that the recipient has."), []
    verdicts, summaries, remedies = zip(*findings, strict=True)
    finding = Judgement(max(verdicts, key=SEVERITY.index), " ".join(summaries), " ".join(filter(None, remedies)))
    return finding, [_clash_table(clashes, k)] if clashes else []


def _exposed(context: ReleaseContext, clash: Clash, own_remedy: str | None) -> Judgement:
    k = context.limits.k
    if clash.how is DifferencingAttack.SOLVED:
        consequence = "the counts fit only one result for some students, which gives theirs away"
    else:
        consequence = f"some students stand out in groups of fewer than {k}"
    if clash.how is DifferencingAttack.WEIGHTED:
        remedy = "Leave out the quasi-identifiers that all but settle one of that model's predictors."
    elif own_remedy:
        remedy = own_remedy
    elif clash.how is DifferencingAttack.LINKED:
        remedy = "Send the same students and columns as before, or have the policy drop this recipient's `linkable`."
    elif clash.how is DifferencingAttack.JOINED:
        remedy = "Leave out the columns that the two releases share."
    else:
        remedy = f"Choose the same students as before, or wait until at least {k} of those who look alike have changed."
    return Judgement(
        "fail", f"When this file is {clash.how} {clash.releases}, which the recipient has, {consequence}.", remedy
    )


def _mostly_adverse(clash: Clash) -> Judgement:
    summary = (
        f"When this file is {clash.how} {clash.releases}, which the recipient has, it shows that over 90% of a group "
        "of students who are in only one of them did not pass. Approve only if the recipient cannot tell who they are."
    )
    return Judgement("flag", summary)


def judge_unmatched(matched: Matched) -> Judgement:
    """The finding on earlier releases whose students cannot all be found by their ids."""
    releases = ", ".join(dict.fromkeys(matched.unmatched))
    summary = f"The students of {releases}, which the recipient has, cannot be found by their ids."
    if matched.same_students_somehow:
        summary += " Yet the counts add up to this file's too well for them to be other students."
        return Judgement("inconclusive", summary, MATCH_THEM)
    if matched.guessed:
        summary += " They may well be the same students, so rows that look alike were taken to be one student's."
    if matched.guessed == matched.unmatched:
        return Judgement("flag", f"{summary} Approve only if little else has changed between the exports.", MATCH_THEM)
    summary += (
        " The two may tell the same things, so approve only if those are other people than this file's students, as "
        "in another cohort or another institution."
    )
    return Judgement("flag", summary, MATCH_THEM)


def _clash_table(clashes: list[Clash], k: int) -> Table:
    most: dict[str, int] = {}
    for clash in clashes:
        attack = f"{clash.how} {clash.releases}"
        most[attack] = max(most.get(attack, 0), clash.students)
    rows = [[attack, students(count, k)] for attack, count in most.items()]
    return Table(title="Beside earlier releases", header=["When this file is", "Students who stand out"], rows=rows)
