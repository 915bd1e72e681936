"""Tables from exports to outgoing files, judged by readers who share no code with the package."""

from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from campusgate.errors import BadInput
from campusgate.kinds.statistics import plans, protection
from campusgate.kinds.statistics.plan import Plan
from campusgate.kinds.statistics.sensitivity import bound_in_words
from tests.institution import verdicts
from tests.statistics.helpers import BOOK, cell, checked_after, cohort, published, run
from tests.statistics.reader import narrowest_small_count, students_given_away, within


def test_linked_tables_are_true_and_give_nobody_away(institution):
    students = cohort()
    students.loc[students["field"] == "chemistry", "passed"] = 1
    other = {"name": "other", "by": ["field", "gender"], "rate": "passed", "mean": "gpa", "median": "gpa"}
    release = published(institution, students, BOOK, other)
    tables = [(release.candidate.read(own["name"]), own["by"]) for own in (BOOK, other)]
    assert narrowest_small_count(students, tables) >= 4
    assert students_given_away([(students, *table) for table in tables]) == []

    table = tables[1][0]
    assert cell(table, field="Total", gender="Total")["students"] == 600
    assert cell(table, field="chemistry", gender="Total")["passed_rate_bound"] == "90% or more"
    for _, row in table.iterrows():
        own = students[within(students, row, other["by"])]
        truth = {"passed_rate": own["passed"].mean(), "gpa_mean": own["gpa"].mean(), "gpa_median": own["gpa"].median()}
        assert all(pd.isna(row[name]) or row[name] == pytest.approx(value, abs=1e-6) for name, value in truth.items())
    assert table["gpa_mean"].count() >= 12
    assert "hidden: too few students" in release.read_report()
    assert "hidden: protects another" in release.read_report()


def test_a_bound_holds_for_every_small_side_and_depends_on_the_size_alone():
    assert bound_in_words(200, 10, is_high=True) == "95% or more"
    for size in range(20, 2000):
        percent = int(bound_in_words(size, 10, is_high=False).split("%")[0])
        assert 0 < percent <= 50
        assert percent * size >= 100 * 9


def test_the_gate_blocks_a_table_without_secondary_suppression(institution, monkeypatch):
    monkeypatch.setattr(protection._Protection, "_hide_further", lambda *_, **__: True)
    students = cohort()
    students.loc[:2, "field"] = "economics"
    result = run(institution, students, {"name": "book", "by": ["field"]}).result("anonymity")
    assert (result.verdict, result.value) == ("fail", 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(students=table["students"].fillna(3)),
        lambda table: table.dropna(subset="students"),
        lambda table: table.assign(term="3 students"),
    ],
)
def test_the_gate_reads_the_outgoing_bytes(institution, change):
    result = checked_after(institution, cohort(), lambda draft: draft.tables.update(book=change(draft.tables["book"])))
    assert result.verdict == "fail"


def test_a_plan_is_handed_to_the_gates_only_for_the_same_inputs(institution):
    context = run(institution, cohort()).context()
    assert plans.kept(context) is None
    plans.keep(context, plan := Plan(context))
    assert plans.kept(context) is plan
    assert plans.kept(replace(context, opt_outs=["S00000"])) is None
    plans.forget()


def test_a_dominated_mean_is_hidden_and_cannot_be_had_from_the_total(institution):
    students = cohort().assign(gift=lambda rows: rows["gpa"])
    students.loc[students.index[students["field"] == "dance"][0], "gift"] = 100_000
    release = run(institution, students, {"name": "gifts", "by": "field", "mean": "gift", "median": "gift"})
    table = release.candidate.read("gifts").set_index("field")
    assert release.state == "awaiting_approval"
    assert table.loc[["dance", "Total"], "gift_mean"].isna().all()
    assert table.loc["art", ["gift_mean", "gift_median"]].notna().all()


def test_a_result_under_by_does_not_show_that_all_of_a_group_failed(institution):
    students = cohort()
    students.loc[students["field"] == "dance", "passed"] = 0
    release = run(institution, students, {"name": "results", "by": ["field", "passed"]})
    table = release.candidate.read("results")
    assert release.state == "awaiting_approval"
    assert all(pd.isna(cell(table, field="dance", passed=label)["students"]) for label in "01")
    assert table[table["passed"] == "1"]["students"].isna().sum() >= 2


