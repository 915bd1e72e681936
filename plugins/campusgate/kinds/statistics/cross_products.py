"""Finds the figures that, beside a model's sums of its response times each predictor, would leave a few students."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.combinations import ABSENT, counterparts, rests_on_few, with_small_pooled
from campusgate.gates.shared.aggregates import predictors_by_analysis
from campusgate.kinds.statistics.source import TableSource
from campusgate.learning.encoding import row_classes

SAME_STUDENTS = 0.9  # of each of two models' rows, for their predictors to be laid side by side


@dataclass(frozen=True)
class _Predictors:
    """One model's numeric columns, under the numbers of its rows."""

    place: int  # of its source
    columns: pd.DataFrame
    sums: np.ndarray  # marks those of its source that the model tells


@dataclass(frozen=True)
class _Grouping:
    """Cells in which a source tells the total of some result."""

    place: int  # of its source
    cells: np.ndarray  # of each row
    sums: np.ndarray


def isolating_sums(sources: Sequence[TableSource], k: int) -> np.ndarray:
    """Marks the sums of the last source that, with some model's cross-products, would leave fewer than k students.

    Responses are not told apart, since one result can stand for another.
    """
    last = len(sources) - 1
    isolating = np.zeros(len(sources[last].sums), dtype=bool)
    models = [model for place, source in enumerate(sources) for model in _models(place, source)]
    if not models:
        return isolating
    groupings = [grouping for place, source in enumerate(sources) for grouping in _groupings(place, source)]

    lined_up = cache(lambda place, other: counterparts(sources[place].table, sources[other].table))
    admitted: list[_Predictors] = []
    for model in models:
        rows = model.columns.index.to_numpy()
        parts = [model.columns.to_numpy()]
        for other in admitted:
            beside = other.columns.reindex(lined_up(model.place, other.place)[rows])
            if beside.iloc[:, 0].count() >= SAME_STUDENTS * max(len(rows), len(other.columns)):
                parts.append(beside.to_numpy())
        columns = np.hstack(parts)
        complete = ~np.isnan(columns).any(axis=1)
        rows = rows[complete]
        students = pd.factorize(sources[model.place].table.hashed_students[rows])[0]
        # A new model gives way to any table, and a new table to a model that the recipient holds.
        for grouping in (own for own in groupings if last in (model.place, own.place)):
            cells = np.append(grouping.cells, ABSENT)[lined_up(model.place, grouping.place)[rows]]
            if rests_on_few(columns[complete], students, k, with_small_pooled(cells, students, k)):
                isolating |= model.sums if model.place == last else grouping.sums
        if model.place != last or not isolating[model.sums].any():
            admitted.append(model)
    return isolating


def _models(place: int, source: TableSource) -> Iterator[_Predictors]:
    """Each model that is shown. Those of an analysis's groups also add up to sums over all its students."""
    for fitted, columns in predictors_by_analysis(source.predictors).items():
        groups = source.cells.loc[source.sums["exact"], fitted].dropna().unique().tolist()
        for chosen in [*([group] for group in groups), *([groups] if len(groups) > 1 else [])]:
            own = columns[source.table.rows[fitted].isin(chosen)].fillna(0)
            yield _Predictors(place, own, source.cells[fitted].isin(chosen).to_numpy())


def _groupings(place: int, source: TableSource) -> Iterator[_Grouping]:
    is_named = source.cells.notna()
    outcomes = list(source.table.outcomes)
    telling = source.sums["exact"] & ((source.sums["summed"] != "") | is_named[outcomes].any(axis=1))
    patterns = is_named[telling].drop(columns=outcomes)
    for _, alike in patterns.groupby(list(patterns)):
        cells = row_classes(source.table.rows[alike.columns[alike.iloc[0]]])
        yield _Grouping(place, cells, source.sums.index.isin(alike.index))
