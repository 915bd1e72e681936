"""The exact audit: which facts can be worked out from counts over any groups of them.

The reader is taken to know which facts each group holds. A fact is safe if there is another assignment of values that
gives all the same counts, and in which the fact has another answer. Such assignments are looked for by swaps, and then
by an integer programme. An *atom* is the facts that lie in all the same groups.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from campusgate.anonymity.differencing.equations import Counts, Equations
from campusgate.anonymity.groups import combined, distinct

# Any assignment that frees some facts is progress, so the search need not find the one that frees most. Giving up can
# only hold rows back: a fact is never freed without an assignment that proves it safe. Its limits count
# work and not seconds, so that a busy machine gives the same verdict.
SEARCH = {"node_limit": 200, "mip_rel_gap": 0.9}
MOST_ASKED = 200  # atoms in doubt, in one programme
MOST_ATOMS = 1000  # that may change in one programme
MOST_SWAPPED_WITH = 4  # of the commonest kinds of value
MOST_SWAPPED_WITHIN = 8  # of the latest tables


def determined(counts: Sequence[Counts], values: np.ndarray, answers: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Which of the `asked` facts have the same answer in every assignment of values that fits `counts`.

    `values` holds each fact's true value, and `answers` each value's answer to the reader's question. A fact for which
    the search gives up counts as determined.
    """
    return _determined(counts, Equations(counts, len(values)), values, answers, asked)


