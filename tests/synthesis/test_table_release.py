"""`kind: synthetic` and `campusgate synthesize`, from the exports to the files that leave."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from campusgate.config import Limits
from campusgate.errors import BadInput
from campusgate.gates.shared import synthetic_tables
from campusgate.kinds.synthetic.evidence import SyntheticEvidence
from campusgate.kinds.synthetic.gates import fidelity, memorisation
from campusgate.synthesis.evaluation.tables import TableSamples
from campusgate.synthesis.tabular.controls import FOLD, control_copies, invent
from campusgate.synthesis.tabular.estimator import TableSynthesiser
from tests.institution import Institution, cli, cli_json, verdicts

COLUMNS = ["gender", "campus", "sat", "gpa", "clicks", "applied", "passed"]
RELEASE = {"kind": "synthetic", "columns": COLUMNS}


def invented_students(count=500):
    random = np.random.default_rng(0)
    ability = random.normal(size=count)
    return pd.DataFrame(
        {
            "student_id": [f"PUPIL{number:05d}" for number in range(count)],
            "gender": random.choice(["F", "M"], count),
            "campus": random.choice(["north", "south", "=east"], count),
            "sat": 10 * (52 + 5 * ability + random.normal(0, 4, count)).round().astype(int),
            "gpa": (2.8 + 0.5 * ability).clip(0, 4).round(2),
            "clicks": np.exp(random.normal(4, 1, count)).astype(int),
            "applied": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 300, count), "D"),
            "passed": (random.random(count) < 1 / (1 + np.exp(-1 - ability / 2))).astype(int),
        }
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    institution = Institution(tmp_path_factory.mktemp("synthetic"))
    release = RELEASE | {"format": "csv", "analyses": [{"name": "gaps", "model": "gpa ~ campus + sat"}]}
    return institution, institution.run(institution.sources(students=invented_students()), release)


def offering(release, rows):
    """The release's context, as if `rows` were its outgoing file."""
    context = release.context()

    class Swapped(type(context.candidate)):
        def read(self, table):
            return rows

    return replace(context, candidate=Swapped(context.candidate.folder))


def test_five_hundred_students_get_real_verdicts(made):
    _, release = made
    assert release.state == "awaiting_approval", [result.summary for result in release.results]
    assert verdicts(release)["fidelity"] == verdicts(release)["memorisation"] == "pass"
    assert (
        "Holds: no clear change was found in the analysis gaps"
        in (release.candidate.outgoing / "datasheet.md").read_text()
    )
    rows = release.candidate.read("synthetic")
    assert list(rows) == ["student_id", *COLUMNS]
    assert len(rows) == 500
    assert "kind: statistics" in (release.candidate.outgoing / "datasheet.md").read_text()


def test_the_reports_distances_are_those_of_the_outgoing_file(made):
    (table,) = made[1].result("fidelity").details
    rows = made[1].candidate.read("synthetic").replace("'=east", "=east")
    shown = {name: float(distance) for name, distance, _ in table.rows}
    for name in ("gender", "campus", "passed"):
        copied, real = (side[name].value_counts(normalize=True) for side in (rows, invented_students()))
        assert shown[name] == pytest.approx((copied - real).abs().sum() / 2, abs=0.0006)


def test_one_percent_of_real_rows_is_blocked(made):
    rows = made[1].candidate.read("synthetic").sort_values("student_id", ignore_index=True)
    planted = invented_students().sample(5, random_state=0).astype({"applied": "str"})
    leaky = pd.concat([rows[5:], planted.assign(student_id=list(rows["student_id"][:5]))], ignore_index=True)
    assert memorisation.check(offering(made[1], leaky)).verdict == "fail"


def test_real_rows_in_light_disguise_are_blocked(made):
    disguised = invented_students().astype({"applied": "str"})
    disguised["gpa"] += 0.01
    assert memorisation.check(offering(made[1], disguised)).verdict == "fail"


def test_a_copy_that_is_easy_to_tell_is_flagged(made):
    rows = made[1].candidate.read("synthetic")
    result = fidelity.check(offering(made[1], rows.assign(gpa=rows["gpa"] + 2)))
    assert result.verdict == "flag"
    assert "gpa" in result.summary


def test_too_few_synthetic_students_are_inconclusive(made):
    few = offering(made[1], made[1].candidate.read("synthetic")[:50])
    assert fidelity.check(few).verdict == memorisation.check(few).verdict == "inconclusive"


def test_no_control_copy_sees_its_fold():
    real = invented_students()[["student_id", "gpa"]]
    synthesiser = TableSynthesiser(analyses=[{"name": "mean", "mean": "gpa"}])
    folds, before = control_copies(synthesiser, real, 20, seed=0)
    _, after = control_copies(synthesiser, real.assign(gpa=real["gpa"].mask(folds == 2, 0.0)), 20, seed=0)
    assert before[before[FOLD] == 2].equals(after[after[FOLD] == 2])
    assert not before[before[FOLD] == 1].equals(after[after[FOLD] == 1])


@pytest.mark.slow
def test_a_small_group_that_all_failed_is_flagged():
    real = invented_students(3000)[["student_id", "campus", "passed"]]
    real.loc[:39, ["campus", "passed"]] = "annex", 0
    synthesiser = TableSynthesiser(random_state=0)
    folds, controls = control_copies(synthesiser, real, 100, seed=0)
    samples = TableSamples.of(real.assign(**{FOLD: folds}), invent(synthesiser, real, None), controls, (), 10)
    result = synthetic_tables.memorisation(samples, Limits(), 0, outcomes=["passed"], protected=[], analyses=[])
    assert result.verdict == "flag"
    assert "annex" not in result.model_dump_json()


