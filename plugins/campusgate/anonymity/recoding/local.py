"""Local recoding: walk the lattice from cheap to dear, and freeze each class as soon as it is safe."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import EVERY
from campusgate.anonymity.recoding.lattice import Lattice, Node, Recoding
from campusgate.anonymity.recoding.representation import ROUNDING
from campusgate.anonymity.recoding.search import Accept

MOST_ROWS_READ = 1_000_000_000
MOST_NODES = 8000
FEWEST_NODES = 300
MOST_LISTED = 200_000
HEURISTIC = "local recoding is a heuristic"


@dataclass(frozen=True)
class Past:
    """What the last edition asks of each row."""

    floors: np.ndarray  # its levels then. No row gets finer, so an earlier class is merged whole or not at all.
    changes: np.ndarray  # 1 for a newcomer; else its part of the students that its class has lost


def best_local(lattice: Lattice, floor: Node | None = None, past: Past | None = None) -> Recoding | None:
    """The local recoding at or above `floor`, or None if none meets the demands. See `local_levels` for `past`."""
    return _absorb(lattice, local_levels(lattice, floor, past)) if lattice.size else None


def local_levels(lattice: Lattice, floor: Node | None = None, past: Past | None = None) -> np.ndarray:
    """Each row's levels in the first safe class that it falls in, or the top if it falls in none.

    With `past`, a class that has not changed stays as it was, and any other waits until it has k changes.
    """
    k = lattice.demands.k
    nodes = _walk(lattice, floor or (0,) * len(lattice.shape))
    levels = np.tile(lattice.top, (lattice.size, 1))
    rows = np.arange(lattice.size)
    marks = lattice.marks
    waiting = np.ones(lattice.size, dtype=bool)
    if past:
        waiting = past.changes > 0
        levels[~waiting] = past.floors[~waiting]
    for step in range(len(nodes)):
        ready = waiting & (np.minimum(past.floors[rows], lattice.top) <= nodes[step]).all(axis=1) if past else waiting
        sums = np.add.reduce(marks[nodes[step] + lattice.offsets])[ready]
        # Most nodes complete no class, and a sort shows that soonest.
        ordered = np.sort(sums)
        if len(ordered) < k or not (ordered[k - 1 :] == ordered[: len(ordered) - k + 1]).any():
            continue
        chosen = rows[ready]
        classes = lattice.classes_from(sums, chosen)
        safe = ~(lattice.privacy.too_plain(classes, chosen) | lattice.privacy.too_far(classes, chosen, EVERY))
        if past:
            safe &= np.bincount(classes, past.changes[chosen])[classes] > k - ROUNDING
        safe[safe] = ~lattice.too_telling(nodes[step], classes[safe], chosen[safe])
        levels[chosen[safe]] = nodes[step]
        waiting[np.flatnonzero(ready)[safe]] = False
        if np.count_nonzero(waiting) < 0.9 * len(rows):
            rows = rows[waiting]
            marks = np.ascontiguousarray(marks[:, waiting])
            waiting = waiting[waiting]
            # What is cheap for the unusual rows that are left is not what was cheap for all.
            nodes[step + 1 :] = _cheapest_first(lattice, nodes[step + 1 :], rows)
    return lattice.levels_at(levels).copy()


def best_local_within(
    lattice: Lattice, floor: Node, accept: Accept | None, whole_columns: Callable[[], Recoding | None]
) -> Recoding | None:
    """Until `accept` agrees, the walk starts ever nearer to the best full-domain recoding."""
    found = best_local(lattice, floor)
    if found is None or accept is None or accept(found):
        return found
    safe = whole_columns()
    if safe is None or safe.node is None:
        return None
    starts = (np.maximum(floor, np.ceil(np.array(safe.node) * part)).astype(int) for part in (1 / 3, 2 / 3, 1))
    for start in dict.fromkeys(tuple(start.tolist()) for start in starts):
        if (found := best_local(lattice, start)) and found.loss < safe.loss and accept(found):
            return found
    return safe


def _absorb(lattice: Lattice, levels: np.ndarray) -> Recoding | None:
    """The rows that are left stand at the top. If they cannot be suppressed, the dearest classes join them there."""
    top = lattice.levels_at(lattice.top)
    # Rows can only be joined by others of their stratum: those with the same labels at the top.
    strata = lattice.classes(lattice.top)
    count = 1
    while True:
        classes = lattice.classes(levels)
        kept = lattice.settle(classes, np.ones(lattice.size, dtype=bool), levels)
        wanted_back = ~kept
        if lattice.affordable(kept):
            misrepresented = lattice.misrepresented(levels, kept)
            if not misrepresented.any():
                return replace(lattice.recoding(levels, kept), caveat=HEURISTIC)
            wanted_back &= misrepresented
        is_lower = (levels < top).any(axis=1)
        lower = np.flatnonzero(is_lower & np.isin(strata, strata[wanted_back]))
        if not len(lower):
            # A stratum that is whole at the top can still miss t, or show an outcome, beside the others.
            lower = np.flatnonzero(is_lower)
        if not len(lower):
            return None
        lower = lower[np.argsort(-lattice.bounds(levels[lower]), kind="stable")]
        dearest = lower[pd.Series(lower).groupby(strata[lower]).cumcount().to_numpy() < count]
        raised = np.isin(classes, classes[dearest]) | ~kept
        levels[raised] = np.maximum(levels, top)[raised]
        count *= 4


def _walk(lattice: Lattice, floor: Node) -> np.ndarray:
    """The nodes to visit, ending at the top. Of a large lattice, the cheapest and an even spread of the rest."""
    spans = np.array(lattice.shape) - floor
    if math.prod(spans.tolist()) <= MOST_LISTED:
        nodes = np.indices(tuple(spans)).reshape(len(spans), -1).T + floor
    else:
        random = np.random.default_rng(0)
        raised = random.random((MOST_LISTED, len(spans))) < random.random((MOST_LISTED, 1))
        nodes = random.integers(1, spans + 1, size=raised.shape).clip(max=spans - 1) * raised + floor
        nodes = np.unique(np.vstack([floor, nodes, lattice.top]), axis=0)
    nodes = _cheapest_first(lattice, nodes, EVERY)
    most = min(max(MOST_ROWS_READ // lattice.size, FEWEST_NODES), MOST_NODES)
    if len(nodes) <= most:
        return nodes
    spread = np.geomspace(most // 4, len(nodes) - 1, most - most // 4).round().astype(int)
    return nodes[np.union1d(np.arange(most // 4), spread)]


def _cheapest_first(lattice: Lattice, nodes: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    return nodes[np.lexsort((nodes.sum(axis=1), lattice.bounds(nodes, rows).round(12)))]
