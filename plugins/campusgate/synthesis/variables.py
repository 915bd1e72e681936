"""Cuts a column into levels, from its common values alone."""

import numpy as np
import pandas as pd

from campusgate.synthesis.domain_selection import student_values
from campusgate.synthesis.schema import MISSING, POOLED, Variable, numbers

MAX_LEVELS = 200
BANDS = 14
ROUNDED = "\x1f"  # marks a number that was rounded, so that near neighbours can be common together
STRAY_SHARE = 0.02  # of all amounts' weight, below which an outlying one may have been named by chance
STRAY_GAP = 3  # times the usual distance between neighbouring amounts
CODE_DIGITS = 5  # whole numbers of one width, this long or longer, are codes


def held_values(students: pd.Series, column: pd.Series) -> pd.DataFrame:
    """Each value, and each number of more than two digits again, rounded to two."""
    column = column.astype("str").fillna(MISSING)
    distinct = pd.Series(column.unique(), dtype="str")
    rounded = pd.Series(_rounded(distinct).to_numpy(), index=distinct).dropna()
    again = column.isin(rounded.index)
    return pd.concat([student_values(students, column), student_values(students[again], column[again].map(rounded))])


def variable_from(name: str, common: pd.Series, codes: bool = False) -> Variable:
    """`common` is what domain selection kept of `held_values`. With `codes`, numbers are names and not amounts."""
    values = pd.Series(common.index, dtype="str")
    is_rounded = values.str.startswith(ROUNDED).to_numpy()
    exact = common[~is_rounded]
    if not codes and _are_amounts(values[~is_rounded], exact):
        coarse = common[_rounded(values).isna().to_numpy()].rename(lambda value: value.removeprefix(ROUNDED))
        chosen = exact if exact.sum() >= 0.9 * coarse.sum() else coarse.groupby(level=0).sum()
        amounts = numbers(pd.Series(chosen.index, dtype="str")).set_axis(chosen.index).dropna().sort_values()
        if len(amounts) > 2:
            return _banded(name, chosen[amounts.index], chosen.drop(amounts.index))
    kept = exact.nlargest(MAX_LEVELS).sort_index() if len(exact) else pd.Series({POOLED: 1.0})
    return _with_levels(Variable(name=name, labels=[], values=[], levels=[], weights=[]), kept)


def without_strays(variable: Variable) -> Variable:
    """A numeric variable without the rare amounts that lie far out at either end.

    Noise can name one age of 55 beside 18 to 24. No tail would then be looked for below it, and every age between
    would become 24 or 55. This reads only what domain selection gave, so it costs no privacy.
    """
    weights = pd.Series(variable.weights, index=variable.values)
    amounts = numbers(pd.Series(variable.values, dtype="str")).set_axis(weights.index).dropna().sort_values()
    is_solid = (weights[amounts.index] >= STRAY_SHARE * weights[amounts.index].sum()).to_numpy()
    gaps = np.diff(amounts)
    runs = np.append(0, np.cumsum(gaps > STRAY_GAP * np.median(gaps)))
    # Many rare amounts in a row are a spread of their own, and no strays.
    anchored = runs[is_solid | (np.bincount(runs)[runs] > 2)]
    if not len(anchored):
        return variable
    kept = amounts.index[(runs >= anchored.min()) & (runs <= anchored.max())]
    if len(kept) == len(amounts) or len(kept) <= 2:
        return variable
    return _banded(variable.name, weights[kept], weights.drop(amounts.index))


def is_unlisted(variable: Variable, column: pd.Series) -> np.ndarray:
    """For each value in `column`, whether the variable has no level for it but the fallback."""
    return variable.model_copy(update={"fallback": -1}).encode(column) < 0


def with_pool(variable: Variable) -> Variable:
    """The variable with a level for all rare values, which would otherwise pass as its commonest one."""
    if POOLED not in variable.values:
        variable = _with_levels(variable, pd.Series({POOLED: 1.0}))
    return variable.model_copy(update={"fallback": variable.labels.index(POOLED)})


def _rounded(values: pd.Series) -> pd.Series:
    """Missing where a value is no number, or has two digits at most."""
    exact = numbers(values)
    short = exact.map(lambda number: float(f"{number:.2g}"), na_action="ignore")
    spelled = short.map(lambda number: ROUNDED + np.format_float_positional(number, trim="-"), na_action="ignore")
    return spelled.where(short != exact)


def _are_amounts(values: pd.Series, weights: pd.Series) -> bool:
    widths = values[values.str.fullmatch(r"\d+")].str.len()
    one_long_width = len(widths) > 2 and widths.nunique() == 1 and widths.iloc[0] >= CODE_DIGITS
    words = (numbers(values).isna() & (values != MISSING)).to_numpy()
    return not one_long_width and weights[words].sum() <= 0.3 * weights.sum()


def _banded(name: str, amounts: pd.Series, words: pd.Series) -> Variable:
    bands = np.arange(len(amounts))
    if len(amounts) > BANDS:
        middle = (amounts.cumsum() - amounts / 2) / amounts.sum()
        bands = pd.factorize((middle * BANDS).astype(int))[0]
    spans = [amounts.index[bands == band] for band in range(bands[-1] + 1)]
    labels = [span[0] if len(span) == 1 else f"{span[0]} to {span[-1]}" for span in spans]
    banded = Variable(
        name=name, labels=labels, values=list(amounts.index), levels=list(bands), weights=list(amounts), numeric=True
    )
    return _with_levels(banded, words)


def _with_levels(variable: Variable, weights: pd.Series) -> Variable:
    """A level more for each of these values."""
    first = len(variable.labels)
    longer = variable.model_copy(
        update={
            "labels": [*variable.labels, *(value or "(missing)" for value in weights.index)],
            "values": [*variable.values, *weights.index],
            "levels": [*variable.levels, *range(first, first + len(weights))],
            "weights": [*variable.weights, *weights.tolist()],
        }
    )
    return longer.model_copy(update={"fallback": int(np.bincount(longer.levels, longer.weights).argmax())})
