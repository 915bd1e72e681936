"""Whether an earlier table's ids still mean the same students, and what can be done by counts alone if they do not."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import compress, product

import numpy as np
import pandas as pd
from scipy import special

from campusgate.anonymity.differencing.association import components, mostly_agree, one_follows_from_the_other
from campusgate.anonymity.differencing.released_table import (
    ReleasedTable,
    hashed,
    paired_rows,
    places_of_rows,
    shared_key,
    subjects,
)
from campusgate.anonymity.groups import EVERY, combined

BY_CHANCE = 1e-3  # that two cohorts of different students are taken for one
FEWEST_TO_CONTRADICT = 30  # rows with the same ids


@dataclass(frozen=True)
class PriorTables:
    """The tables that a recipient has, and what today's exports know of their students."""

    tables: Sequence[ReleasedTable]
    exported: Collection[str] = ()  # the students whom the exports know
    strangers: Collection[str] = ()  # ids of the tables whose students the exports do not know
    numbered: bool = False  # Today's ids may be mere row numbers, which do not follow a student between exports.
    successors: Mapping[str, str] = field(default_factory=dict)  # today's id of each student whose id was replaced
    # Of an earlier table and the new one: whether they could not be laid over each other, whoever is in them.
    is_unrelated: Callable[[ReleasedTable, ReleasedTable], bool] = lambda old, new: False

    @cached_property
    def hashed_exported(self) -> pd.Index:
        """A hash of each of the `exported`."""
        return pd.Index(pd.unique(hashed(self.exported)))


@dataclass
class Matched:
    """The earlier tables, and how well their students could be found."""

    tables: list[ReleasedTable] = field(default_factory=list)  # those that can be compared by student
    unmatched: list[str] = field(default_factory=list)  # ids of the tables whose students were not all found
    guessed: list[str] = field(default_factory=list)  # ids of those among them whose students were found by their looks
    by_class: list[str] = field(default_factory=list)  # ids of those in which only equivalence classes could tell
    same_students_somehow: bool = False  # The counts of some unmatched tables add up to the new one's too well.


def find_strangers(tables: Sequence[ReleasedTable], traceable: pd.Series) -> list[str]:
    """The ids of the tables whose students cannot be traced to the `traceable` ones.

    Cohorts turn over, so a table is also traced through any other that is, and that has most of its students.
    """
    left = list(tables)
    known = pd.unique(hashed(traceable))
    while traced := _mostly_among(left, pd.Index(known)):
        known = pd.unique(np.concatenate([known, *(table.hashed_students for table in traced)]))
        left = [table for table in left if table not in traced]
    return [table.id for table in left]


def match(prior: PriorTables, new: ReleasedTable) -> Matched:
    """The earlier tables as they are to be compared with `new`.

    Where ids fail and the students may well be the same, the worst is assumed: that rows which look alike are one's.
    """
    found = Matched()
    tables = [table for table in prior.tables if len(table.rows)]
    in_a_sum = cache(partial(_in_a_sum, tables, new))
    for old in tables:
        ids_fit = _ids_fit(old, new, prior.numbered)
        is_traced = ids_fit and old.id not in prior.strangers
        is_missed = not (is_traced or prior.is_unrelated(old, new))
        # Even in a table that is traced, those who vanished may be today's newcomers under other ids.
        is_exported = prior.hashed_exported.get_indexer(pd.Index(old.hashed_students)) >= 0
        vanished = ~(is_exported | new.has_students(old.hashed_students)) | (not ids_fit)
        appeared = ~old.has_students(new.hashed_students) | (not ids_fit)
        if _may_be_the_same(old, vanished, new, appeared, prior.numbered and is_missed):
            found.unmatched.append(old.id)
            found.guessed.append(old.id)
            found.by_class.append(old.id)
            found.tables.append(_matched_by_class(old, vanished, new.only(appeared)))
            continue
        has_successors = ids_fit and bool(prior.successors) and old.students.isin(prior.successors.keys()).any()
        if has_successors:
            found.guessed.append(old.id)
            found.tables.append(replace(old, students=old.students.map(prior.successors).fillna(old.students)))
        elif ids_fit:
            found.tables.append(old)
        adds_up = not is_traced and old in in_a_sum(frozenset(_shared_names([old, new])))
        if has_successors or adds_up or is_missed:
            found.unmatched.append(old.id)
            found.same_students_somehow |= adds_up
    return found


