"""Which rows each cell holds, and the atoms: the sets of students whom no cell tells apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from campusgate.anonymity.groups import combined


@dataclass(frozen=True)
class Membership:
    """Rows with the same labels are of one type. `holds` has a row for each cell and a column for each type."""

    holds: sparse.csr_array
    types: np.ndarray  # of each row

    @classmethod
    def of(cls, labels: pd.DataFrame, cells: pd.DataFrame) -> Self:
        """A cell holds the rows that have all of its labels. Where a cell has none, any will do."""
        row_codes = [np.zeros(len(labels), dtype=int)]
        cell_codes = [np.zeros(len(cells), dtype=int)]
        for name, column in cells.items():
            codes, named = pd.factorize(column)
            if len(named):
                own, occurring = pd.factorize(labels[name], use_na_sentinel=False)
                cell_codes.append(codes + 1)
                row_codes.append((named.get_indexer(occurring) + 1)[own])
        types = combined(*row_codes)
        examples = first_of_each(types)
        of_types = np.array([codes[examples] for codes in row_codes])
        of_cells = np.array(cell_codes)

        # Each type is listed once for each grouping, without the labels that the grouping's cells do not name.
        groupings = combined(*(of_cells > 0).astype(int))
        named_by = of_cells[:, first_of_each(groupings)] > 0
        listed = (named_by[:, :, None] * of_types[:, None, :]).reshape(len(of_types), -1)
        grouping_of_listed, type_of_listed = np.indices((named_by.shape[1], len(examples))).reshape(2, -1)
        keys = combined(np.append(groupings, grouping_of_listed), *np.hstack([of_cells, listed]))
        of_cell = incidence(np.arange(len(cells)), keys[: len(cells)], (len(cells), len(keys)))
        holds = of_cell @ incidence(keys[len(cells) :], type_of_listed, (len(keys), len(examples)))
        return cls(holds.sorted_indices(), types)

    def totals(self, units: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        """For each cell and each unit, such as a student, the sum of the `weights` of the unit's rows in the cell."""
        shape = (self.holds.shape[1], units.max() + 1)
        return sparse.csr_array(self.holds @ sparse.csr_array((weights, (self.types, units)), shape=shape))

    def count(self, units: np.ndarray) -> np.ndarray:
        """For each cell, how many distinct `units` its rows belong to."""
        if len(units) == units.max() + 1 == len(pd.unique(units)):
            return np.asarray(self.holds @ np.bincount(self.types))
        matrix, atoms = find_atoms([(self, units)], units.max() + 1)
        return np.asarray(matrix @ np.bincount(atoms))


def first_of_each(numbers: np.ndarray) -> np.ndarray:
    """Where each number first occurs. They run from 0, with no gaps."""
    firsts = np.full(numbers.max(initial=-1) + 1, len(numbers))
    np.minimum.at(firsts, numbers, np.arange(len(numbers)))
    return firsts


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A matrix with 1 at each of these places, however often it is given."""
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape).astype(float)


def find_atoms(
    parts: Sequence[tuple[Membership, np.ndarray]], size: int, apart: np.ndarray | None = None
) -> tuple[sparse.csr_array, np.ndarray]:
    """Which atoms the cells of each part in turn hold, and the atom of each of `size` units.

    Each part comes with the unit of each of its rows. Units that differ in `apart` are never in one atom.
    """
    apart = np.zeros(size, dtype=int) if apart is None else apart
    typed = [incidence(part.types, units, (part.holds.shape[1], size)) for part, units in parts]
    # Most units have the same types as many others, so the large product is taken over one of each.
    profiles = combined(same_rows(sparse.vstack(typed).T), apart)
    examples = first_of_each(profiles)
    holds = sparse.vstack([part.holds @ own[:, examples] for (part, _), own in zip(parts, typed, strict=True)])
    holds = sparse.csc_array(holds > 0).astype(float)
    atoms = combined(same_rows(holds.T), apart[examples])
    return sparse.csr_array(holds[:, first_of_each(atoms)]), atoms[profiles]


def same_rows(matrix: sparse.sparray) -> np.ndarray:
    """A number for each row of a matrix of 0 and 1, which is the same for equal rows."""
    marks = pd.util.hash_array(np.arange(1, matrix.shape[1] + 1))
    return pd.factorize(sparse.csr_array(matrix).astype(np.uint64) @ marks)[0]
