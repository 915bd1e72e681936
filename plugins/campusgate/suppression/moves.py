"""Moves: changes to the atoms that leave every shown figure as it is, so that the reader cannot rule them out."""

import numpy as np
from scipy import sparse

from campusgate.suppression.figures import Indices, Mask, Numbers
from campusgate.suppression.relations import elimination
from campusgate.suppression.solver import Programme
from campusgate.suppression.variables import FALL, RISE, Variables, carried

FAR = 1e3  # No atom need move farther, and the cap keeps every programme bounded.
STILL = 1e-5


def reach_of(changes: Numbers) -> Numbers:
    """The whole students by which a move makes each variable RISE and FALL."""
    return np.floor(np.array([changes, -changes]) + STILL).clip(min=0)


class Moves:
    """The moves of a pattern. A shown variable that is `for_sale` may change too, at a price."""

    def __init__(self, variables: Variables, hidden: Mask, for_sale: Mask | None = None) -> None:
        for_sale = np.zeros_like(hidden) if for_sale is None else for_sale
        self.rooms = np.where(hidden | for_sale, variables.rooms, 0)
        self.atoms = np.flatnonzero(self.rooms[:, : variables.atoms].any(axis=0))
        self.atom_rooms = self.rooms[:, self.atoms].clip(max=FAR)
        self.sums = variables.matrix[:, self.atoms]
        # Only a sum that its atoms could carry beyond its own room needs a constraint.
        binds = (carried(self.sums, self.rooms[:, self.atoms]) > self.rooms).any(axis=0)
        is_exact = (np.diff(self.sums.indptr) > 0) & (for_sale | ~self.rooms.any(axis=0))
        self.bounded = np.flatnonzero(binds & ~is_exact)
        exact = np.flatnonzero(is_exact)
        self.sold = exact[for_sale[exact]]
        # A variable that is sold changes through two columns of its own, a rise and a fall.
        simplify = elimination(self.sums[exact])
        paid = simplify[:, for_sale[exact]]
        equations = sparse.hstack([simplify @ self.sums[exact], -paid, paid], format="csr")
        self.equations = equations[np.flatnonzero(np.diff(equations.indptr))]

    def best(self, targets: Indices, steps: Numbers, rewards: Numbers, prices: Numbers, upkeep: Numbers) -> Numbers:
        """Each variable's change in the move that earns the most.

        Each of the `targets` earns its reward for each student of its step, up or down. What is sold costs its price
        for each student either way, and every variable costs its `upkeep` for each student of rise.
        """
        costs = upkeep @ self.sums
        atom_rooms = self.atom_rooms.copy()
        pushed = sparse.csr_array(sparse.diags_array(np.sign(steps)) @ self.sums[targets])
        # An atom simply stops at the end of its step. A sum may go on, and pays for whatever it falls short by.
        is_atom = np.isin(targets, self.atoms)
        atoms = np.searchsorted(self.atoms, targets[is_atom])
        costs[atoms] -= (rewards * np.sign(steps))[is_atom]
        atom_rooms[np.where(steps[is_atom] > 0, RISE, FALL), atoms] = abs(steps[is_atom])
        programme = self._programme(atom_rooms, pushed[np.flatnonzero(~is_atom)], abs(steps[~is_atom]), reused=False)
        paid = prices[self.sold]
        found = programme.minimise(np.concatenate([costs, paid, paid, rewards[~is_atom]]))
        return np.asarray(self.sums @ found[: len(self.atoms)])

    def _programme(self, atom_rooms: Numbers, pushed: sparse.csr_array, steps: Numbers, *, reused: bool) -> Programme:
        """Its rows are the `bounded` sums, the pushed sums and the equations."""
        ranged = sparse.vstack([self.sums[self.bounded], pushed], format="csr")
        ranged.resize(ranged.shape[0], self.equations.shape[1])
        shortfalls = sparse.eye_array(ranged.shape[0], format="csr")[:, len(self.bounded) :]
        unlimited = np.full(len(steps), np.inf)
        zeros = np.zeros(self.equations.shape[0])
        column_uppers = np.concatenate([atom_rooms[RISE], *self.rooms[:, self.sold], unlimited])
        return Programme(
            sparse.block_array([[ranged, shortfalls], [self.equations, None]]),
            row_bounds=(
                np.concatenate([-self.rooms[FALL, self.bounded], steps, zeros]),
                np.concatenate([self.rooms[RISE, self.bounded], unlimited, zeros]),
            ),
            column_bounds=(np.pad(-atom_rooms[FALL], (0, len(column_uppers) - len(self.atoms))), column_uppers),
            reused=reused,
        )


class Probe(Moves):
    """Tries one target at a time, each from where the last one ended. The `candidates` can be shown on trial."""

    def __init__(self, variables: Variables, hidden: Mask, candidates: Indices | None = None) -> None:
        super().__init__(variables, hidden)
        if candidates is not None:
            self.bounded = np.union1d(self.bounded, candidates)
        self.programme = self._programme(self.atom_rooms, self.sums[:0], np.zeros(0), reused=True)
        self.reach = np.zeros_like(self.rooms)

    def set_shown(self, candidate: int, is_shown: bool) -> None:
        """Show a candidate, which voids the moves so far, or hide it again."""
        rooms = np.zeros(2) if is_shown else self.rooms[:, candidate]
        self.programme.bound_row(int(np.searchsorted(self.bounded, candidate)), -rooms[FALL], rooms[RISE])
        self.reach[:] = 0

    def goes(self, target: int, side: int, wanted: float) -> float:
        """How far the target can RISE or FALL, up to `wanted`."""
        if self.reach[side, target] < min(wanted, self.rooms[side, target]):
            entries = slice(*self.sums.indptr[target : target + 2])
            costs = np.zeros(len(self.atoms))
            costs[self.sums.indices[entries]] = self.sums.data[entries] * (-1 if side == RISE else 1)
            self.reach = np.maximum(self.reach, reach_of(self.sums @ self.programme.minimise(costs)))
        return float(min(self.reach[side, target], wanted))

    def protects(self, target: int, width: int) -> bool:
        """Whether the target can move over `width`."""
        rise = self.goes(target, RISE, width - self.reach[FALL, target])
        return rise + self.goes(target, FALL, width - rise) >= width
