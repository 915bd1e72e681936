"""The sum of earlier tables, each added or subtracted a whole number of times, that comes nearest to a new one."""

import numpy as np
import pandas as pd
from scipy import sparse

INDEPENDENT = 1e-6  # A table that adds less than this to those before it is a sum of them.


def nearest_multiples(blocks: np.ndarray, facts: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """For each block and each table but the last, how many times that table is taken.

    The arguments have an entry for each row: its block, the fact that it counts, and its table.
    """
    count = tables.max() + 1
    facts_in_blocks = blocks * (facts.max() + 1) + facts
    contents = np.zeros((blocks.max() + 1, count), dtype=np.uint64)
    np.add.at(contents.reshape(-1), blocks * count + tables, pd.util.hash_array(facts_in_blocks + 1))
    # Only a block's distinct versions matter, and only where the last table has a version that no other has.
    is_version = (contents > 0) & ~pd.Index(contents.ravel()).duplicated().reshape(contents.shape)
    is_version &= is_version[:, -1:]
    times = np.zeros((len(contents), count - 1), dtype=int)
    changed = is_version[:, :-1].any(axis=1)
    if not changed.any():
        return times
    is_version[~changed] = False
    versions = is_version.cumsum(axis=1) - 1
    versions[:, -1] = versions.max()
    rows = is_version[blocks, tables]
    places = (changed.cumsum() - 1)[blocks[rows]]
    counted = pd.factorize(facts_in_blocks[rows])[0]
    found = _by_rounding(_overlaps(places, counted, versions[blocks[rows], tables[rows]]))
    times[changed] = np.take_along_axis(found, versions[changed, :-1], axis=1) * is_version[changed, :-1]
    return times


def _overlaps(blocks: np.ndarray, facts: np.ndarray, versions: np.ndarray) -> np.ndarray:
    """For each block, how many facts each two of its versions share."""
    count = versions.max() + 1
    holds = sparse.csr_array((np.ones(len(facts)), (facts, blocks * count + versions)))
    shared = (holds.T @ holds).tocoo()
    overlaps = np.zeros((blocks.max() + 1, count, count))
    overlaps[shared.row // count, shared.row % count, shared.col % count] = shared.data
    return overlaps


def _by_rounding(overlaps: np.ndarray) -> np.ndarray:
    """Least squares of the last version on the others, in whole numbers by Babai's rounding, in every block at once."""
    count = overlaps.shape[1] - 1
    pivots = np.zeros((len(overlaps), count))
    for at in range(count):
        # Gaussian elimination, in which a row takes all the steps before it in one product.
        steps = overlaps[:, None, :at, at] * pivots[:, None, :at]
        overlaps[:, at, at:] -= (steps @ overlaps[:, :at, at:])[:, 0]
        pivots[:, at] = overlaps[:, at, at]
        overlaps[:, at, at:] *= ((pivots[:, at] > INDEPENDENT) / np.maximum(pivots[:, at], INDEPENDENT))[:, None]
    times = np.zeros((len(overlaps), count))
    for at in reversed(range(count)):
        times[:, at] = np.rint(overlaps[:, at, -1] - (overlaps[:, at, at:-1] * times[:, at:]).sum(axis=1))
    return times.astype(int)
