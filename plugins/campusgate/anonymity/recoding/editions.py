"""Makes a fresh recoding safe beside prior releases: it leaves rows out, or generalises further."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.comparison import rows_to_keep
from campusgate.anonymity.differencing.matching import PriorTables
from campusgate.anonymity.differencing.released_table import ReleasedTable, comparable
from campusgate.anonymity.recoding.lattice import Lattice, Node, Recoding
from campusgate.anonymity.recoding.local import Past
from campusgate.anonymity.recoding.search import Accept, neighbours
from campusgate.warehouse.student_ids import comparable_ids

# The loss that is worth paying so that rows held back fit within `max_suppressed` too, and fall evenly on groups.
OVER_LIMIT = 0.1
CHANGE = 0.02  # The loss that is worth paying to keep the last edition's labels.
MOST_CHECKS = 80
FITTED = "it was fitted to earlier releases"


@dataclass(frozen=True)
class _Option:
    """A recoding that is safe beside the prior releases."""

    recoding: Recoding
    price: float  # its loss, adjusted by OVER_LIMIT and CHANGE; infinite if it breaks a limit

    @property
    def allowed(self) -> bool:
        return not math.isinf(self.price)

    @property
    def complete(self) -> bool:
        """Whether it is allowed with no row held back, so that nothing coarser need be tried."""
        return self.allowed and not self.recoding.held_back


class HoldingBack:
    """Leaves out the rows that differencing would expose. `table_at` gives the table that would leave, from its levels.

    A search that is repeated more strictly meets the same recodings again, and comparing one takes long beside hundreds
    of `prior` tables. So each is compared once.
    """

    def __init__(self, lattice: Lattice, table_at: Callable[[np.ndarray], ReleasedTable], prior: PriorTables) -> None:
        self.lattice = lattice
        self.table_at = table_at
        self.prior = prior
        self._kept: dict[bytes, np.ndarray] = {}  # by the digest of a recoding's levels and rows

    def __call__(self, recoding: Recoding) -> Recoding:
        """`recoding` without those rows. Linked rows stay or go together."""
        digest = hashlib.sha256(recoding.levels.tobytes() + recoding.kept.tobytes()).digest()
        if digest not in self._kept:
            self._kept[digest] = self._safe_rows(recoding)
        kept = self._kept[digest]
        held_back = int(recoding.kept.sum() - kept.sum())
        return replace(self.lattice.recoding(recoding.levels, kept), node=recoding.node, held_back=held_back)

    def _safe_rows(self, recoding: Recoding) -> np.ndarray:
        lattice = self.lattice
        classes = lattice.classes(recoding.levels)
        owners = lattice.students if lattice.linked else np.arange(lattice.size)

        def leave_out(kept: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return lattice.settle(classes, kept & ~np.isin(owners, owners[rows]), recoding.levels)

        return rows_to_keep(self.table_at(recoding.levels), self.prior, lattice.demands.k, recoding.kept, leave_out)


class Fitter:
    """Finds the recoding that loses least once rows are held back, among those that `accept` allows."""

    def __init__(self, hold_back: HoldingBack, accept: Accept | None) -> None:
        self.lattice = hold_back.lattice
        self.hold_back = hold_back
        self.accept = accept
        self.tried: dict[Node, Recoding] = {}

    def fit(
        self, fresh: Recoding, as_before: Recoding | None, fallback: Callable[[], Recoding | None]
    ) -> Recoding | None:
        """The best of `as_before`, `fresh` and coarser nodes, or None if none will do.

        `fresh` ignores the prior releases, and `as_before` keeps the last edition's labels. A local recoding has no
        node to climb from, so `fallback` gives a full-domain one.
        """
        best = self._better_of(fresh, as_before)
        if not best.complete:
            start = best.recoding if best.recoding.node else fallback()
            best = self._climb(start, best)
        if not best.allowed:
            return None
        unchanged = best.recoding.levels is fresh.levels and not best.recoding.held_back
        return fresh if unchanged else replace(best.recoding, caveat=FITTED)

    def _better_of(self, fresh: Recoding, as_before: Recoding | None) -> _Option:
        """The cheaper of the two once rows are held back. The last edition's labels win a tie."""
        options = []
        if as_before:
            found = self.hold_back(as_before)
            options.append(_Option(found, self._price(found) - CHANGE))
        # Holding rows back only adds to a loss, so `fresh` is tried only if it could still win.
        if not options or options[0].price > fresh.loss:
            found = self.hold_back(fresh)
            options.append(_Option(found, self._price(found)))
        return min(options, key=lambda option: option.price)

    def _climb(self, current: Recoding | None, best: _Option) -> _Option:
        """The cheapest option found by going up the lattice from `current`, each time to the node that loses least."""
        while current and current.node and len(self.tried) < MOST_CHECKS:
            if current is best.recoding and best.complete:
                break
            above = tuple(np.maximum(current.node, self.lattice.top).tolist())
            nodes = [current.node, *neighbours(current.node, 1, above)]
            steps = [self._at(node) for node in nodes if self.lattice.bound(node) < best.price]
            for step in steps:
                if step.loss >= best.price:
                    continue
                price = self._price(step)
                if price < best.price:
                    best = _Option(step, price)
            coarser = [step for step in steps if step.node != current.node]
            current = min(coarser, key=lambda step: step.loss, default=None)
        return best

    def _at(self, node: Node) -> Recoding:
        if node not in self.tried:
            self.tried[node] = self.hold_back(self.lattice.settled(node))
        return self.tried[node]

    def _price(self, found: Recoding) -> float:
        """The loss by which options are compared, which is infinite for one that breaks a limit."""
        lattice = self.lattice
        suppressed = lattice.size - found.kept.sum() - found.held_back
        if not (lattice.may_suppress(suppressed) and lattice.spares_groups(found.kept)):
            return math.inf
        if self.accept and not self.accept(found):
            return math.inf
        return found.loss + OVER_LIMIT * (not lattice.is_acceptable(found))


