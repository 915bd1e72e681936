"""A group in which nobody passed is hidden, wherever the spec lists the outcome and however it is spelled."""

import numpy as np
import pandas as pd
import pytest

from campusgate.kinds.features import build as features
from campusgate.kinds.features import hiding
from campusgate.kinds.features.gates import anonymity
from campusgate.kinds.records import request as records
from tests.institution import verdicts

SENSITIVE = {"kind": "records", "quasi_identifiers": ["programme"], "sensitive": ["final_result"]}
AS_KNOWN = {"kind": "records", "quasi_identifiers": ["programme", "final_result"]}
FEATURES = {"kind": "features", "table": "students", "columns": ["credits"], "target": "passed"}
FAILED_OR_LEFT = ["Fail"] * 20 + ["Withdrawn"] * 10


@pytest.fixture
def college(institution):
    """Nothing is protected, since that gate is the slowest and has no part here."""
    institution.set_policy(protect=[])
    return institution


def roster(nursing, others=("Pass", "Pass", "Distinction", "Pass", "Fail", "Withdrawn"), column="final_result"):
    """Nursing has the results given, and four other programmes 300 students each."""
    programmes = ["Nursing"] * len(nursing) + [name for name in ("Arts", "Law", "Music", "Physics") for _ in range(300)]
    table = pd.DataFrame({"programme": programmes, column: [*nursing, *np.resize(others, 1200)]})
    return table.assign(student_id=[f"S{7 * at + 1000}" for at in table.index])


def with_targets(table):
    results = table.pop("final_result")
    return table.assign(
        passed=results.isin(["Pass", "Distinction"]).astype(int),
        withdrew=(results == "Withdrawn").astype(int),
        credits=np.random.default_rng(0).choice([3, 4], len(table)),
    )


def run(college, table, release):
    return college.run(college.sources(students=table), release)


def assert_hidden(release):
    rows = release.candidate.read(release.candidate.tables[0])
    assert verdicts(release)["anonymity"] == "pass"
    assert len(rows) >= 1200 and "Law" in set(rows["programme"])
    assert "Nursing" not in set(rows["programme"])


@pytest.mark.parametrize(
    ("nursing", "release"),
    [
        (["Fail"] * 29 + [None], SENSITIVE),
        (FAILED_OR_LEFT, SENSITIVE),
        (FAILED_OR_LEFT, SENSITIVE | {"recoding": "local"}),
        (["Fail"] * 30, AS_KNOWN),
        (FAILED_OR_LEFT, AS_KNOWN | {"recoding": "local"}),
        (["Fail"] * 25 + ["Pass"] * 5, AS_KNOWN),  # Suppressing the five would leave only failures.
    ],
)
def test_records_hide_a_group_in_which_nobody_passed(college, nursing, release):
    assert_hidden(run(college, roster(nursing), release))


@pytest.mark.parametrize("release", [SENSITIVE, AS_KNOWN])
def test_the_gate_blocks_what_a_builder_let_through(college, monkeypatch, release):
    monkeypatch.setattr(records, "find_outcomes", lambda context, roster: {})
    result = run(college, roster(FAILED_OR_LEFT), release).result("anonymity")
    assert result.verdict == "fail" and "nobody passed" in result.summary
    assert "Nursing" not in result.model_dump_json()


@pytest.mark.parametrize(
    ("failed", "others", "where", "verdict"),
    [
        (99, ["Pass", "Fail"], {}, "flag"),
        (90, ["Pass", "Fail"], {}, "pass"),
        (99, ["Pass"] + ["Fail"] * 19, {}, "pass"),  # The whole cohort is like that.
        (99, ["Pass", "Fail"], {"programme": "Nursing"}, "flag"),
    ],
)
def test_a_group_in_which_nearly_all_failed_is_flagged(college, failed, others, where, verdict):
    table = roster(["Fail"] * failed + ["Pass"] * (100 - failed), others)
    assert verdicts(run(college, table, SENSITIVE | {"where": where}))["anonymity"] == verdict


def test_a_cohort_chosen_by_where_is_a_group_too(college):
    table = roster(FAILED_OR_LEFT).assign(campus="North")
    release = SENSITIVE | {"quasi_identifiers": ["campus"], "where": {"programme": "Nursing"}}
    result = run(college, table, release).result("anonymity")
    assert result.verdict == "fail" and "In the whole file, nobody passed" in result.summary


def test_the_sources_grade_scale_says_what_fails(college):
    table = roster(["5"] * 15 + ["6"] * 10 + ["9"] * 5, ["1", "2", "3", "4", "5"], "grade")
    (source,) = college.sources(students=table)
    source["grades"] = {"passed": ["1", "2", "3", "4"], "failed": ["5", "6"], "neither": ["9"]}
    assert_hidden(college.run([source], SENSITIVE | {"sensitive": ["grade"]}))


