"""All of OULAD, with the cohort of Hasan and Fritz."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

from campusgate.features.engagement import engagement_features
from tests.institution import Institution, verdicts

FEATURES = {"kind": "features", "target": "passed", "cohort": {"one_course_per_student": True, "active_only": True}}


@pytest.fixture(scope="module")
def open_university(tmp_path_factory):
    return Institution(tmp_path_factory.mktemp("oulad"))


@pytest.fixture(scope="module")
def oulad(real_data):
    return [{"format": "oulad", "path": str(real_data / "oulad")}]


def outside_model(features, labels, scoring):
    model = HistGradientBoostingClassifier(class_weight="balanced" if scoring == "balanced_accuracy" else None)
    return cross_val_score(model, features, labels, scoring=scoring, cv=3).mean()


@pytest.mark.slow
def test_raw_features_are_complete_and_blocked(open_university, oulad):
    release = open_university.run(oulad, FEATURES | {"method": "none"})
    assert (release.state, verdicts(release)["inference"]) == ("blocked", "fail")
    assert release.result("inference").value == pytest.approx(0.54, abs=0.03)
    snapshot = release.context().snapshot
    assert snapshot.manifest.rows["activity"] == 10_655_280
    with snapshot.connect() as connection:
        features = engagement_features(connection)
    assert features.shape == (29_228, 65)
    assert features.filter(like="clicks_").sum().sum() == 39_605_099


@pytest.mark.slow
def test_certified_features_are_published_safe_and_useful(open_university, oulad, real_data):
    release = open_university.run(oulad, FEATURES)
    rows = pd.read_parquet(Path(open_university.publish(release), "features.parquet"))
    info = pd.read_csv(real_data / "oulad" / "studentInfo.csv.gz", dtype=str).drop_duplicates("id_student")
    students = rows.pop("code").map(pd.read_parquet(release.candidate.crosswalk).set_index("code")["student_id"])
    gender = students.map(info.set_index("id_student")["gender"])
    assert outside_model(rows, gender, "balanced_accuracy") <= 0.535
    assert outside_model(rows.drop(columns="passed"), rows["passed"], "accuracy") >= 0.893
    assert students.groupby([rows[name] for name in rows]).nunique().min() >= 10
    # The file holds our own prediction, and both the reviewers and the recipient are told what that is worth.
    summary = release.result("utility").summary
    assert "our own prediction" in summary and "held-out students' real values" in summary
    assert "our own prediction" in (release.candidate.outgoing / "datasheet.md").read_text()


@pytest.mark.slow
def test_a_disclosed_gender_keeps_its_real_gap_in_sessions(institution, oulad):
    institution.set_policy(recipients={"lab": {"disclose": ["gender"]}})
    release = institution.run(oulad, FEATURES | {"attributes": ["gender"]})
    real = pd.read_parquet(release.candidate.private / "real.parquet")
    means = [rows.groupby("gender")["sessions"].mean() for rows in (real, release.candidate.read("features"))]
    real_gap, gap = (mean["M"] - mean["F"] for mean in means)
    assert real_gap > 20 and gap == pytest.approx(real_gap, abs=0.5) and verdicts(release)["findings"] == "pass"
