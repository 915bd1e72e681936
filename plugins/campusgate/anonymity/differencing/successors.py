"""Finds the students whose ids were replaced between two exports, by all else that the exports say of them.

A *portrait* is a student's values in the columns that do not change. A newcomer is the *successor* of a student who has
gone if the two have one portrait, and chance does not explain how many such pairs there are.
"""

import numpy as np
import pandas as pd
from scipy import special

from campusgate.anonymity.differencing.matching import BY_CHANCE
from campusgate.anonymity.differencing.released_table import paired_rows
from campusgate.anonymity.groups import combined

NEARLY_ALL = 0.9
FEWEST_STAYERS = 10  # to tell which columns change
SHARES_REPLACED = np.array([0.25, 0.5, 0.9, 1])  # of the portraits. Real leavers and newcomers account for the rest.


def find_successors(then: pd.DataFrame, now: pd.DataFrame) -> dict[str, str]:
    """Today's id by the earlier one. Both tables have a row for each id, and the same columns of numbers or hashes."""
    is_gone = ~then.index.isin(now.index)
    is_new = ~now.index.isin(then.index)
    if not (is_gone.any() and is_new.any()):
        return {}
    best: dict[str, str] = {}
    for portraits in _portraits(then, now):
        before, after = np.split(portraits, [len(then)])
        gone, new = before[is_gone], after[is_new]
        if _split_too_evenly(gone, new) or _share_rare_portraits(before, gone, new):
            first, second = paired_rows(gone, new)
            pairs = dict(zip(then.index[is_gone][first], now.index[is_new][second], strict=True))
            best = max(best, pairs, key=len)
    return best


def _portraits(then: pd.DataFrame, now: pd.DataFrame) -> list[np.ndarray]:
    """Ways to number the portraits of both tables' rows in turn.

    A column that is each student's own, such as a login, may have been replaced with the id. So only one of those is
    taken at a time.
    """
    stayers = then.index.intersection(now.index)
    names = list(then)
    if len(stayers) >= FEWEST_STAYERS:
        agreement = (then.loc[stayers] == now.loc[stayers]).mean()
        names = [name for name in names if agreement[name] >= NEARLY_ALL]
    numbers = {name: pd.factorize(np.append(then[name], now[name]))[0] for name in names}
    own = [name for name in names if then[name].nunique() >= NEARLY_ALL * len(then)]
    shared = combined(np.zeros(len(then) + len(now), dtype=int), *(numbers[name] for name in names if name not in own))
    return [shared, *(combined(shared, numbers[name]) for name in own)]


def _share_rare_portraits(before: np.ndarray, gone: np.ndarray, new: np.ndarray) -> bool:
    """Whether too many newcomers have a portrait that only one student had `before`, and that one has `gone`."""
    sizes = np.bincount(before)
    rare = gone[sizes[gone] == 1]
    found = np.isin(rare, new).sum()
    if not found:
        return False
    # Good and Turing's estimate of the chance that another student has one given portrait that was seen once.
    chance = 2 * ((sizes == 2).sum() + 1) / (sizes == 1).sum() / len(before)
    return bool(special.pdtrc(found - 1, chance * len(rare) * len(new)) < BY_CHANCE / 10)


def _split_too_evenly(gone: np.ndarray, new: np.ndarray) -> bool:
    """Whether too many portraits are held by as many of the `gone` as of the `new`, give or take one.

    Of different students, a portrait's holders split no more evenly than tosses of a coin. The figure is a likelihood
    ratio against that, which chance takes past 1 / p with a probability of at most p.
    """
    width = max(gone.max(), new.max()) + 1
    before, after = (np.bincount(side, minlength=width) for side in (gone, new))
    holders = before + after
    is_even = (np.abs(before - after) <= 1)[holders > 1]
    holders = holders[holders > 1]
    half = holders // 2
    chance = (special.bdtr(holders - half, holders, 0.5) - special.bdtr(half - 1, holders, 0.5))[:, None]
    ratios = 1 - SHARES_REPLACED + SHARES_REPLACED * is_even[:, None] / chance
    with np.errstate(divide="ignore", over="ignore"):
        return bool(np.exp(np.log(ratios).sum(axis=0)).mean() > 1 / BY_CHANCE)
