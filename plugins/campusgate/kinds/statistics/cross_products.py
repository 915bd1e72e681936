"""A model tells the sum of its response times each numeric predictor, to a reader who knows the predictors.

Two such sums, or one and a table's totals, can differ in just a few students. If a fee is the same within each field
but for one student's discount, the sum of fee times GPA, less each field's fee times its total, leaves that one's GPA.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from campusgate.analyses.models import ALIASED
from campusgate.anonymity.differencing.released_table import shared_key, subjects
from campusgate.anonymity.groups import distinct
from campusgate.kinds.statistics.cohort import DERIVED
from campusgate.kinds.statistics.source import TableSource
from campusgate.learning.encoding import row_classes

SAME_STUDENTS = 0.9  # of each of two models' rows, for their predictors to be laid side by side
MOSTLY_ONE = 0.9  # the leverage from which a combination is as good as one student's alone
ABSENT = -1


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

    @cache
    def counterparts(place: int, other: int) -> np.ndarray:
        """For each row of one source, a row of another that has the same subject, or ABSENT."""
        tables = [sources[place].table, sources[other].table]
        if place == other:
            return np.arange(len(tables[0].rows))
        own, theirs = subjects(tables, shared_key(tables))
        rows = np.full(max(own.max(), theirs.max()) + 1, ABSENT)
        rows[theirs] = np.arange(len(theirs))
        return np.asarray(rows[own])

    admitted: list[_Predictors] = []
    for model in models:
        rows = model.columns.index.to_numpy()
        parts = [model.columns.to_numpy()]
        for other in admitted:
            beside = other.columns.reindex(counterparts(model.place, other.place)[rows])
            if beside.iloc[:, 0].count() >= SAME_STUDENTS * max(len(rows), len(other.columns)):
                parts.append(beside.to_numpy())
        columns = np.hstack(parts)
        complete = ~np.isnan(columns).any(axis=1)
        rows = rows[complete]
        students = pd.factorize(sources[model.place].table.hashed_students[rows])[0]
        # A new model gives way to any table, and a new table to a model that the recipient holds.
        for grouping in (own for own in groupings if last in (model.place, own.place)):
            cells = np.append(grouping.cells, ABSENT)[counterparts(model.place, grouping.place)[rows]]
            if rests_on_few(columns[complete], students, k, _with_small_pooled(cells, students, k)):
                isolating |= model.sums if model.place == last else grouping.sums
        if model.place != last or not isolating[model.sums].any():
            admitted.append(model)
    return isolating


def rests_on_few(columns: np.ndarray, students: np.ndarray, k: int, cells: np.ndarray) -> bool:
    """Whether some combination of `columns` is constant within `cells` for all but fewer than k students.

    Such students' leverages add up to at least 1, so one of them has 1/(k - 1) or more. The others are those whose
    responses bear most on that one's fitted value. Without them all, the columns lose a dimension.
    """
    lengths = np.linalg.norm(columns, axis=0)
    vectors, spreads, _ = np.linalg.svd(_centred(columns / np.where(lengths, lengths, 1), cells), full_matrices=False)
    basis = vectors[:, spreads > ALIASED]
    leverage = np.bincount(students, (basis**2).sum(axis=1))
    total = leverage + np.bincount(students, 1 / np.bincount(cells)[cells])
    for student in np.flatnonzero((total * (k - 1) >= 1 - 1e-9) & (leverage * k**2 >= 1)):
        influence = np.bincount(students, ((basis @ basis[students == student].T) ** 2).sum(axis=1))
        others = ~np.isin(students, np.argsort(-influence)[: k - 1])
        rest = _centred(basis[others], cells[others])
        if leverage[student] > MOSTLY_ONE or np.linalg.eigvalsh(rest.T @ rest)[0] < 1e-6:
            return True
    return False


def _centred(columns: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return columns - pd.DataFrame(columns).groupby(cells).transform("mean").to_numpy()


def _with_small_pooled(cells: np.ndarray, students: np.ndarray, k: int) -> np.ndarray:
    """A reader has no total for a cell of fewer than k students, and at most one for all of them."""
    cells = cells - ABSENT
    return np.where(distinct(cells, students)[cells] < k, 0, cells)


def _models(place: int, source: TableSource) -> Iterator[_Predictors]:
    """Each model that is shown. Those of an analysis's groups also add up to sums over all its students."""
    if source.predictors is None:
        return
    analyses = source.predictors.columns.str.split(DERIVED, n=2, regex=False).str[:2].str.join(DERIVED)
    for fitted in analyses.unique():
        columns = source.predictors.loc[:, analyses == fitted]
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
