"""How the network puts a variable to a chooser: its options and parents, and a term's courses as options."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from campusgate.synthesis.pathways import EMPTY
from campusgate.synthesis.schema import Schema

# What a variable is about. DP-SGD clips each part by itself.
Part = Literal["attributes", "attendance", "term attributes", "courses", "grades"]
# How freely a parent's weights may move. The hidden type is `type` where it bears on courses, and `trait` elsewhere.
Role = Literal["base", "shared", "strong", "main", "type", "trait", "detail", "pair", "same term"]


@dataclass(frozen=True)
class Parent:
    """`values` holds, for each student, one of the labels' numbers (or EMPTY), or an amount for each label.

    A `shared` parent holds a label's number for each student and option, and has one weight a label for all options.
    """

    name: str
    labels: list[str]
    values: np.ndarray
    role: Role = "main"

    def of(self, who: np.ndarray) -> "Parent":
        """This parent, for the students in `who` alone."""
        return Parent(self.name, self.labels, self.values[who], self.role)


@dataclass(frozen=True)
class Choice:
    """One variable, for the students `who`."""

    variable: str
    part: Part
    options: list[str]
    who: np.ndarray
    parents: list[Parent]  # of those students
    counts: np.ndarray | None = None  # of options to pick, where that is not one
    course: np.ndarray | None = None  # that is being graded
    offered: np.ndarray | None = None  # by option of a choice of courses: the course, or EMPTY for a place in a group
    credit: np.ndarray | None = field(default=None, repr=False)  # of every student, and not only of `who`
    family: str | None = None  # the name under which several variables have their shared parents' weights in common

    def owner(self, role: Role) -> str:
        """The name under which the weights of a parent with this role are kept."""
        return self.family if self.family and role == "shared" else self.variable


class Chooser(Protocol):
    def choose(self, choice: Choice, recorded: np.ndarray) -> np.ndarray:
        """The options that the students take. `recorded` is what the pathways hold so far."""


def in_order(picks: np.ndarray) -> np.ndarray:
    """Each student's picks sorted, with EMPTY last. That is the order of `encode`, in which grades are learned."""
    return np.sort(picks.astype(np.uint16), axis=1).astype(np.int16)


def positions(offered: np.ndarray, courses: np.ndarray) -> np.ndarray:
    """For each student, the positions in `offered` of those of their courses that are in it."""
    matches = courses[:, :, None] == offered
    return in_order(np.where(matches.any(axis=2), matches.argmax(axis=2), EMPTY))


def as_options(schema: Schema, courses: np.ndarray) -> np.ndarray:
    """A term's courses as options of the first choice. A student's second course in a group takes its second place."""
    option = np.full(len(schema.courses) + 1, EMPTY)
    option[schema.singles] = np.arange(len(schema.singles))
    groups = schema.group_of[courses]
    first_place = len(schema.singles) + np.searchsorted(schema.group_of_place, groups)
    before = np.tril(groups[:, :, None] == groups[:, None, :], -1).sum(axis=2)
    return np.where(groups == EMPTY, option[courses], first_place + before).astype(np.int16)
