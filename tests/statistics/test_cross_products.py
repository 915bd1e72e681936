"""A model tells the sum of its response times each predictor, to a reader who knows the predictors."""

import numpy as np
import pandas as pd
import pytest

from tests.statistics.helpers import cell, cohort, published, run

BY_FIELD = {"name": "book", "by": "field", "mean": "gpa"}
FEES = {"art": 3.0, "biology": 5.0, "chemistry": 6.0, "dance": 9.0}


def linear(formula, name="model"):
    return {"name": name, "model": formula}


def with_ages():
    return cohort().assign(age=np.random.default_rng(1).integers(18, 30, 600))


def fitted(release, predictors, name="model"):
    """Each student's fitted value. Times any predictor, these add up to what the true responses do."""
    estimates = release.candidate.read(name).set_index("term")["estimate"]
    return estimates["Intercept"] + predictors @ estimates[predictors.columns]


def test_a_category_beside_a_number_does_not_give_away_its_result(institution):
    students = with_ages()
    students.loc[students["race"] == "c", "passed"] = 0
    release = run(institution, students, linear("passed ~ race + age"))
    if release.state != "blocked":
        known = pd.get_dummies(students["race"]).add_prefix("race[").add_suffix("]").iloc[:, 1:].astype(int)
        passes = fitted(release, known.join(students["age"]))[students["race"] == "c"].sum()
        pytest.fail(f"The reader finds that {passes:.2f} of the category passed.")
    assert "amount to a table" in release.result("anonymity").summary


@pytest.mark.slow
@pytest.mark.parametrize("together", [False, True])
def test_two_models_whose_predictors_differ_for_one_student(institution, together):
    students = with_ages()
    students["age_now"] = students["age"] + 5 * (students.index == 0)
    first, second = linear("gpa ~ age"), linear("gpa ~ age_now", "again")
    earlier = None if together else published(institution, students, first)
    release = run(institution, students, *([first] if together else []), second)
    if release.state != "blocked":
        before = fitted(earlier or release, students[["age"]]) @ students["age"]
        after = fitted(release, students[["age_now"]], "again") @ students["age_now"]
        pytest.fail(f"The reader finds {(after - before) / 5:.2f} for a student with {students['gpa'][0]}.")
    assert "again cannot leave" in release.result("anonymity").summary


@pytest.mark.slow
def test_models_of_the_same_students_with_other_predictors_leave(institution):
    students = with_ages().assign(essay=np.random.default_rng(2).normal(size=600))
    published(institution, students, linear("gpa ~ age + race"), BY_FIELD)
    release = published(institution, students, linear("gpa ~ age + square(age) + essay + race"), BY_FIELD)
    assert release.candidate.read("book")["gpa_mean"].notna().all()


@pytest.mark.slow
@pytest.mark.parametrize("model_first", [False, True])
def test_a_predictor_that_follows_a_tables_cells_for_all_but_one_student(institution, model_first):
    students = cohort()
    students["fee"] = students["field"].map(FEES) - 2 * (students.index == 0)
    first, second = (linear("gpa ~ fee"), BY_FIELD)[:: 1 if model_first else -1]
    releases = [published(institution, students, first), run(institution, students, second)]
    model, book = releases[:: 1 if model_first else -1]
    if model.state == "blocked":
        assert "model cannot leave" in model.result("anonymity").summary
        return
    table = book.candidate.read("book")
    totals = {
        field: cell(table, field=field)[["students", "gpa_mean"]].astype(float).prod(skipna=False) for field in FEES
    }
    at_full_fees = sum(FEES[field] * total for field, total in totals.items())
    found = (at_full_fees - fitted(model, students[["fee"]]) @ students["fee"]) / 2
    assert np.isnan(found), f"The reader finds {found:.2f} for a student with {students['gpa'][0]}."


@pytest.mark.slow
def test_a_table_is_fitted_to_the_categories_of_a_model_with_a_number(institution):
    """One student of each field has no age, and so is in the table alone."""
    students = with_ages()
    students["field"] = np.resize(list("abcdefghijkl"), 600)
    students.loc[:11, "age"] = np.nan
    release = published(institution, students, linear("gpa ~ field + age"), BY_FIELD)
    table = release.candidate.read("book")
    own = students[students["field"] == "b"].dropna()
    in_model = fitted(release, own[["age"]].assign(**{"field[b]": 1})).sum()
    found = cell(table, field="b")["gpa_mean"] * 50 - in_model
    assert np.isnan(found), f"The reader finds {found:.2f} for a student with {students['gpa'][1]}."


@pytest.mark.slow
@pytest.mark.parametrize("discount", [2, 0])
def test_later_records_whose_classes_a_predictor_follows(institution, discount):
    institution.set_policy(protect=[])
    students = cohort()
    students["fee"] = students["field"].map(FEES) - discount * (students.index == 0)
    model = published(institution, students, linear("passed ~ fee"))
    spec = {"kind": "records", "quasi_identifiers": ["field"], "sensitive": ["passed"]}
    release = institution.run(institution.sources(students=students), spec)
    if discount:
        rows = release.candidate.read("records")
        at_full_fees = rows["field"].map(FEES) @ rows["passed"].astype(int)
        found = (at_full_fees - fitted(model, students[["fee"]]) @ students["fee"]) / discount
        assert found == pytest.approx(students["passed"][0], abs=0.01)
        assert "model" in release.result("anonymity").summary
    assert release.result("anonymity").verdict == ("fail" if discount else "pass")


@pytest.mark.slow
@pytest.mark.parametrize("without_age", [0, 2])
def test_a_fact_book_keeps_its_model_where_a_small_group_has_few_failures(institution, without_age):
    students = with_ages()
    small = students.index[students["race"] == "c"]
    students.loc[small, "passed"] = (np.arange(len(small)) >= 6).astype(int)
    students.loc[small[len(small) - without_age :], "age"] = np.nan
    book = {"name": "book", "by": ["race", "gender"], "rate": "passed"}
    release = published(institution, students, book, linear("passed ~ race + age") | {"family": "logistic"})
    table = release.candidate.read("book")
    assert table.loc[table["race"] == "c", "passed_rate"].isna().all()
    assert table["passed_rate"].count() >= 3
