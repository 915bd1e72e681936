"""What counts over groups of facts tell a reader, as equations.

A group that comes again under its name, as in each edition of a feed, is written as what it gained less what it lost.
That tells exactly what its count does. But a fact is then in two equations, however many editions have held it, and
a group that has not changed is in none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from campusgate.anonymity.differencing.association import components
from campusgate.anonymity.groups import combined


@dataclass(frozen=True)
class Counts:
    """For each group, a reader sees how many of its facts fall in each category. Groups may overlap, as margins do."""

    groups: np.ndarray  # the group and
    facts: np.ndarray  # the fact, of each membership
    scale: np.ndarray  # the category of each value
    names: np.ndarray | None = None  # for each membership, a hash of its group's labels


class Equations:
    """`terms` has a row for each group of each of `counts` in turn, and a column for each of `size` facts."""

    def __init__(self, counts: Sequence[Counts], size: int) -> None:
        widths = [table.groups.max(initial=-1) + 1 for table in counts]
        offsets = np.cumsum([0, *widths])
        self.table_of_row = np.repeat(np.arange(len(counts)), widths)
        self.scales, scale_of_table = np.unique([table.scale for table in counts], axis=0, return_inverse=True)
        self.scale_of_row = scale_of_table[self.table_of_row]
        rows = np.concatenate([table.groups + offset for table, offset in zip(counts, offsets, strict=False)])
        facts = np.concatenate([table.facts for table in counts])
        members = sparse.csr_array((np.ones(len(rows), dtype=int), (rows, facts)), shape=(offsets[-1], size))
        names = pd.util.hash_array(np.arange(offsets[-1]) + 1)
        for table, offset in zip(counts, offsets, strict=False):
            if table.names is not None:
                names[table.groups + offset] = table.names
        self.series = combined(pd.factorize(names)[0], self.scale_of_row)  # the same for each version of a group
        self.terms = members - self._predecessors() @ members

    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """For each fact, a hash of the equations to which it adds, and one of those from which it is taken."""
        marks = pd.util.hash_array(np.arange(self.terms.shape[0]) + 1)
        added, taken = ((sign * self.terms).maximum(0).astype(np.uint64).T @ marks for sign in (1, -1))
        return added, taken

    def tied_to_changes(self, first_table: int) -> np.ndarray:
        """The facts that a chain of equations ties to one that the tables from `first_table` on have added."""
        rows, facts = self.terms.nonzero()
        size = self.terms.shape[1]
        parts = components(facts, size + self.series[rows], size + len(self.series))
        return np.isin(parts[:size], parts[facts[self.table_of_row[rows] >= first_table]])

    def _predecessors(self) -> sparse.csr_array:
        """Picks, for each group, its last version."""
        order = np.argsort(self.series, kind="stable")
        follows = np.flatnonzero(np.diff(self.series[order]) == 0)
        ones = np.ones(len(follows), dtype=int)
        return sparse.csr_array((ones, (order[follows + 1], order[follows])), shape=(len(order), len(order)))
