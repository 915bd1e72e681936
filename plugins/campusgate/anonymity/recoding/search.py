"""The full-domain recoding that loses least, by branch and bound."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from campusgate.anonymity.recoding.lattice import Lattice, Node, Recoding

MOST_NODES = 1_000_000
MOST_ROWS_READ = 300_000_000
MOST_CHECKS = 20_000
FEWEST_CHECKS = 600
FINER = 1e-12  # Of two nodes that lose the same, the lower wins.
BOUNDED = "there are too many recodings to search whole"

Accept = Callable[[Recoding], bool]


def best_global(lattice: Lattice, floor: Node | None = None, accept: Accept | None = None) -> Recoding | None:
    """The best node at or above `floor`, or None where not even the top will do.

    What `accept` refuses is taken to be refused in every finer form too.
    """
    return _Search(lattice, floor or (0,) * len(lattice.shape), accept).run() if lattice.size else None


def neighbours(node: Node, step: int, end: Node) -> Iterator[Node]:
    """The nodes that are one step from `node` towards `end`."""
    return ((*node[:at], level + step, *node[at + 1 :]) for at, level in enumerate(node) if level != end[at])


class _Search:
    def __init__(self, lattice: Lattice, floor: Node, accept: Accept | None) -> None:
        self.lattice = lattice
        self.floor = floor
        self.accept = accept
        self.budget = min(max(MOST_ROWS_READ // lattice.size, FEWEST_CHECKS), MOST_CHECKS)
        self.best: Recoding | None = None
        self.to_beat = math.inf
        # For each node checked, the least that suppression adds to the bound of that node or of any below it.
        self.added: dict[Node, float] = {}

    def run(self) -> Recoding | None:
        whole = math.prod(self.lattice.shape) <= MOST_NODES
        self._descend(until_worse=whole)
        proven = whole and self._prove()
        return self.best if proven or self.best is None else replace(self.best, caveat=BOUNDED)

    def _descend(self, until_worse: bool) -> None:
        """Best first, from the top. It finds a good node early, which rules most others out."""
        queue = [(self._check(self.lattice.top), self.lattice.top)]
        while queue and len(self.added) < self.budget:
            loss, node = heapq.heappop(queue)
            if math.isinf(loss) or (until_worse and loss > self.to_beat):
                return
            for lower in neighbours(node, -1, self.floor):
                if lower not in self.added:
                    heapq.heappush(queue, (self._check(lower), lower))

    def _prove(self) -> bool:
        """Check every node that could still win, those with the most nodes below them first."""
        nodes = np.indices(self.lattice.shape, dtype=np.int8).reshape(len(self.floor), -1).T
        bounds = self.lattice.bounds(nodes) + FINER * nodes.sum(axis=1)
        added = np.zeros(self.lattice.shape)

        def note(node: Node) -> None:
            below = added[tuple(slice(level + 1) for level in node)]
            np.maximum(below, self.added[node], out=below)

        for node in self.added:
            note(node)
        hopeful = np.flatnonzero((bounds + added.ravel() < self.to_beat) & (nodes >= self.floor).all(axis=1))
        for at in hopeful[np.argsort(-(nodes[hopeful] + 1.0).prod(axis=1), kind="stable")]:
            if bounds[at] + added.flat[at] < self.to_beat and (node := tuple(nodes[at].tolist())) not in self.added:
                if len(self.added) >= self.budget:
                    return False
                self._check(node)
                note(node)
        return True

    def _check(self, node: Node) -> float:
        """The node's loss, which is infinite if it will not do."""
        lattice = self.lattice
        classes = lattice.classes(node)
        kept = ~lattice.privacy.too_plain(classes)
        self.added[node] = math.inf
        if not lattice.affordable(kept):
            return math.inf
        found = lattice.at(node, kept)
        if lattice.misrepresented(found.levels, kept, for_good=True).any():
            return math.inf
        self.added[node] = found.loss - lattice.bound(node)
        if lattice.demands.closeness is not None or lattice.has_other_groups:
            # A finer node may meet these demands where this one does not, so they rule nothing else out.
            found = lattice.at(node, lattice.settle(classes, kept, node))
            if not lattice.affordable(found.kept):
                return math.inf
        loss = found.loss + FINER * sum(node)
        # A finer node may represent the groups where this one does not, so the search goes on below it.
        if loss < self.to_beat and lattice.is_acceptable(found):
            if self.accept and not self.accept(found):
                self.added[node] = math.inf
                return math.inf
            self.best = found
            self.to_beat = loss
        return loss