def test_a_hierarchy_adds_true_subtotals_after_their_members(institution):
    path = institution.folder / "fields.csv"
    path.write_text("art;arts\ndance;arts\nbiology;sciences\nchemistry;sciences\neconomics;sciences\n")
    students = cohort()
    students.loc[:2, "field"] = "economics"
    release = run(institution, students, {"name": "book", "by": "field"}, hierarchies={"field": str(path)})
    table = release.candidate.read("book").set_index("field")["students"]
    assert list(table.index) == ["art", "dance", "arts", "biology", "chemistry", "economics", "sciences", "Total"]
    assert table["arts"] == students["field"].isin(["art", "dance"]).sum()
    assert table[["biology", "chemistry", "economics"]].isna().sum() == 2


def test_students_with_several_rows_count_once_and_a_lone_one_is_not_singled_out(institution):
    students = cohort(300)
    enrollments = students[["student_id", "passed"]].assign(term="2026FA", course=np.resize(["X", "Y"], 300))
    again = enrollments.iloc[:1].assign(course="Y", passed=enrollments["passed"][0])
    tables = {"enrollments": pd.concat([enrollments, again])}
    analysis = {"name": "book", "by": "course", "rate": "passed"}
    release = run(institution, students.drop(columns="passed"), analysis, tables=tables, table="enrollments")
    table = release.candidate.read("book").set_index("course")
    assert release.state == "awaiting_approval"
    assert list(table["students"]) == [150, 151, 300]
    # The cells' sums, less the total's, would be the result of the one student who took both.
    assert table["passed_rate"].isna().any()


def test_hesa_rounding(institution):
    students = cohort()
    release = run(institution, students, BOOK | {"mean": "gpa"}, rounding="hesa")
    assert release.state == "awaiting_approval", release.result("anonymity").summary
    table = release.candidate.read("book")
    assert table["students"].count() >= 17
    for _, row in table.dropna(subset="students").iterrows():
        size = within(students, row, BOOK["by"]).sum()
        assert row["students"] == (size + 2) // 5 * 5
        assert size > 22 or pd.isna(row["passed_rate"])


@pytest.mark.slow
def test_a_group_of_one_gender_is_flagged_unless_the_policy_discloses_it(institution):
    students = cohort()
    students.loc[students["field"] == "dance", "gender"] = "F"
    analysis = {"name": "book", "by": ["field", "gender"]}
    assert verdicts(run(institution, students, analysis))["anonymity"] == "flag"
    institution.set_policy(recipients={"lab": {"destination": str(institution.outbox), "disclose": ["gender"]}})
    assert verdicts(run(institution, students, analysis))["anonymity"] == "pass"


def test_labels_that_identify_and_cohorts_under_k_are_blocked(institution):
    students = cohort(40).assign(contact=lambda rows: rows["student_id"].str.lower() + "x@example.edu")
    release = run(institution, students, {"name": "book", "by": "contact"})
    assert verdicts(release)["identifiers"] == "fail"
    assert "@example.edu" not in release.read_report()
    assert run(institution, cohort(8), {"name": "book", "by": "gender"}).state == "blocked"


def test_a_rate_of_text_is_a_clear_error(institution):
    with pytest.raises(BadInput, match=r"book: 'race' has values other than yes and no"):
        run(institution, cohort(), {"name": "book", "by": "field", "rate": "race"})


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_text_stays_text_in_a_spreadsheet(institution, format):
    students = cohort().replace({"art": "=1+1", "biology": "007"})
    release = published(institution, students, BOOK, {"name": "gaps", "model": "gpa ~ field"}, format=format)
    if format == "csv":
        assert "'=1+1,Total," in (release.candidate.outgoing / "book.csv").read_text()
        return
    book = openpyxl.load_workbook(release.candidate.outgoing / "statistics.xlsx")
    assert book.sheetnames == ["book", "gaps", "Notes"]
    assert {(own.value, own.data_type) for own in book["book"]["A"]} >= {("=1+1", "s"), ("007", "s")}
    assert book["book"]["D2"].number_format == "0.0%"


@pytest.mark.parametrize("titles", [["Ms"], ["Ms", "Mrs"]])
def test_a_group_of_one_gender_is_flagged_under_another_name(institution, titles):
    students = cohort()
    students["title"] = np.where(students["gender"] == "M", "Mr", np.resize(titles, 600))
    analysis = {"name": "book", "by": ["field", "title"]}
    assert run(institution, students, analysis).result("anonymity").verdict == "pass"
    is_biologist = students["field"] == "biology"
    release = run(institution, students[~is_biologist | (students["gender"] == "F")], analysis)
    table = release.candidate.read("book")
    assert set(table.loc[table["field"] == "biology", "title"]) == {*titles, "Total"}
    assert release.result("anonymity").verdict == "flag"
    assert "same gender" in release.result("anonymity").summary
