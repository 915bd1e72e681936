"""The means and cross-products that a balanced sample shares with the real table. Ordinary regressions read no more."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from campusgate.synthesis.tabular.chain import often_equal, protected
from campusgate.synthesis.tabular.columns import ModelledColumn
from campusgate.synthesis.tabular.masking import product_noise

# Every figure that is matched says a little about who was in the data, so a small table has few of them matched.
STUDENTS_PER_MOMENT = 5
FEWEST_FEATURES = 40
MOST_FEATURES = 120
REACH = 1.0  # standard deviations beyond the values that may be drawn
LONG_REACH = 1.0  # times the range of those values, for the mean of a column with a long tail
MEAN_WEIGHT = 0.3  # of such a mean's error, where a declared one's is 1
SKEWED = 1.5
FEW_VALUES = 4


@dataclass(frozen=True)
class Moments:
    """A sample is balanced when the mean outer product of its rows' features is the target."""

    features: np.ndarray  # by row of the pool; whitened, so that every direction counts alike
    target: np.ndarray
    means: np.ndarray  # by row of the pool and long-tailed column: its part of a sum that should be 0


@dataclass(frozen=True)
class _Feature:
    column: int
    priority: float  # The lowest are kept.
    level: int | None = None  # of an indicator
    is_logarithm: bool = False
    equals: int | None = None  # the other column, of an indicator that two numbers are equal

    @property
    def is_plain(self) -> bool:
        """Whether it is the column's own number."""
        return self.level is None and self.equals is None and not self.is_logarithm


