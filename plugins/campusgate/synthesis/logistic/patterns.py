"""The patterns that a row of weights is expected to follow, which let thin or noisy evidence be pooled.

A parent mostly moves whole subjects or levels of difficulty, and moves grades and amounts up or down.
"""

from collections.abc import Sequence

import numpy as np

from campusgate.synthesis.logistic.design import Design, WeightBlock
from campusgate.synthesis.schema import Schema


class Patterns:
    def __init__(
        self, schema: Schema, design: Design, blocks: list[WeightBlock], learned: Sequence[np.ndarray] = ()
    ) -> None:
        """`learned` are further patterns over the options of the first choice of courses."""
        self._spans: list[tuple[slice, np.ndarray]] = []
        for variable, shapes in _shapes(schema, learned).items():
            own = [block for block in blocks if block.variable == variable and block.role != "shared"]
            if own:
                start = design.rows["start"][own[0].first_row]
                size = sum(np.prod(block.shape) for block in own)
                directions, lengths, _ = np.linalg.svd(np.array(shapes, dtype=np.float32).T, full_matrices=False)
                self._spans.append((slice(start, start + size), directions[:, lengths > 1e-4]))

    def departure(self, parameters: np.ndarray) -> np.ndarray:
        """What is left of the parameters once the patterns are taken out; 0 for variables that have none."""
        rest = np.zeros_like(parameters)
        for span, basis in self._spans:
            rows = parameters[span].reshape(-1, len(basis))
            rest[span] = (rows - rows @ basis @ basis.T).ravel()
        return rest


def _shapes(schema: Schema, learned: Sequence[np.ndarray]) -> dict[str, list[np.ndarray]]:
    def curves(count: int, powers: int = 3) -> list[np.ndarray]:
        return [np.linspace(-1, 1, count) ** power for power in range(powers)]

    shapes = {
        variable.name: curves(len(variable.labels)) for variable in [*schema.fixed, *schema.termly] if variable.numeric
    }
    if schema.courses:
        subjects = [schema.subject_of == subject for subject in range(len(schema.subjects))]
        by_course = [*subjects, schema.difficulty == 1, schema.difficulty]
        shapes["course"] = [*(shape[schema.stand_ins] for shape in by_course), *learned]
        # A private model, which alone has `learned`, sees too little of each course in a group to do without these.
        for group in schema.groups if learned else []:
            shapes[group.variable] = [*curves(len(group.members)), schema.difficulty[group.members]]
        shapes["load"] = curves(schema.max_load - schema.min_load + 1, 4)
        shapes["grade"] = [
            *(schema.merits[:-1] ** power for power in range(3)),
            schema.withdrawals[:-1],
            schema.tops[:-1],
        ]
    return shapes
