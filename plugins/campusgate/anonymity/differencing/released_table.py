"""A table as its recipient sees it, with the students behind its rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import combined
from campusgate.anonymity.outcomes import OutcomeReading
from campusgate.config.model import fold
from campusgate.warehouse.schema import NO, YES

Covers = Mapping[str, Sequence[tuple[str | None, str | None]]]
_TRUTHS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")


@dataclass(frozen=True, kw_only=True, eq=False)
class ReleasedTable:
    """`rows`, `keys`, `students` and `codes` have a row for each thing that is counted, numbered from 0.

    A table that leaves as counts is described by the rows that it counts, each under a code of its own. A table may be
    compared with hundreds, so it reads its text once, and comparisons work on numbers and hashes.
    """

    id: str
    rows: pd.DataFrame  # every column but the code
    keys: pd.DataFrame  # student_id as it was exported, and term and course where a row has them
    students: pd.Series  # student_id, in the spelling in which tables are compared
    codes: pd.Series
    outcomes: Collection[str] = ()
    quasi_identifiers: Collection[str] = ()  # the columns whose value a reader may know of a student
    # False where classes are cut by something that nobody knows of a student. Outcomes are then part of the class.
    classes_are_known: bool = True
    covers: Covers = field(default_factory=dict)  # the values behind each label, where they differ
    # Of outcomes, where more is known than the labels.
    readings: Mapping[str, OutcomeReading] = field(default_factory=dict)
    # Each row's number, in the columns of which a reader has only each group's mean.
    averaged: Mapping[str, np.ndarray] = field(default_factory=dict)
    # The numeric predictors of a model of these rows.
    predictors: Mapping[str, np.ndarray] = field(default_factory=dict)
    has_rows: bool = True  # False where a reader has only counts, sums or bounds over them
    is_bounded: bool = False  # A reader has only a bound on each group's count of a result.

    @cached_property
    def names(self) -> dict[str, str]:
        """Each column's name, by its folded name."""
        return {fold(name): name for name in self.rows}

    @cached_property
    def classes(self) -> np.ndarray:
        """Each row's equivalence class. Rows that share a code have one class."""
        columns = [name for name in self.rows if not (self.classes_are_known and name in self.outcomes)]
        classes = self._numbered(columns)
        if self.hashed_codes.is_unique:
            return classes
        marks = pd.Series(pd.util.hash_array(classes + 1))
        return pd.factorize(marks.groupby(self.codes.to_numpy()).transform("sum"))[0]

    @cached_property
    def groups(self) -> np.ndarray:
        """For each row, the smallest set of rows in which a reader who knows its student can be sure to find it."""
        groups = self._numbered([name for name in self.quasi_identifiers if name not in self.outcomes])
        return combined(groups, self.classes) if self.classes_are_known else groups

    @cached_property
    def group_names(self) -> np.ndarray:
        """For each row, a hash of its quasi-identifiers, which is the same in any table that has those labels."""
        sums = np.zeros(len(self.rows), dtype=np.uint64)
        for name in (name for name in self.quasi_identifiers if name not in self.outcomes):
            numbers, labels = self.labels(name)
            sums += hashed([f"{fold(name)}={label}" for label in labels])[numbers]
        return sums

    @cached_property
    def hashed_students(self) -> np.ndarray:
        """A hash of each row's student."""
        return hashed(self.students)

    @cached_property
    def distinct_students(self) -> pd.Index:
        """Each of those hashes once."""
        return pd.Index(pd.unique(self.hashed_students))

    @cached_property
    def hashed_codes(self) -> pd.Index:
        """A hash of each row's code."""
        return pd.Index(hashed(self.codes))

    @cached_property
    def hashed_keys(self) -> dict[str, np.ndarray]:
        """For each key column but the student, a hash of each row's value."""
        return {name: hashed(self.keys[name]) for name in self.keys if name != "student_id"}

    def has_students(self, hashed_students: np.ndarray) -> np.ndarray:
        """For each of these students, whether the table has a row of theirs."""
        return self.distinct_students.get_indexer(pd.Index(hashed_students)) >= 0

    def shares_codes_with(self, other: "ReleasedTable") -> bool:
        """Whether any code is in both tables."""
        return bool(self.hashed_codes.isin(other.hashed_codes).any())

    def column(self, name: str) -> "NumberedColumn":
        """One column, read once."""
        if name not in self._columns:
            self._columns[name] = NumberedColumn(name, self.rows[name], self.covers.get(name, ()))
        return self._columns[name]

    def labels(self, name: str) -> tuple[np.ndarray, list[str]]:
        """A column as numbers, and the comparable label that each number stands for."""
        return self.column(name).comparable_labels

    def only(self, kept: np.ndarray) -> Self:
        """The table without the rows for which `kept` is false."""
        return replace(
            self,
            rows=self.rows[kept].reset_index(drop=True),
            keys=self.keys[kept].reset_index(drop=True),
            students=self.students[kept].reset_index(drop=True),
            codes=self.codes[kept].reset_index(drop=True),
            averaged={name: numbers[kept] for name, numbers in self.averaged.items()},
            predictors={name: numbers[kept] for name, numbers in self.predictors.items()},
        )

    @cached_property
    def _columns(self) -> dict[str, "NumberedColumn"]:
        return {}

    def _numbered(self, columns: Sequence[str]) -> np.ndarray:
        return combined(np.zeros(len(self.rows), dtype=int), *(self.column(name).numbers for name in columns))


