"""Counts of students by several columns, with every margin, stated as sums of atoms."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from campusgate.errors import BadInput
from campusgate.suppression.figures import Figures, Indices, Mask, Numbers, check_size

TOTAL = -1  # the code of a column that a figure sums over
EMPTY_PER_SMALL = 0.1


@dataclass(frozen=True)
class Dimension:
    """One column, or a hierarchy of columns from coarse to fine, and the headings that it gives a table.

    `headings` has a code for each column, or TOTAL. `covers` says which headings include each of the finest ones.
    """

    columns: list[str]
    categories: list[list[str]]
    headings: Indices
    covers: sparse.csr_array
    finest_of_row: Indices

    @classmethod
    def of(cls, rows: pd.DataFrame, columns: Sequence[str]) -> "Dimension":
        """Read the headings from the rows, which hold text with no gaps. Each total follows its parts."""
        factorised = [pd.factorize(rows[name], sort=True) for name in columns]
        finest, finest_of_row = np.unique(
            np.column_stack([codes for codes, _ in factorised]), axis=0, return_inverse=True
        )
        last = len(rows)  # sorts after every code
        depths = range(len(columns) + 1)
        paths = np.vstack([np.where(np.arange(len(columns)) < depth, finest, last) for depth in depths])
        headings, heading_of_path = np.unique(paths, axis=0, return_inverse=True)
        parts = np.tile(np.arange(len(finest)), len(depths))
        return cls(
            columns=list(columns),
            categories=[list(values) for _, values in factorised],
            headings=np.where(headings == last, TOTAL, headings),
            covers=sparse.csr_array((np.ones(len(parts)), (heading_of_path, parts))),
            finest_of_row=finest_of_row,
        )


@dataclass(frozen=True)
class CrossTable:
    """Every combination of the dimensions' headings, empty or not, with the last dimension varying fastest."""

    dimensions: list[Dimension]
    matrix: sparse.csr_array
    atoms: Numbers
    result_axes: list[int]  # the dimensions that hold results, which nobody knows of a student

    @property
    def counts(self) -> Numbers:
        """The students in each cell."""
        return np.asarray(self.matrix @ self.atoms)

    def labels(self, total: str) -> pd.DataFrame:
        """Each cell's categories, with `total` in the columns that it sums over."""
        places = np.unravel_index(np.arange(self.matrix.shape[0]), self._shape)
        labels = {}
        for dimension, headings in zip(self.dimensions, places, strict=True):
            for at, name in enumerate(dimension.columns):
                names = np.array([*dimension.categories[at], total], dtype=object)
                labels[name] = names[dimension.headings[headings, at]]
        return pd.DataFrame(labels)

    def totals_over(self, axes: Collection[int]) -> Indices:
        """For each cell, the place of the margin that sums it over these dimensions."""
        places = np.indices(self._shape).reshape(len(self._shape), -1)
        for axis in axes:
            places[axis] = self._shape[axis] - 1
        return np.asarray(np.ravel_multi_index(tuple(places), self._shape))

    def known_empty(self) -> Mask:
        """The cells under a pair of categories that never meet, such as a college and a programme that it lacks.

        A reader may well know these to be empty, so hiding them would protect nobody. In a table of two dimensions,
        that is every empty cell. But nobody knows beforehand that a group lacks a result.
        """
        empty = (self.counts == 0).reshape(self._shape)
        known = np.zeros_like(empty)
        axes = range(empty.ndim)
        for pair in itertools.combinations(axes, 2):
            if (pair[0] in self.result_axes) == (pair[1] in self.result_axes):
                known |= empty[tuple(slice(None) if axis in pair else slice(-1, None) for axis in axes)]
        return known.ravel()

    def empty_to_hide(self, k: int) -> Mask:
        """The empty cells that get the mark of small counts, so that a hidden cell need not hold anyone.

        That doubt is real only where such cells are common. In any other table there are none to hide.
        """
        counts = self.counts
        by_chance = (counts == 0) & ~self.known_empty()
        small = (counts > 0) & (counts < k)
        groups = np.unique(self.totals_over(self.result_axes))
        return by_chance & (by_chance[groups].sum() >= EMPTY_PER_SMALL * small[groups].sum())

    def figures(self, k: int) -> Figures:
        """The table as a suppression problem, for a reader who knows that all of `empty_to_hide` is hidden."""
        places = np.indices(self._shape).reshape(len(self._shape), -1)
        is_named = places < np.array(self._shape)[:, None] - 1
        dimensions_named = is_named.sum(axis=0)
        may_be_empty = is_named[self.result_axes].any(axis=0) & (dimensions_named > 1)
        if self.empty_to_hide(k).any():
            # A margin of one or two dimensions would have been shown if it were empty.
            may_be_empty |= dimensions_named > 2
        return Figures.of(self.matrix, self.atoms, public=self.known_empty(), lower=(self.counts > 0) & ~may_be_empty)

    @property
    def _shape(self) -> list[int]:
        return [len(dimension.headings) for dimension in self.dimensions]


def cross_tabulate(
    rows: pd.DataFrame, by: Sequence[Sequence[str]], person: str | None = None, results: Collection[str] = ()
) -> CrossTable:
    """Count students by the dimensions `by`, each a list of columns from coarse to fine.

    With `person`, a student counts once in every cell and margin in which they have a row. The students who share a
    set of several cells then make an atom of their own, so margins need not be the sums of their parts.
    `results` names the columns that hold results.
    """
    if rows.empty:
        raise BadInput("There are no rows to count.")
    dimensions = [Dimension.of(rows, columns) for columns in by]
    check_size(math.prod(len(dimension.headings) for dimension in dimensions))
    matrix = sparse.csr_array(np.ones((1, 1)))
    cell_of_row = np.zeros(len(rows), dtype=np.intp)
    for dimension in dimensions:
        matrix = sparse.csr_array(sparse.kron(matrix, dimension.covers, format="csr"))
        cell_of_row = cell_of_row * dimension.covers.shape[1] + dimension.finest_of_row
    cells = matrix.shape[1]
    result_axes = [axis for axis, columns in enumerate(by) if columns[0] in results]
    if person is None:
        return CrossTable(dimensions, matrix, np.bincount(cell_of_row, minlength=cells).astype(np.float64), result_axes)
    cells_of_atom, atoms = _atoms_of_students(pd.factorize(rows[person])[0], cell_of_row, cells)
    return CrossTable(dimensions, sparse.csr_array((matrix @ cells_of_atom).sign()), atoms, result_axes)


def _atoms_of_students(student_of_row: Indices, cell_of_row: Indices, cells: int) -> tuple[sparse.csc_array, Numbers]:
    """An atom for each finest cell and for each set of them that a student is in: their cells, and their counts."""
    visits = sparse.csr_array((np.ones(len(cell_of_row)), (student_of_row, cell_of_row)))
    visits.sum_duplicates()
    students_in = {(cell,): 0 for cell in range(cells)}
    visited = visits.indices.tolist()
    for start, end in itertools.pairwise(visits.indptr.tolist()):
        key = tuple(visited[start:end])
        students_in[key] = students_in.get(key, 0) + 1
    # Sorted, so that the order of the rows has no bearing on the pattern.
    sets = sorted(students_in)
    members = np.concatenate(sets)
    starts = np.cumsum([0, *map(len, sets)])
    cells_of_atom = sparse.csc_array((np.ones(len(members)), members, starts), shape=(cells, len(sets)))
    return cells_of_atom, np.array([students_in[key] for key in sets], dtype=np.float64)
