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
        cells = cells.loc[:, cells.notna().any()]
        row_codes = np.zeros((len(labels), cells.shape[1] + 1), dtype=int)
        cell_codes = np.zeros((len(cells), cells.shape[1] + 1), dtype=int)
        for at, name in enumerate(cells):
            cell_codes[:, at], named = pd.factorize(cells[name])
            codes, occurring = pd.factorize(labels[name], use_na_sentinel=False)
            row_codes[:, at] = named.get_indexer(occurring)[codes]
        types = pd.factorize(combined(*(row_codes + 1).T))[0]
        type_codes = row_codes[np.unique(types, return_index=True)[1]]

        groupings = combined(*(cell_codes >= 0).astype(int).T) if len(cells) else np.zeros(0, dtype=int)
        pairs = [np.zeros((0, 2), dtype=int)]
        for places in pd.Series(groupings).groupby(groupings).indices.values():
            used = cell_codes[places[0]] >= 0
            keys = combined(*(np.vstack([cell_codes[places], type_codes])[:, used] + 1).T)
            own = pd.DataFrame({"key": keys[: len(places)], "cell": places})
            found = pd.DataFrame({"key": keys[len(places) :], "type": range(len(type_codes))})
            pairs.append(own.merge(found)[["cell", "type"]].to_numpy())
        cell_of_pair, type_of_pair = np.vstack(pairs).T
        return cls(incidence(cell_of_pair, type_of_pair, (len(cells), len(type_codes))), types)

    def totals(self, units: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        """For each cell and each unit, such as a student, the sum of the `weights` of the unit's rows in the cell."""
        shape = (self.holds.shape[1], units.max() + 1)
        return sparse.csr_array(self.holds @ sparse.csr_array((weights, (self.types, units)), shape=shape))

    def count(self, units: np.ndarray) -> np.ndarray:
        """For each cell, how many distinct `units` its rows belong to."""
        matrix, atoms = find_atoms([(self, units)], units.max() + 1)
        return np.asarray(matrix @ np.bincount(atoms))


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
    examples = np.unique(profiles, return_index=True)[1]
    holds = sparse.vstack([part.holds @ own[:, examples] for (part, _), own in zip(parts, typed, strict=True)])
    holds = sparse.csc_array(holds > 0).astype(float)
    atoms = combined(same_rows(holds.T), apart[examples])
    return sparse.csr_array(holds[:, np.unique(atoms, return_index=True)[1]]), atoms[profiles]


def same_rows(matrix: sparse.sparray) -> np.ndarray:
    """A number for each row of a matrix of 0 and 1, which is the same for equal rows."""
    marks = pd.util.hash_array(np.arange(1, matrix.shape[1] + 1))
    return pd.factorize(sparse.csr_array(matrix).astype(np.uint64) @ marks)[0]
