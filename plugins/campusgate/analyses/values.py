"""Reads a column as an analysis needs it: as numbers, as yes and no, or as labels."""

import numpy as np
import pandas as pd

from campusgate.errors import BadInput
from campusgate.leakage.groups import spelled_alike
from campusgate.learning.encoding import as_numbers
from campusgate.warehouse import sql
from campusgate.warehouse.schema import NO, YES


class Unestimable(BadInput):
    """The rows cannot support an analysis. The message says why, and holds no student's value."""


def column_of(rows: pd.DataFrame, name: str) -> pd.Series:
    """The column that an analysis calls `name`, whatever its case."""
    found = sql.find_column(name, rows)
    if found is None:
        raise Unestimable(f"there is no column {name!r}")
    return rows[found]


def as_indicator(column: pd.Series) -> pd.Series | None:
    """The column as 1 and 0, if every value is a yes or a no. A missing value stays missing."""
    codes, occurring = pd.factorize(column)
    meanings = []
    for value in occurring:
        spelled = str(value).strip().casefold()
        if spelled not in YES + NO:
            return None
        meanings.append(float(spelled in YES))
    return pd.Series(np.array([*meanings, np.nan])[codes], index=column.index, name=column.name)


def indicator(rows: pd.DataFrame, name: str) -> pd.Series:
    """A column that must be yes or no, as 1 and 0."""
    values = as_indicator(column_of(rows, name))
    if values is None:
        raise Unestimable(f"{name!r} has values other than yes and no")
    return values


def numbers(rows: pd.DataFrame, name: str) -> pd.Series:
    """A column that must be numbers. Yes and no count as 1 and 0."""
    column = column_of(rows, name)
    values = as_numbers(column)
    if values is None:
        values = as_indicator(column)
    if values is None:
        raise Unestimable(f"{name!r} has values that are not numbers")
    return values


def labels(column: pd.Series) -> pd.Series:
    """The column as text, with one spelling for each value. A missing value stays missing."""
    text = column.astype("str")
    if pd.api.types.is_float_dtype(column):
        text = text.str.removesuffix(".0")
    spellings = text.dropna().drop_duplicates()
    if spellings.str.strip().str.casefold().is_unique:
        return text.rename(None)
    return spelled_alike(text).set_axis(column.index)
