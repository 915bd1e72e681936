"""Sorts a large catalogue into groups, so that a choice of courses is never among thousands of options.

A student chooses among the commonest courses and the groups, and then among the courses of each chosen group. This is
a hierarchical softmax: an enrolment costs the size of one group, however large the catalogue is.
"""

import numpy as np
import pandas as pd

from campusgate.synthesis.domain_selection import DomainSelection, student_values
from campusgate.synthesis.schema import Course, CourseGroup

MOST_UNGROUPED = 500  # courses in a catalogue that is modelled without groups
COMMONEST = 120  # courses that stay outside the groups
LARGEST_GROUP = 64
MOST_SUBJECTS = 120  # that have groups of their own


def group_courses(courses: list[Course], holders: pd.Series, max_load: int) -> list[CourseGroup]:
    """The groups, or none for a small catalogue. `holders` weighs each named course by its students."""
    if len(holders) <= MOST_UNGROUPED:
        return []
    table = pd.DataFrame([course.model_dump() for course in courses])
    table = table[table["name"].isin(holders.index.difference(holders.nlargest(COMMONEST).index))]
    table = table.sort_values(["subject", "difficulty", "name"])
    has_own = table["subject"].isin(table["subject"].value_counts().head(MOST_SUBJECTS).index)
    parts: dict[str, pd.DataFrame] = {}
    for subject, rows in table.groupby(table["subject"].where(has_own, "small subjects")):
        pieces = np.array_split(np.arange(len(rows)), -(-len(rows) // LARGEST_GROUP))
        parts |= {f"{subject}, group {number + 1}": rows.iloc[piece] for number, piece in enumerate(pieces)}
    return [
        CourseGroup(
            name=name, members=list(rows.index), holders=list(holders[rows["name"]]), places=min(len(rows), max_load)
        )
        for name, rows in parts.items()
    ]


def with_common_places(
    groups: list[CourseGroup], courses: list[Course], enrollments: pd.DataFrame, selection: DomainSelection
) -> list[CourseGroup]:
    """The groups, each with no more places in a term than k students have filled. This reads the students."""
    group_of = {courses[member].name: group.name for group in groups for member in group.members}
    taken = enrollments.drop_duplicates(["student_id", "term", "course"])
    taken = taken.assign(group=taken["course"].map(group_of)).dropna(subset="group")
    taken = taken.assign(place=taken.groupby(["student_id", "term", "group"]).cumcount())
    lists = {str(name): student_values(rows["student_id"], rows["place"]) for name, rows in taken.groupby("group")}
    places = selection.common("places", lists)
    return [group.model_copy(update={"places": len(places[group.name])}) for group in groups]
