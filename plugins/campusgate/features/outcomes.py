"""Outcomes as 0 or 1. A missing value stays missing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from campusgate.errors import BadInput
from campusgate.warehouse.schema import NO, YES


def yes_or_no(values: pd.Series, positive: Sequence[str], place: str, advice: str) -> pd.Series:
    """1 for the `positive` values or, without any, for yes. `place` and `advice` are for errors."""
    words = values.astype("str").str.casefold()
    if not positive and not words.dropna().isin(YES + NO).all():
        raise BadInput(f"{place}: the values are not all yes or no. {advice}")
    found = among(words, positive or YES)
    if positive and not found.any() and words.notna().any():
        raise BadInput(f"{place}: no value is {' or '.join(map(repr, positive))}. Check the spelling.")
    return found.astype(float).where(words.notna())


def among(values: pd.Series, wanted: Sequence[str]) -> pd.Series:
    """Letter case does not count, 1.0 is 1, and in a column of yes and no each spelling of one is the same."""
    words, chosen = values.astype("str").str.casefold(), {value.strip().casefold() for value in wanted}
    known = pd.Series(words.dropna().unique(), dtype="str")
    if known.isin(YES + NO).all():
        chosen = chosen.union(*(spellings for spellings in (YES, NO) if chosen & set(spellings)))
    numbers = pd.to_numeric(pd.Series(list(chosen)), errors="coerce").dropna()
    return words.isin(known[known.isin(chosen) | pd.to_numeric(known, errors="coerce").isin(numbers)])


def above_class_median(values: pd.Series, classes: np.ndarray) -> pd.Series:
    """Kung and Yu's success. A value that equals the median is not above it."""
    return (values > values.groupby(classes).transform("median")).astype(float).where(values.notna())
