"""What a reader can work out from published figures. It sees no true count, and nothing of how they were chosen.

A value counts as possible only once a whole table that has it is found, and checked against the published figures.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from campusgate.errors import BadInput, CampusgateError
from campusgate.suppression.relations import elimination
from campusgate.suppression.solver import Infeasible, Programme

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]

TOLERANCE = 1e-6
# No atom holds this many students. The cap keeps every programme bounded, and a range that nears it has no upper end.
COUNTLESS = 1e7
MISFIT = 1e-4  # by which a table from the solver may miss a figure
FEW_ENDS = 10  # are quicker to settle one by one than by the rank test
SMALL_PART = 150  # atoms; separate parts are solved together up to this size, since each call has a fixed cost


@dataclass(frozen=True)
class Ranges:
    """What the audit found, with an entry for each figure.

    `narrowed` marks the audited figures that are left with too few values. For those, `low` and `high` are the ends
    of the feasible range. So they are for all audited figures under `full_ranges`; otherwise the range may be wider.
    """

    low: Numbers
    high: Numbers
    narrowed: Mask

    @property
    def worked_out(self) -> Mask:
        """The audited figures that are left with a single value."""
        return np.asarray(self.narrowed & (self.low == self.high))


class Inconsistent(BadInput):
    """No table of students gives these figures."""

    def __init__(
        self, message: str = "The figures contradict each other: no table of students gives them all."
    ) -> None:
        super().__init__(message)


def audit(
    matrix: sparse.sparray,
    lower: Numbers,
    upper: Numbers,
    sensitive: Mask,
    *,
    least_values: int = 4,
    full_ranges: bool = False,
) -> Ranges:
    """Find the feasible range of each sensitive figure, for a reader who knows `lower <= matrix @ atoms <= upper`.

    A figure that is shown has `lower == upper`. Atoms are unknown and not negative. Raises `Inconsistent` if the
    figures contradict each other.
    """
    rows = sparse.csr_array(matrix, dtype=np.float64)
    least, most = _bound_atoms(rows, lower, upper)
    unknown = least < most
    settled = rows @ np.where(unknown, 0, least)
    whole = _Knowledge(rows[:, unknown], lower - settled, upper - settled, least[unknown], most[unknown]).essential()
    targets = rows[np.flatnonzero(sensitive)][:, unknown]
    found = np.zeros((2, targets.shape[0]))
    for atoms in _separate_parts(sparse.vstack([whole.rows, targets], format="csr")):
        inside = np.flatnonzero(np.diff(targets[:, atoms].indptr))
        enough = np.inf if full_ranges else least_values
        found[:, inside] = _feasible_ranges(whole.about(atoms), targets[inside][:, atoms], enough)
    low = lower.astype(np.float64)
    high = upper.astype(np.float64)
    low[sensitive] = settled[sensitive] + np.where(found[0] < -COUNTLESS / 2, -np.inf, found[0])
    high[sensitive] = settled[sensitive] + np.where(found[1] > COUNTLESS / 2, np.inf, found[1])
    return Ranges(low, high, sensitive & (high - low + 1 < least_values))


@dataclass(frozen=True)
class _Knowledge:
    """`lower <= rows @ atoms <= upper`, and `least <= atoms <= most`."""

    rows: sparse.csr_array
    lower: Numbers
    upper: Numbers
    least: Numbers
    most: Numbers

    def essential(self) -> "_Knowledge":
        """The same, without rows that the atoms' own bounds imply."""
        smallest, largest = _extremes(self.rows, self.least, self.most)
        if (smallest > self.upper + TOLERANCE).any() or (largest < self.lower - TOLERANCE).any():
            raise Inconsistent
        kept = np.flatnonzero((smallest < self.lower) | (largest > self.upper))
        return _Knowledge(self.rows[kept], self.lower[kept], self.upper[kept], self.least, self.most)

    def about(self, atoms: NDArray[np.intp]) -> "_Knowledge":
        """What is known of some atoms that share no row with the others."""
        rows = self.rows[:, atoms]
        kept = np.flatnonzero(np.diff(rows.indptr))
        return _Knowledge(rows[kept], self.lower[kept], self.upper[kept], self.least[atoms], self.most[atoms])

    def minimising(self, objective: Numbers, ceilings: Numbers | None = None) -> Numbers:
        """The atoms of a table that fits what is known, and makes `objective @ atoms` least, under any `ceilings`."""
        self._programme.bound_columns(self.least, self.most if ceilings is None else ceilings)
        try:
            atoms = self._programme.minimise(objective)
        except Infeasible:
            raise Inconsistent from None
        figures = np.append(self.rows @ atoms, atoms)
        misfits = np.maximum(np.append(self.lower, self.least) - figures, figures - np.append(self.upper, self.most))
        if misfits.max() > MISFIT:
            raise CampusgateError("The audit's linear programme gave a table that does not fit the figures.")
        return atoms

    @cached_property
    def _programme(self) -> Programme:
        exact = np.flatnonzero(self.lower == self.upper)
        bounded = np.flatnonzero(self.lower != self.upper)
        simplify = elimination(self.rows[exact])
        totals = simplify @ self.lower[exact]
        return Programme(
            sparse.vstack([simplify @ self.rows[exact], self.rows[bounded]]),
            row_bounds=(np.append(totals, self.lower[bounded]), np.append(totals, self.upper[bounded])),
            column_bounds=(self.least, self.most),
            reused=True,
        )


def _extremes(rows: sparse.csr_array, least: Numbers, most: Numbers) -> tuple[Numbers, Numbers]:
    """The least and the most that each row can be, from the bounds on its atoms alone."""
    added = rows.maximum(0)
    subtracted = rows.minimum(0)
    return added @ least + subtracted @ most, added @ most + subtracted @ least


