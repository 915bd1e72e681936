"""Chooses a sample from a larger pool of synthetic students, swapping them in and out until it matches its targets.

No value is changed, so every rule still holds, and every student is one whom the model drew.
"""

import numpy as np
from scipy import sparse

from campusgate.synthesis.tabular.moments import Moments

DECLARED_WEIGHT = 100  # of a declared equation's squared error, where a cross-product's is 1
LOOKED_AT = 5000  # rows in a round
SHORTLIST = 120  # students on each side
MOST_SHORTLISTED_ROWS = 500
ROUNDS = 120


def balance(
    students: np.ndarray, count: int, moments: Moments | None, equations: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Whether each student of the pool is among the `count` chosen.

    `students` numbers the student behind each row, in ascending order. `equations` has each row's part of sums that
    should be 0.
    """
    features = moments.features if moments else np.zeros((len(students), 0), np.float32)
    target = moments.target if moments else np.zeros((0, 0))
    equations = np.hstack([equations, moments.means]) if moments else equations
    rows_of = sparse.csr_array((np.ones(len(students), np.float32), (students, np.arange(len(students)))))
    sizes = np.bincount(students)
    # The last equation keeps the number of rows, which would otherwise shrink, since fewer rows make smaller errors.
    extra_rows = (sizes - sizes.mean()) / max(sizes.std(), 1e-9)
    linear = (np.column_stack([rows_of @ equations, extra_rows]) * np.sqrt(DECLARED_WEIGHT)).astype(np.float32)
    is_chosen = np.arange(len(sizes)) < count
    chosen_rows = features[is_chosen[students]].astype(float)
    product_error = chosen_rows.T @ chosen_rows - len(chosen_rows) * target
    linear_error = linear[is_chosen].sum(axis=0, dtype=float)

    # A row's contribution is its outer product less the target, and this is its inner product with the target.
    overlap = ((features @ target.astype(np.float32)) * features).sum(axis=1)
    target_size = (target**2).sum()
    row_size = (features**2).sum(axis=1) ** 2 - 2 * overlap + target_size
    own_size = np.sqrt(sizes) * (rows_of @ row_size) + (linear**2).sum(axis=1)
    shortlist = max(min(SHORTLIST, int(MOST_SHORTLISTED_ROWS / sizes.mean())), 5)

    for _ in range(round(ROUNDS * max(count / 20_000, 1) ** 0.5)):
        seen = random.choice(len(sizes), min(len(sizes), int(LOOKED_AT / np.sqrt(sizes.mean()))), replace=False)
        rows = rows_of[seen].indices
        by_row = ((features[rows] @ product_error.astype(np.float32)) * features[rows]).sum(axis=1)
        slopes = _by_student(by_row - (product_error * target).sum(), sizes[seen]) + linear[seen] @ linear_error
        signs = np.where(is_chosen[seen], -1.0, 1.0)
        order = np.argsort(2 * signs * slopes + own_size[seen])
        best = np.concatenate([order[signs[order] == sign][:shortlist] for sign in (1, -1)])

        listed = seen[best]
        rows = rows_of[listed].indices
        kernel = (features[rows] @ features[rows].T) ** 2 - overlap[rows] - overlap[rows, None] + target_size
        kernel = _by_student(_by_student(kernel, sizes[listed]).T, sizes[listed]) + linear[listed] @ linear[listed].T
        moves = _swaps(slopes[best], kernel, signs[best])
        row_moves = np.repeat(moves, sizes[listed])
        product_error += (features[rows].T * row_moves) @ features[rows] - row_moves.sum() * target
        linear_error += moves @ linear[listed]
        is_chosen[listed] ^= moves != 0
    return is_chosen


def _by_student(by_row: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return by_row if len(by_row) == len(sizes) else np.add.reduceat(by_row, sizes.cumsum() - sizes, axis=0)


def _swaps(slopes: np.ndarray, kernel: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """For each student 1 (in), -1 (out) or 0. Pairs are swapped one by one while that lowers the squared error."""
    moves = np.zeros(len(signs))
    changes = 2 * signs * slopes + kernel.diagonal()
    joining = np.flatnonzero(signs > 0)
    leaving = np.flatnonzero(signs < 0)
    for _ in range(min(len(joining), len(leaving))):
        joiner = joining[changes[joining].argmin()]
        after = changes + 2 * signs * kernel[joiner]
        leaver = leaving[after[leaving].argmin()]
        if changes[joiner] + after[leaver] >= 0:
            break
        changes = after - 2 * signs * kernel[leaver]
        changes[[joiner, leaver]] = np.inf
        moves[[joiner, leaver]] = 1, -1
    return moves
