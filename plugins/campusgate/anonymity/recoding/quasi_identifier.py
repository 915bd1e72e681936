"""One column with its hierarchy: the label of each value at each level, and what that label loses."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import Outcome
from campusgate.anonymity.outcomes import Result
from campusgate.config.hierarchy import ANY, Hierarchy


class QuasiIdentifier:
    """One quasi-identifier. Its tables have a row for each level, and a column for each of the hierarchy's values."""

    def __init__(self, values: pd.Series, hierarchy: Hierarchy) -> None:
        self.values = [value for value in hierarchy if value is not None]
        self.of_row = pd.Index(self.values, dtype="str").get_indexer(values)
        missing = values.isna().to_numpy()
        if missing.any():
            self.of_row[missing] = len(self.values)
        self.height = len(next(iter(hierarchy.values())))
        chains = [hierarchy[value] for value in self.values] + ([hierarchy[None]] if missing.any() else [])
        self.labels = np.array(chains, dtype=object).reshape(-1, self.height).T
        self.codes = np.array([pd.factorize(labels, use_na_sentinel=False)[0] for labels in self.labels])
        covered = np.array([np.bincount(codes)[codes] for codes in self.codes])
        self.costs = (covered - 1) / max(len(chains) - 1, 1)
        self.is_own = self.labels == self.labels[0]  # whether the label is still the value itself

    def as_released(self, outcome: Outcome, levels: np.ndarray) -> Outcome:
        """This column's `outcome` as a reader finds it, when each row has its entry of `levels`."""
        labels = self._label_numbers[levels, self.of_row]
        withheld = (self.labels == ANY)[levels, self.of_row]
        return replace(
            outcome,
            results=np.where(withheld, Result.EMPTY, outcome.results),
            labels=labels,
            must_vary=outcome.must_vary & np.isin(labels, self._label_numbers[0]),
        )

    @cached_property
    def _label_numbers(self) -> np.ndarray:
        """The same for a label at whichever level it stands."""
        return pd.factorize(self.labels.ravel(), use_na_sentinel=False)[0].reshape(self.labels.shape)

    def costs_for(self, rows: np.ndarray | slice) -> np.ndarray:
        """Each level's mean loss over `rows`."""
        counts = np.bincount(self.of_row[rows], minlength=self.costs.shape[1])
        return self.costs @ counts / max(counts.sum(), 1)
