"""Extends a numeric variable past its common values, into a tail in which no single value is common.

Under differential privacy a value is named only if many students hold it. No age over 26 may be that common, though
a tenth of the students are older. So students are also counted in stretches such as 31 to 33, which follow from the
named values alone. Values run up to the start of the furthest stretch that students clearly reach, and so stay within
the real range. Whoever lies beyond counts there.
"""

from itertools import takewhile

import numpy as np
import pandas as pd

from campusgate.synthesis.schema import Variable, numbers

# How far each stretch begins beyond the common values, in multiples of their range.
REACHES = np.array([0, 0.1, 0.25, 0.4, 0.6, 0.85, 1.2, 1.7, 2.4, 3.3, 4.4, 5.8, 8, 16, 32])
CELLS = 2 * len(REACHES)  # the stretches below the common values, and then those above
MOST_BANDS = 3  # in each tail
MOST_VALUES = 20  # in a stretch
CLEAR = 4  # deviations of the noise, by which a count must pass FEW to show that students reach a stretch
FEW = 2


def stretches_held(variable: Variable, students: pd.Series, column: pd.Series) -> pd.DataFrame:
    """Rows of `student_id` and `cell`: the stretch of each value that lies beyond those of `variable`."""
    scale = _Scale(variable)
    amounts = numbers(column.astype("str").fillna("")).to_numpy()[:, None]
    below, above = scale.starts()
    lower = (amounts <= scale.amounts(below)).sum(axis=1)
    upper = (amounts >= scale.amounts(above)).sum(axis=1)
    cell = np.where(upper, len(REACHES) + upper, lower) - 1
    return pd.DataFrame({"student_id": students.to_numpy(), "cell": cell})[cell >= 0]


def with_tails(variable: Variable, counts: np.ndarray, deviation: float) -> Variable:
    """The variable with further bands at either end. `counts` has the students of each cell, with this much noise."""
    scale = _Scale(variable)
    below, above = scale.starts()
    lower = _bands(scale, below, counts[: len(below)], deviation)[::-1]
    upper = _bands(scale, above, counts[len(REACHES) :][: len(above)], deviation)

    weights = pd.Series(variable.weights, index=variable.values)
    levels = [weights[np.equal(variable.levels, level)] for level in range(len(variable.labels))]
    # Words, such as a missing value, keep their place after the amounts.
    bands = [*lower, *levels[: scale.band_count], *upper, *levels[scale.band_count :]]
    fallback = variable.fallback + len(lower) + (len(upper) if variable.fallback >= scale.band_count else 0)
    return Variable(
        name=variable.name,
        labels=[_label(band) for band in bands],
        values=[value for band in bands for value in band.index],
        levels=[level for level, band in enumerate(bands) for _ in band],
        weights=[weight for band in bands for weight in band],
        numeric=True,
        fallback=fallback,
    )


class _Scale:
    """A variable's common amounts as whole numbers of their last decimal place, so that steps are exact."""

    def __init__(self, variable: Variable) -> None:
        amounts = numbers(pd.Series(variable.values, dtype="str")).dropna()
        most_decimals = max(len(variable.values[at].partition(".")[2]) for at in amounts.index)
        # Few enough that the furthest stretch fits in 64 bits.
        self.decimals = min(most_decimals, 16 - len(str(int(amounts.abs().max()))))
        units = np.unique((amounts * 10**self.decimals).round().astype(np.int64))
        self.lowest = int(units[0])
        self.highest = int(units[-1])
        self.step = max(int(np.gcd.reduce(np.diff(units))), 1)
        self.band_count = max(variable.levels[at] for at in amounts.index) + 1

    def starts(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each stretch begins: below the common amounts and above them, each from the nearest outwards."""
        steps = np.ceil(REACHES * (self.highest - self.lowest) / self.step).astype(np.int64)
        distances = np.unique(steps.clip(1)) * self.step
        return self.lowest - distances, self.highest + distances

    def amounts(self, units: np.ndarray) -> np.ndarray:
        return units / 10**self.decimals


def _bands(scale: _Scale, starts: np.ndarray, counts: np.ndarray, deviation: float) -> list[pd.Series]:
    """The weight of each value in each band, from the nearest outwards. The model learns how common each band is."""
    reaching = list(takewhile(bool, (_students_from(counts[at:], deviation) for at in range(len(counts)))))
    if not reaching:
        return []
    last = len(reaching) - 1
    stretches = []
    for start, end, count in zip(starts[:last], starts[1:], counts, strict=False):
        steps = abs(end - start) // scale.step
        spaced = np.linspace(0, steps - 1, min(steps, MOST_VALUES)).round().astype(np.int64)
        units = start + np.sign(end - start) * scale.step * spaced
        stretches.append(pd.Series(max(count, 1) / len(units), index=units))
    stretches.append(pd.Series({starts[last]: reaching[last]}))
    shared_out = np.array_split(np.arange(len(stretches)), min(len(stretches), MOST_BANDS))
    bands = [pd.concat([stretches[at] for at in members]).sort_index() for members in shared_out]
    return [band.rename(lambda units: f"{scale.amounts(units):.{scale.decimals}f}") for band in bands]


def _students_from(counts: np.ndarray, deviation: float) -> float:
    """About how many students these stretches hold, or 0 if noise could explain them.

    The furthest stretches are empty and add only noise, so the sum stops where it stands out most.
    """
    sums = counts.cumsum()
    excess = sums - FEW - CLEAR * deviation * np.sqrt(np.arange(1, len(counts) + 1))
    return float(sums[excess.argmax()]) if excess.max() > 0 else 0.0


def _label(band: pd.Series) -> str:
    return f"{band.index[0]} to {band.index[-1]}" if len(band) > 1 else band.index[0] or "(missing)"
