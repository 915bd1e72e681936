"""Moves each total that a sample is balanced to, by about as much as k more students would.

Were the totals exact, a reader could subtract a copy from any other figure about nearly the same students, and be left
with the values of those who differ. This way such a difference tells no more than a total of k students does.
"""

import numpy as np
from scipy import sparse

UNCUT = 0.7  # of its bound; noise with a smaller deviation keeps three quarters of its size


def product_noise(values: np.ndarray, students: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
    """What to add to `values.T @ values`. `students` numbers the student behind each row."""
    # Reweighting the students moves related totals together. Unrelated noise would upset a regression far more.
    weights = random.normal(size=students.max() + 1)[students]
    sizes = np.abs(values)
    first, second, third = (powers.T @ powers for powers in (sizes, sizes**2, sizes**3))
    standard = (values.T * weights) @ values / np.sqrt(second).clip(1e-12)
    return standard * _deviation(first, third, k) * np.sqrt(len(students) / (students.max() + 1))


def masked_equations(
    equations: np.ndarray,
    standard_errors: np.ndarray,
    students: np.ndarray,
    real_count: int,
    k: int,
    tolerance: float | None,
    random: np.random.Generator,
) -> tuple[np.ndarray, bool]:
    """`equations`, by row of the pool, moved so that they add up to 0 at a noisy version of the real result.

    `students` numbers the pool's. No coefficient moves by more than `tolerance` of its `standard_errors`, if that is
    given; the second result says whether that cut its noise. An equation of a table has NaN there.
    """
    by_student = sparse.csr_array((np.ones(len(students)), (students, np.arange(len(students))))) @ equations
    products = by_student.T @ by_student / len(by_student)
    spread = np.sqrt(products.diagonal()).clip(1e-12)
    strengths, directions = np.linalg.eigh(products / np.outer(spread, spread))
    related, unrelated = random.normal(size=(len(spread), 2)).T
    related = (directions * np.sqrt(strengths.clip(0))) @ (directions.T @ related)
    # Two cells of nearly the same students must not move together, or their difference would be exact.
    is_of_table = np.isnan(standard_errors)
    standard = np.where(is_of_table, (related + unrelated) / np.sqrt(2), related)

    sizes = np.abs(by_student)
    deviations = _deviation(sizes.sum(axis=0), (sizes**3).sum(axis=0), k)
    shifts = standard * deviations
    is_cut = False
    if tolerance is not None:
        # Were the noise clipped, it would mostly lie at its bounds, which a reader can work out.
        most = tolerance * standard_errors[~is_of_table]
        shifts[~is_of_table] = most * np.tanh(shifts[~is_of_table] / most.clip(1e-12))
        is_cut = bool((deviations[~is_of_table] > UNCUT * most).any())
    by_row = np.outer(1 / np.bincount(students)[students], shifts / real_count)
    return (equations - by_row).astype(np.float32), is_cut


def _deviation(sum_of_sizes: np.ndarray, sum_of_cubes: np.ndarray, k: int) -> np.ndarray:
    """√k times the typical part of those who make up a total, however many others add nothing to it."""
    return np.sqrt(k * sum_of_cubes / sum_of_sizes.clip(1e-12))
