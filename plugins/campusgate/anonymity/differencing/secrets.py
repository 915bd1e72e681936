"""Gathers the outcome columns of several tables into secrets.

`grade`, `score`, `passed` and `final_result` follow from each other, so they are one secret on different scales. Which
columns do so, and which of their labels belong together, is read from the students whom the tables share.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, compress

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.association import (
    components,
    crosstab,
    mostly_agree,
    one_follows_from_the_other,
)
from campusgate.anonymity.differencing.released_table import ReleasedTable, paired_rows, shared_key, subjects
from campusgate.anonymity.groups import combined, distinct
from campusgate.anonymity.outcomes import Result
from campusgate.config.model import fold

NO_RESULT = -1
FEWEST_TO_COMPARE = 10  # shared rows. With fewer, columns are told apart by their names and labels alone.
# Two labels belong together if they share more than this part of the rarer one. What is left is taken for corrections.
TOGETHER = 0.5
TOGETHER_WITH_A_BAND = 0.1
MOST_JOINT_LABELS = 50


@dataclass(frozen=True, eq=False)
class SecretColumn:
    """One outcome column of one table."""

    place: int  # of its table, among those compared
    table: ReleasedTable
    name: str
    labels: list[str]
    of_row: np.ndarray  # a place in `labels`, or NO_RESULT
    adverse: np.ndarray  # for each row, whether it says that the student did not pass

    @property
    def is_banded(self) -> bool:
        return len(self.table.covers.get(self.name, ())) > len(self.labels)


@dataclass(frozen=True)
class Telling:
    """What one column tells of a secret."""

    place: int  # of its table
    facts: np.ndarray  # for each row, the fact that it counts, or NO_RESULT
    scale: np.ndarray  # for each value of the secret, a number that is the same for values that the column confuses


class Secret:
    """One outcome, with values on the finest scale that any table uses.

    A fact is one subject's value, where a subject is a student, or a student in a term or course. Tables that disagree
    about a subject, as after a correction, count two different facts.
    """

    def __init__(self, first: SecretColumn, key: list[str], subjects_by_table: dict[int, np.ndarray]) -> None:
        self.name = first.name
        self.key = key  # the columns that make a subject, beside the student
        self.labels: list[str] = []
        self.values = np.zeros(0, dtype=int)  # of each fact
        self.columns: list[SecretColumn] = []
        self.tellings: list[Telling] = []
        self._subjects = np.zeros(0, dtype=int)  # of each fact
        self._subjects_by_table = subjects_by_table
        self._add_by_spelling(first)

    def adverse(self) -> np.ndarray:
        """For each value, whether it means that the student did not pass, by the finest column that says."""
        for column, telling in zip(self.columns, self.tellings, strict=True):
            facts = telling.facts[column.adverse & (telling.facts != NO_RESULT)]
            if len(facts):
                return np.isin(telling.scale, telling.scale[self.values[facts]])
        return np.zeros(len(self.labels), dtype=bool)

    def told_by(self, place: int) -> list[Telling]:
        """The tellings of one table, the finest first."""
        return [telling for telling in self.tellings if telling.place == place]

    def common_scale(self, tellings: Sequence[Telling]) -> np.ndarray:
        """The finest scale on which all of `tellings` can be counted."""
        if len({telling.scale.tobytes() for telling in tellings}) == 1:
            return tellings[0].scale
        size = len(self.labels)
        # Each value is joined to the first of those that a telling confuses it with.
        firsts = [np.unique(telling.scale, return_index=True)[1][telling.scale] for telling in tellings]
        return components(np.tile(np.arange(size), len(tellings)), np.concatenate(firsts), size)

    def take_if_spelled_alike(self, column: SecretColumn) -> bool:
        """Add `column` if it holds this secret under the same labels, and say whether it did."""
        numbers = _places(column.labels, self.labels)
        if (numbers[column.of_row[column.of_row != NO_RESULT]] >= 0).mean() <= 0.5:
            return False
        same_name = fold(column.name) == fold(self.name)
        alike = same_name and self.key == shared_key([column.table])
        if not alike:
            own, values = self._beside(column)
            if len(own) < FEWEST_TO_COMPARE:
                alike = same_name or not set(column.labels) <= {"0", "1"}
            else:
                alike = mostly_agree(np.where(numbers < 0, len(self.labels), numbers)[own], values)
        if alike:
            self._add_by_spelling(column)
        return alike

    def take_if_it_follows(self, column: SecretColumn) -> bool:
        """Add `column` if it holds this secret under other labels, and say whether it did."""
        own, values = self._beside(column)
        if not one_follows_from_the_other(own, values):
            return False
        pairs = crosstab(values, own).tocoo()
        rarer = np.minimum(np.bincount(values)[pairs.row], np.bincount(own)[pairs.col])
        banded = column.is_banded or self.columns[0].is_banded
        together = pairs.data > rarer * (TOGETHER_WITH_A_BAND if banded else TOGETHER)
        # However its students are spread, a label belongs with the one that most of them have.
        together |= pairs.data == pairs.max(axis=1).toarray()[pairs.row]
        together |= pairs.data == pairs.max(axis=0).toarray()[pairs.col]
        size = len(self.labels)
        joined = components(pairs.row[together], pairs.col[together] + size, size + len(column.labels))
        scale, categories = pd.factorize(joined[:size])
        # A label that only students outside the other tables have cannot be placed, and its rows count no fact.
        self._add(column, pd.Index(categories).get_indexer(joined[size:]), scale)
        return True

    def _beside(self, column: SecretColumn) -> tuple[np.ndarray, np.ndarray]:
        """The column's label and the secret's value, for each subject that both have."""
        told = column.of_row != NO_RESULT
        facts, rows = paired_rows(self._subjects, self._subjects_by_table[column.place][told])
        return column.of_row[told][rows], self.values[facts]

    def _add_by_spelling(self, column: SecretColumn) -> None:
        """Every column that is added this way comes before any on another scale, so the scale can still grow."""
        further = [label for label in column.labels if label not in self.labels]
        self.labels += further
        scale = np.arange(len(self.labels))
        if further:
            self.tellings = [replace(telling, scale=scale) for telling in self.tellings]
        self._add(column, _places(column.labels, self.labels), scale)

    def _add(self, column: SecretColumn, categories: np.ndarray, scale: np.ndarray) -> None:
        """`categories` places each of the column's labels on `scale`."""
        of_row = np.append(categories, NO_RESULT)[column.of_row]
        rows = np.flatnonzero(of_row != NO_RESULT)
        size = len(self.labels)
        told = self._subjects_by_table[column.place][rows] * size + of_row[rows]
        known = self._subjects * size + scale[self.values]
        numbers, pairs = pd.factorize(np.append(known, told))
        # Numbers are given in the order of first appearance, so each one's first fact is where their maximum rises.
        first_facts = np.flatnonzero(np.diff(np.maximum.accumulate(numbers[: len(known)]), prepend=-1))
        fresh = pairs[len(first_facts) :]
        first_facts = np.append(first_facts, len(known) + np.arange(len(fresh)))
        # Where no finer table has the subject, any value that gives the same counts will do.
        first_values = np.unique(scale, return_index=True)[1]
        self._subjects = np.append(self._subjects, fresh // size)
        self.values = np.append(self.values, first_values[fresh % size])
        facts = np.full(len(of_row), NO_RESULT)
        facts[rows] = first_facts[numbers[len(known) :]]
        self.columns.append(column)
        self.tellings.append(Telling(column.place, facts, scale))


def find_secrets(tables: Sequence[ReleasedTable]) -> list[Secret]:
    """The secrets that the last of `tables` shares with any other.

    No table says whether its outcome is a student's, a term's or a course's. So each is tried, from the coarsest.
    """
    return _shared_secrets(tables, [column for place, table in enumerate(tables) for column in _columns(place, table)])


def find_joint_secrets(tables: Sequence[ReleasedTable]) -> list[Secret]:
    """The secrets whose values are combinations of results, which a reader counts in a file that has several."""
    # Counts of each result, as statistics give them, do not say how the results combine.
    has_several = [len(table.outcomes) > 1 and table.has_rows for table in tables]
    if not any(has_several):
        return []
    columns = [_columns(place, table) for place, table in enumerate(tables)]
    joints = [joint for own in compress(columns, has_several) if (joint := _joint_column(own))]
    found = []
    for secret in _shared_secrets(tables, [*joints, *chain(*columns)]) if joints else []:
        places = {column.place for column in secret.columns}
        # Beside one table of one result, the combinations tell no more than that result's own counts.
        if secret.columns[0] in joints and (len(places) > 2 or sum(joint in secret.columns for joint in joints) > 1):
            found.append(secret)
    return found


def _shared_secrets(tables: Sequence[ReleasedTable], columns: list[SecretColumn]) -> list[Secret]:
    columns.sort(key=lambda column: (len(column.labels), column.place), reverse=True)
    last = len(tables) - 1
    own_key = shared_key(tables[last:])
    found: list[Secret] = []
    for count in range(len(own_key) + 1):
        for key in combinations(own_key, count):
            for secret in _secrets_by(list(key), tables, columns):
                places = {column.place for column in secret.columns}
                is_new = not any(set(secret.columns) <= set(other.columns) for other in found)
                if last in places and len(places) > 1 and is_new:
                    found.append(secret)
    return found


def _secrets_by(key: list[str], tables: Sequence[ReleasedTable], columns: list[SecretColumn]) -> list[Secret]:
    """The secrets of which each student has one value for each value of `key`."""
    places = [place for place, table in enumerate(tables) if set(key) <= set(table.keys)]
    subjects_by_table = dict(zip(places, subjects([tables[place] for place in places], key), strict=True))
    left = [
        column
        for column in columns
        if column.place in places
        and (key == shared_key([column.table]) or _has_one_value_each(subjects_by_table[column.place], column))
    ]
    secrets = []
    while left:
        secret = Secret(left.pop(0), key, subjects_by_table)
        for take in (secret.take_if_spelled_alike, secret.take_if_it_follows):
            # A column that shares no students with the first may share some with one that was taken later.
            while len(rest := [column for column in left if not take(column)]) < len(left):
                left = rest
        secrets.append(secret)
    return secrets


def _has_one_value_each(subjects_of_rows: np.ndarray, column: SecretColumn) -> bool:
    return bool(distinct(subjects_of_rows, column.of_row + 1).max() == 1)


def _columns(place: int, table: ReleasedTable) -> list[SecretColumn]:
    return [column for name in table.outcomes if (column := _column(place, table, name)).labels]


def _joint_column(columns: list[SecretColumn]) -> SecretColumn | None:
    """One table's results as one column, in the rows that have them all, unless a single one tells as much.

    The columns with the fewest labels are taken first, and one that would make too many combinations is passed over.
    """
    parts: list[SecretColumn] = []
    for column in sorted(columns, key=lambda column: len(column.labels)):
        if combined(*(part.of_row + 1 for part in [*parts, column])).max() < MOST_JOINT_LABELS:
            parts.append(column)
    if len(parts) < 2:
        return None
    parts.sort(key=lambda part: fold(part.name))
    own = np.column_stack([part.of_row for part in parts])
    rows = np.flatnonzero((own != NO_RESULT).all(axis=1))
    _, firsts, numbers = np.unique(combined(*own[rows].T), return_index=True, return_inverse=True)
    if len(firsts) <= max(len(part.labels) for part in parts):
        return None
    of_row = np.full(len(own), NO_RESULT)
    of_row[rows] = numbers
    return replace(
        parts[0],
        name=" and ".join(part.name for part in parts),
        labels=[" and ".join(part.labels[part.of_row[row]] for part in parts) for row in rows[firsts]],
        of_row=of_row,
        adverse=np.any([part.adverse for part in parts], axis=0),
    )


def _column(place: int, table: ReleasedTable, name: str) -> SecretColumn:
    """An empty cell is no result: a reader who knows who has none takes them out of every count."""
    numbers, labels = table.labels(name)
    usual = table.column(name).usual_reading
    reading = table.readings.get(name, usual)
    results = [label for label in labels if usual.result(label) is not Result.EMPTY]
    adverse = np.array([reading.result(cell) is Result.ADVERSE for cell in table.column(name).cells], dtype=bool)
    return SecretColumn(
        place=place,
        table=table,
        name=name,
        labels=results,
        of_row=_places(labels, results)[numbers],
        adverse=adverse[table.column(name).numbers],
    )


def _places(labels: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Where each of `labels` stands `among` the others, or NO_RESULT."""
    places = {label: place for place, label in enumerate(among)}
    return np.array([places.get(label, NO_RESULT) for label in labels], dtype=int)
