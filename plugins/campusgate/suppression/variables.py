"""The chooser's view of a problem: one variable for each atom that can change, and one for each distinct sum."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from campusgate.suppression.figures import Figures, Indices, Mask, Numbers

RISE = 0
FALL = 1


@dataclass(frozen=True)
class Variables:
    """Figures that change together are one variable, since showing either shows both.

    `matrix` has a row for each variable, the atoms first. `of_figure` gives each figure's variable. `rooms` says how
    far each variable can RISE and FALL from its true value, for all that the reader knows beforehand.
    """

    matrix: sparse.csr_array
    of_figure: Indices
    rooms: Numbers

    @classmethod
    def of(cls, figures: Figures) -> "Variables":
        """Merge the figures that are equal or opposite, once what the reader holds exactly is set aside."""
        changes = _free_changes(figures)
        # Each atom is listed as a figure too, since it cannot fall below 0.
        rows = sparse.vstack([sparse.eye_array(changes.shape[1]), changes, figures.matrix @ changes], format="csr")
        rooms = np.hstack(
            [
                np.full((2, changes.shape[1]), np.inf),
                [np.full(len(figures.atoms), np.inf), figures.atoms],
                [figures.upper - figures.values, figures.values - figures.lower],
            ]
        )
        rows.eliminate_zeros()
        rows.sort_indices()
        is_opposite = rows.sum(axis=1) < 0
        rows.data *= np.where(is_opposite, -1, 1).repeat(np.diff(rows.indptr))
        seen: dict[bytes, int] = {}
        variable_of_row = np.array(
            [
                seen.setdefault(rows.indices[start:end].tobytes() + rows.data[start:end].tobytes(), len(seen))
                for start, end in pairwise(rows.indptr.tolist())
            ],
            dtype=np.intp,
        )
        matrix = rows[np.unique(variable_of_row, return_index=True)[1]]
        least_rooms = np.full((2, len(seen)), np.inf)
        np.minimum.at(least_rooms.T, variable_of_row, np.where(is_opposite, rooms[::-1], rooms).T)
        least_rooms = np.minimum(least_rooms, carried(matrix, least_rooms[:, : matrix.shape[1]]))
        return cls(matrix, variable_of_row[rows.shape[0] - figures.matrix.shape[0] :], least_rooms)

    @property
    def atoms(self) -> int:
        """How many of the variables are atoms."""
        return int(self.matrix.shape[1])

    @property
    def can_change(self) -> Mask:
        """The variables that the reader does not know beforehand."""
        return np.asarray(self.rooms.sum(axis=0) > 0)

    def total(self, by_figure: Numbers | Mask) -> Numbers:
        """Add up a number, or count a mark, over each variable's figures."""
        return np.bincount(self.of_figure, by_figure, self.matrix.shape[0]).astype(np.float64)


def carried(sums: sparse.csr_array, rooms: Numbers) -> Numbers:
    """How far each sum would RISE and FALL if all of its terms used up their `rooms`."""
    return np.asarray(sums.maximum(0) @ rooms.T + (-sums).maximum(0) @ rooms[::-1].T).T


def _free_changes(figures: Figures) -> sparse.csr_array:
    """A column for each way in which the atoms can change, short of the larger sums that the reader holds.

    An atom is still if it is held on its own, or is part of a sum that is known to be empty. Two atoms whose total is
    held, such as those who passed and those who did not, change as one and in opposite directions.
    """
    held = figures.lower == figures.upper
    sums = figures.matrix[np.flatnonzero(held)]
    sizes = np.diff(sums.indptr)
    only_adds = (sums < 0).sum(axis=1) == 0
    is_free = abs(sums[np.flatnonzero((sizes == 1) | (only_adds & (figures.upper[held] == 0)))]).sum(axis=0) == 0
    pairs = sums[np.flatnonzero((sizes == 2) & ((sums == 1).sum(axis=1) == 2))].indices.reshape(-1, 2)
    pairs = np.unique(np.sort(pairs), axis=0)
    is_apart = is_free & (np.bincount(pairs.ravel(), minlength=len(is_free)) == 1)
    first, second = pairs[is_apart[pairs].all(axis=1)].T
    is_free[second] = False
    opposites = sparse.csr_array((np.ones(len(first)), (second, first)), shape=(len(is_free), len(is_free)))
    return sparse.csr_array(sparse.eye_array(len(is_free)) - opposites)[:, np.flatnonzero(is_free)]