def newly_determined(
    earlier: Sequence[Counts], new: Sequence[Counts], values: np.ndarray, answers: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """Which of the `asked` facts are determined once the `new` counts are known, and were not by the `earlier`."""
    counts = [*earlier, *new]
    equations = Equations(counts, len(values))
    found = _determined(counts, equations, values, answers, asked & equations.tied_to_changes(len(earlier)))
    return found & ~determined(earlier, values, answers, found) if found.any() else found


def _determined(
    counts: Sequence[Counts], equations: Equations, values: np.ndarray, answers: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    added, taken = equations.sides()
    atoms = pd.factorize(added - taken)[0]
    # Two facts in all the same groups can swap their values, so only an atom with one answer is in doubt.
    in_doubt = asked & (added != taken) & (distinct(atoms, answers[values])[atoms] == 1)
    if in_doubt.any():
        in_doubt &= ~_on_a_cycle(added, taken, combined(answers, *equations.scales)[values], answers[values])
    if in_doubt.any():
        in_doubt &= ~_free_within_a_table(counts, values, answers)
    if not in_doubt.any():
        return in_doubt
    programme = _Programme(equations, atoms, values, len(answers))
    answer_of_atom = np.zeros(atoms.max() + 1, dtype=int)
    answer_of_atom[atoms] = answers[values]
    other_answer = answers != answer_of_atom[:, None]
    doubted = np.unique(atoms[in_doubt])
    fixed = []
    for start in range(0, len(doubted), MOST_ASKED):
        doubtful = doubted[start : start + MOST_ASKED]
        while len(doubtful) and (freed := programme.can_differ(doubtful, other_answer)).any():
            doubtful = doubtful[~freed]
        fixed.append(doubtful)
    return in_doubt & np.isin(atoms, np.concatenate(fixed))


def _free_within_a_table(counts: Sequence[Counts], values: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The facts that can change their answer by swaps within the groups of one table, which the others do not show."""

    def add_marks(marks: np.ndarray, place: int) -> np.ndarray:
        np.add.at(marks, counts[place].facts, pd.util.hash_array(counts[place].groups * len(counts) + place + 1))
        return marks

    places = range(len(counts))
    everywhere = reduce(add_marks, places, np.zeros(len(values), dtype=np.uint64))
    freed = np.zeros(len(values), dtype=bool)
    for place in places[-MOST_SWAPPED_WITHIN:]:
        own = add_marks(np.zeros_like(everywhere), place)
        # Values with one answer that no other table tells apart are of one kind.
        scales = {table.scale.tobytes(): table.scale for other, table in enumerate(counts) if other != place}
        freed |= _on_a_cycle(own, own - everywhere, combined(answers, *scales.values())[values], answers[values])
    return freed


def _on_a_cycle(left: np.ndarray, right: np.ndarray, kinds: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The facts that can change their answer by a ring of swaps, which is far quicker to find than any assignment.

    What a fact adds to the counts is a hash of some groups (`left`) less a hash of others (`right`), so it is an edge
    between two hashes. Point the edges of one kind rightwards, and those of another leftwards. Let each fact on a cycle
    take the other kind. What one edge then adds at a node, the next takes away, so no count changes.
    """
    starts, ends = np.split(pd.factorize(np.append(left, right))[0], 2)
    size = max(starts.max(), ends.max()) + 1
    freed = np.zeros(len(kinds), dtype=bool)
    commonest = np.argsort(-np.bincount(kinds), kind="stable")[:MOST_SWAPPED_WITH]
    for first, second in product(np.unique(kinds), commonest):
        facts = np.flatnonzero((kinds == first) | (kinds == second))
        if np.ptp(answers[facts]):
            edges = np.where(kinds[facts] == first, [starts[facts], ends[facts]], [ends[facts], starts[facts]])
            graph = sparse.coo_array((np.ones(len(facts)), tuple(edges)), shape=(size, size))
            rings = connected_components(graph, connection="strong")[1]
            freed[facts] |= rings[edges[0]] == rings[edges[1]]
    return freed


class _Programme:
    """The unknowns are how many facts of each atom have each value. The equations are all that the reader knows."""

    def __init__(self, known: Equations, atoms: np.ndarray, values: np.ndarray, width: int) -> None:
        size = atoms.max() + 1
        self.width = width
        self.truth = np.bincount(atoms * width + values, minlength=size * width)
        terms = known.terms[:, np.unique(atoms, return_index=True)[1]]
        equations = [sparse.kron(sparse.eye_array(size), np.ones((1, width)))]  # each atom's size
        for place, scale in enumerate(known.scales):
            in_category = sparse.coo_array((np.ones(width), (scale, np.arange(width))))
            equations.append(sparse.kron(terms[known.scale_of_row == place], in_category))
        self.memberships = abs(terms).astype(float)
        self.equations = sparse.vstack(equations).tocsc()
        self.equations.eliminate_zeros()

    def can_differ(self, doubtful: np.ndarray, other_answer: np.ndarray) -> np.ndarray:
        """Find one assignment in which many `doubtful` atoms hold another answer, and say which of them do.

        `other_answer` marks, for each atom, the values whose answer is not its own.
        """
        unknowns = np.flatnonzero(np.repeat(self._around(doubtful), self.width))
        equations = self.equations[:, unknowns]
        equations = equations[np.unique(equations.indices)]
        totals = equations @ self.truth[unknowns]
        place, value = np.nonzero(other_answer[doubtful])
        shape = (len(doubtful), len(self.truth))
        others = sparse.csc_array((np.ones(len(place)), (place, doubtful[place] * self.width + value)), shape=shape)
        others = others[:, unknowns]
        # One more unknown for each doubtful atom scores 1 at most, and only if the atom holds another answer.
        no_scores = sparse.csc_array((len(totals), len(doubtful)))
        is_score = np.arange(len(unknowns) + len(doubtful)) >= len(unknowns)
        found = optimize.milp(
            -is_score.astype(float),
            integrality=np.ones(len(is_score)),
            bounds=optimize.Bounds(0, np.where(is_score, 1, np.inf)),
            constraints=[
                optimize.LinearConstraint(sparse.hstack([equations, no_scores]), totals, totals),
                optimize.LinearConstraint(sparse.hstack([others, -sparse.eye_array(len(doubtful))]), 0, np.inf),
            ],
            options=dict(SEARCH),
        )
        if found.x is None:
            return np.zeros(len(doubtful), dtype=bool)
        return others @ found.x[~is_score] > 0.5

    def _around(self, doubtful: np.ndarray) -> np.ndarray:
        """Marks the atoms that a chain of groups ties to the `doubtful`, nearest first. The rest keep their values."""
        chosen = np.isin(np.arange(self.memberships.shape[1]), doubtful)
        # Sharing a small group with a doubtful atom counts for more than sharing a large one.
        weights = 1 / np.maximum(self.memberships.sum(axis=1), 1)
        while (room := MOST_ATOMS - chosen.sum()) > 0:
            closeness = self.memberships.T @ (weights * (self.memberships @ chosen > 0)) * ~chosen
            if not closeness.any():
                break
            chosen[np.argsort(-closeness, kind="stable")[: min(room, np.count_nonzero(closeness))]] = True
        return chosen
