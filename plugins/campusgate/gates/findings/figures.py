"""One figure from the real students and from the file, and whether the file's can be relied on."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from scipy import special

from campusgate.gates.findings.reading import Sides

FALSE_ALARMS = 0.05  # the chance that a faithful file is flagged, over all of its figures together
INTERVAL = 1.96  # standard errors on each side of a 95% interval
# The least differences that matter.
RATE_SHIFT = 0.02
MEAN_SHIFT = 0.05  # of the column's standard deviation
SIZE_SHIFT = 0.10  # of the group's size, and of a rate that is rare

Unit = Literal["share", "rate", "points", "number", "ratio"]  # A ratio is held as its logarithm.


class Change(StrEnum):
    """How the file's figure differs from the real one, the gravest first."""

    SIGN = "the sign is reversed"
    INVENTED = "the file shows a difference that is not there"
    LOST = "the file hides a real difference"
    UNSUPPORTED = "the file cannot give it"
    SHIFT = "the size is wrong"


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error, from so many students."""

    value: float
    error: float
    students: int

    @property
    def z(self) -> float:
        """How many standard errors it lies from zero."""
        return abs(self.value) / max(self.error, 1e-12)


@dataclass(kw_only=True)
class Figure:
    """Something that a recipient may compute. `released` is None where the file has too few students for it."""

    analysis: str | None  # None for the figures that are always compared
    subject: str
    unit: Unit
    real: Estimate
    released: Estimate | None
    matters: float  # the least difference that does
    columns: tuple[str, ...]  # every column that it rests on
    measured: tuple[str, ...] = ()  # those of them whose values it sums
    is_contrast: bool = False  # whether zero means "no difference"
    # What may be shown. The reasons are in `secrecy`.
    real_is_secret: bool = False
    same_students: bool = True  # whether the file has all of its real students, under their own labels
    change: Change | None = None


def rate_shift(rate: float, students: int, k: int) -> float:
    """The least difference that matters in a rate among so many students.

    Two points are little beside 50%, and two thirds of 3%. So those who have the rarer result are judged as a group's
    size is: by a tenth of them, and by k students.
    """
    return min(RATE_SHIFT, max(SIZE_SHIFT * min(rate, 1 - rate), k / students))


def judge(figure: Figure, sides: Sides, comparisons: int, k: int) -> Change | None:
    """How `figure` has changed beyond what chance explains among so many `comparisons`; None if it has not."""
    level = FALSE_ALARMS / comparisons  # Bonferroni's correction
    real = figure.real
    released = figure.released
    if released is None:
        return Change.UNSUPPORTED if _chance_of_too_few(real.students, sides, k) < level else None
    clear = -float(special.stdtrit(max(min(real.students, released.students) - 1, 1), level / 2))
    difference = abs(released.value - real.value)
    if difference <= clear * _chance_error(figure, released, sides):
        return None
    # Real rows are not drawn again, so they can also mislead by an interval that is too narrow or too wide.
    error = min(real.error, released.error) if sides.same_students else real.error
    if figure.unit == "share" or difference > INTERVAL * error:
        return _change_that_matters(figure, released, k)
    if sides.same_students and max(real.z, released.z) > clear:
        return _changed_conclusion(figure, released)
    return None


def judge_by_interval(figure: Figure, k: int) -> Change | None:
    """How `figure` has changed, if the file's own interval misses the real value. No allowance is made for chance."""
    released = figure.released
    if released is None:
        return Change.UNSUPPORTED
    missed = abs(released.value - figure.real.value) > INTERVAL * released.error
    return _change_that_matters(figure, released, k) if missed else None


def _change_that_matters(figure: Figure, released: Estimate, k: int) -> Change | None:
    real = figure.real
    difference = abs(released.value - real.value)
    if figure.unit == "share" and difference * real.students / real.value < k:
        return None
    return _changed_conclusion(figure, released) or (Change.SHIFT if difference > figure.matters else None)


def _changed_conclusion(figure: Figure, released: Estimate) -> Change | None:
    real = figure.real
    if not figure.is_contrast or abs(released.value - real.value) <= figure.matters / 2:
        return None
    found_in_real = real.z > INTERVAL
    found_in_file = released.z > INTERVAL
    if found_in_real and found_in_file:
        return Change.SIGN if real.value * released.value < 0 else None
    if found_in_real:
        return Change.LOST
    return Change.INVENTED if found_in_file else None


def _chance_error(figure: Figure, released: Estimate, sides: Sides) -> float:
    """The standard error of the difference, were the file faithful.

    A faithful file of real rows leaves students out at random. A faithful synthetic one is a new draw from the students
    whom its model saw. A draw's own error can be too small by luck, so the real one's is scaled to its size too.
    """
    real = figure.real
    if sides.same_students:
        return real.error * math.sqrt(max(1 / sides.size_ratio - 1, 0))
    drawing = max(released.error**2, real.error**2 / sides.size_ratio)
    return math.sqrt(drawing + real.error**2 * (1 / sides.given.learned_from - 1))


def _chance_of_too_few(students: int, sides: Sides, k: int) -> float:
    """The chance that a faithful file has fewer than k of a group of so many real students."""
    if sides.same_students:
        return float(special.bdtr(k - 1, students, min(sides.size_ratio, 1)))
    return float(special.pdtr(k - 1, students * sides.size_ratio))
