"""Groups of real students about whom synthetic data gives something away (attribute disclosure).

No synthetic row is a student's. But if all 40 nursing students failed and the model has learned that, whoever knows a
nursing student learns their result from the synthetic ones.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
import pandas as pd
from scipy.stats import binom, chi2

from campusgate.anonymity.groups import combined
from campusgate.anonymity.outcomes import did_not_pass

STUDENT = "student_id"
NEARLY_ALL = 0.9  # of a real group; a larger share than this did not pass
# A model smooths what it learns, and a reader who sees this share in the synthetic group still draws the conclusion.
REPRODUCED = 0.75
SURE = 0.05  # the p-value of a synthetic share that is beyond it
FEWEST = 3  # students in a group, on either side
SMALL = 100  # real students. That a larger group has one gender is a fact about the institution.
VERY_SMALL = 50  # real students. Here one exception is no cover: it leaves a reader nearly sure of all the others.
ALPHA = 0.01  # over all the groups that are examined for one secret


@dataclass(frozen=True)
class RevealedGroup:
    """It holds no values, since a group's name beside the finding would tell its students' results."""

    secret: str  # the column that is given away
    is_outcome: bool  # nearly all did not pass; otherwise they share a value of a protected attribute
    columns: tuple[str, ...]  # whose values describe the group
    students: int  # real ones


@dataclass(frozen=True)
class _Trait:
    """Something that a reader may learn of a student."""

    secret: str
    is_outcome: bool
    held: np.ndarray  # by row: 1, 0, or NaN for an empty cell
    cohort_share: float  # among the real rows


def find_revealed_groups(
    real: pd.DataFrame,
    released: pd.DataFrame,
    *,
    describing: Sequence[str],
    outcomes: Sequence[str],
    protected: Sequence[str],
    declared: Mapping[str, Mapping[str, bool]] | None = None,
    examined: Collection[str] = (),
    crossed: Collection[tuple[str, ...]] = (),
) -> list[RevealedGroup]:
    """The real groups that `released` reproduces, in which nearly all did not pass or all share a protected value.

    Both tables have `student_id` and the named columns, and a student may have several rows. A group is those who
    share a value of one or two of the `describing` columns, so numbers among those should be in bands. `declared`
    says, by outcome and label, whether a result means "did not pass". Findings that would involve only `examined`
    columns are skipped, for a caller who has checked those in another table. `crossed` lists further sets
    of columns that describe groups together.
    """
    rows = pd.concat([real, released], ignore_index=True)
    is_real = np.arange(len(rows)) < len(real)
    students = pd.factorize(rows[STUDENT])[0]
    levels = {name: pd.factorize(rows[name], use_na_sentinel=False)[0] for name in chain(describing, *crossed)}
    traits = list(_traits(rows, is_real, outcomes, protected, declared or {}))

    candidates = []
    groups_examined = dict.fromkeys([*outcomes, *protected], 0)
    for columns in [*combinations(describing, 1), *combinations(describing, 2), *crossed]:
        open_traits = [
            trait for trait in traits if trait.secret not in columns and not {trait.secret, *columns}.issubset(examined)
        ]
        if not open_traits:
            continue
        groups = combined(*(levels[name] for name in columns))
        large_enough = int((np.bincount(groups[is_real]) >= FEWEST).sum())
        for trait in open_traits:
            groups_examined[trait.secret] += large_enough
            for size, p_value in _reproduced(groups, [levels[name] for name in columns], students, is_real, trait):
                candidates.append((RevealedGroup(trait.secret, trait.is_outcome, columns, size), p_value))
    # Among thousands of groups, some are uniform on both sides by chance, and tell a reader nothing.
    return [group for group, p_value in candidates if p_value * groups_examined[group.secret] < ALPHA]


def _traits(
    rows: pd.DataFrame,
    is_real: np.ndarray,
    outcomes: Sequence[str],
    protected: Sequence[str],
    declared: Mapping[str, Mapping[str, bool]],
) -> Iterator[_Trait]:
    """Not passing, and each value of a protected attribute, unless the whole cohort is like that."""
    meanings = [(name, True, did_not_pass(name, rows[name], declared.get(name)).fillna(False)) for name in outcomes]
    for name in protected:
        counts = rows[name][is_real].value_counts()
        meanings += [(name, False, rows[name].isin([value])) for value in counts.index[counts >= FEWEST]]
    for name, is_outcome, holds in meanings:
        held = np.where(rows[name].isna(), np.nan, holds.to_numpy(float))
        known = held[is_real & ~np.isnan(held)]
        if known.any() and known.mean() <= NEARLY_ALL:
            yield _Trait(name, is_outcome, held, float(known.mean()))


def _reproduced(
    groups: np.ndarray, levels: list[np.ndarray], students: np.ndarray, is_real: np.ndarray, trait: _Trait
) -> Iterator[tuple[int, float]]:
    """For each group with the trait on both sides: its real students, and how likely that is by chance.

    `groups` and `students` number each row's. `levels` holds the values of the columns that describe the groups.
    """
    known = ~np.isnan(trait.held)
    # Counting rows is far quicker than counting students, and rules most groups out.
    count = groups.max(initial=0) + 1
    real_rows = np.bincount(groups[known & is_real], minlength=count)
    with_trait = np.bincount(groups[(trait.held == 1) & is_real], minlength=count)
    possible = (with_trait >= FEWEST) & (with_trait >= REPRODUCED * real_rows)
    chosen = known & possible[groups]
    if not chosen.any():
        return

    def by_group(side: np.ndarray) -> pd.DataFrame:
        by_student = pd.Series(trait.held[side]).groupby([groups[side], students[side]]).mean()
        return by_student.groupby(level=0).agg(["size", "sum", "mean"])

    real, released = by_group(chosen & is_real).align(by_group(chosen & ~is_real), join="inner", axis=0)
    revealed = _is_uniform(real, trait) & (released["mean"] >= REPRODUCED)
    revealed &= np.minimum(real["size"], released["size"]) >= FEWEST
    usual = [_usual_share(groups == group, levels, is_real & known, trait) for group in real.index[revealed]]
    # Fisher's method joins the evidence of the real group and of the synthetic one.
    evidence = np.zeros(len(usual))
    for side in (real[revealed], _as_evidence(released[revealed], real["size"][revealed])):
        evidence -= 2 * binom.logsf((side["mean"] * side["size"]).round() - 1, side["size"], usual)
    p_values = chi2.sf(evidence, df=4)
    yield from zip(real["size"][revealed].tolist(), p_values.tolist(), strict=True)


def _as_evidence(released: pd.DataFrame, real_sizes: pd.Series) -> pd.DataFrame:
    """The synthetic groups, counted as no larger than the real ones unless their share is surely over REPRODUCED.

    In a large sample any lean of the model is significant, and among many groups some that lean reach that by chance.
    """
    is_sure = binom.sf(released["sum"].round() - 1, released["size"], REPRODUCED) < SURE
    return released.assign(size=released["size"].where(is_sure, np.minimum(released["size"], real_sizes)))


def _is_uniform(groups: pd.DataFrame, trait: _Trait) -> pd.Series:
    nearly_all = groups["mean"] > NEARLY_ALL
    if trait.is_outcome:
        return nearly_all
    exceptions = groups["size"] - groups["sum"]
    all_but_one = nearly_all & (exceptions <= 1) & (groups["size"] <= VERY_SMALL)
    return all_but_one | ((exceptions == 0) & (groups["size"] <= SMALL))


def _usual_share(in_group: np.ndarray, levels: list[np.ndarray], counted: np.ndarray, trait: _Trait) -> float:
    """The share with the trait that a reader would expect in a group, had the model learned nothing about it.

    Where a large programme is 95% women, some of its parts are all women by chance, and the model shows no more of
    them than of the programme. No such allowance is made for outcomes.
    """
    shares = [trait.cohort_share]
    for level in [] if trait.is_outcome else levels:
        others = counted & ~in_group & (level == level[in_group.argmax()])
        if others.any():
            shares.append(float(trait.held[others].mean()))
    return max(shares)