def share_a_column(old: ReleasedTable, new: ReleasedTable) -> bool:
    """Whether two tables have a column of one name, or columns that say the same of their students."""
    if _shared_names([old, new]):
        return True
    before, after = paired_rows(*subjects([old, new]))
    first = [old.labels(name)[0][before] for name in [*old.quasi_identifiers, *old.outcomes]]
    second = [new.labels(name)[0][after] for name in [*new.quasi_identifiers, *new.outcomes]]
    return any(one_follows_from_the_other(*pair) for pair in product(first, second))


def with_recurring_quasi_identifiers(table: ReleasedTable, others: Sequence[ReleasedTable]) -> ReleasedTable:
    """Nobody needs to know a student's value in a column to total two tables by it, if its labels are in both."""
    recurring = []
    for folded, name in table.names.items():
        if name not in table.quasi_identifiers and name not in table.outcomes:
            numbers, labels = table.labels(name)
            elsewhere = [other.labels(other.names[folded])[1] for other in others if folded in other.names]
            if any(np.isin(labels, theirs)[numbers].mean() > 0.5 for theirs in elsewhere):
                recurring.append(name)
    return replace(table, quasi_identifiers=[*table.quasi_identifiers, *recurring]) if recurring else table


def _mostly_among(tables: Sequence[ReleasedTable], hashed_students: pd.Index) -> list[ReleasedTable]:
    """The tables of whose students at least half are among these, or that have at least half of these."""
    found = []
    for table in tables:
        own = table.distinct_students
        if 2 * (hashed_students.get_indexer(own) >= 0).sum() >= min(len(own), len(hashed_students)):
            found.append(table)
    return found


def _ids_fit(old: ReleasedTable, new: ReleasedTable, numbered: bool) -> bool:
    """Whether rows with the same id look like one student's. Row numbers must prove it, and others not refute it."""
    before, after = paired_rows(*subjects([old, new], shared_key([old, new])))
    names = _shared_names([old, new])
    telling = 0  # columns that vary, and whose labels line up
    for name in names:
        ranges = _ranges([old, new], name)
        first = ranges[before]
        second = ranges[after + len(old.rows)]
        if len(pd.unique(first)) < 2 or not np.isin(second, first).any():
            continue
        telling += 1
        if numbered and (first != second).any():
            return False
        if not numbered and mostly_agree(first, second):
            return True
    if numbered:
        return bool(telling) or (not names and share_a_column(old, new))
    # One column can change for everyone between exports, as a year of study does, so it takes two to refute.
    return len(before) < FEWEST_TO_CONTRADICT or telling < 2


def _may_be_the_same(
    old: ReleasedTable, vanished: np.ndarray, new: ReleasedTable, appeared: np.ndarray, numbered: bool
) -> bool:
    """Whether the rows that `vanished` from `old` and `appeared` in `new` are to be taken for the same students'."""
    if not (vanished.any() and appeared.any() and _shared_names([old, new])):
        return False
    return numbered or _differ_too_little(_counts([old, new], np.append(vanished, appeared)), np.ones(1))


def _matched_by_class(old: ReleasedTable, vanished: np.ndarray, new: ReleasedTable) -> ReleasedTable:
    """`old`, in which each of the `vanished` rows has the student and key of a row of `new` that looks like it."""
    rows = np.flatnonzero(vanished)
    before, after = paired_rows(*np.split(_equivalence_classes([old.only(vanished), new]), [len(rows)]))
    before = rows[before]
    # The rows left over are named by class and turn, so that they are the same students in each earlier table.
    texts = old.rows[[old.names[name] for name in _shared_names([old, new])]]
    marks = pd.util.hash_pandas_object(texts, index=False)
    turns = pd.Series(vanished).groupby(marks).cumsum()
    students = old.students.mask(vanished, marks.astype("str") + " " + turns.astype("str"))
    students.iloc[before] = new.students.to_numpy()[after]
    keys = old.keys.copy()
    for name in shared_key([old, new]):
        keys.loc[before, name] = new.keys[name].to_numpy()[after]
    return replace(old, students=students, keys=keys)


