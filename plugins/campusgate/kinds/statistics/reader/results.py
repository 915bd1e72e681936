"""The reader who wants a student's result, and knows exactly who is in which cell.

The unknowns are how many facts of each atom have each value, where a value is one combination of a family's labels.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from campusgate.anonymity.groups import combined, distinct
from campusgate.kinds.statistics.membership import Membership, find_atoms, incidence
from campusgate.kinds.statistics.reader.differences import find_remainders, without_repeats
from campusgate.kinds.statistics.reader.facts import Facts, families, line_up
from campusgate.kinds.statistics.reader.layer import Layer
from campusgate.kinds.statistics.reader.scale import Scale
from campusgate.kinds.statistics.source import TableSource
from campusgate.suppression.results import NOT_EXACTLY, room_for


def result_layers(sources: Sequence[TableSource], sums: pd.DataFrame, k: int) -> Iterator[Layer]:
    """A layer for each family of results that the last of `sources` tells. `sums` lists those of each in turn."""
    columns = {
        (place, name): source.table.rows[name] for place, source in enumerate(sources) for name in source.table.outcomes
    }
    for facts in line_up(sources, columns):
        for family, changed in families(facts):
            if len(sources) - 1 in family.of_rows:
                equations = _Equations(sources, sums, family, changed)
                if len(equations.places):
                    yield equations.layer(k)


def with_several_rows(facts: Facts) -> np.ndarray:
    """The facts of students who have several. A mean weighs those less, so a reader may be able to set them apart."""
    several = np.zeros(len(facts.students), dtype=bool)
    for of_rows in facts.of_rows.values():
        own = np.unique(of_rows)
        several[own] |= np.bincount(facts.students[own])[facts.students[own]] > 1
    return several


class _Equations:
    def __init__(self, sources: Sequence[TableSource], sums: pd.DataFrame, facts: Facts, changed: np.ndarray) -> None:
        self.facts = facts
        self.has_several_rows = any(sources[place].has_several_rows for place in facts.of_rows)
        self.scale = scale = Scale.of(facts, changed)

        parts = []
        places = []
        matches = []
        for place, of_rows in facts.of_rows.items():
            source = sources[place]
            names = [name for own, name in facts.values if own == place]
            chosen = np.flatnonzero(source.cells[names].notna().any(axis=1) & (source.sums["summed"] == ""))
            cells = source.cells.iloc[chosen]
            # The group is the cell with any result, in each column in which it names one.
            labels = source.table.rows.assign(**{name: source.table.rows[name].str[:0] for name in names})
            groups = cells.assign(**{name: cells[name].astype("str").str[:0] for name in names})
            parts.append((Membership.of(labels, groups), of_rows))
            places.append(chosen + sum(len(earlier.sums) for earlier in sources[:place]))
            matches.append(scale.matching(place, cells))
        self.places = np.concatenate(places)
        self.sums = sums.iloc[self.places]
        self.matches = np.vstack(matches)

        # The reader knows who has a result at all, and whose was corrected.
        patterns = scale.patterns[scale.of_facts]
        several = with_several_rows(facts)
        apart = combined(patterns, changed.astype(int), several.astype(int))
        self.groups, self.atoms = find_atoms(parts, len(patterns), apart)
        self.firsts = np.unique(self.atoms, return_index=True)[1]
        self.several = several[self.firsts]
        allowed = patterns[self.firsts, None] == scale.patterns
        allowed &= changed[self.firsts, None] | ~scale.changed
        self.atom_of_unknown, self.value_of_unknown = np.nonzero(allowed)
        self.truth = np.zeros(allowed.shape)
        np.add.at(self.truth, (self.atoms, scale.of_facts), 1)
        self.sizes = self.truth.sum(axis=1)

    def layer(self, k: int) -> Layer:
        unknowns = self.truth[self.atom_of_unknown, self.value_of_unknown]
        # A rate's numerator and its complement are one equation. Only the smaller needs room.
        rows = self._rows(self.groups, self.matches)
        group_sizes = self.groups @ self.sizes
        is_smaller = (2 * (rows @ unknowns) <= group_sizes) | (self.sums["result"].to_numpy() == "")
        demands = room_for(group_sizes) * (self.sums["sensitive"].to_numpy() & is_smaller)
        layer = Layer.of(rows, unknowns, self.places, demands)
        each_atom = sparse.eye_array(len(self.sizes), format="csr")
        layer = layer.adding(each_atom[:, self.atom_of_unknown], given=True)

        if self.several.any():
            parts = sparse.csr_array(self.groups @ sparse.diags_array(self.several.astype(float)))
            parts.eliminate_zeros()
            has_part = np.flatnonzero(np.diff(parts.indptr))
            people = distinct(self.atoms, self.facts.students)
            # An atom's students may be in other atoms too, so this is the least that the part can have.
            is_alone = parts[has_part].multiply(people).max(axis=1).toarray() < NOT_EXACTLY
            rows = self._rows(parts[has_part], self.matches[has_part])
            layer = layer.adding(rows, sums=self.places[has_part], demands=NOT_EXACTLY * is_alone)
        # In one table of students with one row each, the atoms are its inner cells, and need nothing more.
        if self.has_several_rows or self.sums["analysis"].nunique() > 1:
            remainders = find_remainders(self.groups, self.sizes, self.sums, k)
            rows = sparse.vstack([self._rows(remainders.atoms, self.matches[remainders.cells]), *self._uniform_atoms()])
            rows = without_repeats(sparse.csr_array(rows))
            layer = layer.adding(rows[np.diff(rows.indptr) > 0], demands=NOT_EXACTLY)
        return layer

    def _rows(self, groups: sparse.csr_array, matches: np.ndarray) -> sparse.csr_array:
        """The equations that count, in each of `groups` of atoms, the facts with the values that it `matches`."""
        entries = sparse.coo_array(groups[:, self.atom_of_unknown])
        kept = matches[entries.row, self.value_of_unknown[entries.col]]
        return incidence(entries.row[kept], entries.col[kept], entries.shape)

    def _uniform_atoms(self) -> Iterator[sparse.csr_array]:
        """For each atom whose facts share a label, how many have it. If that is worked out, so is each one's result."""
        each_atom = sparse.eye_array(len(self.sizes), format="csr")
        for of_values in self.scale.codes.T:
            codes = of_values[self.scale.of_facts]
            own = codes[self.firsts]
            uniform = np.flatnonzero((distinct(self.atoms, codes + 1) == 1) & (own >= 0))
            yield self._rows(each_atom[uniform], own[uniform, None] == of_values)