class NumberedColumn:
    """A column as a number for each row, and the `cells` that the numbers stand for. A missing value is one too."""

    def __init__(self, name: str, values: pd.Series, covers: Sequence[tuple[str | None, str | None]]) -> None:
        self._name = name
        self._covers = covers
        self.numbers, cells = values.array.factorize(use_na_sentinel=False)
        self.cells: list[str | None] = [None if pd.isna(cell) else str(cell) for cell in cells.tolist()]

    @cached_property
    def comparable_labels(self) -> tuple[np.ndarray, list[str]]:
        """The column numbered again, with one number for the cells that are spelled alike, and those spellings."""
        places, spellings = pd.factorize(np.array([comparable(cell) for cell in self.cells], dtype=object))
        return places[self.numbers], spellings.tolist()

    @cached_property
    def coverage(self) -> frozenset[tuple[str, str]]:
        """Each comparable label with each value that it stands for, itself among them."""
        covered = [(comparable(label), comparable(value)) for label, value in self._covers]
        return frozenset([*covered, *((label, label) for label in self.comparable_labels[1])])

    @cached_property
    def usual_reading(self) -> OutcomeReading:
        """What its header and its cells say of results."""
        counts = zip(self.cells, np.bincount(self.numbers).tolist(), strict=True)
        return OutcomeReading(self._name, {cell: count for cell, count in counts if cell is not None})


def hashed(texts: Collection[object]) -> np.ndarray:
    """A 64-bit hash of each value's text."""
    cells = np.asarray(texts if isinstance(texts, pd.Series) else list(texts), dtype=object)
    return pd.util.hash_array(cells, categorize=False)


def comparable(label: object) -> str:
    """One spelling for what a recipient would take for the same value in two files. A missing value is empty."""
    text = "" if pd.isna(label) else str(label).removeprefix("'").casefold().removesuffix(".0")
    return _TRUTHS.get(text, text)


def subjects(tables: Sequence[ReleasedTable], beside_student: Sequence[str] = ()) -> list[np.ndarray]:
    """For each table, a number for each row that is the same wherever the student and these key columns are."""
    columns = [[table.hashed_students for table in tables]]
    columns += [[table.hashed_keys[name] for table in tables] for name in beside_student]
    numbers = combined(*(pd.factorize(np.concatenate(column))[0] for column in columns))
    return np.split(numbers, np.cumsum([len(table.rows) for table in tables])[:-1])


def places_of_rows(tables: Sequence[ReleasedTable]) -> np.ndarray:
    """For the rows of each table in turn, that table's place."""
    return np.repeat(np.arange(len(tables)), [len(table.rows) for table in tables])


def shared_key(tables: Sequence[ReleasedTable]) -> list[str]:
    """The key columns, other than the student, that all of `tables` have."""
    return [name for name in tables[0].hashed_keys if all(name in table.hashed_keys for table in tables)]


def paired_rows(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places in two arrays of subjects that hold the same subject. Repeats are paired in turn."""
    width = max(len(first), len(second))
    wanted, offered = (side * width + _turns(side) for side in (first, second))
    found = pd.Index(offered).get_indexer(pd.Index(wanted))
    return np.flatnonzero(found >= 0), found[found >= 0]


def _turns(numbers: np.ndarray) -> np.ndarray:
    """How often each number has come before."""
    turns = np.zeros(len(numbers), dtype=int)
    if np.bincount(numbers).max(initial=0) > 1:
        order = np.argsort(numbers, kind="stable")
        turns[order] = np.arange(len(numbers)) - np.searchsorted(numbers[order], numbers[order])
    return turns
