"""What the targets say about passing, and the groups that a reader can name in a features file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import Outcome, outcome_of
from campusgate.anonymity.outcomes import OutcomeReading, Result
from campusgate.features import engagement
from campusgate.features.outcomes import among
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.named_groups import Grouping, groupings_by
from campusgate.gates.shared.outcome_readings import read_column, read_columns
from campusgate.kinds.features.options import FeaturesOptions, Target
from campusgate.warehouse import sql
from campusgate.warehouse.schema import YES

DECIMALS = 3  # of a cell's mean


def read_targets(context: ReleaseContext) -> dict[str, OutcomeReading]:
    """A reading of 0 and 1 for each target of a features release."""
    with context.connect() as connection:
        return {
            target.column: _as_target(target, read_column(context, connection, target.column, pd.Series(dtype="str")))
            for target in context.options(FeaturesOptions).target
        }


def target_outcomes(targets: pd.DataFrame, readings: Mapping[str, OutcomeReading]) -> list[Outcome]:
    """The targets as outcomes. Where neither value is known to be the bad one, either may be."""
    return [
        outcome_of(values, readings[str(name)], declared=True, must_vary=not readings[str(name)].adverse_share)
        for name, values in targets.items()
    ]


def _as_target(target: Target, source: OutcomeReading) -> OutcomeReading:
    """A target's value is adverse if every result that it stands for is."""
    counts = pd.Series(source.counts, dtype=float)
    labels = pd.Series(counts.index, index=counts.index, dtype="str")
    if target.above or counts.empty:
        return OutcomeReading(target.column, {}, {"0": False, "1": False})
    if target.at_least is None:
        ones = among(labels, target.positive or YES)
    else:
        ones = pd.to_numeric(labels, errors="coerce") >= target.at_least
    sides = {"0": counts[~ones], "1": counts[ones]}
    adverse = {
        side: {source.result(label) for label in held.index} - {Result.EMPTY} == {Result.ADVERSE}
        for side, held in sides.items()
    }
    # A mark that most students reach is the spec's own pass mark.
    if target.at_least is not None and source.pass_mark and sides["0"].sum() < sides["1"].sum():
        adverse["0"] = True
    return OutcomeReading(target.column, {side: int(held.sum()) for side, held in sides.items()}, adverse)


def of_features(context: ReleaseContext, rows: pd.DataFrame, uncensored: pd.DataFrame) -> Iterator[Grouping]:
    """Every grouping of a features file, whose `uncensored` features have the same index.

    Attributes name groups, and so do features from the college's records wherever they leave as they are. Activity
    and a model's predictions name only the cells of `telling_cells`, since they are meant to tell who may fail.
    """
    options = context.options(FeaturesOptions)
    attributes = [str(name) for name in rows if sql.find_column(str(name), options.attributes)]
    recorded = [
        str(name)
        for name in rows.columns.drop([*attributes, *options.outcome_columns])
        if (name in uncensored or _is_indicator(str(name))) and (options.table or not engagement.is_feature_name(name))
    ]
    readings = read_columns(context, rows[[*attributes, *(name for name in recorded if name in uncensored)]])
    outcomes = [outcome_of(rows[name], reading, declared=False) for name, reading in readings.items()]
    readings |= read_targets(context)
    outcomes += target_outcomes(rows[options.outcome_columns], readings)
    if options.method == "none":
        yield from groupings_by(rows[[*attributes, *recorded]], outcomes, readings)
    else:
        yield from groupings_by(rows[attributes], outcomes, readings)
        for name in recorded:
            exact = _is_exact(rows[name], uncensored.get(name))
            for grouping in groupings_by(rows[[*attributes, name]], outcomes, readings) if exact.any() else ():
                if name in grouping.columns:
                    yield replace(grouping, named=exact)
    yield from telling_cells(rows, {name: readings[name] for name in options.outcome_columns})


def telling_cells(rows: pd.DataFrame, targets: Mapping[str, OutcomeReading]) -> Iterator[Grouping]:
    """The rows that are alike in all but their `targets`, where none of them passed.

    A classmate can see who has never logged on, and so can find that student's cell.
    """
    for grouping in groupings_by(rows, target_outcomes(rows[list(targets)], targets), targets):
        if grouping.exposed.any():
            yield replace(grouping, named=grouping.exposed)


def _is_indicator(name: str) -> bool:
    """As `programme = Nursing` is, which the method `selection` can send."""
    return " = " in name or name.endswith(" is missing")


def _is_exact(means: pd.Series, own: pd.Series | None) -> np.ndarray:
    """The rows whose cell's mean is a value that all of them have, and that most of its holders are shown with."""
    if own is None:
        return (means == 1).to_numpy()
    values = pd.to_numeric(own, errors="coerce").astype(float).round(DECIMALS)
    same = values == means
    exact = same.groupby(means, dropna=False).transform("all") & (same.groupby(values).transform("mean") > 0.5)
    return exact.to_numpy(dtype=bool)
