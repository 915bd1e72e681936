"""Could a small count or a student's result be worked out from the files, beside all that the recipient holds?

The gate takes no word of what the build hid. It has the plan, which is every true figure of the snapshot, reads from
the outgoing bytes which of those they show, and audits them by linear programming.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from campusgate.analyses.tables import STUDENTS
from campusgate.config.model import fold
from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.gate import gate
from campusgate.gates.necessity import judge_selection
from campusgate.gates.result import SEVERITY, GateResult, Judgement
from campusgate.gates.shared.aggregates import DERIVED, AggregatesEvidence, shown_tables
from campusgate.gates.shared.balanced_copies import beside_balanced_copies
from campusgate.gates.shared.differencing import judge_unmatched
from campusgate.gates.shared.identified_rows import HeldRows, identified_releases
from campusgate.gates.shared.origins import origins_of
from campusgate.gates.shared.repeated_columns import ProtectedColumns
from campusgate.kinds.statistics import plans
from campusgate.kinds.statistics.gates.reading import read_shown
from campusgate.kinds.statistics.notes import TOO_CLOSE
from campusgate.kinds.statistics.plan import Plan, PlannedTable, Shown
from campusgate.suppression.figures import LEAST_VALUES
from campusgate.warehouse import sql

MOST_COMPARED = 5000  # rows
REBUILD = "Run the spec again. If this recurs, report it as a bug."
PREDICTOR_REMEDY = "If they are the same already, take out the numeric predictor that nearly repeats a column there."
MODEL_REMEDY = (
    "Take out of the model any variable or interaction with rare values, or leave those out with `where`. With few "
    "students, use fewer terms, or ask for a table."
)


@gate(Form.AGGREGATES)
def check(context: ReleaseContext) -> GateResult:
    """The worst of the judgements on the figures, the models and the groups that the tables name."""
    plan = plans.kept(context) or Plan(context)
    plans.forget()
    shown, untrue = read_shown(plan, context.candidate)
    exposed = None
    if untrue:
        summary = f"{' and '.join(untrue)} holds something other than the true figures of its analysis."
        judgements = [Judgement("fail", summary, REBUILD)]
    elif plan.incomparable:
        judgements = [Judgement("inconclusive", str(plan.incomparable), plan.incomparable.remedy)]
    else:
        exposed = _count_exposed(plan, shown)
        judgements = [_judge_exposure(context, plan, shown, exposed), *_judge_emptiness(context, plan, shown)]
        judgements += _judge_single_groups(context, plan, shown)
        judgements += _beside_identified_rows(context)
        judgements += beside_balanced_copies(context)
        if plan.matched.unmatched:
            judgements.append(judge_unmatched(plan.matched))
        if selection := judge_selection(context):
            judgements.append(Judgement(selection.verdict, selection.summary, selection.remedy))
    judgements.sort(key=lambda judgement: -SEVERITY.index(judgement.verdict))
    return GateResult(
        name="anonymity",
        verdict=judgements[0].verdict,
        summary=" ".join(judgement.summary for judgement in judgements),
        remedy=" ".join(dict.fromkeys(judgement.remedy for judgement in judgements if judgement.remedy)),
        measure="Sensitive figures that are shown or can be narrowed",
        value=exposed,
        low=exposed,
        high=exposed,
        limit=0,
    )


def _count_exposed(plan: Plan, shown: Shown) -> int:
    if openly := np.count_nonzero(shown.figures & (plan.figures["reason"] != "")):
        return int(openly)
    known = plan.known(shown)
    before = plan.known(plan.nothing())
    return sum(int(layer.narrowed(known, before).sum()) for layer in [plan.counts_with_rates, *plan.results])


def _judge_exposure(context: ReleaseContext, plan: Plan, shown: Shown, exposed: int) -> Judgement:
    held = ", ".join(source.table.id for source in plan.held)
    beside = f", even beside {held}, which the recipient has" if held else ""
    if exposed:
        beside = f" together with {held}, which the recipient has" if held else ""
        summary = f"{exposed:,} sensitive figures are shown, or can be narrowed from the others{beside}."
        return Judgement("fail", summary, context.spec.release.remedy)
    # Later releases are fitted to the evidence, so it must say what the files say.
    recorded = AggregatesEvidence.of(context.candidate).sums["exact"].to_numpy()
    known = plan.known(shown)
    told = known.loc[known["is_new"], "exact"].to_numpy()
    if not np.array_equal(recorded, told):
        return Judgement("fail", "The files show other figures than the release has on record.", REBUILD)
    left = "further than rounding does" if plan.rounding else f"to fewer than {LEAST_VALUES} values"
    summary = f"No count under {plan.k} can be narrowed {left}, and no student's result can be worked out{beside}."
    return Judgement("pass", summary)


def _judge_emptiness(context: ReleaseContext, plan: Plan, shown: Shown) -> Iterator[Judgement]:
    """An analysis of which nothing can be shown is refused, so that the requester learns why."""
    held = ", ".join(source.table.id for source in plan.held)
    same_students = f"Choose the same students as there, or ones that differ by at least {plan.k}."
    for models in plan.models:
        if not shown.figures[models.figures].any():
            fault = models.models[0].fault or TOO_CLOSE + (f" ({held})" if held else "")
            remedy = MODEL_REMEDY if models.models[0].fault else f"{same_students} {PREDICTOR_REMEDY}"
            yield Judgement("fail", f"The model {models.analysis.name} cannot leave: {fault}.", remedy)
    has_students = (plan.figures["students"] > 0).to_numpy()
    if plan.tables and not (shown.figures & has_students).any():
        beside = f" beside {held}, which the recipient has" if held else ""
        remedy = (
            same_students if held else f"Widen the cohort. No kind of release can describe under {plan.k} students."
        )
        yield Judgement("fail", f"No figure of any table can be shown{beside}.", remedy)


def _beside_identified_rows(context: ReleaseContext) -> Iterator[Judgement]:
    """A recipient who has some students' exact results can take those out of every rate and mean."""
    releases = identified_releases(context)
    if not releases:
        return
    held = HeldRows(context, releases)
    exposed = set()
    for table in shown_tables(context.id, AggregatesEvidence.of(context.candidate), most_values=np.inf):
        for column in table.outcomes:
            name = column.split(DERIVED)[0]
            rows = table.rows[list(table.quasi_identifiers)].assign(**{name: table.rows[column]})
            told = replace(table, rows=rows, outcomes=[name]).only(rows[name].notna().to_numpy())
            exposed.update(held.exposed_outcomes(told, context.limits.k))
    if named := " and ".join(f"`{name}`" for name in sorted(exposed)):
        summary = (
            f"The recipient holds students' exact rows, in {releases[-1].id}. With those taken out of the figures, "
            f"{named} can be read for groups of fewer than {context.limits.k} students, or that all have one value."
        )
        yield Judgement("fail", summary, f"Leave out {named}, or choose only students whom those rows do not cover.")


