"""What every censoring method shares: it makes a few columns, and releases their means over cells of k students."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from campusgate.censoring.cells import Bounds, CellTree, Cohort
from campusgate.censoring.usefulness import score
from campusgate.leakage.ceiling import ceiling_for_new_students, exact_ceiling
from campusgate.leakage.groups import Groups, find_groups
from campusgate.leakage.small_groups import SmallGroupTests
from campusgate.learning.encoding import row_classes, typed
from campusgate.learning.students import student_numbers, student_weights

# Cells that do not read the protected attributes are preferred when they lose no more than this, and leak little more.
AS_USEFUL = 0.005
# Times the gate's significance levels for small groups, so that the gate's own shuffles do not overturn the censor's.
CAUTION = 2


@dataclass(frozen=True)
class Sample:
    """A cohort's tables, which share one index."""

    features: pd.DataFrame
    targets: pd.DataFrame  # 0 or 1
    protected: pd.DataFrame
    students: np.ndarray
    open_values: pd.DataFrame  # columns that will leave as they are, beside the targets

    @classmethod
    def of(
        cls,
        features: pd.DataFrame,
        targets: pd.DataFrame | pd.Series,
        protected: pd.DataFrame | pd.Series,
        students: ArrayLike | None = None,
        open_values: pd.DataFrame | None = None,
    ) -> Self:
        numbers = np.arange(len(features)) if students is None else student_numbers(students)
        return cls(
            features,
            pd.DataFrame(targets),
            pd.DataFrame(protected),
            numbers,
            features[[]] if open_values is None else open_values,
        )


@dataclass(frozen=True)
class Ceiling:
    """Advantages that no attacker beats with the file alone, outcomes included. They leave out `small_groups`."""

    exact: float
    for_new_students: float
    small_groups: tuple[str, ...] = ()  # which stand out no more than students drawn at random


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
    # Rows will leave beside ids or lasting codes. Equalised cells, linked to raw values, would tell the attribute.
    linkable: bool = False
    random_state: int = 0

    def fit_transform(self, sample: Sample) -> pd.DataFrame:
        self.features_ = list(sample.features)
        self.unseen_ = np.ones(len(sample.features), dtype=bool)
        columns = self._learn(sample)
        guide = self._guide(columns, sample)
        tree = self._tree(columns, guide, sample, CellTree.grow, equalised=False)
        if self.may_equalise and not self.linkable:
            rival = self._tree(columns, guide, sample, CellTree.grow, equalised=True)
            if rival.gain > tree.gain + AS_USEFUL or (tree.spent - rival.spent > self.limit / 4).any():
                tree = rival
        self.cuts_ = tree.cuts
        self.equalised_ = tree.equalised
        return self._release(columns, sample, tree)

    def fit(self, sample: Sample) -> Self:
        self.fit_transform(sample)
        return self

    def transform(self, sample: Sample) -> pd.DataFrame:
        """Censor another cohort. Its targets only decide which cuts would leave a cell too small."""
        self.unseen_ = np.ones(len(sample.features), dtype=bool)
        columns = self.represent(sample.features)
        guide = self._guide(columns, sample)
        tree = self._tree(columns, guide, sample, lambda new: new.replay(self.cuts_), self.equalised_)
        return self._release(columns, sample, tree)

    @abstractmethod
    def represent(self, features: pd.DataFrame) -> pd.DataFrame:
        """The method's columns for each student, before they are microaggregated into cells."""

    @abstractmethod
    def meanings(self, plain_names: Mapping[str, str]) -> dict[str, str]:
        """What the columns that the method invents are made from, with any feature called by its `plain_names`."""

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

    def _cut_along(self, columns: pd.DataFrame) -> pd.DataFrame:
        """The columns in which cells may be cut: by default, all."""
        return columns

    def _groups(self, sample: Sample) -> dict[str, Groups]:
        k = self.smallest_group or self.k
        groups = {str(name): find_groups(values, sample.students, k) for name, values in sample.protected.items()}
        return {name: found for name, found in groups.items() if len(found.names) > 1}

    def _tree(
        self,
        columns: pd.DataFrame,
        guide: np.ndarray,
        sample: Sample,
        cut: Callable[[CellTree], CellTree],
        equalised: bool,
    ) -> CellTree:
        """The cells that `cut` makes.

        If they give a small group away, they are cut again with that group held to the ceiling.
        """
        protected = self._groups(sample)
        nobody = {name: np.zeros(len(groups.names), dtype=bool) for name, groups in protected.items()}
        cohort = Cohort(
            sample.students, row_classes(sample.targets), row_classes(sample.open_values), protected, nobody
        )
        bounds = Bounds(self.k, self.limit, self.exposed_limit)
        cut_along = self._cut_along(columns).to_numpy(float)
        while True:
            tree = cut(CellTree(cut_along, guide, cohort, bounds, equalised, self.random_state))
            found = self._standing_out(_cell_means(columns, tree), sample, protected)
            if all(cohort.held(name)[found[name]].all() for name in protected):
                return tree
            cohort = replace(cohort, standing_out={name: found[name] | cohort.standing_out[name] for name in protected})

    def _standing_out(
        self, released: pd.DataFrame, sample: Sample, protected: dict[str, Groups]
    ) -> dict[str, np.ndarray]:
        """For each attribute, the small groups that the file would give away."""
        others = typed(pd.concat([released, sample.open_values], axis=1, ignore_index=True))
        found = {}
        for name, groups in protected.items():
            tests = SmallGroupTests(others, typed(sample.targets), groups, sample.students, self.random_state)
            found[name] = tests.standing_out.either(CAUTION)
        return found

    def _release(self, columns: pd.DataFrame, sample: Sample, tree: CellTree) -> pd.DataFrame:
        released = _cell_means(columns, tree)
        self.cells_ = row_classes(released)
        classes = row_classes(pd.DataFrame({"cell": self.cells_, "beside": tree.classes}))
        weights = student_weights(sample.students)
        self.ceilings_ = {
            name: Ceiling(
                float(exact_ceiling(classes, groups, weights)[tree.held[name]].max()),
                float(ceiling_for_new_students(classes, groups, weights)[tree.held[name]].max()),
                tuple(groups.named(~tree.cohort.held(name))),
            )
            for name, groups in tree.cohort.protected.items()
        }
        return released


def _cell_means(columns: pd.DataFrame, tree: CellTree) -> pd.DataFrame:
    """Each row's means over those of its cell who share its open values.

    Means over the whole cell would shrink every gap between the groups that the file names. The cells were cut so that
    k students share each such part, and the ceilings count those parts already, so this sets nobody further apart.
    """
    return columns.groupby([tree.cells, tree.cohort.open_classes]).transform("mean").astype(float).round(3)
