"""Hasan and Fritz's feature selection: the few features that predict the targets, and their sum."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from campusgate.censoring import network
from campusgate.censoring.censor import Censor, Sample
from campusgate.learning.encoding import Standardiser

SUM = "combined"
MOST_FEATURES = 8


@dataclass(kw_only=True)
class SelectionCensor(Censor):
    """Keeps the features that at least half of `runs` choose. `stability_` is each one's share of the runs."""

    method: ClassVar[str] = "selection"

    runs: int = 10

    @property
    def selected_(self) -> list[str]:
        return majority(self.stability_)

    @property
    def unneeded_(self) -> list[str]:
        """The features that an institution need not collect for these targets."""
        used = {self.scaler_.source_of(name) for name in self.selected_}
        return [name for name in self.features_ if name not in used]

    def represent(self, features: pd.DataFrame) -> pd.DataFrame:
        chosen = self.scaler_.expand(features)[self.selected_].fillna(self.scaler_.mean_)
        return chosen.assign(**{SUM: self.scaler_.transform(features)[self.selected_].sum(axis=1)})

    def meanings(self, plain_names: Mapping[str, str]) -> dict[str, str]:
        return {SUM: f"The sum of {', '.join(self.selected_)}, each as standard deviations from its mean"}

    def _learn(self, sample: Sample) -> pd.DataFrame:
        self.scaler_ = Standardiser(logarithm=False, fewest=self.k).fit(sample.features)
        scaled = self.scaler_.transform(sample.features)
        random = np.random.default_rng(self.random_state)
        runs = network.train(
            scaled.to_numpy(),
            sample.targets.to_numpy(),
            [groups.of_row for groups in self._groups(sample).values()],
            np.stack([random.permutation(len(scaled))[: max(len(scaled) * 4 // 5, 1)] for _ in range(self.runs)]),
            self.random_state,
            select=True,
        )
        self.stability_ = stability(runs, list(scaled.columns))
        return self.represent(sample.features)

    def _state(self) -> dict[str, Any]:
        return {"scaler": vars(self.scaler_), "stability": self.stability_.to_dict()}

    def _restore(self, state: dict[str, Any]) -> None:
        self.scaler_ = Standardiser.restored(state["scaler"])
        self.stability_ = pd.Series(state["stability"])


def stability(runs: list[network.Run], features: list[str]) -> pd.Series:
    """The share of runs that chose each feature, for those that any chose, highest first."""
    chosen = np.mean([run.selectors.any(axis=1) for run in runs if run.selectors is not None], axis=0)
    return pd.Series(chosen, index=features).loc[lambda share: share > 0].sort_values(ascending=False, kind="stable")


def majority(shares: pd.Series) -> list[str]:
    """The features with a share of at least half, or else with the largest, up to MOST_FEATURES."""
    return list(shares[shares >= min(0.5, shares.max())].index[:MOST_FEATURES])
