"""Each remedy of a statistics release is given, followed, and then gets the release through."""

import numpy as np
import pytest

from tests import remedies
from tests.remedies import assert_passes
from tests.statistics.helpers import BOOK, cohort, published, run

pytestmark = pytest.mark.slow
GAPS = {"name": "gaps", "model": "passed ~ race + gpa", "family": "logistic"}
BY_FIELD = {"name": "book", "by": ["field"], "rate": ["passed"]}


def remedy(release, gate="anonymity"):
    return remedies.remedy(release, gate)


def test_an_identifier_is_left_out(institution):
    students = cohort(100)
    students["contact"] = students["student_id"] + "@example.edu"
    blocked = run(institution, students, BY_FIELD | {"by": ["field", "contact"]})
    assert remedy(blocked, "identifiers") == "Leave out `contact`."
    assert_passes(run(institution, students, BY_FIELD))


def test_a_models_rare_value_goes_with_its_variable_or_by_where(institution):
    students = cohort()
    students.loc[:3, ["race", "passed"]] = [["z", passed] for passed in (0, 1, 0, 1)]
    assert "rare values, or leave those out with `where`" in remedy(run(institution, students, GAPS))
    assert_passes(run(institution, students, GAPS | {"model": "passed ~ gpa"}))
    # Reviewers judge a choice by an equity attribute.
    assert run(institution, students, GAPS, where={"race": ["a", "b", "c"]}).state == "awaiting_approval"


def test_a_model_of_few_students_takes_fewer_terms_or_becomes_a_table(institution):
    students = cohort(60)
    blocked = run(institution, students, GAPS | {"model": "passed ~ race + field + gpa"})
    assert "use fewer terms, or ask for a table" in remedy(blocked)
    assert_passes(run(institution, students, GAPS | {"model": "passed ~ gpa"}))
    assert_passes(run(institution, students, BY_FIELD))


@pytest.mark.parametrize("analysis", [GAPS, {"name": "all", "mean": ["gpa"]}], ids=["model", "table"])
def test_beside_an_earlier_release_the_same_students_or_k_others_will_do(institution, analysis):
    students = cohort()
    published(institution, students, analysis)
    blocked = run(institution, students.iloc[1:], analysis)
    assert "Choose the same students as there, or ones that differ by at least 10" in remedy(blocked)
    assert_passes(run(institution, students, analysis))
    assert_passes(run(institution, students.iloc[10:], analysis))


def test_too_few_for_any_figure_are_widened(institution):
    assert "Widen the cohort" in remedy(run(institution, cohort(8), BY_FIELD))
    assert_passes(run(institution, cohort(80), BY_FIELD))


def test_a_group_of_one_gender_loses_that_column_or_the_policy_discloses_it(institution):
    students = cohort()
    students.loc[students["field"] == "dance", "gender"] = "F"
    by_gender = {"name": "book", "by": ["field", "gender"]}
    flagged = run(institution, students, by_gender)
    assert remedy(flagged) == "Take gender out of `by`, or have the policy `disclose` gender."
    assert_passes(run(institution, students, by_gender | {"by": ["field"]}))
    institution.set_policy(recipients={"lab": {"disclose": ["gender"]}})
    assert_passes(run(institution, students, by_gender))


def test_a_choice_by_gender_is_taken_out(institution):
    assert "Take gender out of `where`" in remedy(run(institution, cohort(), BY_FIELD, where={"gender": "F"}))
    assert_passes(run(institution, cohort(), BY_FIELD))


def test_beside_exact_rows_the_outcome_goes_or_their_students_do(institution):
    students = cohort().assign(year=np.repeat([1, 2], 300))
    tables = {"students": ["passed"]}
    agreement = {
        "recipient": "lab",
        "basis": "school_official",
        "reference": "1",
        "purpose": "Alerts",
        "tables": tables,
    }
    institution.set_policy(agreements={"alerts": agreement})
    extract = {"kind": "extract", "agreement": "alerts", "tables": tables}
    institution.publish(institution.run(institution.sources(students=students.head(297)), extract, name="rows"))
    by_year = {"name": "book", "by": ["year"], "rate": ["passed"]}
    blocked = run(institution, students, by_year)
    assert remedy(blocked) == "Leave out `passed`, or choose only students whom those rows do not cover."
    assert_passes(run(institution, students, {"name": "book", "by": ["year"]}))
    assert_passes(run(institution, students, by_year, where={"year": 2}))


def test_replaced_ids_are_mapped_to_the_old(institution):
    students = cohort()
    published(institution, students, BOOK)
    renumbered = students.assign(student_id="N" + students["student_id"])
    assert "map the new ones to the old with each source's `ids`" in remedy(run(institution, renumbered, BOOK))
    path = institution.folder / "ids.csv"
    renumbered[["student_id"]].set_axis(["new"], axis=1).assign(old=students["student_id"]).to_csv(path, index=False)
    (source,) = institution.sources(students=renumbered)
    mapped = source | {"ids": {"path": str(path), "from": "new", "to": "old"}}
    assert_passes(institution.run([mapped], {"kind": "statistics", "analyses": [BOOK]}))
