"""Learns what each column may hold. Every cell stands for k students or more, so no rare value or extreme is drawn."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from campusgate.synthesis.tabular.columns import (
    MOST_DECIMALS,
    OTHER,
    Cells,
    ModelledColumn,
    as_floats,
    group_cells,
    holds_dates,
    holds_numbers,
    on_grid,
)

FEWEST_NUMBER_LEVELS = 12
MOST_NUMBER_LEVELS = 28
MOST_CATEGORY_LEVELS = 60
STUDENTS_PER_LEVEL = 50
UNEVEN = 0.02  # the p-value under which the cells of a level keep their own weights
CODE_HEADER = re.compile(r"(^|[\W_])(code|cip\d?|zip|postcode|ceeb|id)($|[\W_])", re.IGNORECASE)


def learn_columns(table: pd.DataFrame, students: np.ndarray, k: int) -> list[ModelledColumn]:
    """A `ModelledColumn` for each of the table's. `students` numbers the student behind each row."""
    columns = [_learn(str(name), values, students, k) for name, values in table.items()]
    levels = {column.name: column.levels(column.protect(column.read(table[column.name]))) for column in columns}
    return [_with_like_values_together(column, table[column.name], levels) for column in columns]


def holders(values: np.ndarray | pd.Series, students: np.ndarray) -> pd.Series:
    """By value, the number of students who have it. Empty cells are left out."""
    return pd.DataFrame({"value": np.asarray(values), "student": students}).drop_duplicates()["value"].value_counts()


def _learn(name: str, values: pd.Series, students: np.ndarray, k: int) -> ModelledColumn:
    is_empty = values.isna().to_numpy()
    is_date = holds_dates(values)
    if not is_date and not holds_numbers(values):
        return _category(name, values, students, k, has_gaps=len(np.unique(students[is_empty])) >= k)

    numbers = as_floats(values)
    is_empty = np.isnan(numbers)
    has_gaps = len(np.unique(students[is_empty])) >= k
    numbers = numbers[~is_empty]
    students = students[~is_empty]
    step = _step(numbers)
    if not is_date and _are_codes(name, numbers, step):
        cells = _code_cells(numbers, students, k)
    else:
        cells = _number_cells(on_grid(numbers, step), students, k, step)
    dtype = values.dtype if len(cells.low) or values.dtype.kind not in "iu" else "Int64"
    return ModelledColumn(name=name, dtype=dtype, cells=cells, step=step, is_date=is_date, has_gaps=has_gaps)


def _category(name: str, values: pd.Series, students: np.ndarray, k: int, has_gaps: bool) -> ModelledColumn:
    plain = values.astype(object)
    counts = holders(plain, students)
    labels = sorted(counts.index[counts >= k], key=str)
    weights = plain.value_counts().reindex(pd.Index(labels, dtype=object)).to_numpy(float)
    is_rare = (plain.notna() & ~plain.isin(labels)).to_numpy()
    is_text = pd.api.types.infer_dtype(plain) == "string"
    if is_text and OTHER not in labels and len(np.unique(students[is_rare])) >= k:
        labels.append(OTHER)
        weights = np.append(weights, is_rare.sum())
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # The type itself would list the rare values.
        kept = [label for label in dtype.categories if label in labels]
        dtype = pd.CategoricalDtype(list(dict.fromkeys([*kept, *labels])), dtype.ordered)
    places = np.arange(len(labels), dtype=float)
    cells = Cells(places, places, weights, group_cells(weights, MOST_CATEGORY_LEVELS, finer_tails=False))
    return ModelledColumn(name=name, dtype=dtype, cells=cells, labels=pd.Index(labels, dtype=object), has_gaps=has_gaps)


def _with_like_values_together(
    column: ModelledColumn, values: pd.Series, levels: dict[str, np.ndarray]
) -> ModelledColumn:
    """Where labels must share levels, those share one that go with the same value of the most telling other column."""
    if column.labels is None or len(column.labels) < column.size or len(levels) < 2:
        return column
    codes = column.protect(column.read(values))
    held = ~np.isnan(codes)
    best_gain = -np.inf
    order = np.arange(len(column.labels))
    for name, other in levels.items():
        if name == column.name:
            continue
        counts = np.zeros((len(column.labels), int(other.max()) + 1))
        np.add.at(counts, (codes[held].astype(int), other[held]), 1)
        gain = counts.max(axis=1).sum() - counts.sum(axis=0).max()
        if gain > best_gain:
            best_gain = gain
            order = np.argsort(counts.argmax(axis=1), kind="stable")
    weight = column.cells.weight[order]
    cells = replace(column.cells, weight=weight, level=group_cells(weight, MOST_CATEGORY_LEVELS, finer_tails=False))
    return replace(column, labels=column.labels[order], cells=cells)


def _step(numbers: np.ndarray) -> float:
    """The precision that nearly all the numbers have, such as 0.01 for a GPA, 10 for a test score, or a day."""
    for decimals in range(MOST_DECIMALS + 1):
        scaled = numbers * 10**decimals
        is_whole = np.abs(scaled - scaled.round()) <= 1e-7 * np.abs(scaled).clip(1, 1e4)
        # Zeros fit any precision, and must not outvote the other values.
        if is_whole[numbers != 0].sum() >= 0.995 * (numbers != 0).sum() and np.abs(scaled).max(initial=0) < 2**53:
            return max(int(np.gcd.reduce(scaled[is_whole].round().astype(np.int64))), 1) / 10**decimals
    return 0.0


