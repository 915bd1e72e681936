"""What a report says is true of the files that leave, and is said once."""

import re

import numpy as np
import pandas as pd
import pytest

from campusgate.errors import BadInput
from campusgate.fairness.audit import Auditor
from campusgate.fairness.wording import conclusion
from campusgate.reports.pages import render
from campusgate.sample.transcripts import CALENDAR
from campusgate.storage import check_replaceable
from tests.synthesis.college import RELEASE, exports


@pytest.mark.parametrize("wronged", ["A", "C"])
def test_one_planted_gap_is_said_once_about_the_wronged_group(wronged):
    random = np.random.default_rng(0)
    groups = pd.DataFrame({"race": random.choice(list("ABCD"), 20_000, p=[0.4, 0.2, 0.2, 0.2])})
    ability = random.normal(size=len(groups))
    passed = (random.logistic(size=len(groups)) < 2 * ability).astype(int)
    scores = 1 / (1 + np.exp(-2 * (ability - 0.8 * (groups["race"] == wronged))))
    audit = Auditor().fit(groups.assign(sex=random.choice(["F", "M"], len(groups)))).audit(passed, scores)
    assert sum(gap.proven for gap in audit.judged) > 3
    said = conclusion(audit, "passed")
    assert f"those with race {wronged}," in said and "also" not in said


def test_a_report_replaces_only_a_report(tmp_path):
    page = tmp_path / "page.html"
    page.write_text(render("findings.html", title="Earlier", gates=[], blocks=[]))
    check_replaceable(page)
    page.write_text("<!doctype html><p>Somebody's own page")
    for taken in (page, tmp_path):
        with pytest.raises(BadInput, match="not a report"):
            check_replaceable(taken)


@pytest.mark.slow
def test_a_records_report_accounts_for_opt_outs_and_for_the_ends_of_its_columns(institution, roster):
    (institution.folder / "opt_outs.txt").write_text("S000001\nS000002\nS000003\n")
    institution.set_policy(opt_outs=str(institution.folder / "opt_outs.txt"))
    ages = 18 + np.arange(len(roster)) // 2 % 15
    ages[-30:] = 50 + np.arange(30)
    spec = {"kind": "records", "quasi_identifiers": "age", "exact": "age"}
    page = institution.run(institution.sources(students=roster.assign(age=ages)), spec).report.read_text()
    assert "opted out: fewer than 10" in page
    assert "age: the highest tenth" in page and "age: the lowest tenth" not in page
    assert "Limit: 55.0%" in page and "which are invented" not in page


@pytest.mark.slow
def test_the_gaps_in_a_pathways_report_are_those_of_the_outgoing_files(institution):
    release = institution.run(institution.sources(**exports()), RELEASE | {"students": 3000}, term_order=CALENDAR)
    students = release.candidate.read("students")
    taken = release.candidate.read("enrollments")
    enrolled = students["student_id"].isin(taken.loc[taken["term"].astype(int) == 3, "student_id"])
    (chart,) = (one for one in release.result("fidelity").details if "enrolled in term 3" in getattr(one, "title", ""))
    figures = np.array(re.findall(r">(-?[\d.]+)</text>", chart.svg), dtype=float)
    groups = re.findall(r">(gender|ethnicity|ready_math): ([^<]+)</text>", chart.svg)
    # The synthetic bars are labelled last, in the order of the groups.
    charted = dict(zip(groups, figures[-len(groups) :], strict=True))
    compared = {(name, value): gap for (name, value), gap in charted.items() if (students[name] == value).any()}
    assert len(compared) >= 4
    for (name, value), gap in compared.items():
        assert gap == pytest.approx(100 * (enrolled[students[name] == value].mean() - enrolled.mean()), abs=0.051)
    page = release.report.read_text()
    assert "which are invented" in page and students["student_id"].iloc[0] in page


def test_a_data_sheet_says_which_students_were_chosen(institution):
    students = pd.DataFrame({"student_id": range(200), "campus": ["North", "South"] * 100, "year": [1, 1, 2, 2] * 50})
    release = {"kind": "statistics", "where": {"campus": "North"}, "analyses": [{"name": "years", "by": "year"}]}
    made = institution.run(institution.sources(students=students), release)
    (sheet,) = made.candidate.outgoing.glob("*.md")
    assert "covers only the rows where campus is North." in sheet.read_text()
