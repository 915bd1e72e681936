"""Each chart of a records or features release, against figures worked out here from the files that would leave."""

import numpy as np
import pandas as pd
import pytest

from campusgate.kinds.features.gates.fairness import _scores
from tests.institution import Institution
from tests.releases.charts import panels

pytestmark = pytest.mark.slow

STUDENTS = 3000


def students():
    """Disabled students take fewer credits and put in less effort. Women post a little more."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"student_id": [f"S{number:06d}" for number in range(STUDENTS)]})
    table["gender"] = random.choice(["F", "M"], STUDENTS)
    table["disability"] = random.choice(["N", "Y"], STUDENTS, p=[0.7, 0.3])
    disabled = table["disability"] == "Y"
    table["credits"] = random.integers(20, 60, STUDENTS) - 6 * disabled
    table["effort"] = (random.normal(size=STUDENTS) - 0.5 * disabled).round(2)
    table["posts"] = random.poisson(5 + 0.3 * (table["gender"] == "F"))
    table["passed"] = (random.logistic(size=STUDENTS) < 1.5 * table["effort"]).astype(int)
    return table


def outgoing(release, table):
    """The file as its recipient gets it, and beside it the true row of each of its students."""
    rows = pd.read_parquet(release.candidate.outgoing / f"{table}.parquet")
    ids = pd.read_parquet(release.candidate.crosswalk).set_index("code")["student_id"]
    in_order = rows.set_index("code").loc[ids.index].reset_index()  # which a model's folds follow
    return in_order, students().set_index("student_id").loc[ids].reset_index()


def best_accuracy(classes, gender):
    """The balanced accuracy, in percent, of the best guess at gender from a row's class."""
    return 100 * pd.crosstab(classes, gender, normalize="columns").max(axis=1).sum() / 2


def classes_of(rows):
    return rows.groupby(list(rows), dropna=False).ngroup()


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    institution = Institution(tmp_path_factory.mktemp("features"))
    lab = {"destination": str(institution.outbox), "disclose": ["disability"]}
    institution.set_policy(recipients={"lab": lab}, protect=["gender", "disability"])
    release = {"kind": "features", "table": "students", "target": "passed", "columns": ["effort", "posts"]}
    return institution.run(institution.sources(students=students()), release | {"attributes": ["disability"]})


def assert_columns_give_away_what_the_chart_says(release, table):
    rows, real = outgoing(release, table)
    (chart,) = panels(release.result("inference").details, "Which columns give gender away")
    assert set(chart.bars()) == set(rows) - {"code"}
    for column, (points,) in chart.bars().items():
        values = rows[column]
        numbers = pd.to_numeric(values, errors="coerce")
        if values.nunique() > 2 and numbers.notna().all():
            values = np.ceil(10 * numbers.rank(pct=True))
        assert points == pytest.approx(best_accuracy(values, real["gender"]) - 50, abs=0.051), column


def test_the_charts_of_a_records_release(institution):
    spec = {"kind": "records", "quasi_identifiers": ["disability", "credits"], "sensitive": ["passed"]}
    release = institution.run(institution.sources(students=students()), spec)
    assert_columns_give_away_what_the_chart_says(release, "records")

    rows, _ = outgoing(release, "records")
    (chart,) = panels(release.result("anonymity").details, "As more is known")
    known = []
    for column, (share,) in chart.bars().items():
        known.append(column)
        classes = classes_of(rows[known])
        assert share == pytest.approx(100 * (classes.map(classes.value_counts()) < 10).mean(), abs=0.051)
    assert known == ["disability", "credits", "passed"] and share > 0


def test_which_censored_columns_give_gender_away(features):
    assert_columns_give_away_what_the_chart_says(features, "features")


def test_the_fairness_charts_show_a_model_of_the_outgoing_file(features):
    rows, real = outgoing(features, "features")
    seed = features.context().seed("fairness")
    scores, _ = _scores(rows.drop(columns=["code", "passed"]), rows["passed"].to_numpy(), real["student_id"], seed)
    details = features.result("fairness").details

    (chart,) = panels(details, "True and predicted rates")
    assert len(chart.bars()) == 4
    for label, charted in chart.bars().items():
        attribute, group = label.split(": ")
        members = real[attribute] == group
        rates = [rows["passed"][members].mean(), (scores >= rows["passed"].mean())[members].mean()]
        assert charted == pytest.approx([100 * rate for rate in rates], abs=0.5)

    bands = np.ceil(5 * (pd.Series(scores).rank() - 1) / (len(scores) - 1)).clip(lower=1)
    compared = 0
    for panel in panels(details, "Calibration"):
        (attribute,) = panel.texts()
        for group, points in zip(panel.legend(), filter(None, panel.points("line2d_")), strict=True):
            for band, rate in points:
                members = (real[attribute] == group) & (bands == round(band))
                assert rate == pytest.approx(100 * rows["passed"][members].mean(), abs=0.51)
                compared += 1
    assert compared >= 16


def test_the_matching_chart_shows_the_students_who_leave(features):
    rows, real = outgoing(features, "features")
    (chart,) = panels(features.result("necessity").details, "How alike the matched students are")
    treated, others = (real["credits"][rows["disability"] == group] for group in ("Y", "N"))
    before, after = chart.bars()["credits"]
    assert before == pytest.approx(abs(treated.mean() - others.mean()) / treated.std(), abs=0.0051)
    assert after < 0.1 < before


def test_the_comparison_of_methods_plots_the_file_that_leaves(institution, monkeypatch):
    monkeypatch.setattr("campusgate.censoring.network.STEPS", 300)
    spec = {"kind": "features", "table": "students", "target": "passed", "columns": ["effort", "posts"]}
    release = institution.run(institution.sources(students=students()), spec | {"compare_methods": True})
    rows, real = outgoing(release, "features")
    (chart,) = panels(release.candidate.contents.details, "Usefulness against leakage")
    ((leakage, usefulness),) = dict(zip(chart.legend(), chart.points("PathCollection_"), strict=False))["certified"]
    assert leakage == pytest.approx(best_accuracy(classes_of(rows.drop(columns="code")), real["gender"]), abs=0.05)
    # The chart's model is tested on students whom it never saw, and this one is not.
    cells = classes_of(rows.drop(columns=["code", "passed"]))
    assert usefulness == pytest.approx(best_accuracy(cells, rows["passed"]), abs=1.5)
