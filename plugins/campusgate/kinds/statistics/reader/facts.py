"""Lines up the results that several releases tell, and finds which of them follow from each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.association import components
from campusgate.anonymity.differencing.released_table import comparable
from campusgate.anonymity.groups import combined, distinct
from campusgate.gates.shared.aggregates import DERIVED
from campusgate.kinds.statistics.source import TableSource

Column = tuple[int, str]  # a source's place, and a column's name in it
NO_VALUE = -1
# Two labels rule each other out if chance would pair them this often, and they are paired under this share of that.
EXPECTED = 10
RULED_OUT = 0.02


@dataclass(frozen=True)
class Facts:
    """A fact is one student's result, or their result in one term or course."""

    of_rows: dict[int, np.ndarray]  # by source, the fact of each row
    values: dict[Column, pd.Series]  # each column's value for each fact; missing where the source lacks it
    students: np.ndarray  # of each fact

    def only(self, columns: Sequence[Column]) -> "Facts":
        """The same facts, with these columns alone."""
        of_rows = {place: self.of_rows[place] for place in sorted({place for place, _ in columns})}
        return Facts(of_rows, {column: self.values[column] for column in columns}, self.students)


def line_up(sources: Sequence[TableSource], columns: dict[Column, pd.Series]) -> Iterator[Facts]:
    """The `columns`, each with a value for every row of its source, gathered by what their values are about."""
    people = {place: pd.factorize(sources[place].table.students)[0] for place, _ in columns}
    constant = {
        column: distinct(people[column[0]], pd.factorize(values)[0] + 1).max() == 1
        for column, values in columns.items()
    }
    of_students = {
        name
        for (place, name), is_constant in constant.items()
        if is_constant and (sources[place].has_several_rows or sources[place].table.keys.shape[1] == 1)
    }
    by_key: dict[tuple[str, ...] | None, list[Column]] = {}
    for place, name in columns:
        is_own = constant[place, name] and name in of_students
        key = None if is_own else tuple(sorted(sources[place].table.keys.columns.drop("student_id")))
        by_key.setdefault(key, []).append((place, name))
    for key, alike in by_key.items():
        yield _facts(sources, {column: columns[column] for column in alike}, key)


def _facts(sources: Sequence[TableSource], columns: dict[Column, pd.Series], key: tuple[str, ...] | None) -> Facts:
    places = sorted({place for place, _ in columns})
    frames = []
    for place in places:
        table = sources[place].table
        frame = table.keys[list(key or ())].assign(student_id=table.students)
        if key is not None:
            frame["turn"] = frame.groupby(list(frame), dropna=False).cumcount()
        frames.append(frame)
    every = pd.concat(frames)
    numbers = combined(*(pd.factorize(column, use_na_sentinel=False)[0] for _, column in every.items()))
    of_rows = dict(zip(places, np.split(numbers, np.cumsum([len(frame) for frame in frames])[:-1]), strict=True))
    values = {}
    for column, own in columns.items():
        facts, firsts = np.unique(of_rows[column[0]], return_index=True)
        values[column] = own.iloc[firsts].set_axis(facts).reindex(range(numbers.max() + 1))
    students = pd.factorize(every["student_id"])[0][np.unique(numbers, return_index=True)[1]]
    return Facts(of_rows, values, students)


def families(facts: Facts) -> Iterator[tuple[Facts, np.ndarray]]:
    """Each set of columns that say something of each other, and which facts changed between its releases.

    `passed` and `withdrew` are one family, since nobody does both. So are columns of one name.
    """
    columns = list(facts.values)
    codes = [pd.factorize(facts.values[column])[0] for column in columns]
    links = [(at, at) for at in range(len(columns))]
    changed = np.zeros((len(columns), len(facts.students)), dtype=bool)
    for first, second in combinations(range(len(columns)), 2):
        is_linked, exceptions = _ruled_out(codes[first], codes[second])
        if columns[first][1] == columns[second][1]:
            exceptions |= _disagree(facts.values[columns[first]], facts.values[columns[second]])
        if is_linked or columns[first][1].split(DERIVED)[0] == columns[second][1].split(DERIVED)[0]:
            links.append((first, second))
            changed[first] |= exceptions & (columns[first][0] != columns[second][0])
    starts, ends = np.array(links).T
    family_of_column = components(starts, ends, len(columns))
    for family in np.unique(family_of_column):
        members = np.flatnonzero(family_of_column == family)
        yield facts.only([columns[at] for at in members]), np.asarray(changed[members].any(axis=0))


def _ruled_out(first: np.ndarray, second: np.ndarray) -> tuple[bool, np.ndarray]:
    """Whether some label of one column all but rules out a label of the other, and the facts that have both."""
    both = (first != NO_VALUE) & (second != NO_VALUE)
    if not both.any():
        return False, both
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first[both], second[both]), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    ruled_out = (expected >= EXPECTED) & (counts <= RULED_OUT * expected)
    # With few students nothing is expected often, but one column may still follow from the other without exception.
    follows = min(counts.shape) > 1 and np.count_nonzero(counts) == max(counts.shape)
    return bool(ruled_out.any() or follows), both & ruled_out[first, second]


def _disagree(first: pd.Series, second: pd.Series) -> np.ndarray:
    spelled = [own.map({label: comparable(label) for label in own.dropna().unique()}) for own in (first, second)]
    return np.asarray(first.notna() & second.notna() & (spelled[0] != spelled[1]))
