"""Whose outcome a new table lets a reader work out, with every earlier table that tells the same secret."""

from collections.abc import Iterator, Sequence

import numpy as np

from campusgate.anonymity.differencing.audit import newly_determined
from campusgate.anonymity.differencing.equations import Counts
from campusgate.anonymity.differencing.exposure import NO_ROWS, NOBODY, NOT_TO_BE_HAD, ExposedRows, companions
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.differencing.secrets import NO_RESULT, Secret
from campusgate.anonymity.groups import distinct

LEAVERS_TO_A_COMPANION = 9  # so that no more than nine in ten of those who left share an answer


class Solver:
    """The last of `tables` is the new one. `order` is each of its rows' turn to be left out."""

    def __init__(self, tables: Sequence[ReleasedTable], secret: Secret, order: np.ndarray) -> None:
        self.tables = tables
        self.secret = secret
        self.order = order
        self.last = len(tables) - 1

    def expose(self, rows: np.ndarray) -> ExposedRows:
        """The facts that are determined with these `rows` of the new table, and neither by them alone nor before."""
        values = self.secret.values
        earlier = [counts for place in range(self.last) for counts in self._counts(place, slice(None))]
        new = self._counts(self.last, rows)
        for answers, asked in self._questions():
            for counts in [*earlier, *new]:
                asked &= ~_revealed_by_one_group(counts, values, answers)
            exposed = newly_determined(earlier, new, values, answers, asked)
            if exposed.any():
                return ExposedRows(int(exposed.sum()), self._hold_back(exposed, answers, earlier, rows))
        return NOBODY

    def _questions(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each value's answer, and the facts to ask about: on each table's own scale, then "did not pass"."""
        values = self.secret.values
        for scale in np.unique([telling.scale for telling in self.secret.tellings], axis=0):
            yield scale, np.ones(len(values), dtype=bool)
        adverse = self.secret.adverse()
        if adverse.sum() > 1:
            yield adverse.astype(int), adverse[values]

    def _counts(self, place: int, rows: np.ndarray | slice) -> list[Counts]:
        table = self.tables[place]
        found = []
        for telling in self.secret.told_by(place):
            facts = telling.facts[rows]
            told = facts != NO_RESULT
            found.append(Counts(table.groups[rows][told], facts[told], telling.scale, table.group_names[rows][told]))
        return found

    def _hold_back(
        self, exposed: np.ndarray, answers: np.ndarray, earlier: list[Counts], rows: np.ndarray
    ) -> np.ndarray:
        """Exposed students who were there before go first. Then leavers get company, and last, newcomers wait."""
        facts = np.array([telling.facts[rows] for telling in self.secret.told_by(self.last)])
        told_before = np.concatenate([counts.facts for counts in earlier])
        is_exposed = np.isin(facts, np.flatnonzero(exposed))
        if len(stayers := np.flatnonzero((is_exposed & np.isin(facts, told_before)).any(axis=0))):
            return stayers
        leavers = exposed & ~np.isin(np.arange(len(exposed)), facts)
        for counts in reversed(earlier):
            if len(company := self._company(leavers, answers, counts, facts[0], rows)):
                return company
        return np.flatnonzero(is_exposed.any(axis=0))

    def _company(
        self, leavers: np.ndarray, answers: np.ndarray, counts: Counts, facts: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """New rows, whose `facts` lay in one of the earlier groups beside `leavers` with another answer."""
        gone = leavers[counts.facts]
        if not gone.any():
            return NO_ROWS
        answer_of_fact = answers[self.secret.values]
        size = counts.groups.max() + 1
        wanted = np.ceil(np.bincount(counts.groups[gone], minlength=size) / LEAVERS_TO_A_COMPANION).astype(int)
        revealed = np.zeros(size, dtype=int)
        revealed[counts.groups[gone]] = answer_of_fact[counts.facts[gone]]
        group_of_fact = np.zeros(len(leavers), dtype=int)
        group_of_fact[counts.facts] = counts.groups
        groups = group_of_fact[facts]
        suits = np.isin(facts, counts.facts) & (answer_of_fact[facts] != revealed[groups])
        return companions(groups, np.where(suits, facts, NOT_TO_BE_HAD), wanted, self.order[rows])


def _revealed_by_one_group(counts: Counts, values: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The facts in a group that has one answer throughout. The checks of that one release judge those."""
    revealed = np.zeros(len(values), dtype=bool)
    own = values[counts.facts]
    is_plain = distinct(counts.scale, answers)[counts.scale[own]] == 1
    # A category that holds several answers is given one of its own, and never settles a group.
    told = np.where(is_plain, answers[own], answers.max() + 1)
    revealed[counts.facts[is_plain & (distinct(counts.groups, told)[counts.groups] == 1)]] = True
    return revealed
