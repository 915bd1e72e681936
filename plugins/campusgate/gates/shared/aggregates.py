"""What every release of aggregates leaves behind, and how releases of real rows are compared with it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel

from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.gates.evidence import Evidence
from campusgate.suppression.results import MOST_VALUES
from campusgate.warehouse.student_ids import comparable_ids

AGGREGATES_FORMAT = 1
# Column names are stripped, so none of a release can be this one. Every counted row and every cell has the label.
COUNTED = " counted"
# Joins a column's name to what was made of it, as in `field | level 1`.
DERIVED = " | "


class AggregatesLayout(BaseModel):
    """What the columns of the counted rows are."""

    format: int = AGGREGATES_FORMAT
    outcomes: list[str]  # those that hold results, which a reader does not know of a student


@dataclass(kw_only=True)
class AggregatesEvidence(Evidence):
    """The rows that were counted, and each sum over them that the figures tell or must keep unknown.

    `cells` and `sums` have a row for each sum, and the other frames have one for each counted row. A cell
    holds the rows that have all of its labels, and is empty in the columns that it does not divide by. So a rate's
    numerator is the cell with one more label, `passed` = `1`.

    `sums` has these columns:

    - `analysis`: the table or model that the sum belongs to;
    - `summed`: the column of `numbers` that is added up, or "" where students are counted;
    - `result`: for a rate's numerator or its complement, the column of `labels` that holds the result, or else "";
    - `sensitive`: whether it must stay unknown;
    - `exact`: whether the recipient has it, and if not, `lower` and `upper`: what they know of it all the same.
    """

    layout: AggregatesLayout
    keys: pd.DataFrame  # student_id, and term and course where a row has them
    labels: pd.DataFrame
    numbers: pd.DataFrame | None
    predictors: pd.DataFrame | None  # a column for each numeric term of each model, in the rows that were fitted
    cells: pd.DataFrame
    sums: pd.DataFrame

    @classmethod
    def paths(cls) -> list[str]:
        """Every file, for a `Disclosure`'s `read_later`."""
        return [cls.path(name) for name in ("layout", "keys", "labels", "numbers", "predictors", "cells", "sums")]


def counted_rows(id: str, keys: pd.DataFrame, labels: pd.DataFrame, outcomes: list[str]) -> ReleasedTable:
    """The rows that a release of aggregates counts. None of them leaves, so no other table can be joined to them."""
    return ReleasedTable(
        id=id,
        rows=labels,
        keys=keys,
        students=comparable_ids(keys["student_id"]),
        codes=f"{id} " + pd.Series(range(len(keys))).astype("str"),
        outcomes=outcomes,
        quasi_identifiers=[name for name in labels if name not in outcomes],
        classes_are_known=False,
        has_rows=False,
    )


def predictors_by_analysis(predictors: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """Each analysis's numeric columns, under the name of the labels that say which of its models a row is in."""
    if predictors is None:
        return {}
    fitted = predictors.columns.str.split(DERIVED, n=2, regex=False).str[:2].str.join(DERIVED)
    return {name: predictors.loc[:, fitted == name] for name in fitted.unique()}


def shown_tables(id: str, evidence: AggregatesEvidence, most_values: float = MOST_VALUES) -> list[ReleasedTable]:
    """A table for each way in which the release divides its students, with the rows of the cells that it shows.

    A row has a result only if its cell's rate or mean is shown. A margin is left out if the cells that it adds up are
    all shown, since it then tells nothing more. A column of over `most_values` values is `averaged`, and no outcome.
    """
    # A rounded count is compared as if it were exact.
    sums = evidence.sums
    is_rounded = (sums["result"] == "") & np.isfinite(sums["upper"])
    return _tables(id, evidence, evidence.cells[sums["exact"] | is_rounded], most_values)


def bounded_tables(id: str, evidence: AggregatesEvidence) -> list[ReleasedTable]:
    """The same for the rates that are given as bounds. A bound that leaves room settles nothing, and is left out."""
    sums = evidence.sums
    bounded = evidence.cells[(sums["result"] != "") & np.isfinite(sums["upper"]) & ~sums["exact"]]
    reached = []
    for _, alike in bounded.groupby([bounded[name].notna() for name in bounded]):
        cells = alike.dropna(axis=1)
        counts = evidence.labels.value_counts(list(cells)).reindex(pd.MultiIndex.from_frame(cells), fill_value=0)
        reached += list(cells.index[counts.to_numpy() >= sums["upper"][cells.index]])
    if not reached:
        return []
    return [replace(table, is_bounded=True) for table in _tables(id, evidence, bounded.loc[reached], MOST_VALUES)]


def _tables(id: str, evidence: AggregatesEvidence, cells: pd.DataFrame, most_values: float) -> list[ReleasedTable]:
    whole = counted_rows(id, evidence.keys, evidence.labels, evidence.layout.outcomes)
    told = _told_by_grouping(evidence, cells, list(whole.quasi_identifiers))
    numbers = pd.DataFrame() if evidence.numbers is None else evidence.numbers
    many_valued = [name for name in numbers if numbers[name].nunique() > most_values]
    models = predictors_by_analysis(evidence.predictors)
    tables = []
    for grouping, (counted, results) in told.items():
        finer = (other for columns, other in told.items() if set(columns) > set(grouping))
        if not counted.any() or any(_tells_as_much(other, (counted, results)) for other in finer):
            continue
        named = [name for name in grouping if name != COUNTED]
        averaged = {name: results[name].to_numpy(float) for name in results if name in many_valued}
        outcomes = results.drop(columns=list(averaged)).astype("str")
        rows = whole.rows[named or [COUNTED]].join(outcomes)
        table = replace(whole, rows=rows, outcomes=list(outcomes), quasi_identifiers=named, averaged=averaged)
        for fitted in models.keys() & set(named):
            own = models.pop(fitted).fillna(0)
            table = replace(table, predictors={str(term): column.to_numpy() for term, column in own.items()})
        tables.append(table.only(counted))
    return tables


Told = tuple[np.ndarray, pd.DataFrame]  # the rows that a shown figure counts, and the results that it tells of them


def _told_by_grouping(
    evidence: AggregatesEvidence, cells: pd.DataFrame, known: list[str]
) -> dict[tuple[str, ...], Told]:
    sums = evidence.sums
    labels = evidence.labels
    found = {}
    for _, alike in cells.groupby([cells[name].notna() for name in known]):
        grouping = [name for name in known if alike[name].notna().all()]
        results = {}
        for name in evidence.layout.outcomes:
            if len(telling := alike[alike[name].notna()]):
                results[name] = labels[name].where(_within(labels, telling, grouping))
        for name, values in ({} if evidence.numbers is None else evidence.numbers).items():
            telling = alike[sums["summed"][alike.index] == name]
            if len(telling) and name not in [*grouping, *results]:
                results[name] = values.where(_within(labels, telling, grouping))
        found[tuple(grouping)] = (_within(labels, alike, grouping), pd.DataFrame(results, index=labels.index))
    return found


def _within(labels: pd.DataFrame, cells: pd.DataFrame, grouping: list[str]) -> np.ndarray:
    return np.asarray(pd.MultiIndex.from_frame(labels[grouping]).isin(pd.MultiIndex.from_frame(cells[grouping])))


def _tells_as_much(finer: Told, margin: Told) -> bool:
    if (margin[0] & ~finer[0]).any():
        return False
    return not (margin[1].notna() & finer[1].reindex(columns=margin[1].columns).isna()).any(axis=None)
