"""What an extract holds, what its reviewers are told, and how it bears on other releases."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from campusgate import releases
from tests.extract.vendor import AGREEMENT, CURRENT, IDS, codes
from tests.institution import verdicts
from tests.kinds.example import invented_students


def in_order(table):
    return table.sort_values(list(table)).reset_index(drop=True)


def test_the_recipient_gets_the_covered_rows_exactly_and_the_reviewers_are_warned(vendor):
    vendor.agree(identified=True, where={"term": ["2027SP", "2027FA"]})
    release = vendor.extract()
    assert verdicts(release) == {
        "quality": "pass",
        "agreement": "pass",
        "identifiers": "pass",
        "anonymity": "flag",
        "inference": "flag",
    }
    assert release.result("anonymity").summary.startswith("These are real, recognisable students.")
    assert "Drawn at random" not in release.read_report()
    folder = Path(vendor.publish(release))
    real = vendor.exports["enrollments"].query("term == '2027SP'")
    pd.testing.assert_frame_equal(in_order(pd.read_parquet(folder / "enrollments.parquet")), in_order(real))
    students = pd.read_parquet(folder / "students.parquet")
    assert sorted(students["student_id"]) == CURRENT != list(students["student_id"])
    assert list(students) == ["student_id", "programme"]
    assert "Do not try to identify" not in (folder / "datasheet.md").read_text()


@pytest.mark.slow
def test_values_keep_their_types_and_labels_stay_text(vendor):
    columns = {
        "age": ["19", "40"],
        "gpa": ["3.50", "2.125"],
        "began": ["2024-09-01", "2025-01-10"],
        "area": ["02134", "10001"],
        "version": ["1.1", "1.10"],
        "remark": ["=1+1", '-a,"b"'],
    }
    # Gender alternates, and a column that did too would be blocked for repeating it.
    halves = {name: np.repeat(two, 60) for name, two in columns.items()}
    vendor.exports["students"] = vendor.exports["students"].assign(**halves)
    tables = {"students": list(columns)}
    vendor.agree(tables=tables)
    table = pq.read_table(vendor.extract(tables=tables).candidate.outgoing / "students.parquet")
    assert {name: set(table[name].to_pylist()) for name in columns} == {
        **{name: set(values) for name, values in columns.items()},
        "age": {19, 40},
        "gpa": {3.5, 2.125},
        "began": {date(2024, 9, 1), date(2025, 1, 10)},
    }
    as_csv = vendor.extract(tables=tables, format="csv")
    assert as_csv.state == "awaiting_approval"
    assert set(as_csv.candidate.read("students")["remark"]) == {"'=1+1", '\'-a,"b"'}


@pytest.mark.slow
def test_codes_last_within_an_agreement_and_nowhere_else(vendor):
    recipients = {"lab": {"destination": str(vendor.outbox), "linkable": True}}
    policy = {"agreements": {"alerts": AGREEMENT, "other": AGREEMENT}, "recipients": recipients}
    vendor.set_policy(**policy, limits={"retention_days": 0})
    first = vendor.extract()
    given = codes(first)
    assert set(first.candidate.read("enrollments")["code"]) == set(given.values())
    assert set(first.candidate.read("students")["code"]) == set(given.values())
    vendor.publish(first)
    releases.purge(vendor.workspace)
    assert not first.candidate.outgoing.exists()

    other = vendor.extract(agreement="other")
    assert set(codes(other).values()).isdisjoint(given.values())
    assert "also has rows under alerts" in other.result("anonymity").summary
    vendor.publish(other)
    assert codes(vendor.extract()) == given
    assert releases.verify(vendor.workspace).problems == []


@pytest.mark.slow
def test_opt_outs_hold_unless_the_agreement_says_why_not(vendor):
    policy = {"opt_outs": vendor.write("opt_outs.csv", IDS[:5])}
    vendor.agree(policy=policy)
    assert set(codes(vendor.extract())) == set(CURRENT[5:])
    vendor.agree(policy=policy, basis="legal_obligation", overrides_opt_outs="The state requires every student")
    release = vendor.extract()
    assert "The state requires every student" in release.result("agreement").summary
    vendor.publish(release)
    assert [found.release for found in releases.audit(vendor.workspace, student=IDS[0]).disclosures] == [release.id]


@pytest.mark.slow
def test_the_advice_gives_planted_figures(vendor):
    students = invented_students(400)
    is_exception = students.groupby("gender").cumcount() % 5 == 0
    students["hall"] = np.where((students["gender"] == "F") != is_exception, "East", "West")
    students["shoe"] = [*range(100), *[500] * 300]
    tables = {"students": ["hall", "shoe"]}
    vendor.agree(tables=tables, where={})
    release = vendor.extract(vendor.sources(students=students), tables=tables, analyses=[{"name": "a", "by": "hall"}])
    assert release.state == "awaiting_approval"
    assert "25.0% of them are unique" in release.result("anonymity").summary
    # The hall is right for 80% of each gender, which is an advantage of 0.6.
    assert release.result("inference").value == pytest.approx(0.6, abs=0.02)
    assert release.result("necessity").summary == "These columns are not needed for the declared analyses: `shoe`."


@pytest.mark.slow
def test_columns_that_the_target_does_not_need_are_listed(vendor):
    students = invented_students(2000).assign(shoe=np.random.default_rng(1).integers(35, 48, 2000))
    tables = {"students": ["effort", "shoe", "passed"]}
    vendor.agree(tables=tables, where={})
    release = vendor.extract(vendor.sources(students=students), tables=tables, target="passed")
    assert release.result("necessity").summary == "These columns are not needed for the target: `shoe`."


@pytest.mark.parametrize(
    ("columns", "left_out", "verdict"),
    [
        (["campus", "passed"], 1, "fail"),
        pytest.param(["campus", "passed"], 0, "pass", marks=pytest.mark.slow),
        pytest.param(["campus"], 1, "pass", marks=pytest.mark.slow),
    ],
)
def test_a_later_release_is_judged_with_the_extract_in_hand(vendor, columns, left_out, verdict):
    students = invented_students(600).assign(campus=["north"] * 300 + ["south"] * 300)
    ids = list(students["student_id"])
    sources = vendor.sources(students=students)
    tables = {"students": columns}
    vendor.agree(tables=tables, where={"student_id": ids[left_out:]}, policy={"limits": {"retention_days": 0}})
    extract = vendor.extract(sources, tables=tables)
    vendor.publish(extract)
    releases.purge(vendor.workspace)
    records = {"kind": "records", "quasi_identifiers": ["campus"], "sensitive": ["passed"]}
    result = vendor.run(sources, records, name="rates").result("anonymity")
    assert result.verdict == verdict
    assert extract.id in result.summary


@pytest.mark.slow
@pytest.mark.parametrize(
    "earlier",
    [
        {"kind": "records", "quasi_identifiers": "campus", "sensitive": "passed"},
        {"kind": "statistics", "table": "students", "analyses": [{"name": "rates", "by": "campus", "rate": "passed"}]},
    ],
)
def test_reviewers_are_told_when_an_extract_would_open_an_earlier_release(vendor, earlier):
    students = invented_students(1200).assign(campus=["north"] * 600 + ["south"] * 600)
    sources = vendor.sources(students=students)
    tables = {"students": ["passed"]}
    vendor.agree(tables=tables, where={"student_id": list(students["student_id"][1:])})
    rates = vendor.run(sources, earlier, name="rates")
    vendor.publish(rates)
    assert f"could read from {rates.id}" in vendor.extract(sources, tables=tables).result("anonymity").summary


@pytest.mark.parametrize(
    ("tables", "figure", "verdict"),
    [
        ({"students": ["campus"], "degrees": ["term"]}, {"rate": "finished"}, "fail"),
        ({"student_terms": ["term", "gpa"]}, {"mean": "start"}, "fail"),
        ({"students": ["exam_mark"]}, {"rate": "passed"}, "fail"),
        ({"students": ["exam_mark"]}, {"rate": "finished"}, "pass"),
    ],
)
def test_an_extract_tells_the_figures_that_are_made_from_its_columns(vendor, tables, figure, verdict):
    students = invented_students(200).assign(campus=np.repeat(["north", "south"], 100), exam_mark=np.arange(200) // 2)
    ids = students[["student_id"]]
    terms = pd.concat([ids.assign(term=f"{year}FA", gpa=np.linspace(2, 4, 200)) for year in (2010, 2011)])
    sources = vendor.sources(students=students, student_terms=terms, degrees=ids[:120].assign(term="2011FA"))
    dataset = {
        "sources": [source | {"terms": "seasons"} for source in sources],
        "coverage": {"begins_with_entrants": True},
        "measures": {"finished": {"graduated_within": 2}, "start": {"first": "gpa"}},
    }
    vendor.agree(
        tables=tables, where={"student_id": list(ids["student_id"][1:])}, policy={"datasets": {"all": dataset}}
    )
    vendor.publish(vendor.extract(spec={"dataset": "all"}, tables=tables))
    release = {"kind": "statistics", "analyses": [{"name": "campuses", "by": "campus"} | figure]}
    assert vendor.run([], release, name="figures", dataset="all").result("anonymity").verdict == verdict
