"""One reader's equations, and the audit of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from campusgate.suppression.auditing import audit
from campusgate.suppression.figures import Figures

NO_SUM = -1


@dataclass(frozen=True)
class Layer:
    """Sums of atoms. All but `atoms` have an entry for each row of `matrix`."""

    matrix: sparse.csr_array
    atoms: np.ndarray
    sums: np.ndarray  # the place, among the sums of every release, of the one that tells this row; or NO_SUM
    demands: np.ndarray  # how many candidate values the row must keep; 0 if it is not sensitive
    given: np.ndarray  # whether the reader knows the row whatever is published
    bounded: np.ndarray  # whether its sum's `lower` and `upper` are about this row

    @classmethod
    def of(cls, matrix: sparse.sparray, atoms: np.ndarray, sums: np.ndarray, demands: np.ndarray) -> Self:
        """A layer with a row for each of `sums`."""
        everywhere = np.ones(len(sums), dtype=bool)
        return cls(sparse.csr_array(matrix), atoms.astype(float), sums, demands.astype(int), ~everywhere, everywhere)

    def adding(
        self,
        rows: sparse.sparray,
        *,
        demands: np.ndarray | int = 0,
        sums: np.ndarray | int = NO_SUM,
        given: bool = False,
    ) -> Self:
        """The layer with further rows, such as the difference between two cells."""
        count = rows.shape[0]
        return replace(
            self,
            matrix=sparse.csr_array(sparse.vstack([self.matrix, rows])),
            sums=np.append(self.sums, np.broadcast_to(sums, count)),
            demands=np.append(self.demands, np.broadcast_to(demands, count)),
            given=np.append(self.given, np.full(count, given)),
            bounded=np.append(self.bounded, np.zeros(count, dtype=bool)),
        )

    def of_rows(self, marks: np.ndarray | pd.Series) -> np.ndarray:
        """A mask over the sums of every release, as a mask over the rows."""
        return np.asarray(marks, dtype=bool)[self.sums] & (self.sums != NO_SUM)

    def figures(self, known: pd.DataFrame) -> Figures:
        """The problem of a reader who has, of each sum, what `known` says under `exact`, `lower` and `upper`."""
        values = self.matrix @ self.atoms
        lower = np.where(self.bounded, known["lower"].to_numpy()[self.sums], 0)
        upper = np.where(self.bounded, known["upper"].to_numpy()[self.sums], np.inf)
        # A bound is on students, and a row may count a student's several results. It is then widened to hold them.
        return Figures.of(
            self.matrix,
            self.atoms,
            public=self.given | self.of_rows(known["exact"]),
            lower=np.minimum(lower, values),
            upper=np.maximum(upper, values),
        )

    def narrowed(self, known: pd.DataFrame, before: pd.DataFrame) -> np.ndarray:
        """The rows that keep too few values for a reader who has `known`, and fewer than they kept with `before`."""
        values = self._candidates(known, self.demands)
        narrowed = values < self.demands
        if narrowed.any():
            narrowed &= values < self._candidates(before, self.demands * narrowed)
        return narrowed

    def _candidates(self, known: pd.DataFrame, demands: np.ndarray) -> np.ndarray:
        """For each row, the number of values left to it, if that is under its demand, and otherwise infinity."""
        figures = self.figures(known)
        values = np.full(len(demands), np.inf)
        for demand in np.unique(demands[demands > 0]):
            ranges = audit(self.matrix, figures.lower, figures.upper, demands == demand, least_values=int(demand))
            values[ranges.narrowed] = (ranges.high - ranges.low + 1)[ranges.narrowed]
        return values
