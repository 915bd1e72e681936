"""The anonymity gate's findings on groups in which all, or nearly all, did not pass."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.groups import share_of_students
from campusgate.anonymity.outcomes import NEARLY_ALL, Result
from campusgate.gates.context import ReleaseContext
from campusgate.gates.result import Judgement
from campusgate.gates.shared.named_groups import Grouping
from campusgate.reports.blocks import students

MOST_NAMED = 4  # columns in a sentence
ROUNDING = 1e-9


def judge_groups(
    context: ReleaseContext, table: ReleasedTable, groupings: Iterable[Grouping], *, may_share_outcome: bool
) -> list[Judgement]:
    """The worst judgement on any of the `groupings` of the outgoing `table`, or none.

    With `may_share_outcome`, the policy lets a group have one outcome, so that is flagged rather than failed.
    A judgement names columns and never a group, whose result would then stand in the report.
    """
    people = pd.factorize(table.keys["student_id"])[0]
    flags: list[Judgement] = []
    for grouping in groupings:
        if grouping.exposed.any():
            failure = _given_away(context, table, grouping, people)
            allowed = Judgement("flag", f"{failure.summary} The spec allows that with `l: 1`.")
            return [allowed if may_share_outcome else failure]
        if not flags:
            flags += _nearly_given_away(context, grouping, people)
    return flags


def _given_away(context: ReleaseContext, table: ReleasedTable, grouping: Grouping, people: np.ndarray) -> Judgement:
    exposed = grouping.exposed
    outcome = _listed(grouping.outcome.columns)
    adverse = (grouping.outcome.results[exposed] == Result.ADVERSE).any()
    told = f"nobody passed, going by {outcome}" if adverse else f"everyone has the same {outcome}"
    summary = f"{_place(context, grouping, exposed, people)}, {told}, which gives each one's result away."
    culprits = outcome if exposed.all() or table.classes_are_known else _listed(grouping.columns, "or")
    return Judgement("fail", summary, f"Leave out {culprits}, or widen the cohort.")


def _nearly_given_away(context: ReleaseContext, grouping: Grouping, people: np.ndarray) -> list[Judgement]:
    outcome = grouping.outcome
    has_result = outcome.results != Result.EMPTY
    adverse = outcome.results == Result.ADVERSE
    if grouping.usual_share or adverse.any():
        overall = share_of_students(adverse, has_result, np.zeros(len(people), dtype=int), people).max(initial=0)
        # Students chosen by `where` are a group themselves, so they are compared with those they were chosen from.
        if (grouping.usual_share if context.spec.release.where else overall) > NEARLY_ALL:
            return []
        shares = share_of_students(adverse, has_result, grouping.groups, people)
        told = f"did not pass, going by {_listed(outcome.columns)}"
    elif outcome.declared and len(outcome.columns) == 1:
        shares = _share_with_an_unusual_label(grouping, has_result, people)
        told = f"have one {_listed(outcome.columns)} that most students do not have"
    else:
        return []
    rows = (shares > NEARLY_ALL + ROUNDING) & grouping.named
    if not rows.any():
        return []
    summary = (
        f"{_place(context, grouping, rows, people)}, over {NEARLY_ALL:.0%} {told}. A reader who knows that someone is "
        "among them can be nearly sure of their result. Judge whether the purpose needs that."
    )
    return [Judgement("flag", summary)]


def _share_with_an_unusual_label(grouping: Grouping, has_result: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Where no label is known to be adverse, any that a minority has may be."""
    labels = grouping.outcome.labels
    shares = np.zeros(len(people))
    sizes = np.bincount(labels[has_result])
    # Only a label that over half of some group's rows have is worth weighing by student.
    cells = pd.DataFrame({"group": grouping.groups[has_result], "label": labels[has_result]})
    leading = cells.groupby("group")["label"].value_counts(normalize=True).loc[lambda share: share > 0.5]
    for label in leading.index.unique("label"):
        if sizes[label] < sizes.sum() / 2:
            shares = np.maximum(shares, share_of_students(labels == label, has_result, grouping.groups, people))
    return shares


def _place(context: ReleaseContext, grouping: Grouping, rows: np.ndarray, people: np.ndarray) -> str:
    if rows.all():
        return "In the whole file" if len(np.unique(grouping.groups)) == 1 else "In every group of the file"
    count = len(np.unique(grouping.groups[rows]))
    size = students(len(np.unique(people[rows])), context.limits.k)
    groups = "a group" if count == 1 else f"{count:,} groups"
    return f"In {groups} that can be picked out by {_listed(grouping.columns)} ({size} students)"


def _listed(columns: Sequence[str], word: str = "and") -> str:
    # An indicator such as `programme = Nursing` would name the group.
    names = list(dict.fromkeys(f"`{column.partition(' = ')[0]}`" for column in columns))
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} other columns"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)
