"""A release as sums over labelled rows, be it the candidate or one that the recipient holds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.matching import Matched, match
from campusgate.anonymity.differencing.means import numbers_of
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.config.model import fold
from campusgate.disclosure import Form
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.shared import prior_releases
from campusgate.gates.shared.aggregates import COUNTED, AggregatesEvidence, counted_rows
from campusgate.suppression.results import MOST_VALUES

CLASS = " class"
SUM_DEFAULTS = {"summed": "", "result": "", "sensitive": False, "exact": True, "lower": 0.0, "upper": np.inf}


@dataclass(frozen=True)
class TableSource:
    """The parts are those of `AggregatesEvidence`. The rows of `table` are its `labels`."""

    table: ReleasedTable
    numbers: pd.DataFrame
    cells: pd.DataFrame
    sums: pd.DataFrame
    predictors: pd.DataFrame | None = None
    banded: Collection[str] = ()  # the `numbers` that are only an end of each row's band

    @cached_property
    def has_several_rows(self) -> bool:
        """Whether any student is behind more than one row."""
        return not self.table.students.is_unique


def held_sources(context: ReleaseContext, new: ReleasedTable) -> tuple[list[TableSource], Matched]:
    """The recipient's releases that share a student with `new`, and how well their students could be traced.

    Raises `Incomparable` if one is gone, or is of a form that is not known.
    """
    priors = prior_releases.for_differencing(context)
    if not priors:
        return [], Matched()
    aggregates = {prior.id: _of_aggregates(prior) for prior in priors if prior.disclosure.form == Form.AGGREGATES}
    real_rows = prior_releases.released_tables([prior for prior in priors if prior.id not in aggregates])
    tables = [*real_rows, *(source.table for source in aggregates.values())]
    matched = match(prior_releases.prior_tables(context, tables), new)
    sources = []
    for table in matched.tables:
        if table.students.isin(new.students).any():
            sources.append(_traced(aggregates[table.id], table) if table.id in aggregates else _of_real_rows(table))
    return sources, matched


def _of_aggregates(prior: PriorRelease) -> TableSource:
    evidence = AggregatesEvidence.of(prior.candidate)
    table = counted_rows(prior.id, evidence.keys, evidence.labels, evidence.layout.outcomes)
    numbers = pd.DataFrame(index=table.rows.index) if evidence.numbers is None else evidence.numbers
    return TableSource(table, numbers, evidence.cells, evidence.sums, evidence.predictors)


def _traced(source: TableSource, traced: ReleasedTable) -> TableSource:
    return replace(source, table=replace(source.table, students=traced.students, keys=traced.keys))


def _of_real_rows(table: ReleasedTable) -> TableSource:
    """Real rows tell the size of each equivalence class, and how many in it have each result."""
    labels = pd.DataFrame({COUNTED: "yes", CLASS: pd.Series(table.groups).astype("str")})
    classes = labels.drop_duplicates()
    numbers = pd.DataFrame(index=labels.index)
    parts: list[tuple[pd.DataFrame, dict[str, str]]] = [(classes, {})]
    outcomes = []
    banded = []
    for name in table.outcomes:
        column = fold(name)
        numeric = pd.Series(numbers_of(table, name))
        if numeric.nunique() > 2:
            numbers[column] = numeric
            if pd.to_numeric(table.rows[name], errors="coerce").count() < numeric.count():
                banded.append(column)
            parts.append((classes, {"summed": column}))
        if table.rows[name].nunique() <= MOST_VALUES:
            places, spellings = table.labels(name)
            labels[column] = pd.Series(np.array(spellings)[places], dtype="str").where(table.rows[name].notna())
            parts.append((classes.merge(labels[[column]].dropna().drop_duplicates(), how="cross"), {"result": column}))
            outcomes.append(column)
    sums = [pd.DataFrame(SUM_DEFAULTS | {"analysis": "rows"} | own, index=cells.index) for cells, own in parts]
    return TableSource(
        table=replace(table, rows=labels, outcomes=outcomes, quasi_identifiers=[COUNTED, CLASS]),
        numbers=numbers,
        cells=pd.concat([cells for cells, _ in parts], ignore_index=True),
        sums=pd.concat(sums, ignore_index=True),
        banded=banded,
    )
