import re

import pandas as pd
import pytest

from campusgate import releases
from campusgate.disclosure import Form
from campusgate.errors import BadInput, Refused
from campusgate.gates.gate import gate
from campusgate.releases.preconditions import Preconditions
from tests.institution import verdicts

FEATURES = {"kind": "features", "target": "passed"}
OF_STUDENTS = FEATURES | {"table": "students"}


def test_the_planted_leak_blocks_the_raw_features(institution, university_sources):
    release = institution.run(university_sources, FEATURES | {"method": "none"})
    assert release.state == "blocked"
    assert verdicts(release)["inference"] == verdicts(release)["anonymity"] == "fail"
    assert release.result("inference").low > 0.4
    assert "method: certified" in release.report.read_text()
    with pytest.raises(Refused, match="blocked"):
        institution.approve(release)


def test_certified_features_pass_and_repeat_with_new_codes(institution, university_sources):
    first, second = (institution.run(university_sources, FEATURES) for _ in range(2))
    assert first.state == "awaiting_approval"
    assert {verdicts(first)[gate] for gate in ("quality", "identifiers", "inference", "anonymity", "utility")} == {
        "pass"
    }
    assert first.summary()["gates"] == second.summary()["gates"]
    rows, students = first.candidate.read_linked("features")
    assert students.groupby([rows[name] for name in rows.columns.drop("code")]).nunique().min() >= 10
    assert set(rows["code"]).isdisjoint(second.candidate.read("features")["code"])
    assert not first.candidate.read("features")["code"].equals(rows["code"])
    assert first.id in second.report.read_text()


def test_csv_gets_the_same_verdicts_and_no_formulas(institution, roster):
    sources = institution.sources(students=roster.assign(club=["=1+1", "=1+1", "None", "None"] * 300))
    parquet, csv = (institution.run(sources, OF_STUDENTS | {"method": "none", "format": f}) for f in ("parquet", "csv"))
    assert verdicts(parquet) == verdicts(csv)
    assert set(csv.candidate.read("features")["club"]) == {"'=1+1", "None"}


def test_a_column_of_addresses_or_ids_is_blocked(institution, roster):
    named = roster.assign(contact=roster["student_id"] + "@example.edu", key=roster["student_id"])
    release = institution.run(institution.sources(students=named), OF_STUDENTS | {"method": "none"})
    assert verdicts(release)["identifiers"] == "fail"
    assert release.result("identifiers").value == 2
    assert "S000" not in release.report.read_text()


def test_data_without_the_protected_attribute_is_inconclusive(institution, roster):
    release = institution.run(institution.sources(students=roster.drop(columns="gender")), OF_STUDENTS)
    assert (release.state, verdicts(release)["inference"]) == ("blocked", "inconclusive")


def test_sex_beside_gender_is_censored_too(institution, roster):
    told_by_effort = roster["effort"].sub(roster["effort"].median()).gt(0) ^ (roster.index % 3 == 0)
    both = roster.assign(sex=told_by_effort.map({True: "F", False: "M"}))
    result = institution.run(institution.sources(students=both), OF_STUDENTS).result("inference")
    assert not result.blocks
    assert "by sex" in result.summary


def test_a_renamed_recipient_still_holds_what_was_sent(institution, roster):
    sources = institution.sources(students=roster)
    first = institution.run(sources, OF_STUDENTS)
    institution.approve(first)
    folder = releases.publish(first).rpartition("/")[0]
    institution.set_policy(recipients={"renamed": {"destination": folder}, "other": {"destination": f"{folder}2"}})
    held = {name: Preconditions(institution.workspace).prior_releases(name) for name in ("renamed", "other")}
    assert held == {"renamed": [first.id], "other": []}


def test_a_release_that_predicts_nothing_is_flagged_and_needs_reasons(institution, roster):
    noise = roster.assign(effort=roster["effort"].sample(frac=1, random_state=0).to_numpy())
    release = institution.run(institution.sources(students=noise), OF_STUDENTS)
    assert (release.state, verdicts(release)["utility"]) == ("awaiting_approval", "flag")
    with pytest.raises(Refused, match="give your reason"):
        releases.approve(release, institution.keys["ben"])


def test_a_target_with_one_value_blocks(institution, roster):
    release = institution.run(institution.sources(students=roster.assign(passed=1)), OF_STUDENTS)
    assert (release.state, verdicts(release)["utility"]) == ("blocked", "inconclusive")