def _judge_single_groups(context: ReleaseContext, plan: Plan, shown: Shown) -> Iterator[Judgement]:
    """A table by gender that shows a whole group to be of one gender tells that of everyone in the group."""
    if not plan.tables or not context.withheld:
        return
    repeated = _repeated_attributes(context, plan)
    for table in plan.tables:
        for name in table.layout.analysis.by:
            if fold(name) not in repeated:
                continue
            attribute, implied = repeated[fold(name)]
            if count := _single_groups(plan, table, fold(name), implied, shown):
                by = "" if fold(name) == fold(attribute) else f" by `{name}`"
                summary = (
                    f"{table.layout.analysis.name} shows{by} that everyone in {count:,} of its groups has the same "
                    f"{attribute}, which tells it of anyone who is known to be in one. Approve only if that is no "
                    "secret."
                )
                yield Judgement("flag", summary, f"Take {name} out of `by`, or have the policy `disclose` {attribute}.")


def _repeated_attributes(context: ReleaseContext, plan: Plan) -> dict[str, tuple[str, pd.Series]]:
    """For each dimension that is a protected attribute under any name: which, and the value that each label implies."""
    protected = ProtectedColumns(context, origins_of(context), real_rows=True)
    students = plan.cohort.students
    # That one column repeats another shows in a sample.
    sample = students.sample(min(len(students), MOST_COMPARED), random_state=0)
    found = {}
    for column in {fold(name) for table in plan.tables for name in table.layout.analysis.by}:
        labels = plan.cohort.labels[column]
        if attribute := sql.find_column(column, protected.names):
            found[column] = attribute, pd.Series(labels.unique(), index=labels.unique())
        elif attribute := protected.repeated_by(column, labels[sample.index], sample):
            found[column] = attribute, protected.implied(attribute, labels, students)
    return {column: own for column, own in found.items() if not sql.find_column(own[0], context.recipient.disclose)}


def _single_groups(plan: Plan, table: PlannedTable, column: str, implied: pd.Series, shown: Shown) -> int:
    """How many groups the table shows to have only labels of `column` that imply one value."""
    others = table.cells.drop(columns=column)
    values = table.cells[column].map(implied)
    is_named = values.notna()
    is_hidden = pd.Series(~shown.figures[table.figures[STUDENTS]])
    has_students = is_named & (table.truth[STUDENTS] > 0)
    groups = others.fillna("").groupby(list(others)).ngroup()

    def in_any(cells: pd.Series) -> pd.Series:
        return groups.isin(groups[cells])

    is_own = values == values.where(has_students).groupby(groups).transform("first")
    is_single = has_students & ~in_any(has_students & ~is_own)
    # Either the group's total is shown to be that of these cells, or no other cell of the group is left in doubt.
    adds_up = in_any(~is_named & ~is_hidden) & ~in_any(has_students & is_hidden)
    return int(groups[is_single & (adds_up | ~in_any(is_named & is_hidden))].nunique())
