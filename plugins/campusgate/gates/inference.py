"""Can a protected attribute that stays behind be guessed from what leaves?"""

import math
from collections.abc import Collection, Mapping

import pandas as pd

from campusgate.anonymity.differencing.released_table import ReleasedTable, hashed
from campusgate.config import Limits
from campusgate.config.remedies import IF_NO_MORE_STUDENTS, leave_out
from campusgate.disclosure import Form
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.evidence import EditionEvidence
from campusgate.gates.gate import gate
from campusgate.gates.result import SEVERITY, GateResult, Verdict
from campusgate.gates.shared import prior_releases
from campusgate.gates.shared.inference_details import details
from campusgate.gates.shared.inference_wording import outcomes_past_limit, small_group_given_away, small_groups_caveat
from campusgate.leakage.assessment import Assessment, InferenceFinding
from campusgate.leakage.ceiling import accuracy
from campusgate.leakage.groups import MOST_GROUPS
from campusgate.warehouse import sql

NAME = "inference"
MEASURE = "Advantage over a coin toss"


@gate(Form.REAL_ROWS)
def check(context: ReleaseContext) -> GateResult | None:
    """The verdict on the outgoing rows, with all that their codes link to. None if no attribute is withheld."""
    if not context.withheld:
        return None
    listed = [name for name in context.withheld if sql.find_column(name, context.spec.release.listed)]
    if listed:
        return _sent_openly(context, listed)
    (table,) = context.candidate.tables
    rows, students = context.candidate.read_linked(table)
    outcomes = [found for name in context.spec.release.outcome_columns if (found := sql.find_column(name, rows))]
    try:
        linked = _prior_tables_sharing(context, rows[CODE])
    except prior_releases.Incomparable as lost:
        return GateResult(name=NAME, verdict="inconclusive", summary=str(lost), remedy=lost.remedy)

    # The attacker gets whatever the recipient could join to these rows by code.
    student_of_code = pd.Series(students.to_numpy(), rows[CODE]).groupby(level=0).first()
    for prior in linked:
        rows = _linked_to(rows, prior, context.recipient.disclose)
        outcomes += [f"{name} in {prior.id}" for name in prior.outcomes]
    students = rows[CODE].map(student_of_code)
    with context.connect() as connection:
        exported = context.withheld_values(connection)
    protected = EditionEvidence.of(context.candidate).with_leavers(exported).reindex(index=students)

    general_remedy = context.spec.release.remedy
    if linked:
        general_remedy += " Or have the policy drop this recipient's `linkable`."
    result = judge(
        rows.drop(columns=CODE),
        {name: protected[name] for name in protected},
        students,
        codes=rows[CODE],
        outcomes=outcomes,
        limits=context.limits.model_copy(update={"k": context.smallest_group}),
        seed=context.seed(NAME),
        general_remedy=general_remedy,
    )
    if result.verdict == "inconclusive" and result.value is not None:
        names = " or ".join(context.withheld)
        result.remedy += f" If this recipient may know {names}, list it in the spec and have the policy `disclose` it."
    if result.verdict == "inconclusive" and "`kind: statistics`" not in result.remedy:
        result.remedy += f" {IF_NO_MORE_STUDENTS}"
    if linked:
        ids = ", ".join(prior.id for prior in linked)
        result.summary += f" That is with the rows of {ids}, which have the same codes."
    return result


def _prior_tables_sharing(context: ReleaseContext, codes: pd.Series) -> list[ReleasedTable]:
    """The recipient's prior releases that have any of `codes`. Only a linkable recipient gets a code twice."""
    if not context.recipient.linkable:
        return []
    own = hashed(codes)
    return [table for table in prior_releases.held_tables(context).tables if table.hashed_codes.isin(own).any()]


def _sent_openly(context: ReleaseContext, names: list[str]) -> GateResult:
    them = " and ".join(names)
    recipient = context.spec.recipient
    return GateResult(
        name=NAME,
        verdict="fail",
        summary=f"The spec lists {them}, which the policy protects and does not let {recipient} see.",
        remedy=f"{leave_out(names)}, or have the policy add `disclose: [{', '.join(names)}]` for {recipient}.",
        measure=MEASURE,
        value=1,
        low=1,
        high=1,
        limit=context.limits.inference_advantage,
    )


def _linked_to(rows: pd.DataFrame, old: ReleasedTable, disclosed: Collection[str]) -> pd.DataFrame:
    """`rows` with what an earlier release says under the same codes, but for what the policy let it show openly."""
    more = old.rows[[name for name in old.rows if not sql.find_column(name, disclosed)]].add_suffix(f" in {old.id}")
    more = more.assign(**{CODE: old.codes})[old.codes.isin(rows[CODE])]
    if more[CODE].is_unique:
        return rows.merge(more, how="left", on=CODE)
    return pd.concat([rows, more], ignore_index=True)