@pytest.mark.parametrize("told_by", ["policy", "passed"])
def test_a_colleges_own_labels_are_learned(college, told_by):
    table = roster(["Hylätty"] * 20 + ["Keskeytti"] * 10, ["Hyväksytty", "Hyväksytty", "Hylätty", "Keskeytti"])
    if told_by == "policy":
        college.set_policy(protect=[], adverse={"final_result": ["hylätty", "Keskeytti"]})
    else:
        table["passed"] = table["final_result"] == "Hyväksytty"
    assert_hidden(run(college, table, SENSITIVE))


def test_a_label_that_nothing_explains_is_flagged_where_it_fills_a_group(college):
    table = roster(["Hylätty"] * 99 + ["Hyväksytty"], ["Hyväksytty", "Hyväksytty", "Hylätty"])
    assert verdicts(run(college, table, SENSITIVE))["anonymity"] == "flag"


def test_bands_of_failing_scores_count_as_one(college):
    table = roster([5, 25, 35] * 10, range(100), "score")
    assert_hidden(run(college, table, SENSITIVE | {"sensitive": ["score"]}))


def test_one_course_of_linked_rows_is_a_group(college):
    students = [f"S{7 * at + 1000}" for at in range(630)]
    first = pd.DataFrame({"student_id": students, "course": "Writing", "passed": np.resize([1, 1, 0], 630)})
    second = first.assign(course=["Anatomy"] * 30 + ["Ethics"] * 600, passed=[0] * 30 + [1, 0] * 300)
    sources = college.sources(enrollments=pd.concat([first, second]).assign(term="2024FA"))
    linked = {"table": "enrollments", "quasi_identifiers": ["course"], "sensitive": ["passed"], "link_rows": True}
    release = college.run(sources, SENSITIVE | linked)
    assert verdicts(release)["anonymity"] == "pass"
    assert set(release.candidate.read("records")["course"]) == {"Writing", "Ethics"}


@pytest.mark.parametrize("more", [{"target": ["passed", "withdrew"]}, {"method": "none"}])
def test_features_pool_an_attribute_under_which_nobody_passed(college, more):
    table = with_targets(roster(["Fail"] * 25 + ["Withdrawn"] * 15))
    assert_hidden(run(college, table, FEATURES | {"attributes": ["programme"]} | more))


def test_uncensored_features_name_groups_too(college, monkeypatch):
    table = with_targets(roster(["Fail"] * 40))
    uncensored = FEATURES | {"columns": ["programme"], "method": "none"}
    assert_hidden(run(college, table, uncensored))
    monkeypatch.setattr(hiding, "MOST_LEFT_OUT", 0)
    result = run(college, table, uncensored).result("anonymity")
    assert result.verdict == "fail" and "Leave out `programme`" in result.remedy


def test_an_outcome_among_the_features_is_checked(college):
    table = with_targets(roster(["Pass", "Fail"] * 20))
    table["placement"] = np.where((table.index < 40) | (table.index % 5 == 0), "Failed", "Passed")
    assert_hidden(run(college, table, FEATURES | {"columns": ["programme", "placement"], "method": "none"}))


def test_a_cells_mean_does_not_name_such_a_group(college, monkeypatch):
    table = with_targets(roster(["Fail"] * 120))
    table["on_placement"] = (table["programme"] == "Nursing").astype(int)
    spec = FEATURES | {"columns": ["credits", "on_placement"]}
    release = run(college, table, spec)
    assert verdicts(release)["anonymity"] == "pass" and release.candidate.read("features")["on_placement"].max() < 0.9
    monkeypatch.setattr(features, "with_telling_cells_merged", lambda context, cohort, shown, censored, notes: censored)
    monkeypatch.setattr(features, "without_telling_columns", lambda context, cohort, shown, censored, draft: censored)
    assert anonymity.check(run(college, table, spec).context()).verdict == "fail"


def test_the_students_who_never_logged_on_share_their_cell_with_some_who_passed(college, monkeypatch):
    """Whoever knows that a classmate never logged on would otherwise find a row of zeros in which everyone failed."""
    table = with_targets(roster(["Fail"] * 60))[["student_id", "passed"]].assign(term="2024FA", course="BIO1")
    days = [range(0, 7 * (3 + at % 5), 7) for at in range(1200)]
    activity = table[60:].drop(columns="passed").assign(day=days).explode("day")
    sources = college.sources(enrollments=table, activity=activity)

    def least_active(release):
        rows = release.candidate.read("features")
        return rows["passed"][rows["sessions"] == rows["sessions"].min()]

    release = college.run(sources, {"kind": "features", "target": "passed"})
    assert verdicts(release)["anonymity"] == "pass" and least_active(release).sum() >= 10
    assert len(release.candidate.read("features")) == 1260
    monkeypatch.setattr(features, "with_telling_cells_merged", lambda context, cohort, shown, censored, notes: censored)
    unmerged = college.run(sources, {"kind": "features", "target": "passed"})
    assert least_active(unmerged).tolist() == [0] * 60
    assert anonymity.check(unmerged.context()).verdict == "fail"
