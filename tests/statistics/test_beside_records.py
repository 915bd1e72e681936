"""A mean or a rate's bound, and real rows that the same recipient gets before or after it."""

import numpy as np
import pandas as pd
import pytest

from tests.statistics.helpers import cell, cohort, published

pytestmark = pytest.mark.slow
MEANS = {"name": "book", "by": "field", "mean": "gpa"}
RATES = {"name": "book", "by": "field", "rate": "passed"}


@pytest.fixture(autouse=True)
def policy(institution):
    institution.set_policy(protect=[], outcomes=["passed", "gpa", "average"])


def records(institution, students, outcome, **options):
    spec = {"kind": "records", "quasi_identifiers": ["race"], "sensitive": [outcome]} | options
    release = institution.run(institution.sources(students=students), spec)
    assert release.state == "awaiting_approval", [result.summary for result in release.results if result.blocks]
    return release


def rows_of(release):
    rows, students = release.candidate.read_linked("records")
    return rows.set_axis(students)


def left_over(table, students, rows, column):
    """The students who are in the overall mean or in the rows but not in both, and their total as a reader finds it."""
    counted = students.dropna(subset="gpa")["student_id"]
    sent = pd.to_numeric(rows[column]).dropna()
    total = cell(table, field="Total")["gpa_mean"] * len(counted)
    return set(counted) ^ set(sent.index), abs(total - sent.sum())


def one_left(students):
    return students.iloc[1:]


def one_emptied(students):
    return students.assign(gpa=students["gpa"].mask(students.index == 0))


@pytest.mark.parametrize(
    ("change", "column"), [(one_left, "gpa"), (one_emptied, "gpa"), (one_left, "average"), (pd.DataFrame.copy, "gpa")]
)
def test_later_rows_cannot_be_taken_from_a_mean(institution, change, column):
    students = cohort()
    table = published(institution, students, MEANS).candidate.read("book")
    rows = rows_of(records(institution, change(students).rename(columns={"gpa": column}), column, exact=[column]))
    alone, total = left_over(table, students, rows, column)
    assert not 0 < len(alone) < 10, f"{alone} have a total of {total:.2f}"
    assert len(rows) >= (600 if change is pd.DataFrame.copy else 570)


def test_later_bands_leave_nobody_alone_in_a_mean(institution):
    students = cohort(40).assign(field="art")
    published(institution, students, MEANS)
    assert len(rows_of(records(institution, one_left(students), "gpa"))) <= 30


@pytest.mark.parametrize(("change", "exact"), [(one_left, ["gpa"]), (one_emptied, ["gpa"]), (one_left, [])])
def test_earlier_rows_cannot_be_taken_from_a_mean(institution, change, exact):
    students = cohort()
    institution.publish(records(institution, change(students), "gpa", exact=exact))
    table = published(institution, students, MEANS).candidate.read("book")
    assert np.isnan(cell(table, field="Total")["gpa_mean"])
    assert table["gpa_mean"].count() == 3


def nursing():
    """Nine of 200 failed, which is the most that "95% or more" stands for. None of those is among the last 30."""
    students = cohort(200).assign(field="nursing", race=np.resize(["a", "b"], 200))
    return students.assign(passed=(students.index >= 9).astype(int))


def settles_the_others(table, rows):
    """Whether the rows hold every failure that the bound allows, so that all who are not in them passed."""
    bounded = table["passed_rate_bound"].notna().any()
    return bounded and len(rows) < 200 and (rows["passed"].astype(int) == 0).sum() == 9


def test_later_rows_cannot_use_up_a_bound(institution):
    table = published(institution, nursing(), RATES).candidate.read("book")
    assert table["passed_rate_bound"].notna().all()
    assert not settles_the_others(table, rows_of(records(institution, nursing().iloc[:170], "passed")))


def test_a_bound_is_not_given_where_earlier_rows_use_it_up(institution):
    release = records(institution, nursing().iloc[:170], "passed")
    institution.publish(release)
    table = published(institution, nursing(), RATES).candidate.read("book")
    assert not settles_the_others(table, rows_of(release))