def _are_codes(name: str, numbers: np.ndarray, step: float) -> bool:
    """Whole numbers that name things, so that a number between two of them means nothing."""
    if step < 1 or not len(numbers):
        return False
    distinct = np.unique(numbers)
    if 2 * len(distinct) > len(numbers):
        return False
    is_sparse = 5 * len(distinct) < (distinct[-1] - distinct[0]) / step
    return bool(CODE_HEADER.search(name)) or (distinct[0] >= 1000 and distinct[-1] < 100 * distinct[0] and is_sparse)


def _code_cells(numbers: np.ndarray, students: np.ndarray, k: int) -> Cells:
    """A rare code counts towards the nearest common one, which in most schemes is a related one."""
    counts = holders(numbers, students).sort_index()
    common = counts.index[counts >= k].to_numpy(float)
    nearest = np.searchsorted((common[:-1] + common[1:]) / 2, numbers)
    weights = np.bincount(nearest, minlength=len(common))[: len(common)].astype(float)
    return Cells(common, common, weights, group_cells(weights, MOST_CATEGORY_LEVELS, finer_tails=False))


def _number_cells(numbers: np.ndarray, students: np.ndarray, k: int, step: float) -> Cells:
    count = len(np.unique(students))
    if count < k:
        return Cells(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, int))
    top = _upper_bound(numbers, students, k, step)
    bottom = -_upper_bound(-numbers, students, k, step) + 0.0
    numbers = numbers.clip(min(bottom, top), top)

    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    ends = np.append(starts[1:], len(numbers))
    is_common = holders(numbers, students).sort_index().to_numpy() >= k
    sorted_students = students[order].tolist()
    ranges = []
    run: set[int] = set()
    first = 0
    for at, common in enumerate(is_common):
        if common or not run:
            first = at
            run = set()
        run.update(sorted_students[starts[at] : ends[at]])
        if len(run) >= k:
            ranges.append((distinct[first], distinct[at]))
            run = set()

    low, high = np.array(ranges).T
    cell = np.searchsorted((high[:-1] + low[1:]) / 2, numbers)
    gap_low, gap_high, gap_weights, is_in_gap = _gaps(numbers, students, low, high, k, step)
    # The rare values that are still left count towards the nearest cell.
    weights = np.bincount(cell[~is_in_gap], minlength=len(low))
    order = np.argsort(np.append(low, gap_low))
    low, high, weights = (
        np.append(*pair)[order] for pair in ((low, gap_low), (high, gap_high), (weights, gap_weights))
    )
    most = int(np.clip(count // STUDENTS_PER_LEVEL, FEWEST_NUMBER_LEVELS, MOST_NUMBER_LEVELS))
    levels = group_cells(weights, most, finer_tails=True)
    return Cells(low, high, _evened(weights, high - low + step, levels), levels)


def _evened(weights: np.ndarray, widths: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The cells' weights, spread evenly over each level in which chance explains their ups and downs."""
    even = widths * (np.bincount(levels, weights) / np.bincount(levels, widths).clip(1e-12))[levels]
    chi_squared = np.bincount(levels, (weights - even) ** 2 / even.clip(1e-12))
    is_chance = chdtrc(np.bincount(levels).clip(2) - 1, chi_squared) > UNEVEN
    return np.where(is_chance[levels], even, weights)


def _gaps(
    numbers: np.ndarray, students: np.ndarray, low: np.ndarray, high: np.ndarray, k: int, step: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Further cells between those from `low` to `high`: their ends and weights, and which of `numbers` they hold.

    In a small table 8 students may be aged 43, and 12 each 42 and 44. Neighbouring gaps that hold k students together
    share them evenly, so that the copy has no holes, and tells nothing of any one gap.
    """
    gap_low = on_grid(high[:-1] + step, step)
    gap_high = on_grid(low[1:] - step, step)
    widths = (gap_high - gap_low + step).round(MOST_DECIMALS)
    gap = np.searchsorted(low, numbers, side="right") - 1
    is_left = (gap >= 0) & (gap < len(widths)) & (numbers > high[gap])
    weights = np.zeros(len(widths))
    run: list[int] = []
    for at in np.unique(gap[is_left]) if step else []:
        run.append(at)
        members = is_left & (gap >= run[0]) & (gap <= at)
        if len(np.unique(students[members])) >= k:
            span = slice(run[0], at + 1)
            weights[span] = members.sum() * widths[span] / widths[span].sum()
            run = []
    is_used = weights > 0
    return gap_low[is_used], gap_high[is_used], weights[is_used], is_left & np.append(is_used, False)[gap]


def _upper_bound(numbers: np.ndarray, students: np.ndarray, k: int, step: float) -> float:
    """A value that k students reach. Unless k have exactly that value, it is moved inwards so as to be nobody's own."""
    bound = pd.Series(numbers).groupby(students).max().nlargest(k).iloc[-1]
    below = numbers[numbers < bound]
    if len(np.unique(students[numbers == bound])) >= k or not len(below):
        return float(bound)
    inwards = on_grid(np.array((bound + below.max()) / 2 - step / 4), step)
    # Where the next value is as rare, moving would lose the tail and hide nothing.
    return float(bound if 0 < len(np.unique(students[numbers == inwards])) < k else inwards)
