"""A mean tells its group's total, from which a reader can take the numbers in a later table's rows."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.released_table import ReleasedTable, paired_rows, shared_key, subjects
from campusgate.anonymity.differencing.subtraction import Results
from campusgate.anonymity.outcomes import span_of
from campusgate.config.model import fold

SAME_ORDER = 0.8  # the rank correlation from which two columns are one. A column and its two halves have 0.87.


def averaged_numbers(old: ReleasedTable, new: ReleasedTable) -> Iterator[Results]:
    """The rows of both tables, for each column that `old` averages and `new` has, under any name or in bands."""
    if not old.averaged:
        return
    before, after = paired_rows(*subjects([old, new], shared_key([old, new])))
    for own_name in new.rows:
        own = numbers_of(new, own_name)
        for name, numbers in old.averaged.items():
            pairs = pd.DataFrame({"old": numbers[before], "new": own[after]}).dropna()
            if len(pairs) and (fold(name) == fold(own_name) or _rise_together(pairs)):
                both = np.append(numbers, own)
                has_number = ~np.isnan(both)
                # Only exact numbers show a correction.
                is_exact = (pairs["old"] == pairs["new"]).mean() > 0.5
                values = pd.factorize(both)[0] + 1 if is_exact else has_number.astype(int)
                yield Results(values, has_number, adverse=np.zeros(len(both), dtype=bool))


def numbers_of(table: ReleasedTable, name: str) -> np.ndarray:
    """Each row's number, or an end of its band, or NaN."""
    places, labels = table.labels(name)
    ends = [next(filter(math.isfinite, span_of(label) or ()), np.nan) for label in labels]
    return pd.to_numeric(pd.Series(labels), errors="coerce").fillna(pd.Series(ends)).to_numpy(float)[places]


def _rise_together(pairs: pd.DataFrame) -> bool:
    return bool(abs(pairs.rank().corr().to_numpy()[0, 1]) >= SAME_ORDER)
