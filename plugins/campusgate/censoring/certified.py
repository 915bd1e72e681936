"""The default method: out-of-fold predictions and a few plain totals, microaggregated under an exact ceiling."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from campusgate.censoring.censor import Censor, Sample
from campusgate.censoring.out_of_fold import OutOfFoldPredictor

MOST_SUMMARIES = 3
SUMMARY_WEIGHT = 0.5  # The variance of all the totals together, against 1 for a perfectly predicted target.
REQUESTED_WEIGHT = 0.5  # The least variance of totals that were asked for, however little the predictions have.


@dataclass(kw_only=True)
class CertifiedCensor(Censor):
    """`summaries` names numeric features to keep beside the predictions, for questions that were not foreseen.
    Without any, those that the predictions lean on most are kept. If they are `requested`, the cells are cut in
    them alone."""

    method: ClassVar[str] = "certified"
    may_equalise: ClassVar[bool] = True

    summaries: list[str] = field(default_factory=list)
    requested: bool = False

    def represent(self, features: pd.DataFrame) -> pd.DataFrame:
        return self._columns(self.predictor_.predict(features), features)

    def meanings(self, plain_names: Mapping[str, str]) -> dict[str, str]:
        meanings = {}
        for target in self.predictor_.models_:
            shares = self.predictor_.made_from(target)
            parts = [f"{plain_names.get(name, name)} ({share:.0%})" for name, share in shares.head(5).items()]
            if len(shares) > 5:
                parts.append(f"{len(shares) - 5} other features ({shares.iloc[5:].sum():.0%})")
            meanings[f"{target}_outlook"] = f"Predicted chance of {target}, made from {', '.join(parts) or 'nothing'}"
        return meanings

    def _learn(self, sample: Sample) -> pd.DataFrame:
        self.predictor_ = OutOfFoldPredictor().fit(sample.features, sample.targets, sample.students, self.random_state)
        shares = pd.concat([self.predictor_.made_from(target) for target in sample.targets]).groupby(level=0).max()
        weighty = shares[shares >= 0.05].drop(list(self.predictor_.categories_), errors="ignore")
        self.summaries_ = self.summaries or list(weighty.nlargest(MOST_SUMMARIES).index)
        return self._columns(self.predictor_.chances_, sample.features)

    def _state(self) -> dict[str, Any]:
        return self.predictor_.state() | {"summaries": self.summaries_}

    def _restore(self, state: dict[str, Any]) -> None:
        self.predictor_ = OutOfFoldPredictor.restored(state)
        self.summaries_ = state["summaries"]

    def _columns(self, chances: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
        totals = features[self.summaries_].apply(pd.to_numeric, errors="coerce").astype(float)
        return chances.add_suffix("_outlook").join(totals.fillna(totals.median()).fillna(0.0))

    def _cut_along(self, columns: pd.DataFrame) -> pd.DataFrame:
        # A cut in a prediction would give the features' means a hold on the target that their real values lack.
        return columns[self.summaries_] if self.requested else columns

    def _guide(self, columns: pd.DataFrame, sample: Sample) -> np.ndarray:
        chances = columns.drop(columns=self.summaries_)
        spread = np.sqrt((chances.mean() * (1 - chances.mean())).clip(lower=1e-6))
        # Ranks have a variance of a twelfth. The totals count for less where the predictions have little to lose.
        predicted = (chances / spread).var(ddof=0).sum()
        variance = max(predicted, REQUESTED_WEIGHT) if self.requested else SUMMARY_WEIGHT * predicted
        weight = variance * 12 / max(len(self.summaries_), 1)
        return np.hstack([chances / spread, columns[self.summaries_].rank(pct=True) * np.sqrt(weight)])
