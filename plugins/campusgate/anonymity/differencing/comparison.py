"""Compares a new table with those that its recipient has, and finds the students who then stand out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import product

import numpy as np

from campusgate.anonymity.differencing.combinations import WeightedTotals
from campusgate.anonymity.differencing.exposure import NO_ROWS, suppression_order
from campusgate.anonymity.differencing.joins import Join, Links
from campusgate.anonymity.differencing.matching import (
    PriorTables,
    match,
    share_a_column,
    with_recurring_quasi_identifiers,
)
from campusgate.anonymity.differencing.means import averaged_numbers
from campusgate.anonymity.differencing.released_table import ReleasedTable, shared_key
from campusgate.anonymity.differencing.secrets import NO_RESULT, Secret, Telling, find_joint_secrets, find_secrets
from campusgate.anonymity.differencing.solving import Solver
from campusgate.anonymity.differencing.subtraction import Results, Subtraction


class DifferencingAttack(StrEnum):
    """Each reads as it does after "When this file is"."""

    LINKED = "linked by its codes to"
    JOINED = "joined to"
    SUBTRACTED = "subtracted from"
    WEIGHTED = "taken from a model in"
    SOLVED = "solved together with"


@dataclass(frozen=True)
class Clash:
    """One attack that makes students stand out, and the rows whose absence would help to hide them."""

    how: DifferencingAttack
    releases: str  # the ids of the earlier tables
    students: int
    hold_back: np.ndarray  # rows of the new table


@dataclass(frozen=True)
class _Check:
    how: DifferencingAttack
    releases: str
    attack: Links | Join | Subtraction | WeightedTotals | Solver


class TableComparison:
    """`new`, which has at least one row, beside the `prior` tables. Groups of fewer than `k` students stand out."""

    def __init__(self, new: ReleasedTable, prior: PriorTables, k: int) -> None:
        self.k = k
        self.matched = match(prior, new)
        earlier = [with_recurring_quasi_identifiers(old, [new]) for old in self.matched.tables if not old.is_bounded]
        self.new = with_recurring_quasi_identifiers(new, earlier)
        self.tables = [*earlier, self.new]
        self.last = len(earlier)
        self.order = suppression_order(self.new)
        self.secrets = find_secrets(self.tables)
        # Tables with nothing in common cannot be laid over each other, even if they hold the same students.
        self.related = [
            place
            for place in reversed(range(self.last))
            if self._secrets_of(place) or share_a_column(earlier[place], self.new)
        ]
        self.checks = [*self._links(prior), *self._pairs(), *self._totals(), *self._sums(), *self._solvers()]

    def clashes(self, kept: np.ndarray | None = None) -> Iterator[Clash]:
        """The ways in which students stand out, the cheapest to find first. `kept` chooses among the new rows.

        Solving is slow where many students stand alone, so it is left out once a cheaper check has rows to hold back.
        """
        rows = np.arange(len(self.new.rows)) if kept is None else np.flatnonzero(kept)
        will_change = False
        for check in self.checks if len(rows) else []:
            if will_change and check.how is DifferencingAttack.SOLVED:
                return
            found = check.attack.expose(rows)
            if found.students:
                will_change |= bool(len(found.hold_back))
                yield Clash(check.how, check.releases, found.students, rows[found.hold_back])

    def mostly_adverse(self) -> Iterator[Clash]:
        """The differences which show that over nine in ten of a group did not pass. No rows are held back for these."""
        rows = np.arange(len(self.new.rows))
        for check in self.checks:
            if isinstance(check.attack, Subtraction) and (students := check.attack.mostly_adverse(rows)):
                yield Clash(check.how, check.releases, students, NO_ROWS)

    def _links(self, prior: PriorTables) -> Iterator[_Check]:
        if linked := [old for old in prior.tables if old.shares_codes_with(self.new)]:
            yield _Check(DifferencingAttack.LINKED, _ids(linked), Links(linked, self.new, self.k, self.order))

    def _pairs(self) -> Iterator[_Check]:
        for place in self.related:
            old = self.tables[place]
            secrets = self._secrets_of(place)
            if old.classes_are_known and self.new.classes_are_known and old.id not in self.matched.by_class:
                # An outcome that is the student's own joins their rows of different terms and courses too.
                key = min([shared_key([old, self.new]), *(secret.key for secret in secrets)], key=len)
                yield _Check(DifferencingAttack.JOINED, old.id, Join(old, self.new, key, self.k))
            for secret in secrets:
                for tellings in product(secret.told_by(place), secret.told_by(self.last)):
                    yield self._subtraction([place], _results(secret, tellings))
            if not secrets:
                yield self._subtraction([place])

    def _totals(self) -> Iterator[_Check]:
        """The checks of earlier means and models."""
        for place, old in enumerate(self.tables[:-1]):
            averaged = list(averaged_numbers(old, self.new))
            yield from (self._subtraction([place], numbers) for numbers in averaged)
            if old.predictors and (averaged or self._secrets_of(place)):
                yield _Check(DifferencingAttack.WEIGHTED, old.id, WeightedTotals(old, self.new, self.k))

    def _sums(self) -> Iterator[_Check]:
        summed = []
        for secret in self.secrets:
            places = [place for place in self.related if secret.told_by(place)]
            summed.append(places)
            if len(places) > 1:
                tellings = [secret.told_by(place)[0] for place in [*places, self.last]]
                yield self._subtraction(places, _results(secret, tellings))
        if len(self.related) > 1 and self.related not in summed:
            yield self._subtraction(self.related)

    def _solvers(self) -> Iterator[_Check]:
        for secret in [*self.secrets, *find_joint_secrets(self.tables)]:
            yield self._solver(self.tables, secret)
        # A bound is solved as if it were exact. That overstates what was known before, so it is a further check.
        if bounded := [old for old in self.matched.tables if old.is_bounded]:
            tables = [*bounded, *self.tables]
            for secret in find_secrets(tables):
                if any(column.table.is_bounded for column in secret.columns):
                    yield self._solver(tables, secret)

    def _solver(self, tables: Sequence[ReleasedTable], secret: Secret) -> _Check:
        telling = [old for place, old in enumerate(tables[:-1]) if secret.told_by(place)]
        return _Check(DifferencingAttack.SOLVED, _ids(telling), Solver(tables, secret, self.order))

    def _subtraction(self, places: Sequence[int], results: Results | None = None) -> _Check:
        """Without `results`, only the numbers of students are subtracted."""
        earlier = [self.tables[place] for place in places]
        tables = [*earlier, self.new]
        if results is None:
            nothing = np.zeros(sum(len(table.rows) for table in tables), dtype=bool)
            results = Results(nothing.astype(int), has_result=nothing, adverse=nothing)
        return _Check(DifferencingAttack.SUBTRACTED, _ids(earlier), Subtraction(tables, results, self.k, self.order))

    def _secrets_of(self, place: int) -> list[Secret]:
        return [secret for secret in self.secrets if secret.told_by(place)]


def rows_to_keep(
    new: ReleasedTable,
    prior: PriorTables,
    k: int,
    kept: np.ndarray,
    leave_out: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Narrow `kept`, a mask over the rows of `new`, until holding back more would hide nobody.

    `leave_out` takes the mask and the rows to hold back, and returns the mask without them and any that must follow.
    """
    while kept.any():
        # What is related to what is read from the rows, so the last word is a comparison of just those that leave.
        comparison = TableComparison(new.only(kept), prior, k)
        compared = np.flatnonzero(kept)
        while len(rows := _first_to_hold_back(comparison.clashes(kept[compared]))):
            kept = leave_out(kept, compared[rows])
        if kept[compared].all():
            break
    return kept


def _first_to_hold_back(clashes: Iterator[Clash]) -> np.ndarray:
    return next((clash.hold_back for clash in clashes if len(clash.hold_back)), NO_ROWS)


def _results(secret: Secret, tellings: Sequence[Telling]) -> Results:
    """The rows of `tellings` in turn, on the finest scale that they share. No result is a value of its own."""
    scale = secret.common_scale(tellings)
    is_adverse = np.bincount(scale, ~secret.adverse()) == 0
    facts = np.concatenate([telling.facts for telling in tellings])
    has_result = facts != NO_RESULT
    categories = scale[secret.values[facts]]
    return Results(np.where(has_result, categories + 1, 0), has_result, has_result & is_adverse[categories])


def _ids(tables: Sequence[ReleasedTable]) -> str:
    return ", ".join(dict.fromkeys(table.id for table in tables))
