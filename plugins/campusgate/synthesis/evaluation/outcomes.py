"""What becomes of students, in the figures that an institution watches."""

from typing import NamedTuple

import numpy as np

from campusgate.synthesis.pathways import Pathways

NOT_A_SHARE = "Courses passed for each student"


class OutcomeRate(NamedTuple):
    value: float
    behind: int  # the fewer of the students who show it and who do not

    def shown(self, k: int) -> float:
        """The rate, or NaN if fewer than k students are behind it."""
        return self.value if self.behind >= k else np.nan


def rate(shows: np.ndarray) -> OutcomeRate:
    """The share of students for whom `shows` is true, with the number of students behind it."""
    count = int(shows.sum())
    return OutcomeRate(count / max(len(shows), 1), min(count, len(shows) - count) or len(shows))


def persistence(pathways: Pathways) -> list[OutcomeRate]:
    """For each term, the share who are enrolled among those whom the export reaches."""
    return [rate(here[seen]) for here, seen in zip(pathways.enrolled.T, pathways.seen.T, strict=True)]


class Estimate(NamedTuple):
    value: float
    standard_error: float


def outcomes(pathways: Pathways) -> dict[str, Estimate]:
    """The headline outcomes of whole pathways, such as the share enrolled in each term, by name."""
    schema = pathways.schema
    found = {f"Enrolled in term {term + 1}": _mean(pathways.enrolled[:, term]) for term in range(1, schema.terms)}
    if schema.exit is not None:
        for level in schema.exit_levels:
            label = schema.termly[schema.exit].labels[level]
            found[f"Ended as {label}"] = _mean((pathways.termly[:, :, schema.exit] == level).any(axis=1))
    if schema.courses:
        passed = schema.passes[pathways.grades].sum(axis=(1, 2))
        found["Share of courses passed"] = _ratio(passed, pathways.load.sum(axis=1))
        found[NOT_A_SHARE] = _mean(passed)
    return found


def course_outcomes(pathways: Pathways, course: str) -> dict[str, Estimate]:
    """The shares of students who ever took `course` and who ever passed it, by name."""
    taken = pathways.courses == pathways.schema.course_names.index(course)
    passed = taken & pathways.schema.passes[pathways.grades]
    return {f"Took {course}": _mean(taken.any(axis=(1, 2))), f"Passed {course}": _mean(passed.any(axis=(1, 2)))}


def _mean(by_student: np.ndarray) -> Estimate:
    return _ratio(by_student, np.ones(len(by_student)))


def _ratio(parts: np.ndarray, wholes: np.ndarray) -> Estimate:
    """One total over another. A student's courses go together, so the error is found from students."""
    total = max(wholes.sum(), 1)
    value = parts.sum() / total
    return Estimate(float(value), float(np.linalg.norm(parts - value * wholes) / total))