def moments_of(
    real: np.ndarray,
    students: np.ndarray,
    pool: np.ndarray,
    columns: list[ModelledColumn],
    k: int,
    random: np.random.Generator,
) -> Moments | None:
    """What to match of the `real` rows, or None if there is nothing.

    A cross-product that fewer than k students make up takes the pool's own value as its target, and so do the weakest
    relations of a small table. That still spares the sample most of the luck of the draw.
    """
    count = int(students.max()) + 1
    safe = protected(real, columns)
    candidates = [feature for at, column in enumerate(columns) for feature in _features(at, column, safe[:, at])]
    for at in range(len(columns)):
        if (other := often_equal(safe, columns, at, range(at))) is not None:
            candidates.append(_Feature(at, priority=-0.05, equals=other))
    most = int(np.clip(np.sqrt(2 * count / STUDENTS_PER_MOMENT), FEWEST_FEATURES, MOST_FEATURES))
    ranked = sorted(candidates, key=lambda feature: feature.priority)
    # Every column keeps its first feature, or a wide table's numbers would crowd out sex and race.
    firsts = {feature.column: feature for feature in reversed(ranked)}
    features = [feature for rank, feature in enumerate(ranked) if rank < most or feature is firsts[feature.column]]
    if not features:
        return None
    real_values, is_unusual = _evaluate(features, columns, _within_reach(real, safe, columns), safe)
    pool_values, _ = _evaluate(features, columns, pool, safe)

    pool_products = pool_values.T @ pool_values / len(pool)
    # Of a number with many values, the sums do not say how many students have the usual one.
    is_listed = [not column.is_number or len(column.cells.low) <= FEW_VALUES for column in columns]
    owners = [feature.column if is_listed[feature.column] else -1 for feature in features]
    is_supported = _is_supported(is_unusual, [-1, *owners], students, k)
    masked = real_values.T @ real_values + product_noise(real_values, students, k, random)
    strengths, directions = np.linalg.eigh(pool_products)
    whitening = directions[:, strengths > 1e-4] / np.sqrt(strengths[strengths > 1e-4] + 0.01)
    is_free = is_supported & ~_strongest(pool_products, is_supported, count // STUDENTS_PER_MOMENT)
    departure = np.where(is_supported & ~is_free, masked / masked[0, 0] - pool_products, 0)
    target = pool_products + _completed(departure, is_free, whitening @ whitening.T)
    means = []
    for place, feature in enumerate(features, 1):
        at = feature.column
        if feature.is_plain and is_supported[0, place] and _has_long_tail(safe[:, at]):
            # One mean among so many cross-products would give way to them, so it has an equation of its own.
            mean = masked[0, place] / masked[0, 0] + _tail_total(real[:, at], safe[:, at]) / len(real)
            means.append(MEAN_WEIGHT * (pool_values[:, place] - mean))
    return Moments(
        (pool_values @ whitening).astype(np.float32),
        whitening.T @ target @ whitening,
        np.array(means, dtype=np.float32).reshape(-1, len(pool)).T,
    )


def _tail_total(real: np.ndarray, safe: np.ndarray) -> float:
    """What cutting off a long tail takes from its column's total, in the units of the column's feature."""
    reach = LONG_REACH * (np.nanmax(safe) - np.nanmin(safe))
    return float(np.nan_to_num(real - safe).clip(-reach, reach).sum() / _centring(safe)[1])


def _centring(values: np.ndarray, is_indicator: bool = False) -> tuple[float, float]:
    """A feature's usual value, and its spread."""
    usual = 0.0 if is_indicator else float(np.nanquantile(values, 0.5, method="lower"))
    return usual, max(np.nan_to_num(values - usual).std(), 1e-9)


def _completed(departure: np.ndarray, is_free: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """`departure`, with the free entries that make it smallest once whitened, so that a sample can meet them all."""

    def slope(entries: np.ndarray) -> np.ndarray:
        return (is_free * (precision @ entries.reshape(departure.shape) @ precision)).ravel()

    free, _ = cg(LinearOperator((departure.size, departure.size), slope), -slope(departure), maxiter=300)
    return departure + free.reshape(departure.shape)


def _within_reach(real: np.ndarray, safe: np.ndarray, columns: list[ModelledColumn]) -> np.ndarray:
    """The `safe` rows with their extremes partly restored. Cutting them off altogether would bias means and slopes.

    A long tail stays cut off, since no sample can have its spread. It counts towards its column's mean alone.
    """
    rows = safe.copy()
    for at, column in enumerate(columns):
        if column.is_number and not _has_long_tail(safe[:, at]):
            reach = REACH * np.nanstd(safe[:, at])
            rows[:, at] += np.nan_to_num(real[:, at] - safe[:, at]).clip(-reach, reach)
    return rows


def _strongest(products: np.ndarray, is_supported: np.ndarray, most: int) -> np.ndarray:
    """Whether each pair of features is among the `most` to be matched: the means, then the closest relations."""
    covariances = products - np.outer(products[0], products[0])
    spreads = np.sqrt(covariances.diagonal().clip(1e-9))
    strengths = np.abs(covariances) / np.outer(spreads, spreads) * is_supported
    strengths[0] = strengths[:, 0] = np.inf
    ranked = np.sort(strengths[np.triu_indices_from(strengths)])
    return strengths >= ranked[-min(max(most, 1), len(ranked))]


def _features(at: int, column: ModelledColumn, values: np.ndarray) -> Iterator[_Feature]:
    """A number, its logarithm if it is skewed, and whether it is empty; a category's values but the commonest."""
    shares = np.bincount(column.levels(values), minlength=column.size) / len(values)
    if column.is_number and len(column.cells.low) > 1:
        yield _Feature(at, priority=-1)
        if shares[0]:
            yield _Feature(at, priority=-0.9, level=0)
        if column.size > 4 and _has_long_tail(values):
            yield _Feature(at, priority=-0.1, is_logarithm=True)
        if column.size > 3 and shares[1] > 0.1:
            yield _Feature(at, priority=-0.01, level=1)
    elif not column.is_number:
        for level in np.argsort(-shares, kind="stable")[1:]:
            if shares[level]:
                # The small groups of a short list, such as race, matter more than the long tail of a long one.
                yield _Feature(at, priority=-(shares[level] ** 0.25) * (2 / column.size) ** 0.5, level=int(level))


def _has_long_tail(values: np.ndarray) -> bool:
    held = values[~np.isnan(values)]
    return bool(held.min() >= 0 and np.mean((held - held.mean()) ** 3) > SKEWED * held.std() ** 3)


def _evaluate(
    features: list[_Feature], columns: list[ModelledColumn], rows: np.ndarray, real: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By row, a 1 and then each feature; and whether it differs from the feature's usual value, which is made 0."""
    values = np.ones((len(rows), len(features) + 1), order="F")
    for place, feature in enumerate(features, 1):
        own, reference = (_raw(feature, columns[feature.column], side) for side in (rows, real))
        usual, spread = _centring(reference, is_indicator=feature.level is not None)
        values[:, place] = np.nan_to_num(own - usual) / spread
    return values, values != 0


def _raw(feature: _Feature, column: ModelledColumn, rows: np.ndarray) -> np.ndarray:
    values = rows[:, feature.column]
    if feature.equals is not None:
        return (values == rows[:, feature.equals]).astype(float)
    if feature.level is not None:
        return (column.levels(values) == feature.level).astype(float)
    return np.log1p(values) if feature.is_logarithm else values


def _is_supported(is_unusual: np.ndarray, owners: list[int], students: np.ndarray, k: int) -> np.ndarray:
    """For each pair of features, whether k students have both, and neither leaves fewer than k as a remainder.

    `owners` has each feature's column, or -1 if that column leaves no remainder.
    """
    # One row of each student gives counts of students that are never too high.
    _, first_rows, sizes = np.unique(students, return_index=True, return_counts=True)
    held = is_unusual[first_rows + np.arange(len(sizes)) % sizes].astype(np.float32)
    is_supported = held.T @ held >= k
    for owner in set(owners) - {-1}:
        own = np.array(owners) == owner
        # Matching all the other cells of a row of a cross-table would match the one that is left.
        remainder = held.T @ (~held[:, own].any(axis=1)).astype(np.float32)
        is_small = (remainder > 0) & (remainder < k) & (remainder[0] >= k)
        is_supported[np.ix_(is_small, own)] = False
        is_supported[np.ix_(own, is_small)] = False
    return is_supported
