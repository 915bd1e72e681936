"""What every censoring method shares: it makes a few columns, and releases their means over cells of k students."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from campusgate.censoring.cells import Bounds, CellTree, Cohort
from campusgate.censoring.usefulness import score
from campusgate.leakage.ceiling import ceiling_for_new_students, exact_ceiling
from campusgate.leakage.groups import Groups, find_groups
from campusgate.learning.encoding import row_classes
from campusgate.learning.students import student_numbers, student_weights

# Cells that do not read the protected attributes are preferred when they lose no more than this, and leak little more.
AS_USEFUL = 0.005


@dataclass(frozen=True)
class Sample:
    """A cohort's tables, which share one index."""

    features: pd.DataFrame
    targets: pd.DataFrame  # 0 or 1
    protected: pd.DataFrame
    students: np.ndarray
    shown: pd.DataFrame  # columns that will leave as they are, beside the targets

    @classmethod
    def of(
        cls,
        features: pd.DataFrame,
        targets: pd.DataFrame | pd.Series,
        protected: pd.DataFrame | pd.Series,
        students: ArrayLike | None = None,
        shown: pd.DataFrame | None = None,
    ) -> Self:
        numbers = np.arange(len(features)) if students is None else student_numbers(students)
        return cls(
            features, pd.DataFrame(targets), pd.DataFrame(protected), numbers, features[[]] if shown is None else shown
        )


@dataclass(frozen=True)
class Ceiling:
    """Advantages that no attacker beats with the file alone, outcomes included."""

    exact: float
    for_new_students: float


@dataclass(kw_only=True)
class Censor(ABC):
    """After `fit` or `transform`, `cells_` and `ceilings_` describe the cohort that was last given, and `unseen_`
    marks the rows whose outcomes the method cannot have memorised, on which alone its usefulness should be judged."""

    method: ClassVar[str]
    may_equalise: ClassVar[bool] = False

    k: int = 10
    limit: float = 0.10
    exposed_limit: float = 0.01
    smallest_group: int | None = None  # Protected groups under this size are pooled; k by default.
    random_state: int = 0

    def fit_transform(self, sample: Sample) -> pd.DataFrame:
        self.features_ = list(sample.features)
        self.unseen_ = np.ones(len(sample.features), dtype=bool)
        columns = self._learn(sample)
        new_tree = self._trees(columns, sample)
        tree = new_tree(False).grow()
        if self.may_equalise:
            rival = new_tree(True).grow()
            if rival.gain > tree.gain + AS_USEFUL or (tree.spent - rival.spent > self.limit / 4).any():
                tree = rival
        self.cuts_, self.equalised_ = tree.cuts, tree.equalised
        return self._release(columns, sample, tree)

    def fit(self, sample: Sample) -> Self:
        self.fit_transform(sample)
        return self

    def transform(self, sample: Sample) -> pd.DataFrame:
        """Censor another cohort. Its targets only decide which cuts would leave a cell too small."""
        self.unseen_ = np.ones(len(sample.features), dtype=bool)
        columns = self.represent(sample.features)
        return self._release(columns, sample, self._trees(columns, sample)(self.equalised_).replay(self.cuts_))

    @abstractmethod
    def represent(self, features: pd.DataFrame) -> pd.DataFrame:
        """The method's columns for each student, before they are blurred into cells."""

    @abstractmethod
    def meanings(self) -> dict[str, str]:
        """What the columns that the method invents are made from."""

    @abstractmethod
    def _learn(self, sample: Sample) -> pd.DataFrame:
        """Fit the method, and return its columns for these students."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """What `_learn` learned, as JSON can hold it."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...

    def _guide(self, columns: pd.DataFrame, sample: Sample) -> np.ndarray:
        """What the cells should keep: by default, what the columns say about the targets."""
        chances = [score(columns, y.to_numpy(), sample.students, self.random_state) for _, y in sample.targets.items()]
        return np.column_stack(chances)

    def _groups(self, sample: Sample) -> dict[str, Groups]:
        k = self.smallest_group or self.k
        groups = {str(name): find_groups(values, sample.students, k) for name, values in sample.protected.items()}
        return {name: found for name, found in groups.items() if len(found.names) > 1}

    def _trees(self, columns: pd.DataFrame, sample: Sample) -> Callable[[bool], CellTree]:
        """Makes trees of one cell, equalised or not."""
        cohort = Cohort(sample.students, row_classes(sample.targets), row_classes(sample.shown), self._groups(sample))
        bounds = Bounds(self.k, self.limit, self.exposed_limit)
        return partial(CellTree, columns.to_numpy(float), self._guide(columns, sample), cohort, bounds)

    def _release(self, columns: pd.DataFrame, sample: Sample, tree: CellTree) -> pd.DataFrame:
        released = columns.groupby(tree.cells).transform("mean").astype(float).round(3)
        self.cells_ = row_classes(released)
        classes = row_classes(pd.DataFrame({"cell": self.cells_, "beside": tree.classes}))
        weights = student_weights(sample.students)
        self.ceilings_ = {
            name: Ceiling(
                float(exact_ceiling(classes, groups, weights).max()),
                float(ceiling_for_new_students(classes, groups, weights).max()),
            )
            for name, groups in tree.cohort.protected.items()
        }
        return released
