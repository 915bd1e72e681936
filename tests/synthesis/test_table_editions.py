"""What a reader learns by subtracting a balanced copy from other figures about nearly the same students."""

import numpy as np
import pandas as pd
import pytest

from campusgate import releases
from campusgate.synthesis.tabular.estimator import TableSynthesiser
from tests.institution import Institution
from tests.synthesis.test_table_release import invented_students

RELEASE = {"kind": "synthetic", "columns": ["gender", "campus", "sat", "gpa", "clicks"]}
BY_CAMPUS = {"name": "cells", "by": "campus", "mean": "gpa"}
MODEL = {"name": "gaps", "model": "gpa ~ campus"}


@pytest.mark.parametrize(
    ("settings", "campuses", "drawn"),
    [
        ({}, ["annex", "main"], 300),
        ({}, ["annex", "main"], 3000),
        ({"analyses": [BY_CAMPUS]}, ["annex"], 300),
        ({"analyses": [MODEL], "tolerance": None}, ["annex"], 300),
    ],
)
def test_a_leaver_is_hidden_between_exact_statistics_and_a_copy(settings, campuses, drawn):
    """The reader has a group's true mean with the leaver, and a copy without them. Among 10, the error is 3."""
    real = invented_students(300)[["gpa"]].assign(campus=["annex"] * 25 + ["main"] * 275)
    group = real[real["campus"].isin(campuses)]
    errors = []
    for leaver in range(14):
        copy = TableSynthesiser(**settings, random_state=leaver).fit(real.drop(index=leaver)).sample(drawn)
        rest = copy.loc[copy["campus"].isin(campuses), "gpa"].mean() * (len(group) - 1)
        errors.append((group["gpa"].sum() - rest - real["gpa"][leaver]) / real["gpa"].std())
    assert np.std(errors) > 2


@pytest.mark.slow
def test_no_second_copy_differs_by_a_few_students_even_after_a_purge(tmp_path):
    institution = Institution(tmp_path)
    students = invented_students()

    def run(table, **keys):
        return institution.run(institution.sources(students=table), RELEASE | keys)

    first = run(students)
    institution.publish(first)
    institution.set_policy(limits={"retention_days": 0})
    releases.purge(institution.workspace)
    (kept,) = first.candidate.private.iterdir()
    assert "PUPIL" not in pd.read_parquet(kept).to_csv()
    assert releases.verify(institution.workspace).problems == []

    regraded = students.assign(gpa=students["gpa"].mask(students.index == 7, 1.0))
    renumbered = students[1:].assign(student_id=list(students["student_id"][:-1]))
    for table in (students, students[9:], regraded, renumbered):
        assert run(table).state == "nothing_new_yet"
    other_request = run(students[1:], columns=["GPA", "sat"])
    assert other_request.result("memorisation").verdict == "fail"
    assert first.id in other_request.result("memorisation").summary
    assert run(students[10:]).state == "awaiting_approval"

    kept.unlink()
    assert run(students[1:]).result("memorisation").verdict == "inconclusive"


@pytest.mark.slow
def test_of_two_near_copies_that_await_delivery_only_one_leaves(tmp_path):
    institution = Institution(tmp_path)
    students = invented_students()
    first, second = (institution.run(institution.sources(students=rows), RELEASE) for rows in (students, students[1:]))
    institution.approve(second)
    institution.publish(first)
    with pytest.raises(releases.release.OutOfDate, match="fewer than 10 students"):
        releases.publish(second)


@pytest.mark.slow
def test_no_statistics_differ_by_a_few_students_from_a_copy_that_keeps_their_coefficients(tmp_path):
    institution = Institution(tmp_path)
    students = invented_students()
    copy = institution.run(institution.sources(students=students), RELEASE | {"analyses": [MODEL]})
    institution.publish(copy)
    institution.set_policy(limits={"retention_days": 0})
    releases.purge(institution.workspace)
    statistics = {"kind": "statistics", "analyses": [MODEL]}
    near = institution.run(institution.sources(students=students[1:]), statistics).result("anonymity")
    assert near.verdict == "fail"
    assert copy.id in near.summary
    for table in (students, students[10:]):
        assert institution.run(institution.sources(students=table), statistics).state == "awaiting_approval"
