"""A first pattern, in which no single total gives a sensitive figure away. It is quick and lean, but proves nothing."""

import numpy as np
from scipy import sparse

from campusgate.suppression.figures import Mask, Numbers
from campusgate.suppression.problem import Problem
from campusgate.suppression.variables import Variables

AMPLE = 1e6  # stands for unlimited room, which could not be subtracted


def requirements(problem: Problem, relations: sparse.csr_array) -> sparse.csr_array:
    """A row for each of the additive `relations` that narrows a target, marking the variables of which one must go."""
    narrows = _room_left(problem.variables, problem.is_free, relations) < problem.width
    narrowing = np.unique(relations.tocoo().row[narrows & problem.targets[relations.indices]])
    options = sparse.csr_array(abs(relations[narrowing]).multiply(~problem.is_free & problem.variables.can_change))
    options.eliminate_zeros()
    return options[np.flatnonzero(np.diff(options.indptr))]


def draft_pattern(problem: Problem, required: sparse.csr_array) -> Mask:
    """Meet every requirement, by a greedy set cover. The requirements with the fewest options weigh the most."""
    hidden = problem.is_free.copy()
    met_by = sparse.csr_array(required.T)
    unmet = np.diff(required.indptr) ** -0.5
    while unmet.any():
        best = np.argmax(met_by @ unmet / np.where(hidden, 1, problem.prices))
        hidden[best] = True
        unmet[met_by.indices[met_by.indptr[best] : met_by.indptr[best + 1]]] = 0
    times_met = required @ hidden
    for variable in problem.dearest_first(hidden):
        own = met_by.indices[met_by.indptr[variable] : met_by.indptr[variable + 1]]
        if (times_met[own] > 1).all():
            hidden[variable] = False
            times_met[own] -= 1
    return hidden


def _room_left(variables: Variables, hidden: Mask, relations: sparse.csr_array) -> Numbers:
    """For each entry of `relations`, the width over which the relation's other hidden terms let that one move."""
    entries = relations.tocoo()
    rooms = (variables.rooms.clip(max=AMPLE) * hidden)[:, entries.col]
    rooms = np.where(entries.data > 0, rooms, rooms[::-1])
    others = np.array([np.bincount(entries.row, side)[entries.row] - side for side in rooms])
    return np.asarray(np.minimum(rooms, others[::-1]).sum(axis=0))
