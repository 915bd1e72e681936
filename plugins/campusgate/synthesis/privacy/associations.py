"""Which courses go together, from noisy sums that cost far less than noisy gradients do.

Left to itself, DP-SGD misses the few strong ties among all pairs of courses, and most hidden types die out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from campusgate.synthesis.logistic.choices import as_options
from campusgate.synthesis.pathways import EMPTY, Pathways
from campusgate.synthesis.privacy import noise

# Shares of this step's budget, which add up to 1.
PAIRS_SHARE = 0.55
CENTRES_SHARE = 0.18
TYPES_SHARE = 0.27
ROUNDS = 10  # of k-means
DIRECTIONS = 12
TIED = 0.55  # a correlation between taking one course and taking another
SURELY = 3  # deviations of the noise. A false tie costs little, since training decides its strength.


@dataclass(frozen=True)
class Associations:
    tied: np.ndarray  # course, course: whether few take one without the other
    popularity: np.ndarray  # course: the log of its share of enrolments
    leanings: np.ndarray  # type, course: the log of how much more often the type takes it


def associations(pathways: Pathways, types: int, deviation: float, random: np.random.Generator) -> Associations:
    """Every sum is of one vector for each student, of length 1 at most, so together they cost one of `deviation`."""
    taken = _taken(pathways)
    pair_deviation = deviation / np.sqrt(PAIRS_SHARE)
    centre_deviation = deviation * np.sqrt(ROUNDS / CENTRES_SHARE)
    type_deviation = deviation / np.sqrt(TYPES_SHARE)

    # First query: who took both of two courses.
    pairs = _pairs(taken, pair_deviation)
    tied = _ties(pairs, pair_deviation)

    # Second, in each round of k-means: a student adds a point of length 1 to one centre.
    points = _unit(taken @ _directions(pairs[:-1, :-1], tied))
    centres = random.normal(size=(types, points.shape[1]))
    for _ in range(ROUNDS):
        centres = _noisy(_members(points, centres) @ points, centre_deviation)

    # Third: a student of m courses adds 1 / √m to each, in the row of one type.
    lengths = np.sqrt(taken.sum(axis=1).clip(1))
    exact_counts = _members(points, centres) @ (taken / lengths[:, None])
    counts = _noisy(exact_counts.toarray(), type_deviation)

    # The rest is post-processing.
    shares = counts.sum(axis=0).clip(type_deviation)
    shares /= shares.sum()
    # Each count is drawn towards what is expected of it, the more so where it is small beside the noise.
    expected = np.outer(counts.sum(axis=1).clip(0), shares)
    prior = 0.15 * expected + type_deviation
    return Associations(tied, np.log(shares), np.log((counts.clip(0) + prior) / (expected + prior)))


def _taken(pathways: Pathways) -> sparse.csr_array:
    """By student and course: 1 if ever taken. In a large catalogue, the places of groups stand for their courses."""
    schema = pathways.schema
    options = np.stack([as_options(schema, pathways.courses[:, term]) for term in range(schema.terms)], axis=1)
    held = np.nonzero(options != EMPTY)
    cells = (held[0], options[held])
    shape = (len(pathways), len(schema.stand_ins))
    return sparse.csr_array((np.ones(len(held[0])), cells), shape=shape).sign()


def _pairs(taken: sparse.csr_array, deviation: float) -> np.ndarray:
    """Weighted counts of who took both of two courses. The last row is of a course that everyone takes."""
    rows = sparse.hstack([taken, np.ones((taken.shape[0], 1))], format="csr")
    courses = rows.sum(axis=1)
    cells = courses * (courses + 1) / 2  # that a student adds to, on and above the diagonal
    exact = rows.T @ (rows / np.sqrt(cells)[:, None])
    # Only the upper triangle is kept, in which a student adds 1 / √cells to each cell, a length of 1.
    upper = np.triu(_noisy(exact.toarray(), deviation))
    return upper + np.triu(upper, 1).T


def _ties(pairs: np.ndarray, deviation: float) -> np.ndarray:
    everyone = max(pairs[-1, -1], deviation)
    shares = ((pairs[-1] + pairs.diagonal())[:-1].clip(2 * deviation) / (2 * everyone)).clip(max=0.99)
    excess = pairs[:-1, :-1] - everyone * np.outer(shares, shares)
    spread = np.sqrt(everyone * shares * (1 - shares))
    return (excess > np.maximum(TIED * np.outer(spread, spread), SURELY * deviation)) & ~np.eye(len(shares), dtype=bool)


def _directions(pairs: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """The main ways in which students' courses differ. The first, their number, is left out."""
    # A course with itself, or with its laboratory, says nothing of types. Such cells are filled in from the rest.
    filled = tied | np.eye(len(tied), dtype=bool)
    fitted = np.zeros_like(pairs)
    for _ in range(5):
        strengths, directions = (
            part[..., -DIRECTIONS - 1 :] for part in np.linalg.eigh(np.where(filled, fitted, pairs))
        )
        fitted = directions * strengths @ directions.T
    return directions[:, :-1] / np.sqrt(filled.sum(axis=1, keepdims=True))


def _members(points: np.ndarray, centres: np.ndarray) -> sparse.csr_array:
    """By centre and student: 1 for the nearest centre alone."""
    cells = (points @ _unit(centres).T).argmax(axis=1), np.arange(len(points))
    return sparse.csr_array((np.ones(len(points)), cells), shape=(len(centres), len(points)))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _noisy(sums: np.ndarray, deviation: float) -> np.ndarray:
    return sums + noise.gaussian(sums.size, deviation).reshape(sums.shape)
