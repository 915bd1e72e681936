"""Colleges whose rules or size differ from the sample university's."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from campusgate.kinds.pathways.options import PathwaysOptions
from campusgate.synthesis import course_groups
from campusgate.synthesis.evaluation.distances import broken_rules, discriminate
from campusgate.synthesis.histories import Histories
from campusgate.synthesis.pathways import encode
from campusgate.synthesis.scenario import Scenario
from campusgate.synthesis.synthesiser import Synthesiser

OPTIONS = PathwaysOptions(kind="pathways", terms=3)


@cache
def college(retaken, count=1200, subjects="MNOPQRST"):
    """Students work through three subjects of three courses each, and repeat a course after a grade in `retaken`."""
    random = np.random.default_rng(len(retaken))
    rows = []
    for student in range(count):
        for subject in random.choice(list(subjects), 3, replace=False):
            level = 1
            for term, grade in enumerate(random.choice(list("ABCDF"), 3)):
                rows.append((f"s{student}", term, f"{subject}{level}", grade))
                level += grade not in retaken
    taken = pd.DataFrame(rows, columns=["student_id", "term", "course", "grade"])
    courses = [(f"{s}{n}", s, f"{s}{n - 1}" if n > 1 else None) for s in subjects for n in (1, 2, 3)]
    catalogue = pd.DataFrame(courses, columns=["course", "subject", "prerequisite"])
    return Histories(taken[["student_id"]].drop_duplicates(ignore_index=True), enrollments=taken, courses=catalogue)


def retaken_after(histories):
    """By grade: the share of the first two terms' enrolments that the student takes again."""
    taken = histories.enrollments.sort_values("term")
    again = taken.duplicated(["student_id", "course"], keep="last")
    return again[taken["term"] < taken["term"].max()].groupby(taken["grade"]).mean()


@pytest.mark.parametrize("retaken", ["F", "DF"])
def test_which_grades_are_retaken_is_learned(retaken):
    shares = retaken_after(Synthesiser(options=OPTIONS, random_state=0).fit(college(retaken)).sample(2000))
    assert shares[list(retaken)].min() > 0.9
    assert shares.drop(list(retaken)).max() < 0.02


def test_the_discriminator_sees_retakes_of_the_wrong_grades():
    synthesiser = Synthesiser(options=OPTIONS)
    synthesiser.fit_schema(college("DF"))
    auc, telling = discriminate(synthesiser.transform(college("DF")), synthesiser.transform(college("F")), 0)
    assert auc.low > 0.8
    assert "grade D" in telling[0]


@cache
def grouped():
    """A model of the same college, with all but four of its courses in groups."""
    with patch.multiple(course_groups, MOST_UNGROUPED=10, COMMONEST=4):
        return Synthesiser(options=OPTIONS, random_state=0).fit(college("DF"))


def test_courses_in_groups_keep_their_retakes_and_prerequisites():
    assert len(grouped().schema_.groups) == 8
    invented = grouped().sample(2000)
    assert not invented.enrollments.duplicated(["student_id", "term", "course"]).any()
    shares = retaken_after(invented)
    assert shares[["D", "F"]].min() > 0.85
    assert shares[["A", "B", "C"]].max() < 0.05
    unmet, _ = broken_rules(encode(invented, grouped().schema_))["A course without its prerequisites"]
    assert unmet < 0.05


@pytest.mark.slow
def test_a_private_model_has_groups_too():
    options = PathwaysOptions(kind="pathways", terms=3, epsilon=20)
    with patch.multiple(course_groups, MOST_UNGROUPED=10, COMMONEST=4):
        private = Synthesiser(options=options, random_state=0).fit(college("DF", 4000))
    assert len(private.schema_.groups) == 8
    real, invented = (side.enrollments["course"].value_counts() for side in (college("DF", 4000), private.sample(4000)))
    assert (real / real.sum()).sub(invented / invented.sum(), fill_value=0).abs().sum() / 2 < 0.08


def test_a_model_with_groups_is_saved_explained_and_changed():
    loaded = Synthesiser.from_json(grouped().to_json(), random_state=0)
    pd.testing.assert_frame_equal(loaded.sample(200).enrollments, grouped().sample(200).enrollments)
    assert "eligibility" in loaded.model_.parents("M3").index
    taken = loaded.sample(1000, Scenario(odds={("course", "M3"): 0}, prerequisites=[("N2", "O3")])).enrollments
    assert {"M3", "P3"} & set(taken["course"]) == {"P3"}
    assert set(taken.query("course == 'N2'")["student_id"]) <= set(taken.query("course == 'O3'")["student_id"])


def test_every_course_that_k_students_take_is_named_and_none_is_lost():
    courses = np.repeat([f"{'ABCDEFG'[number % 7]}{number}" for number in range(3000)], 10)
    students = [f"s{number % 6000}" for number in range(len(courses))]
    taken = pd.DataFrame({"student_id": students, "term": 0, "course": courses, "grade": "A"})
    real = Histories(taken[["student_id"]].drop_duplicates(ignore_index=True), enrollments=taken)
    synthesiser = Synthesiser(options=OPTIONS)
    synthesiser.fit_schema(real)
    assert synthesiser.schema_.course_names == sorted(set(courses))
    assert len(synthesiser.schema_.stand_ins) < 300
    assert synthesiser.transform(real).load.sum() == len(taken)
