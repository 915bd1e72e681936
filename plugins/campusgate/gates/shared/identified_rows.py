"""Judges protected rows as they look to a recipient who also holds identified ones.

Such a recipient can take the students whom it knows out of each group. If it has the grades of nine of a group's ten
students, the group's results give the tenth away. This needs only who and which columns left, and none of the values.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.config.model import fold
from campusgate.disclosure import Form
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.evidence import IdentifiedRowsEvidence
from campusgate.gates.result import Judgement
from campusgate.gates.shared.exported_ids import ExportedIds
from campusgate.gates.shared.telling_columns import TellingColumns


def identified_releases(context: ReleaseContext) -> list[PriorRelease]:
    """The releases of identified rows that the recipient holds, oldest first."""
    return [prior for prior in context.prior_releases if prior.disclosure.form == Form.IDENTIFIED]


class HeldRows:
    """Whose rows, with which columns, a recipient has in identified form."""

    def __init__(self, context: ReleaseContext, releases: Sequence[PriorRelease]) -> None:
        self._exports = ExportedIds(context)
        self._telling = TellingColumns(context)
        self._tables: dict[tuple[str, frozenset[str]], pd.DataFrame] = {}
        for release in releases:
            held = IdentifiedRowsEvidence.of(release.candidate).held
            for shown in release.disclosure.shows:
                keys = held[held["table_name"] == shown.name].drop(columns="table_name").dropna(axis=1, how="all")
                if shown.name == "degrees":  # It also tells of the extract's other students that they have none.
                    keys = held[["student_id"]]
                if not keys.empty:
                    # The editions of a feed show the same columns, so they make one table.
                    alike = (shown.name, frozenset(map(fold, [*shown.quasi_identifiers, *shown.outcomes])))
                    self._tables[alike] = pd.concat([self._tables.get(alike), keys]).drop_duplicates()
        for keys in self._tables.values():
            keys["student_id"] = self._exports.current(keys["student_id"])

    def known(self, table: ReleasedTable, column: str | None = None, *, by_row: bool = False) -> np.ndarray:
        """For each row of `table`, whether the recipient has its student's `column`, or with none, anything of them.

        With `by_row`, it must have that for the row's own term and course.
        """
        own = table.keys.assign(student_id=self._exports.current(table.students))
        known = np.zeros(len(own), dtype=bool)
        for (name, columns), keys in self._tables.items():
            if column is None or self._telling.tells(name, columns, column):
                shared = [name for name in keys if name in own] if by_row else ["student_id"]
                known |= pd.MultiIndex.from_frame(own[shared]).isin(pd.MultiIndex.from_frame(keys[shared]))
        return known

    def exposed_outcomes(self, table: ReleasedTable, k: int) -> list[str]:
        """The outcomes of `table` that, with these rows in hand, tell of fewer than k students or of all in a group."""
        exposed = []
        # Terms and courses may be spelled otherwise in the two releases, so both readings are tried.
        for by_row in (False, True):
            known = {name: self.known(table, name, by_row=by_row) for name in table.outcomes}
            for name in table.outcomes:
                others = {other: rows for other, rows in known.items() if other != name}
                if _stands_out_in_the_rest(table, name, known[name], k) or _is_narrowed(table, known[name], others, k):
                    exposed.append(name)
        return list(dict.fromkeys(exposed))


def beside_identified_rows(context: ReleaseContext, table: ReleasedTable) -> Iterator[Judgement]:
    """The finding on the candidate `table` beside the recipient's identified releases. There is none if it has none."""
    releases = identified_releases(context)
    if not releases:
        return
    held = HeldRows(context, releases)
    k = context.limits.k
    earlier = f" and {len(releases) - 1} more" if len(releases) > 1 else ""
    holds = f"The recipient holds students' exact rows, in {releases[-1].id}{earlier}."
    if exposed := held.exposed_outcomes(table, k):
        named = " and ".join(f"`{name}`" for name in exposed)
        yield Judgement(
            "fail",
            f"{holds} With what it knows from those, {named} can be read for groups of fewer than {k} students, or "
            "for groups that all have one value.",
            f"Leave out {named}, or choose only students whom those rows do not cover. Otherwise have the agreement "
            "cover this request, or ask for synthetic rows.",
        )
    elif not table.classes_are_known and held.known(table).any():
        yield Judgement(
            "flag",
            f"{holds} From those it may be able to tell which row of this file is whose. Approve only if it may "
            "also know these students' results.",
        )
    else:
        yield Judgement("pass", f"{holds} Taking those students out leaves no group of fewer than {k} with a result.")


def _stands_out_in_the_rest(table: ReleasedTable, outcome: str, known: np.ndarray, k: int) -> bool:
    """Whether subtracting the known rows leaves, in some group, too few students or only one value."""
    rows = pd.DataFrame({"group": table.groups, "student": table.students, "value": table.labels(outcome)[0]})
    touched = rows["group"].isin(rows.loc[known, "group"])
    rest = rows[touched & ~known].groupby("group").nunique()
    varied = rows.groupby("group")["value"].nunique().reindex(rest.index) > 1
    return bool(((rest["student"] < k) | ((rest["value"] == 1) & varied)).any())


def _is_narrowed(table: ReleasedTable, known: np.ndarray, others: dict[str, np.ndarray], k: int) -> bool:
    """Whether the `others`, outcomes that the recipient knows, lead to a few rows with one that it does not know."""
    telling = [name for name, rows in others.items() if (rows & ~known).any()]
    if not telling:
        return False
    sizes = table.students.groupby([table.groups, *(table.labels(name)[0] for name in telling)]).transform("nunique")
    sought = np.any([others[name] for name in telling], axis=0) & ~known
    return bool((sizes[sought] < k).any())
