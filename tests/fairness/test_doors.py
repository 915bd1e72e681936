"""The audit as a gate, as commands and as an operator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import Refused
from tests.institution import cli, cli_json

OF_STUDENTS = {"kind": "features", "table": "students", "target": "passed"}
ASK = ("--outcome", "passed", "--score", "score", "--group", "gender")


def cohort(count, handicap=0.0):
    """With a handicap, students with a disability show less effort than their chance of passing deserves."""
    random = np.random.default_rng(0)
    ability, disabled = random.normal(size=count), random.random(count) < 0.4
    return pd.DataFrame(
        {
            "student_id": [f"S{number:06d}" for number in range(count)],
            "gender": random.choice(["F", "M"], count, p=[0.55, 0.45]),
            "disability": np.where(disabled, "Y", "N"),
            "effort": (ability - handicap * disabled).round(1).clip(-2, 2),
            "passed": (random.logistic(size=count) < 2 * ability).astype(int),
        }
    )


def gate(institution, students, **keys):
    """The release with this gate alone run."""
    spec = institution.spec(institution.sources(students=students), OF_STUDENTS | {"columns": "effort"} | keys)
    release = releases.request(spec, institution.workspace)
    releases.ingest(release)
    releases.check(release, "quality")
    releases.build(release)
    return releases.check(release, "fairness")


def tables(result):
    return {block.title: block for block in result.details if block.kind == "table"}


def test_the_gate_passes_a_fair_release(institution):
    result = gate(institution, cohort(10_000))
    assert result.verdict == "pass"
    assert result.low <= result.value <= result.high <= result.limit == 0.1


def test_a_proven_gap_holds_a_release_until_reviewers_give_reasons(institution):
    release = institution.run(institution.sources(students=cohort(4000, 1)), OF_STUDENTS | {"columns": "effort"})
    result, page = release.result("fairness"), release.report.read_text()
    assert result.verdict == "flag" and result.low > 0.1
    assert "proven gap" in result.summary and "disability Y" in result.summary
    assert all(words in page for words in ("Calibration", "True and predicted rates", "Sufficiency", "Censoring"))
    with pytest.raises(Refused, match="reason"):
        releases.approve(release, institution.keys["ben"])


def test_the_gate_shows_that_censoring_narrowed_a_gap(institution):
    result = gate(institution, cohort(4000, 1), protect="disability")
    (rows,) = (table.rows for title, table in tables(result).items() if title.startswith("Gaps"))
    (row,) = (row for row in rows if row[:2] == ["disability: Y against N", "False positive rate"])
    assert row[-1].startswith("narrowed from -")


def test_too_few_students_are_not_called_fair_and_a_spec_can_compare_models(institution):
    students = cohort(300).assign(hs_gpa=np.arange(300) / 75)
    result = gate(institution, students, method="none", fairness={"quartiles": "hs_gpa", "compare_models": True})
    assert (result.verdict, result.summary[:15]) == ("flag", "Too few to tell")
    grid = tables(result)["Where the groups are proven to differ (■)"].rows
    assert len(grid) == 5 * 3 and ["Naive Bayes", "hs_gpa quartile"] in [row[:2] for row in grid]


def test_exports_without_an_equity_attribute_are_flagged(institution):
    institution.set_policy(equity=["race"])
    assert gate(institution, cohort(300), method="none").summary.startswith("Fairness cannot be judged")


@pytest.fixture
def scores():
    rows = cohort(3000, 1)
    return rows.assign(score=(1 / (1 + np.exp(-2 * rows["effort"]))).round(4))


@pytest.fixture
def save(tmp_path):
    def save(rows, **options):
        rows.to_csv(tmp_path / "scores.csv", index=False, **options)
        return tmp_path / "scores.csv"

    return save


def test_the_command_keeps_its_contract(scores, save, tmp_path):
    hostile = scores.replace({"Y": "<script>$x$"})
    code, found = cli_json("fairness", save(hostile), *ASK, "--group", "Disability", "--report", tmp_path / "page.html")
    assert (code, found["finding"], found["gates"][0]["verdict"]) == (0, "wide gap", "flag")
    first = found["tests"][0]
    assert set(first) >= {"attribute", "group", "reference", "criterion", "difference", "low", "high", "p", "rejected"}
    rates = (scores["score"] >= 0.5).groupby(scores["gender"]).mean()
    assert (first["group"], first["reference"], first["criterion"]) == ("M", "F", "independence")
    assert first["difference"] == pytest.approx(rates["M"] - rates["F"])
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page and "&lt;script" in page and "S000" not in page
    assert "False positive rate" in cli("fairness", save(scores), *ASK).stdout


def test_other_spellings_give_the_same_tests(scores, save):
    def tests(rows, *more, **options):
        return cli_json("fairness", save(rows, **options), *ASK, *more)[1]["tests"]

    expected = tests(scores)
    assert tests(scores, sep=";", decimal=",") == expected
    assert tests(scores.assign(score=scores["score"].map("{:.2%}".format))) == expected
    assert tests(scores.assign(score=scores["score"] * 100), "--threshold", 50) == expected
    assert tests(scores.assign(passed=scores["passed"].map({0: "Fail", 1: "Pass"})), "--positive", "pass") == expected
    assert tests(pd.concat([scores, scores.head(1).assign(score="NA")])) == expected
    words = scores.assign(score=np.where(scores["score"] >= 0.5, "High", "Low"))
    assert tests(words, "--order", "Low", "--order", "High", "--threshold", "high")[:3] == expected[:3]


@pytest.mark.parametrize(
    ("change", "more", "message"),
    [
        ({"score": "S000007"}, (), "row 1 below the header: score is not a number"),
        ({"score": 55}, (), "--threshold"),
        ({"passed": "S000007"}, (), "--positive"),
        ({"passed": 1}, (), "both a yes and a no"),
        ({}, ("--positive", "Graduat"), "Check the spelling"),
        ({}, ("--group", "disabilty"), "did you mean 'disability'"),
        ({}, ("--reference", "F"), "gender=M"),
        ({}, ("--level", 5), "between 0 and 1"),
    ],
)
def test_bad_input_is_named_without_its_value(scores, save, change, more, message):
    code, found = cli_json("fairness", save(scores.assign(**change)), *ASK, *more)
    assert code == 2 and message in found["error"] and "S000007" not in found["error"]


def test_a_model_that_leaves_a_group_unscored_does_not_pass(scores, save):
    def verdict(rows):
        return cli_json("fairness", save(rows), *ASK, "--tolerance", 0.3)[1]["gates"][0]

    assert verdict(scores)["verdict"] == "pass"
    found = verdict(pd.concat([scores, scores.head(50).assign(gender="X", score=None)]))
    assert found["verdict"] == "flag" and "0% of students with gender X" in found["summary"]


def test_the_command_compares_five_models(scores, save):
    rows = scores.head(600).assign(course=["A", "B", "C"] * 200)
    asked = ("--outcome", "passed", "--feature", "effort", "--group", "gender", "--course", "course")
    code, found = cli_json("compare-models", save(rows), *asked)
    assert (code, found["recommended"], len(found["models"])) == (0, "Logistic regression", 5)
    assert found["coefficients"]["effort"] > 0.5


def test_the_operator_fails_on_a_proven_gap_and_returns_no_rates(scores, save, tmp_path):
    from airflow.sdk import DAG
    from airflow.sdk.exceptions import AirflowFailException

    from campusgate.airflow.fairness import FairnessAuditOperator

    asked = {"file": save(scores), "outcome": "passed", "score": "score", "options": {"positive": 1}}
    with DAG("vendor", schedule="@monthly"):
        fair, unfair = (FairnessAuditOperator(task_id=name, groups=name, **asked) for name in ("gender", "disability"))
    returned = fair.execute({"run_id": "../one"})
    assert set(returned) == {"verdict", "finding", "report"}
    assert Path(returned["report"]).parent == tmp_path / "home" / "audits" and Path(returned["report"]).exists()
    with pytest.raises(AirflowFailException, match=r"^flag: (wide )?gap\. Report: \S+$"):
        unfair.execute({"run_id": "one"})


def test_students_with_several_rows_are_counted_once_without_being_named(tmp_path):
    students = cohort(300)
    rows = pd.concat([students.assign(score=(students["effort"] > 0).astype(int), course=at) for at in "ABCDEF"])
    rows.to_csv(tmp_path / "scores.csv", index=False)
    _, found = cli_json("fairness", tmp_path / "scores.csv", *ASK)
    _, named = cli_json("fairness", tmp_path / "scores.csv", *ASK, "--person", "student_id")
    assert found["tests"] == named["tests"]
    assert "Students were counted by student_id." in found["notes"]
