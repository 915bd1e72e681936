"""Recoding as an estimator, for use on a data frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import Outcome, outcome_of
from campusgate.anonymity.outcomes import reading_of
from campusgate.anonymity.recoding.faithful import FaithfulSearch
from campusgate.anonymity.recoding.hierarchy_builders import choose_builder, hierarchy_from
from campusgate.anonymity.recoding.lattice import Lattice
from campusgate.anonymity.recoding.privacy_model import Demands
from campusgate.config.hierarchy import Hierarchy
from campusgate.errors import BadInput, Refused


@dataclass(kw_only=True)
class Recoder:
    """What it returns has the quasi-identifiers and the sensitive columns, and the index of the rows that are kept."""

    quasi_identifiers: Sequence[str]
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)  # built where absent
    sensitive: Sequence[str] = ()
    equity: Sequence[str] = ()
    exact: Sequence[str] = ()  # the quasi-identifiers that are never generalised
    person: str | None = None
    linked: bool = False
    demands: Demands = field(default_factory=Demands)
    recoding: Literal["global", "local"] = "global"

    def fit(self, table: pd.DataFrame) -> Self:
        """Search for the recoding of `table` that loses least. Raises `Refused` if none meets the demands."""
        self.builders_ = {
            name: choose_builder(name, table[name].astype("str"))
            for name in self.quasi_identifiers
            if name not in self.hierarchies
        }
        self.lattice_ = self._lattice(table)
        found = FaithfulSearch(self.lattice_).best(local=self.recoding == "local")
        if found is None:
            raise Refused("No recoding meets the demands: there are too few students, or too few sensitive values.")
        self.recoding_ = found
        self.loss_ = found.loss
        return self

    def fit_transform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Fit to `table`, and return its rows generalised, without those that are suppressed."""
        self.fit(table)
        return self._rows(table, self.lattice_, self.recoding_.levels, self.recoding_.kept)

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Other rows at the fitted levels, without those whose class is unsafe, however many that is."""
        if self.recoding_.node is None:
            raise BadInput("A local recoding belongs to the rows that it was fitted on. Use `fit_transform`.")
        lattice = self._lattice(table)
        found = FaithfulSearch(lattice).at(self.recoding_.node)
        return self._rows(table, lattice, found.levels, found.kept)

    def _lattice(self, table: pd.DataFrame) -> Lattice:
        text = table[list(self.quasi_identifiers)].astype("str")
        hierarchies = {
            name: covering(self.hierarchies[name], text[name], self.demands.k)
            if name in self.hierarchies
            else hierarchy_from(self.builders_[name], text[name].dropna().unique())
            for name in self.quasi_identifiers
        }
        return Lattice(
            text,
            hierarchies,
            self.demands,
            sensitive=table[list(self.sensitive)],
            equity=table[list(self.equity)],
            students=table[self.person] if self.person else None,
            linked=self.linked,
            outcomes=self._outcomes(table),
            equity_columns=self.equity,
            exact=self.exact,
        )

    def _outcomes(self, table: pd.DataFrame) -> dict[str, Outcome]:
        outcomes = {}
        for name in [*self.quasi_identifiers, *self.sensitive]:
            reading = reading_of(name, table[name])
            if name in self.sensitive or reading.is_outcome:
                outcomes[name] = outcome_of(table[name], reading, declared=name in self.sensitive)
        return outcomes

    def _rows(self, table: pd.DataFrame, lattice: Lattice, levels: np.ndarray, kept: np.ndarray) -> pd.DataFrame:
        return pd.concat([lattice.labels(levels).set_axis(table.index), table[list(self.sensitive)]], axis=1)[kept]


def covering(hierarchy: Hierarchy, column: pd.Series, k: int, students: pd.Series | None = None) -> Hierarchy:
    """A user's hierarchy, checked against a column. Unless it has a line for them, missing values join only the top."""
    if lacking := [value for value in column.dropna().unique() if value not in hierarchy]:
        holders = (column.index.to_series() if students is None else students).groupby(column).nunique()
        common = [repr(value) for value in lacking if holders[value] >= k]
        named = f", such as {', '.join(common[:5])}" if common else f", each held by fewer than {k} students"
        raise BadInput(
            f"The hierarchy for {column.name} has no line for {len(lacking):,} of the column's values{named}. "
            "Add them, or leave the hierarchy out to have one built."
        )
    *lower, top = next(iter(hierarchy.values()))
    return {None: (*(None for _ in lower), top), **hierarchy}
