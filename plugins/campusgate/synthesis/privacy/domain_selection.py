"""Chooses lists of values privately: rounds of the weighted Gaussian mechanism for private set union."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from campusgate.synthesis.domain_selection import CandidateLists
from campusgate.synthesis.privacy import noise
from campusgate.synthesis.privacy.accounting import LISTS, PrivacyPlan

MOST_VALUES = 100  # that one student counts towards in one step
ROUNDS = (0.08, 0.17, 0.75)  # shares of a step's budget


class PrivateDomainSelection:
    """Names a value if its holders' noisy weight passes a threshold. Each step of the plan can be taken once."""

    def __init__(self, plan: PrivacyPlan) -> None:
        self.plan = plan
        self._unpaid = {*LISTS, "tails", "size"} & set(plan.shares)

    def common(self, step: str, lists: CandidateLists) -> dict[str, pd.Series]:
        """In each round, students spend their weight on what is not named yet, so rarer values come within reach."""
        deviation = self._pay(step)
        held = _bound_contributions(lists)
        named = []
        ceiling = np.inf
        # The shares add up to 1, so the rounds together cost one Gaussian mechanism of `deviation`.
        for share in ROUNDS:
            counts, threshold = self._round(held, deviation / np.sqrt(share))
            held = held[~held.index.isin(counts.index)]
            # A later round's weights are larger for the same holders. They are scaled to lie below the earlier ones.
            scale = min(ceiling / np.max(counts.to_numpy(), initial=threshold), 1)
            named.append(counts * scale)
            ceiling = threshold * scale
        weights = pd.concat(named).sort_index()
        return {name: weights[weights.index.get_level_values("list") == name].droplevel("list") for name in lists}

    def _round(self, held: pd.DataFrame, deviation: float) -> tuple[pd.Series, float]:
        """The noisy weights of the values that pass this round's threshold, and the threshold."""
        counts = _weights(held).groupby(level=["list", "value"]).sum()
        counts += noise.gaussian(len(counts), deviation)
        # Two students weigh 2 at most, so what only they hold passes no more often than delta allows. The list's
        # delta is divided among all the chances that one student's values have.
        chance_of_passing = self.plan.list_delta / (MOST_VALUES * len(ROUNDS))
        threshold = 2 + deviation * norm.isf(chance_of_passing)
        return counts[counts > threshold], threshold

    def histograms(self, step: str, held: list[pd.DataFrame], cells: int) -> tuple[np.ndarray, float]:
        """Every cell gets noise, the empty ones too. So no threshold is needed, and far fewer students can be seen."""
        deviation = self._pay(step)
        numbered = pd.concat([rows.assign(cell=rows["cell"] + at * cells) for at, rows in enumerate(held)])
        numbered = numbered.drop_duplicates()
        counts = np.bincount(numbered["cell"], _weights(numbered), minlength=len(held) * cells)
        return (counts + noise.gaussian(len(counts), deviation)).reshape(len(held), cells), deviation

    def size(self, students: int) -> int:
        """The number of students, with noise. One student changes it by 1."""
        deviation = self._pay("size")
        noisy_count = students + noise.gaussian(1, deviation)[0]
        return max(round(noisy_count), 1)

    def _pay(self, step: str) -> float:
        """Each step is in the accounts once, so asking twice is a bug and raises."""
        self._unpaid.remove(step)
        return self.plan.deviation(step)


def _weights(held: pd.DataFrame) -> pd.Series:
    """A student with m rows adds 1 / √m to each, so counts of distinct rows have an L2 sensitivity of 1."""
    return held.groupby("student_id")["student_id"].transform("size").astype(float) ** -0.5


def _bound_contributions(lists: CandidateLists) -> pd.DataFrame:
    """`student_id` by list and value, with no repeats and at most MOST_VALUES for a student, chosen at random."""
    held = pd.concat([rows.assign(list=name) for name, rows in lists.items()]).drop_duplicates()
    shuffled = held.iloc[np.argsort(noise.uniform(len(held)))]
    return shuffled.groupby("student_id").head(MOST_VALUES).set_index(["list", "value"])