@pytest.mark.slow
def test_too_few_students_send_nothing(tmp_path):
    institution = Institution(tmp_path)
    release = institution.run(institution.sources(students=invented_students(120)), RELEASE)
    assert release.state == "blocked"
    assert release.candidate.read("synthetic").empty


@pytest.mark.slow
def test_enrolments_take_features_and_weekly_activity(tmp_path):
    random = np.random.default_rng(0)
    students = invented_students()[["student_id", "gender"]]
    taken = students[["student_id"]].merge(pd.DataFrame({"course": ["ART", "BIO", "LAW"]}), how="cross")
    taken = taken.sample(frac=0.6, random_state=0).assign(
        term="2024FA", grade=lambda rows: random.choice(["A", "C", "F"], len(rows))
    )
    activity = taken.drop(columns="grade").sample(12_000, replace=True, random_state=0)
    activity = activity.assign(
        day=random.integers(0, 42, len(activity)),
        activity_type=random.choice(["forum", "quiz"], len(activity)),
        item=random.integers(0, 9, len(activity)),
        count=random.integers(1, 5, len(activity)),
    )
    institution = Institution(tmp_path)
    release = institution.run(
        institution.sources(students=students, enrollments=taken, activity=activity),
        {
            "kind": "synthetic",
            "table": "enrollments",
            "columns": ["term", "course", "gender", "grade", "early_week_1", "early_week_2"],
            "features": ["engagement", "clicks"],
        },
        measures={"early": {"activity": "all", "weeks": [1, 2], "weekly": True}},
    )
    assert release.state == "awaiting_approval", [result.summary for result in release.results]
    rows = release.candidate.read("synthetic")
    assert rows["student_id"].nunique() == SyntheticEvidence.of(release.candidate).real["student_id"].nunique()
    assert rows.groupby("student_id")["gender"].nunique().max() == 1
    assert not rows.duplicated(["student_id", "term", "course"]).any()
    assert (rows["total_clicks"] == rows["clicks_forum"] + rows["clicks_quiz"]).all()
    assert (rows["sessions_forum"] <= rows["clicks_forum"]).all()
    assert rows["early_week_2"].dtype.kind == "i"
    assert (release.candidate.outgoing / "datasheet.md").read_text().count("The count of all events in that week") == 1


@pytest.mark.slow
def test_a_private_data_sheet_does_not_depend_on_the_students(tmp_path):
    sheets = []
    for name, students in (("one", invented_students(3000)), ("two", invented_students(2500).assign(passed=1))):
        (tmp_path / name).mkdir()
        institution = Institution(tmp_path / name)
        options = {"kind": "synthetic", "columns": ["gender", "gpa", "passed"], "epsilon": 4, "students": 800}
        release = institution.run(institution.sources(students=students), options)
        sheets.append((release.candidate.outgoing / "datasheet.md").read_text().replace(release.id, ""))
    assert sheets[0] == sheets[1]


@pytest.mark.slow
def test_the_649_students_of_uci_publish(tmp_path):
    if "CAMPUSGATE_TEST_DATA" not in os.environ:
        pytest.skip("needs CAMPUSGATE_TEST_DATA")
    students = pd.read_csv(Path(os.environ["CAMPUSGATE_TEST_DATA"]) / "uci_student" / "student-por.csv", sep=";")
    institution = Institution(tmp_path)
    sources = institution.sources(students=students.assign(student_id=[f"P{at:04d}" for at in students.index]))
    release = institution.run(sources, {"kind": "synthetic", "columns": list(students)})
    assert release.state == "awaiting_approval", [result.summary for result in release.results]
    rows = release.candidate.read("synthetic").sort_values("student_id", ignore_index=True)
    planted = students.sample(6, random_state=0).assign(student_id=list(rows["student_id"][:6]))
    assert memorisation.check(offering(release, pd.concat([rows[6:], planted], ignore_index=True))).verdict == "fail"
    institution.publish(release)
    assert "synthetic.parquet" in institution.delivered()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": []}, "list the `columns`"),
        ({"columns": ["student_id"]}, "never leaves"),
        ({"features": "engagement"}, "table: enrollments"),
        ({"delta": 1e-8}, "add `epsilon`"),
    ],
)
def test_a_bad_spec_is_refused(tmp_path, keys, message):
    institution = Institution(tmp_path)
    with pytest.raises(BadInput, match=message):
        institution.run(institution.sources(students=invented_students(5)), RELEASE | keys)


@pytest.mark.slow
def test_the_command_copies_a_file_without_its_identifiers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    students = invented_students()
    students.assign(email=students["student_id"] + "@example.edu").to_csv("roster.csv", index=False)
    code, answer = cli_json("synthesize", "roster.csv", "--logistic", "passed ~ gpa")
    assert (code, answer["approved"], list(answer["left_out"])) == (0, False, ["email"])
    assert answer["copy"] == "roster.synthetic.not-approved.csv"
    copy = pd.read_csv(answer["copy"])
    assert copy.shape == (500, len(COLUMNS))
    assert set(copy["campus"]) == {"north", "south", "'=east"}
    assert "Not approved" in Path(answer["report"]).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "fewer than 200"),
        (["--out", "roster.csv"], "roster.csv"),
        (["--out", "copy.xlsx"], ".parquet"),
        (["--column", "height"], "height"),
        (["--linear", "gpa ~"], "model cannot be read"),
    ],
)
def test_the_command_refuses_bad_input(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    invented_students(30).to_csv("roster.csv", index=False)
    done = cli("synthesize", "roster.csv", *arguments)
    assert done.exit_code == 2
    assert message in done.output
    assert [path.name for path in tmp_path.iterdir()] == ["roster.csv"]