def judge(
    table: pd.DataFrame,
    protected: Mapping[str, pd.Series],
    students: pd.Series,
    *,
    codes: pd.Series | None = None,
    outcomes: Collection[str] = (),
    limits: Limits = Limits(),  # noqa: B008
    seed: int = 0,
    general_remedy: str = "Drop or coarsen the columns that leak most, or release the file with `method: certified`.",
) -> GateResult:
    """The worst verdict over the `protected` attributes, with the largest advantage.

    Each attribute, `students` and `codes` have an entry for each row of `table`. Rows that share a code are attacked
    together. `outcomes` names the columns that the file is meant to carry even where groups differ in them.
    """
    results = []
    for name, values in protected.items():
        assessment = Assessment(
            table,
            values,
            students,
            codes=codes,
            outcomes=outcomes,
            k=limits.k,
            limit=limits.inference_advantage,
            exposed_limit=limits.exposed_share,
            seed=seed,
        )
        results.append(_judge_one(name, assessment, limits.k, general_remedy))
    results.sort(key=lambda result: (SEVERITY.index(result.verdict), result.high or 0), reverse=True)
    worst = results[0].model_copy(update={"details": [block for result in results for block in result.details]})
    worst.summary = " ".join(result.summary for result in results)
    worst.remedy = " ".join(dict.fromkeys(result.remedy for result in results if result.remedy))
    for figure in ("value", "low", "high"):
        setattr(worst, figure, max((getattr(r, figure) for r in results if r.value is not None), default=None))
    return worst


def _judge_one(name: str, found: Assessment, k: int, general_remedy: str) -> GateResult:
    result = GateResult(name=NAME, verdict="inconclusive", summary="", measure=MEASURE, limit=found.limit)
    if len(found.groups.names) > MOST_GROUPS:
        result.summary = f"{name} has more than {MOST_GROUPS} groups, which is too many to compare in pairs."
        result.remedy = f"Band {name} in the export."
    elif found.finding == InferenceFinding.NO_GROUPS:
        result.summary = f"The data lacks {name}, or lacks two groups of {k} students, so no guess can be tested."
        result.remedy = (
            f"Add {name} to the export of students (it will not leave), band it if it has many rare values, or widen "
            "the cohort. For a cohort of one group, list it in the spec, with `disclose` in the policy."
        )
    else:
        whole = found.whole
        counted = found.held | found.outcome_gaps
        result.value = float(whole.value[counted].max())
        result.low = float(whole.low[counted].max())
        result.high = float(whole.high[counted].max())
        result.verdict, result.summary, result.remedy = _explain(name, found, general_remedy)
        result.details = details(name, found, k)
    return result


def _explain(name: str, found: Assessment, general_remedy: str) -> tuple[Verdict, str, str]:
    """The verdict, summary and remedy for each finding. Only WITHIN passes, and only OUTCOMES is left to a reviewer."""
    whole = found.whole
    allowed = accuracy(found.limit)
    best = accuracy(whole.value[found.deciding_pair])
    at_most = accuracy(whole.high[found.held].max())
    match found.finding:
        case InferenceFinding.WITHIN:
            summary = (
                f"The best attacker's guess at {name} is right at most {at_most} of the time (a coin gets 50%; the "
                f"limit is {allowed})."
            )
            return "pass", summary + small_groups_caveat(found), ""
        case InferenceFinding.OUTCOMES:
            return "flag", outcomes_past_limit(name, found) + small_groups_caveat(found), ""
        case InferenceFinding.LEAKS | InferenceFinding.EXPOSES if found.gives_small_group_away:
            return "fail", small_group_given_away(name, found) + _most_telling(found), general_remedy
        case InferenceFinding.LEAKS:
            summary = (
                f"An attacker guesses {name} rightly {best} of the time (a coin gets 50%; the limit is {allowed})."
            )
            return "fail", summary + _most_telling(found), general_remedy
        case InferenceFinding.EXPOSES:
            share = found.exposure.share
            limit = found.exposed_limit
            summary = f"For {share:.1%} of students, {name} can be told nearly for certain (the limit is {limit:.1%})."
            return "fail", summary + _most_telling(found), general_remedy
        case InferenceFinding.ATTACK_FAILED:
            summary = f"The attack on {name} failed its own controls, so its finding nothing proves nothing."
            return "inconclusive", summary, "Send fewer columns, or more students."
    return _explain_doubt(name, found, general_remedy)


def _explain_doubt(name: str, found: Assessment, general_remedy: str) -> tuple[Verdict, str, str]:
    """The inconclusive verdict where no leak is proven and none is ruled out, with the cohort that would settle it."""
    whole = found.whole
    allowed = accuracy(found.limit)
    best = accuracy(whole.value[found.deciding_pair])
    pair = 0 if found.finding == InferenceFinding.TOO_FEW else found.deciding_pair
    needed = found.students_needed(float(whole.value[pair]), pair)
    if math.isinf(needed) and found.finding == InferenceFinding.TOO_FEW:
        needed = found.students_needed(0.0, pair)
    summary = (
        f"{sum(found.groups.sizes):,} students are too few to show that a guess at {name} is right less than "
        f"{allowed} of the time; the best attacker reached {best}."
    )
    if math.isinf(needed):
        return "inconclusive", summary, general_remedy
    # A requester reads the remedy, and must not learn from it the exact size of a cohort.
    least = max(needed, 1.2 * sum(found.groups.sizes))
    step = max(100, 10 ** (math.floor(math.log10(least)) - 1))
    enough = step * math.ceil(least / step)
    remedy = f"About {enough:,.0f} students would do: widen any `where`, or export more terms or courses."
    return (
        "inconclusive",
        summary,
        remedy if found.finding == InferenceFinding.TOO_FEW else f"{remedy} {general_remedy}",
    )


def _most_telling(found: Assessment) -> str:
    columns = found.by_column.head(3)
    named = [f"`{name}`" for name, advantage in columns.items() if advantage > max(found.limit, columns.max()) / 2]
    return f" Most is given away by {', '.join(named)}." if named else ""
