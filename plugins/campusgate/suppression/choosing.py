"""Secondary suppression: which further figures to hide, so that the sensitive ones cannot be worked out.

A move is a change to the atoms that leaves every shown figure as it is, so the reader cannot rule it out. A sensitive
figure is protected once moves are known that take it far enough up and down.
"""

import math
from dataclasses import dataclass, replace

from campusgate.suppression.completing import Completion, Effort
from campusgate.suppression.drafting import draft_pattern, requirements
from campusgate.suppression.figures import LEAST_VALUES, Figures, Mask
from campusgate.suppression.problem import Problem
from campusgate.suppression.pruning import prune
from campusgate.suppression.relations import additive_relations

# By the most atoms. The size alone decides, and no clock, so a table gets the same pattern on any machine.
EFFORTS = {
    1_200: Effort(share=0.05, fewest=1, most=150, prunings=3, pushes_all=False),
    4_000: Effort(share=0.06, fewest=4, most=20, prunings=0, pushes_all=False),
    12_000: Effort(share=0.25, fewest=10, most=150, prunings=0, pushes_all=True),
    math.inf: Effort(share=0.25, fewest=30, most=1_000, prunings=0, pushes_all=True),
}


@dataclass(frozen=True)
class Pattern:
    """A suppression pattern, as masks over the figures.

    `hidden` is everything that must not be shown: the sensitive figures, the withheld ones and the `secondary` ones.
    `unprotected` marks the sensitive figures that no pattern can protect, given what the reader already holds.
    """

    hidden: Mask
    secondary: Mask
    unprotected: Mask


def choose_hidden(
    figures: Figures, sensitive: Mask, *, withheld: Mask | None = None, least_values: int = LEAST_VALUES
) -> Pattern:
    """Choose further figures to hide, few and margins last, so that each sensitive one keeps `least_values` values.

    `withheld` marks figures that are not shown exactly in any case, and need no protection of their own: a rate's
    complement, or a figure that is given only as a bound. A figure that the reader holds exactly is never chosen.
    Hiding more than the pattern asks is always safe.
    """
    given = sensitive.copy() if withheld is None else sensitive | withheld
    if not sensitive.any():
        return Pattern(given, sensitive, sensitive)
    problem = Problem.of(figures, sensitive, given, least_values - 1)
    hidden, protected = _search(problem)
    of_figure = problem.variables.of_figure
    # A figure that changes with a sensitive one must go too. One that the reader knows anyway need not.
    secondary = (hidden | (problem.targets & problem.variables.can_change))[of_figure] & ~given
    return Pattern(given | secondary, secondary, sensitive & ~protected[of_figure])


def _search(problem: Problem) -> tuple[Mask, Mask]:
    """The cheapest of several patterns, each the last one pruned and completed again, and the targets it protects."""
    effort = next(effort for atoms, effort in EFFORTS.items() if problem.variables.atoms <= atoms)
    relations = additive_relations(problem.variables.matrix)
    required = requirements(problem, relations)
    completion = Completion(problem, effort)
    patterns = [completion.complete(draft_pattern(problem, required))]
    for _ in range(effort.prunings):
        protectable = replace(problem, targets=completion.protectable)
        draft = prune(protectable, patterns[-1], relations, required, completion.needed_by)
        if draft[patterns[-1]].all():
            break
        patterns.append(completion.complete(draft))
    return min(patterns, key=lambda hidden: problem.prices @ hidden), completion.protectable