def _in_a_sum(tables: Sequence[ReleasedTable], new: ReleasedTable, names: frozenset[str]) -> list[ReleasedTable]:
    """Of the `tables` with these columns, those whose counts, added or subtracted, are nearly those of `new`."""
    alike = [table for table in tables if names <= table.names.keys()]
    if not names or len(alike) < 2:
        return []
    counts = _counts([*alike, new])
    times = np.rint(np.linalg.lstsq(counts[:-1].T, counts[-1])[0])
    return list(compress(alike, times)) if _differ_too_little(counts, times) else []


def _differ_too_little(counts: np.ndarray, times: np.ndarray) -> bool:
    """Different cohorts' counts differ by chance, and one cohort's hardly at all: the low tail of chi-squared.

    The last row of `counts` is compared with the others, each taken so many `times`.
    """
    gaps = counts[-1] - times @ counts[:-1]
    variances = counts[-1] + times**2 @ counts[:-1]
    freedom = np.count_nonzero(variances) - (np.count_nonzero(times) - 1)
    # Counts are whole numbers, so a gap of 0 stands for any below a half, whose mean square is a twelfth.
    statistic = ((gaps**2 + 1 / 12) / np.maximum(variances, 1))[variances > 0].sum()
    return bool(special.chdtr(freedom, statistic) < BY_CHANCE)


def _counts(tables: Sequence[ReleasedTable], chosen: np.ndarray | slice = EVERY) -> np.ndarray:
    """For each table, how many of its `chosen` rows each class has."""
    classes = _equivalence_classes(tables, chosen)
    width = classes.max() + 1
    cells = places_of_rows(tables)[chosen] * width + classes
    return np.bincount(cells, minlength=len(tables) * width).reshape(-1, width)


def _equivalence_classes(tables: Sequence[ReleasedTable], chosen: np.ndarray | slice = EVERY) -> np.ndarray:
    """For the `chosen` rows of each table in turn, a number for what they hold in the columns whose labels line up."""
    is_new = places_of_rows(tables)[chosen] == len(tables) - 1
    columns = [_ranges(tables, name)[chosen] for name in _shared_names(tables)]
    lined_up = [ranges for ranges in columns if np.isin(ranges[is_new], ranges[~is_new]).mean() > 0.5]
    return combined(np.zeros(len(is_new), dtype=int), *lined_up)


def _shared_names(tables: Sequence[ReleasedTable]) -> list[str]:
    return sorted(set.intersection(*(set(table.names) for table in tables)))


def _ranges(tables: Sequence[ReleasedTable], folded: str) -> np.ndarray:
    """For the rows of each table in turn, the narrowest range of a column's values that all their labels add up to."""
    columns = [table.column(table.names[folded]) for table in tables]
    range_of_label = _ranges_of_labels(tuple(column.coverage for column in columns))
    found = []
    for place, column in enumerate(columns):
        numbers, labels = column.comparable_labels
        found.append(np.array([range_of_label[place, label] for label in labels], dtype=int)[numbers])
    return np.concatenate(found)


@lru_cache  # The editions of a feed have the same labels.
def _ranges_of_labels(coverages: tuple[frozenset[tuple[str, str]], ...]) -> dict[tuple[int | None, str], int]:
    """By its table's place and its text, a number that labels share if they stand for any of the same values."""
    nodes: dict[tuple[int | None, str], int] = {}  # each table's labels, and the values, which belong to no table
    edges = [
        (nodes.setdefault((place, label), len(nodes)), nodes.setdefault((None, value), len(nodes)))
        for place, coverage in enumerate(coverages)
        for label, value in sorted(coverage)
    ]
    starts, ends = np.array(edges).T
    return dict(zip(nodes, components(starts, ends, len(nodes)).tolist(), strict=True))