@pytest.mark.parametrize("count", [3, 40])
def test_too_few_students_never_pass(institution, roster, count):
    release = institution.run(institution.sources(students=roster.head(count)), OF_STUDENTS)
    assert (release.state, verdicts(release)["inference"]) == ("blocked", "inconclusive")


def test_a_gate_that_breaks_blocks_and_quotes_no_value(institution, roster, monkeypatch):
    monkeypatch.delenv("CAMPUSGATE_DEBUG")
    monkeypatch.setattr("campusgate.kinds.features.gates.utility.check", gate(*Form)(lambda _: int("S000001")))
    release = institution.run(institution.sources(students=roster), OF_STUDENTS)
    assert (release.state, verdicts(release)["utility"]) == ("blocked", "inconclusive")
    assert "S000001" not in release.report.read_text()


def test_users_text_stays_text_in_the_report(institution, roster):
    hostile = roster.rename(columns={"effort": "<img src=x> \"$a$'"})
    sources, purpose = institution.sources(students=hostile), "<script>alert(1)</script>"
    release = institution.run(sources, OF_STUDENTS | {"method": "none"}, purpose=purpose)
    page = release.report.read_text()
    assert "<script" not in page and "<img src=x" not in page and "&lt;script&gt;" in page
    assert verdicts(release)["inference"] != "fail"
    assert list(pd.read_parquet(release.candidate.crosswalk)) == ["code", "student_id"]


def test_an_attribute_that_the_policy_does_not_disclose_cannot_be_asked_for(institution, roster):
    release = institution.run(institution.sources(students=roster), OF_STUDENTS | {"attributes": ["gender"]})
    assert (release.state, verdicts(release)["inference"]) == ("blocked", "fail")


def test_a_saved_censor_is_applied_to_next_term_and_gated_again(institution, roster):
    first = institution.run(institution.sources(students=roster), OF_STUDENTS)
    next_term = roster.assign(student_id="N" + roster["student_id"])
    again = institution.run(institution.sources(students=next_term), OF_STUDENTS | {"censor": first.id})
    assert (again.state, verdicts(again)["utility"]) == ("awaiting_approval", "pass")
    assert first.id in (again.candidate.outgoing / "datasheet.md").read_text()
    small = institution.run(institution.sources(students=next_term.head(60)), OF_STUDENTS | {"censor": first.id})
    assert small.state == "blocked"


def test_the_papers_methods_meet_the_same_gates(institution, university_sources, monkeypatch):
    monkeypatch.setattr("campusgate.censoring.network.STEPS", 300)
    release = institution.run(university_sources, FEATURES | {"method": "selection", "compare_methods": True})
    assert verdicts(release)["inference"] == verdicts(release)["anonymity"] == "pass"
    assert "combined" in release.candidate.read("features")
    assert "Usefulness against leakage" in release.report.read_text()
    assert "<td>block_max</td><td>Weeks in the longest run</td>" in release.report.read_text()


@pytest.mark.slow
def test_a_report_names_no_feature_that_it_does_not_explain(institution, university_sources):
    page = institution.run(university_sources, FEATURES).report.read_text()
    assert re.search(r"made from [^<]*“", page)
    assert not re.search(r"\b(block|clicks|sessions|coverage)_[a-z]+", page)


def test_rare_attributes_are_blanked_and_no_student_is_dropped_for_their_outcome(institution, roster):
    roster["race"] = "W"
    for race, passing, failing in (("N", 8, 8), ("B", 32, 8)):
        for outcome, count in ((1, passing), (0, failing)):
            roster.loc[roster.query(f"race == 'W' and passed == {outcome}").index[:count], "race"] = race
    release = institution.run(institution.sources(students=roster), OF_STUDENTS | {"attributes": ["race"]})
    assert release.candidate.read("features")["race"].value_counts().to_dict() == {"W": 1144, "*": 56}
    assert verdicts(release)["anonymity"] == "pass"


def test_choosing_students_by_disability_is_shown_and_flagged(institution, roster):
    sources = institution.sources(students=roster.assign(disability="Y"))
    release = institution.run(sources, OF_STUDENTS | {"where": {"disability": ["Y"]}})
    assert verdicts(release)["necessity"] == "flag"
    assert "disability is Y" in release.report.read_text()


def test_a_saved_censor_is_refused_for_the_rows_that_it_learned(institution, roster):
    sources = institution.sources(students=roster)
    with pytest.raises(BadInput, match="only new rows"):
        institution.run(sources, OF_STUDENTS | {"censor": institution.run(sources, OF_STUDENTS).id})
