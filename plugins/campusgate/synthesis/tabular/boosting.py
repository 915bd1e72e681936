"""The chances of one column's levels given other columns, by boosted trees whose leaves hold a whole distribution.

One tree serves all the levels, so a round costs little more than it would for a yes or a no. The splits are chosen on
a sketch of the residuals. A leaf then multiplies each level's chance by its observed over its expected count.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from campusgate.synthesis.tabular.columns import ModelledColumn
from campusgate.synthesis.tabular.cross_table import CrossTableStart
from campusgate.synthesis.tabular.linear import INDEX_LEVELS, LinearStart

DEPTH = 5
BRANCHES = 2**DEPTH - 1
LEAVES = 2**DEPTH
SKETCH = 7  # directions of the residuals
MOST_ROUNDS = 60
PATIENCE = 5
LEARNING_RATE = 0.3
PRIOR = 4.0  # rows added to a leaf's observed and expected counts
SIGNIFICANT = 9.0  # the chi-squared that a split needs, beyond what chance gives it
MOST_SPLITTING_ROWS = 20_000
SMOOTHING = 1.0  # levels


@dataclass(frozen=True)
class Conditional:
    """A fitted model of one column. The trees are complete, and their nodes are numbered by depth."""

    start: LinearStart | CrossTableStart
    features: np.ndarray  # by tree and branch
    sides: np.ndarray  # by tree, branch and the feature's level: 1 for right
    factors: np.ndarray  # by tree, leaf and level

    def chances(self, inputs: np.ndarray) -> np.ndarray:
        """By row and level, from the levels of the columns that it was given."""
        chances, index = self.start.predict(inputs)
        inputs = np.ascontiguousarray(np.column_stack([inputs, index]))
        for features, sides, factors in zip(self.features, self.sides, self.factors, strict=True):
            _multiply(chances, _leaves(inputs, features, sides), factors)
        return chances


def fit_conditional(
    start: LinearStart | CrossTableStart,
    inputs: np.ndarray,
    given: list[ModelledColumn],
    levels: np.ndarray,
    column: ModelledColumn,
    is_checking: np.ndarray,
    smallest_leaf: int,
    random: np.random.Generator,
) -> Conditional:
    """Refine `start`, a model of `levels` from `inputs`, the levels of `given`. `is_checking` rows say when to stop."""
    base = start.base
    chances, index = start.predict(inputs)
    inputs = np.ascontiguousarray(np.column_stack([inputs, index]))
    width = max([INDEX_LEVELS, column.size, *(other.size for other in given)])
    is_ordered = np.array([*(other.is_number for other in given), True])
    smoother = _smoother(column, base) if isinstance(start, LinearStart) else np.eye(column.size)
    fitting = np.flatnonzero(~is_checking)
    checking = np.flatnonzero(is_checking)
    trees: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    losses = [_loss(chances, levels, checking)]
    while given and base.max() < 1 and len(trees) < MOST_ROUNDS and len(trees) - np.argmin(losses) < PATIENCE:
        rows = random.permutation(fitting)[:MOST_SPLITTING_ROWS]
        directions = _directions(column, base, random)
        residuals = directions[levels[rows]] - chances[rows] @ directions
        features, sides = _grow(inputs[rows], residuals, is_ordered, width, smallest_leaf)
        leaves = _leaves(inputs, features, sides)
        observed, expected = _counts(chances, levels, leaves, fitting)
        factors = (((observed @ smoother + PRIOR) / (expected @ smoother + PRIOR)) ** LEARNING_RATE).astype(np.float32)
        _multiply(chances, leaves, factors)
        trees.append((features, sides, factors))
        losses.append(_loss(chances, levels, checking))
    kept = trees[: int(np.argmin(losses))]
    return Conditional(start, *(np.array([tree[part] for tree in kept]) for part in range(3)))


def _loss(chances: np.ndarray, levels: np.ndarray, rows: np.ndarray) -> float:
    return float(-np.log(chances[rows, levels[rows]] + 1e-9).sum())


def _smoother(column: ModelledColumn, base: np.ndarray) -> np.ndarray:
    """Neighbouring ranges of a number share their evidence. An empty cell and a heavy value keep their own."""
    places = np.arange(column.size)
    if not column.is_number or column.size < 10:
        return np.eye(column.size)
    is_smooth = (places > 0) & (base < 4 / column.size)
    kernel = np.exp(-0.5 * ((places[:, None] - places) / SMOOTHING) ** 2) * np.outer(is_smooth, is_smooth)
    return np.maximum(kernel, np.eye(column.size))


def _directions(column: ModelledColumn, base: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """By level, up to SKETCH contrasts that are uncorrelated: slow waves for a number, and random ones otherwise."""
    held = np.flatnonzero(base)
    contrasts = random.normal(size=(len(base), SKETCH)) / np.sqrt(base + 0.02)[:, None]
    if column.is_number and len(held) > SKETCH + 1:
        position = np.arange(len(base)) / len(base)
        contrasts[:, :4] = np.cos(np.pi * np.outer(position, np.arange(1, 5)))
        for at, level in enumerate(dict.fromkeys([held[0], base.argmax()])):
            contrasts[:, 4 + at] = np.arange(len(base)) == level
    root = np.sqrt(base[held])[:, None]
    basis = np.linalg.qr(np.column_stack([root, root * contrasts[held]]))[0][:, 1:]
    directions = np.zeros((len(base), SKETCH), np.float32)
    directions[held, : basis.shape[1]] = basis / root
    return directions


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _grow(
    inputs: np.ndarray, residuals: np.ndarray, is_ordered: np.ndarray, width: int, smallest_leaf: int
) -> tuple[np.ndarray, np.ndarray]:
    """One tree: each branch's feature, and the side that each of its levels takes. Unsplit branches send all left."""
    features = np.zeros(BRANCHES, np.int64)
    sides = np.zeros((BRANCHES, width), np.uint8)
    node = np.zeros(len(inputs), np.int64)
    is_open = np.zeros(BRANCHES + LEAVES, np.bool_)
    is_open[0] = True
    for branch in range(BRANCHES):
        if not is_open[branch]:
            continue
        rows = np.flatnonzero(node == branch)
        sums, precision = _histograms(inputs, residuals, rows, width)
        best = 0.0
        for feature in range(inputs.shape[1]):
            order = _order(sums[feature], precision, is_ordered[feature])
            gain, cut = _best_cut(sums[feature], order, precision, smallest_leaf)
            # Sorting the levels of a category finds a gain in pure noise too.
            gain -= SIGNIFICANT + (precision > 0).sum() + (0 if is_ordered[feature] else 0.8 * len(order))
            if gain > best:
                best = gain
                features[branch] = feature
                _assign_sides(sides[branch], order, cut, is_ordered[feature])
        if best > 0:
            is_open[2 * branch + 1] = True
            is_open[2 * branch + 2] = True
            for row in rows:
                node[row] = 2 * branch + 1 + sides[branch, inputs[row, features[branch]]]
    return features, sides


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _histograms(
    inputs: np.ndarray, residuals: np.ndarray, rows: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """By feature and level, the residuals' sums and then the count of rows; and 1 / each direction's variance."""
    sums = np.zeros((inputs.shape[1], width, SKETCH + 1), np.float32)
    squares = np.zeros(SKETCH)
    for row in rows:
        for direction in range(SKETCH):
            squares[direction] += residuals[row, direction] ** 2
        for feature in range(inputs.shape[1]):
            level = inputs[row, feature]
            for direction in range(SKETCH):
                sums[feature, level, direction] += residuals[row, direction]
            sums[feature, level, SKETCH] += 1
    for direction in range(SKETCH):
        if squares[direction] > 0:
            squares[direction] = 1 / (squares[direction] / len(rows) + 1e-3)
    return sums, squares


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _order(sums: np.ndarray, precision: np.ndarray, is_ordered: bool) -> np.ndarray:
    """The levels that have rows. A category's are sorted along the direction in which they differ most."""
    held = np.flatnonzero(sums[:, SKETCH])
    if is_ordered or len(held) < 3:
        return held
    spread = np.zeros(SKETCH)
    for level in held:
        for direction in range(SKETCH):
            spread[direction] += precision[direction] * sums[level, direction] ** 2 / (sums[level, SKETCH] + PRIOR)
    widest = spread.argmax()
    means = np.empty(len(held))
    for at, level in enumerate(held):
        means[at] = sums[level, widest] / (sums[level, SKETCH] + PRIOR)
    return held[np.argsort(means)]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _best_cut(sums: np.ndarray, order: np.ndarray, precision: np.ndarray, smallest_leaf: int) -> tuple[float, int]:
    """The largest chi-squared of a split of `order`, and how many of its levels then go left."""
    total = np.zeros(SKETCH + 1)
    for level in order:
        for direction in range(SKETCH + 1):
            total[direction] += sums[level, direction]
    left = np.zeros(SKETCH + 1)
    best = 0.0
    cut = 0
    for at, level in enumerate(order):
        for direction in range(SKETCH + 1):
            left[direction] += sums[level, direction]
        if min(left[SKETCH], total[SKETCH] - left[SKETCH]) < smallest_leaf:
            continue
        share = left[SKETCH] / total[SKETCH]
        gain = 0.0
        for direction in range(SKETCH):
            gain += precision[direction] * (left[direction] - share * total[direction]) ** 2
        gain /= left[SKETCH] * (1 - share)
        if gain > best:
            best = gain
            cut = at + 1
    return best, cut


@njit(cache=True, nogil=True)
def _assign_sides(sides: np.ndarray, order: np.ndarray, cut: int, is_ordered: bool) -> None:
    for level in range(len(sides)):
        sides[level] = is_ordered and level >= order[cut]
    for level in order[cut:]:
        sides[level] = 1


@njit(cache=True, nogil=True)
def _leaves(inputs: np.ndarray, features: np.ndarray, sides: np.ndarray) -> np.ndarray:
    leaves = np.empty(len(inputs), np.int64)
    for row in range(len(inputs)):
        node = 0
        for _ in range(DEPTH):
            node = 2 * node + 1 + sides[node, inputs[row, features[node]]]
        leaves[row] = node - BRANCHES
    return leaves


@njit(cache=True, nogil=True, fastmath=True)
def _counts(
    chances: np.ndarray, levels: np.ndarray, leaves: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The observed and the expected number of `rows`, by leaf and level."""
    observed = np.zeros((LEAVES, chances.shape[1]))
    expected = np.zeros((LEAVES, chances.shape[1]))
    for row in rows:
        leaf = leaves[row]
        observed[leaf, levels[row]] += 1
        for level in range(chances.shape[1]):
            expected[leaf, level] += chances[row, level]
    return observed, expected


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _multiply(chances: np.ndarray, leaves: np.ndarray, factors: np.ndarray) -> None:
    for row in range(len(chances)):
        leaf = leaves[row]
        total = np.float32(0)
        for level in range(chances.shape[1]):
            chances[row, level] *= factors[leaf, level]
            total += chances[row, level]
        scale = np.float32(1) / total
        for level in range(chances.shape[1]):
            chances[row, level] *= scale