def past_of(lattice: Lattice, last: ReleasedTable, keys: pd.DataFrame, sensitive: pd.DataFrame) -> Past:
    """Which rows could stay in their equivalence class of the `last` edition, and how much each class has changed.

    `keys` and `sensitive` have a row for each of the lattice's.
    """
    last_row = rows_in(last, keys)
    # A row stays if each of its last labels is still one of its generalisations. Its floor is the level of that label.
    stays = last_row >= 0
    floors = np.zeros((lattice.size, len(lattice.shape)), dtype=int)
    for at, (name, column) in enumerate(lattice.columns.items()):
        last_labels = _comparable(last.rows[name].to_numpy())[last_row]
        same_at_level = _comparable(column.labels)[:, column.of_row] == last_labels
        stays &= same_at_level.any(axis=0)
        floors[:, at] = same_at_level.argmax(axis=0)
    # The rows of one class share the highest of their floors, so that the class is not split.
    classes = last.classes[last_row[stays]]
    floors[stays] = pd.DataFrame(floors[stays]).groupby(classes).transform("max").to_numpy()
    floors[~stays] = 0

    same_sensitive = np.ones(lattice.size, dtype=bool)
    for name, values in sensitive.items():
        same_sensitive &= _comparable(values.to_numpy()) == _comparable(last.rows[name].to_numpy())[last_row]
    # A class's changes are its rows that left or took another sensitive value. They are shared among those that stay.
    last_sizes = np.bincount(last.classes)
    changed = last_sizes - np.bincount(classes, same_sensitive[stays], len(last_sizes))
    changes = np.ones(lattice.size)
    changes[stays] = changed[classes] / np.bincount(classes)[classes]
    return Past(floors, changes)


def rows_in(last: ReleasedTable, keys: pd.DataFrame) -> np.ndarray:
    """For each row of `keys`, the one row of `last` that has the same key, or else -1.

    A student is found by today's id, however `last` spelled it.
    """
    key = [name for name in keys if name in last.keys]
    earlier = last.keys[key].assign(student_id=last.students, row=np.arange(len(last.keys)))
    today = keys[key].assign(student_id=comparable_ids(keys["student_id"]))
    return (
        today.merge(earlier.drop_duplicates(key, keep=False), how="left", on=key)["row"].fillna(-1).to_numpy(dtype=int)
    )


def _comparable(labels: np.ndarray) -> np.ndarray:
    numbers, distinct = pd.factorize(labels.ravel(), use_na_sentinel=False)
    return np.array([comparable(label) for label in distinct], dtype=object)[numbers].reshape(labels.shape)
