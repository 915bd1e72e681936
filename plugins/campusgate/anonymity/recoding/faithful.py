"""The search as a whole: the recoding that loses least, among those that still represent each equity group."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from campusgate.anonymity.recoding.equity_labels import in_minor_strata, in_small_groups, with_equity_labels_fixed
from campusgate.anonymity.recoding.lattice import Lattice, Node, Recoding
from campusgate.anonymity.recoding.local import best_local_within
from campusgate.anonymity.recoding.search import Accept, best_global, neighbours

SMALL_GROUPS = "small equity groups have coarser levels of their own, so that they keep their labels"


class FaithfulSearch:
    """Searches `lattice` at or above `floor`. Equity labels give way only where no recoding can keep them."""

    def __init__(self, lattice: Lattice, floor: Node | None = None) -> None:
        self.lattice = lattice
        self.floor = floor or (0,) * len(lattice.shape)

    @cached_property
    def labelled(self) -> Lattice:
        """The lattice in which the equity columns' labels are fixed."""
        return with_equity_labels_fixed(self.lattice)

    @cached_property
    def small_groups_aside(self) -> Lattice:
        """The same, with small groups at the top, so that twenty students do not cost everyone else their detail."""
        return self._with_at_the_top(in_small_groups(self.labelled))

    def best(self, *, local: bool, accept: Accept | None = None) -> Recoding | None:
        """The best local or global recoding that `accept` agrees to, or None if none meets the demands."""
        whole_columns = cache(lambda: self._best_global(accept))
        found = best_local_within(self.labelled, self.floor, accept, whole_columns) if local else None
        found = found or whole_columns()
        if found is None and self.labelled is not self.lattice:
            # With one level for a whole column, a group has its label in all of its rows or in none.
            return best_global(self.lattice, self.floor, accept)
        return found

    def at(self, node: Node) -> Recoding:
        """The global recoding at `node`, with every class suppressed that misses a demand."""
        if any(node[at] for at in self.lattice.equity_columns):
            return self.lattice.settled(node)
        found = self._with_own_levels(self.small_groups_aside.settled(node), in_small_groups(self.labelled), None)
        if self.labelled is self.lattice or self.labelled.is_acceptable(found):
            return found
        minor = in_minor_strata(self.labelled)
        spared = self._with_own_levels(self._with_at_the_top(minor).settled(node), minor, None)
        return spared if self.labelled.is_acceptable(spared) else found

    def _best_global(self, accept: Accept | None) -> Recoding | None:
        found = best_global(self.small_groups_aside, self.floor, accept)
        found = found and self._with_own_levels(found, in_small_groups(self.labelled), accept)
        minor = in_minor_strata(self.labelled)
        if found is None or self.labelled is self.lattice or not (self._erased(found) and minor.any()):
            return found
        # A column may have been erased for everyone so that minorities keep their labels. The majority can keep it.
        majority = best_global(self._with_at_the_top(minor), self.floor, accept)
        if majority is None or self._erased(majority) >= self._erased(found):
            return found
        return min(found, self._with_own_levels(majority, minor, accept), key=lambda recoding: recoding.loss)

    def _erased(self, found: Recoding) -> int:
        """How many of the columns that could give way have done so altogether."""
        return int(((found.levels == self.labelled.top).all(axis=0) & (np.array(self.labelled.top) > 0)).sum())

    def _with_at_the_top(self, rows: np.ndarray) -> Lattice:
        labelled = self.labelled
        if labelled.floors is None:
            return labelled
        return labelled.within(labelled.top, np.where(rows[:, None], labelled.levels_at(labelled.top), labelled.floors))

    def _with_own_levels(self, found: Recoding, aside: np.ndarray, accept: Accept | None) -> Recoding:
        """`found`, with each stratum that was set `aside` brought down to everyone else's levels, or as near as it can.

        A stratum has one level for each column. Were only its unusual rows blurred, the others would misrepresent it.
        """
        lattice = self.labelled
        node = found.node
        if node is None or (found.levels == lattice.levels_at(node)).all():
            return found

        def will_do(recoding: Recoding) -> bool:
            return lattice.is_acceptable(recoding) and (accept is None or accept(recoding))

        uniform = lattice.settled(node)
        if will_do(uniform):
            return replace(uniform, caveat=found.caveat)
        strata = lattice.classes(lattice.top)
        caveat = found.caveat or SMALL_GROUPS
        for may_lose in (lattice.demands.max_suppressed, 0):
            levels = found.levels.copy()
            for stratum in np.unique(strata[aside & found.kept]):
                rows = np.flatnonzero(strata == stratum)
                levels[rows] = np.maximum(levels[rows] * self._is_equity, self._finest_for(rows, node, may_lose))
            refined = lattice.recoding(levels, lattice.settle(lattice.classes(levels), found.kept, levels))
            if will_do(refined):
                return replace(refined, node=node, caveat=caveat)
        return replace(found, caveat=caveat)

    @property
    def _is_equity(self) -> np.ndarray:
        return np.isin(np.arange(len(self.floor)), self.lattice.equity_columns)

    def _finest_for(self, rows: np.ndarray, finest: Node, may_lose: float) -> Node:
        """Step down from the top towards `finest`, each time to the cheapest node that suppresses few enough `rows`."""
        lattice = self.labelled
        marks = lattice.marks[:, rows]

        def is_safe(node: Node) -> bool:
            classes = lattice.classes_from(marks[lattice.offsets + node].sum(axis=0), rows)
            return bool(lattice.privacy.too_plain(classes, rows).mean() <= may_lose)

        node = lattice.top
        while lower := [step for step in neighbours(node, -1, finest) if is_safe(step)]:
            node = lower[int(lattice.bounds(np.array(lower), rows).argmin())]
        return node
