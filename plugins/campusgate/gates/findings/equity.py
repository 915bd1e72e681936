"""The figures that are always compared: each equity group's size, and its gap in each outcome and numeric column."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from campusgate.analyses.tables import MISSING
from campusgate.config.hierarchy import ANY
from campusgate.gates.findings.figures import MEAN_SHIFT, SIZE_SHIFT, Estimate, Figure, rate_shift
from campusgate.gates.findings.reading import ComparedValues, Sides
from campusgate.gates.findings.secrecy import Secrecy
from campusgate.leakage.groups import MOST_VALUES

TAIL = 0.05


def share(students: int, everyone: int) -> Estimate:
    """A group's share of all students."""
    value = students / everyone
    return Estimate(value, math.sqrt(value * (1 - value) / everyone), students)


def overall_figures(sides: Sides, measures: list[ComparedValues], secrecy: Secrecy) -> Iterator[Figure]:
    """Each outcome's rate among all students. Of synthetic rows also each mean, and the shares at either end.

    Bands and cell means make no claim to a column's spread, as a synthetic number does.
    """
    if sides.same_students:
        measures = [measure for measure in measures if measure.is_rate]
    else:
        measures = measures + [tail for measure in measures for tail in _tails(measure, sides, secrecy.k)]
    real = pd.Series("", sides.real.index)
    released = pd.Series("", sides.released.index)
    absences = secrecy.examine(sides, real, released, [measure.column for measure in measures])
    for measure in measures:
        found = _mean(_own_means(measure.real, sides.real_students), secrecy.k)
        if found:
            yield Figure(
                analysis=None,
                subject=f"{'the share with' if measure.is_rate else 'the mean of'} {measure.name}, among all students",
                unit="rate" if measure.is_rate else "number",
                real=found,
                released=_mean(_own_means(measure.released, sides.released_students), secrecy.k),
                matters=_least_shift(measure, found.students, secrecy.k),
                columns=(measure.column,),
                measured=(measure.column,),
                real_is_secret=absences.are_few([""]),
                same_students=not absences.any([""]),
            )


def group_figures(
    sides: Sides, attribute: str, measures: list[ComparedValues], secrecy: Secrecy, *, with_sizes: bool
) -> Iterator[Figure]:
    """For each group of `attribute` that has k real students, its size and its gap from the rest in each measure."""
    k = secrecy.k
    real, released = _groups(sides, attribute)
    measures = [measure for measure in measures if measure.column != attribute]
    columns = [measure.column for measure in measures]
    absences = secrecy.examine(sides, real.fillna(MISSING), released.fillna(MISSING), columns)
    sizes = sides.real_students.groupby(real).nunique().sort_values(ascending=False, kind="stable")
    released_sizes = sides.released_students.groupby(released).nunique()
    groups = list(sizes.index[sizes >= k])
    for group in groups if with_sizes else []:
        found = share(sizes[group], sides.real_students.nunique())
        shown = released_sizes.get(group, 0)
        yield Figure(
            analysis=None,
            subject=f"the share of students with {attribute} {group}",
            unit="share",
            real=found,
            released=share(shown, sides.released_students.nunique()) if shown >= k else None,
            matters=SIZE_SHIFT * found.value,
            columns=(attribute,),
            real_is_secret=absences.are_few([group]) or 0 < sizes.sum() - sizes[group] < k,
        )
    # Of two groups, one's gap is the other's with its sign turned.
    for group in groups[1:] if len(sizes) == 2 else groups:
        rest = [other for other in sizes.index if other != group]
        real_members = (real == group).where(real.notna())
        released_members = (released == group).where(released.notna())
        against = str(rest[0]) if len(rest) == 1 else "the rest"
        for measure in measures:
            if gap := _gap(measure.real, real_members, sides.real_students, k):
                yield Figure(
                    analysis=None,
                    subject=f"the gap in {measure.name} between {attribute} {group} and {against}",
                    unit="points" if measure.is_rate else "number",
                    real=gap,
                    released=_gap(measure.released, released_members, sides.released_students, k),
                    matters=_least_shift(measure, gap.students, k),
                    columns=(attribute, measure.column),
                    measured=(measure.column,),
                    is_contrast=True,
                    real_is_secret=absences.are_few([group]) or absences.are_few(rest),
                    same_students=not absences.any([group, *rest]),
                )


def _least_shift(measure: ComparedValues, students: int, k: int) -> float:
    """The least difference that matters in the measure's mean among so many students."""
    return rate_shift(measure.real.mean(), students, k) if measure.is_rate else MEAN_SHIFT * measure.real.std()


def _groups(sides: Sides, attribute: str) -> tuple[pd.Series, pd.Series]:
    """Each row's group on both sides; missing where it is not told. A measure, such as age, is cut at its median."""
    real, released = sides.labels(attribute)
    if real.nunique() > MOST_VALUES and (measure := sides.measure(attribute)):
        median = measure.real.median()
        names = {True: f"above {median:.3g}", False: f"up to {median:.3g}"}
        real, released = ((side > median).map(names).where(side.notna()) for side in (measure.real, measure.released))
    return real, released.mask(released == ANY)


def _tails(measure: ComparedValues, sides: Sides, k: int) -> Iterator[ComparedValues]:
    if measure.is_rate:
        return
    for word, quantile, sign in (("above", 1 - TAIL, 1), ("below", TAIL, -1)):
        edge = float(f"{measure.real.quantile(quantile):.2g}")
        real, released = (
            (sign * side > sign * edge).astype(float).where(side.notna()) for side in (measure.real, measure.released)
        )
        if sides.real_students[real == 1].nunique() >= k:
            yield replace(measure, name=f"{measure.name} {word} {edge:g}", is_rate=True, real=real, released=released)


def _own_means(values: pd.Series, students: pd.Series) -> pd.Series:
    """A student counts once, with the mean of their rows."""
    return values.dropna() if students.is_unique else values.groupby(students).mean().dropna()


def _mean(own: pd.Series, k: int) -> Estimate | None:
    return Estimate(own.mean(), own.sem(), len(own)) if len(own) >= k else None


def _gap(values: pd.Series, members: pd.Series, students: pd.Series, k: int) -> Estimate | None:
    """The mean of the `members` less that of the rest, or None unless each has k students."""
    group, rest = (_own_means(values.where(members == side), students) for side in (True, False))
    if min(len(group), len(rest)) < k:
        return None
    # In a small group all may be alike by chance, which would make its own variance claim certainty.
    smaller, larger = sorted((group, rest), key=len)
    variance = (smaller.var() * len(smaller) + larger.var() * k) / (len(smaller) + k)
    error = math.sqrt(variance / len(smaller) + larger.var() / len(larger))
    return Estimate(group.mean() - rest.mean(), error, len(smaller))
