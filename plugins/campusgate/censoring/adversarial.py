"""Hasan and Fritz's adversarial censoring. It fools its own adversary and not boosted trees, so it ends in cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from campusgate.censoring import network
from campusgate.censoring.censor import Censor, Sample
from campusgate.learning.encoding import Standardiser
from campusgate.learning.students import student_folds


@dataclass(kw_only=True)
class AdversarialCensor(Censor):
    method: ClassVar[str] = "adversarial"

    def represent(self, features: pd.DataFrame) -> pd.DataFrame:
        code = np.maximum(network.forward(self.encoder_, self.scaler_.transform(features).to_numpy()), 0)
        return pd.DataFrame(code, index=features.index, columns=list(self.meanings({})), dtype=float)

    def meanings(self, plain_names: Mapping[str, str]) -> dict[str, str]:
        meaning = (
            "A unit of a network that was trained on all the features to predict the targets and nothing protected"
        )
        return {f"encoded_{unit}": meaning for unit in range(1, network.ENCODER[-1] + 1)}

    def _learn(self, sample: Sample) -> pd.DataFrame:
        self.scaler_ = Standardiser(logarithm=False).fit(sample.features)
        self.unseen_ = student_folds(sample.students, self.random_state, folds=3) == 2
        (run,) = network.train(
            self.scaler_.transform(sample.features).to_numpy(),
            sample.targets.to_numpy(),
            [groups.of_row for groups in self._groups(sample).values()],
            np.flatnonzero(~self.unseen_)[None],
            self.random_state,
            select=False,
        )
        self.encoder_ = run.encoder
        return self.represent(sample.features)

    def _state(self) -> dict[str, Any]:
        return {"scaler": vars(self.scaler_), "encoder": [[part.tolist() for part in layer] for layer in self.encoder_]}

    def _restore(self, state: dict[str, Any]) -> None:
        self.scaler_ = Standardiser.restored(state["scaler"])
        self.encoder_ = [(np.array(weights, "f4"), np.array(biases, "f4")) for weights, biases in state["encoder"]]