def _bound_atoms(rows: sparse.csr_array, lower: Numbers, upper: Numbers) -> tuple[Numbers, Numbers]:
    """Bounds on each atom, found as a reader with a pencil would: by subtracting the rest of a sum from its total."""
    entries = rows.tocoo()
    entries.eliminate_zeros()
    row, atom, weight = entries.row, entries.col, entries.data
    least = np.zeros(rows.shape[1])
    most = np.full(rows.shape[1], COUNTLESS)
    for _ in range(20):
        smallest, largest = _extremes(rows, least, most)
        above = (upper - smallest)[row] / abs(weight)
        below = (largest - lower)[row] / abs(weight)
        new_least = least.copy()
        new_most = most.copy()
        np.minimum.at(new_most, atom, np.floor(least[atom] + np.where(weight > 0, above, below) + TOLERANCE))
        np.maximum.at(new_least, atom, np.ceil(most[atom] - np.where(weight > 0, below, above) - TOLERANCE))
        if (new_least > new_most).any():
            raise Inconsistent
        if (new_least == least).all() and (new_most == most).all():
            break
        least, most = new_least, new_most
    return least, most


def _separate_parts(rows: sparse.csr_array) -> Iterator[NDArray[np.intp]]:
    """Sets of atoms that no row links to the rest."""
    graph = sparse.block_array([[None, rows.T], [rows, None]])
    part_of_atom = connected_components(graph, directed=False)[1][: rows.shape[1]]
    sizes = np.bincount(part_of_atom)
    small = sizes < SMALL_PART
    batch = np.where(small, np.cumsum(sizes * small) // SMALL_PART, -1 - np.arange(len(sizes)))[part_of_atom]
    for number in np.unique(batch):
        yield np.flatnonzero(batch == number)


def _determined(known: _Knowledge, targets: sparse.csr_array, random: np.random.Generator) -> Mask:
    """The rank test: a target that is a combination of exact figures is still under every change that they allow."""
    from scipy.sparse.linalg import lsqr

    exact = known.rows[np.flatnonzero(known.lower == known.upper)]
    scaled = sparse.diags_array(np.diff(exact.indptr) ** -0.5) @ exact
    still = np.ones(targets.shape[0], dtype=bool)
    for change in random.standard_normal((2, exact.shape[1])):
        allowed = change - lsqr(scaled, scaled @ change, atol=1e-13, btol=1e-13)[0]
        still &= abs(targets @ allowed) < TOLERANCE
    return still


class _Search:
    """The lowest and highest whole numbers that each target is known to reach, in the tables found so far."""

    def __init__(self, known: _Knowledge, targets: sparse.csr_array, enough: float) -> None:
        self.known = known
        self.targets = targets
        self.enough = enough
        self.limits = np.array(_extremes(targets, known.least, known.most))
        self.ends = np.array([[np.inf], [-np.inf]]).repeat(targets.shape[0], axis=1)
        self.latest = known.least  # the atoms of the last table

    @property
    def open_ends(self) -> Mask:
        """The low and the high ends that might go farther, of the ranges that are still too narrow."""
        return np.asarray((self.ends != self.limits) & (self.ends[1] - self.ends[0] + 1 < self.enough))

    def push(self, weights: Numbers, ceilings: Numbers | None = None) -> None:
        """Find a table in which the targets of positive weight are high, and those of negative weight are low."""
        self.latest = self.known.minimising(-(weights @ self.targets), ceilings)
        values = self.targets @ self.latest
        self.ends[0] = np.minimum(self.ends[0], np.ceil(values - TOLERANCE))
        self.ends[1] = np.maximum(self.ends[1], np.floor(values + TOLERANCE))

    def push_many(self, random: np.random.Generator) -> None:
        """Push each narrow target towards an open end. An atom goes no higher than it need, to leave others room."""
        can_fall, can_rise = self.open_ends
        rises = can_rise & (~can_fall | (random.random(len(can_rise)) < 0.6))
        sizes = np.diff(self.targets.indptr)
        weights = np.where(rises, 1.0, -1.0 * can_fall) * random.lognormal(0, 1.5, len(rises)) / sizes
        single = np.flatnonzero(rises & (sizes == 1))
        atoms = self.targets.indices[self.targets.indptr[single]]
        ceilings = self.known.most.copy()
        ceilings[atoms] = np.clip(self.ends[0, single] + self.enough - 1, self.latest[atoms], ceilings[atoms])
        self.push(weights, ceilings)


def _feasible_ranges(known: _Knowledge, targets: sparse.csr_array, enough: float) -> Numbers:
    """The low and high ends of each target's range, searched until it holds `enough` whole numbers.

    Any table that fits shows a possible value of every target at once. So many targets are pushed together, and only
    those that stay narrow get programmes of their own. The seed bears on speed alone.
    """
    random = np.random.default_rng(0)
    search = _Search(known, targets, enough)
    search.push(random.standard_normal(targets.shape[0]))
    idle_rounds = 0
    while idle_rounds < 3 and (before := search.open_ends.sum()) > 2:
        search.push_many(random)
        idle_rounds = idle_rounds + 1 if search.open_ends.sum() == before else 0
    if search.open_ends.sum() > FEW_ENDS:
        search.limits = np.where(_determined(known, targets, random), search.ends, search.limits)
    for end, target in np.argwhere(search.open_ends):
        if search.open_ends[end, target]:
            search.push(np.where(np.arange(targets.shape[0]) == target, 2.0 * end - 1, 0))
    return search.ends
