"""What the chooser must achieve, and what it pays for each figure that it hides."""

from dataclasses import dataclass

import numpy as np

from campusgate.suppression.figures import Figures, Indices, Mask, Numbers
from campusgate.suppression.variables import Variables

MARGIN_PRICE = 0.05  # for each doubling of the atoms in a sum
SIZE_PRICE = 0.01


@dataclass(frozen=True)
class Problem:
    """Each of the `targets` must be able to move over `width` students. The arrays have an entry for each variable."""

    variables: Variables
    targets: Mask
    width: int
    prices: Numbers  # about 1, more for a margin or a large count, and 0 for what is hidden anyway or is empty
    is_empty: Mask  # shown unless a move needs it

    @classmethod
    def of(cls, figures: Figures, sensitive: Mask, hidden_anyway: Mask, width: int) -> "Problem":
        """The problem of protecting the `sensitive` figures."""
        variables = Variables.of(figures)
        values = abs(figures.values)
        doublings = np.log2(np.maximum(np.diff(figures.matrix.indptr), 1))
        prices = (1 + MARGIN_PRICE * doublings + SIZE_PRICE * np.log1p(values)) * (values > 0) * ~hidden_anyway
        targets = variables.total(sensitive) > 0
        is_empty = variables.total((values == 0) & ~hidden_anyway) > 0
        return cls(variables, targets, width, variables.total(prices) * ~targets, is_empty & ~targets)

    @property
    def is_free(self) -> Mask:
        """The variables that cost nothing to hide."""
        return np.asarray(self.prices == 0)

    def dearest_first(self, hidden: Mask) -> Indices:
        """The hidden variables that were paid for."""
        paid = np.flatnonzero(hidden & ~self.is_free)
        return paid[np.argsort(-self.prices[paid], kind="stable")]
