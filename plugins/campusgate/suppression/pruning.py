"""Shows again the hidden figures that seem needless. The result is a draft, since only nearby targets are tried."""

from scipy import sparse

from campusgate.suppression.figures import Mask
from campusgate.suppression.moves import Probe
from campusgate.suppression.problem import Problem

MOST_SUSPECTS = 8  # for each variable. A target that is overlooked is protected again when the draft is completed.


def prune(
    problem: Problem,
    hidden: Mask,
    relations: sparse.csr_array,
    required: sparse.csr_array,
    needed_by: dict[int, list[int]],
) -> Mask:
    """Show each variable, the dearest first, unless a target that it was hidden for or shares a total with needs it.

    `needed_by` lists the targets that each variable was hidden for, and gains those that are found to need it.
    """
    hidden = hidden | problem.is_free
    candidates = problem.dearest_first(hidden)
    probe = Probe(problem.variables, hidden, candidates)
    neighbours = sparse.csr_array(abs(relations[:, candidates].T) @ abs(relations))
    for place, variable in enumerate(candidates.tolist()):
        hidden[variable] = False
        if (required @ hidden).all():
            near = neighbours.indices[neighbours.indptr[place] : neighbours.indptr[place + 1]].tolist()
            likeliest = dict.fromkeys([*reversed(needed_by[variable]), *near])
            suspects = [target for target in likeliest if problem.targets[target]][:MOST_SUSPECTS]
            probe.set_shown(variable, True)
            needy = next((target for target in suspects if not probe.protects(target, problem.width)), None)
            if needy is None:
                continue
            needed_by[variable].append(needy)
            probe.set_shown(variable, False)
        hidden[variable] = True
    return hidden
