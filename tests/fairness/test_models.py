import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import mcnemar

from campusgate.fairness.audit import Auditor
from campusgate.fairness.comparison import best_lead, compare_models
from campusgate.fairness.models import SIMPLEST, splits

random = np.random.default_rng(0)
ENROLMENTS = {
    "some students take several": (random.integers(0, 5, 600), random.integers(0, 500, 600)),
    "all take all": (np.repeat(np.arange(3), 100), np.tile(np.arange(100), 3)),
    "one course": (np.zeros(300, dtype=int), random.integers(0, 150, 300)),
    "very many courses": (random.integers(0, 200, 2000), random.integers(0, 600, 2000)),
}


@pytest.mark.parametrize("case", ENROLMENTS)
def test_no_course_or_student_is_on_both_sides(case):
    courses, students = ENROLMENTS[case]
    found = list(splits(courses, students, 0))
    assert (sum(test for _, test in found) == 1).all()
    for train, test in found:
        assert train.mean() > 0.3
        assert set(students[train]).isdisjoint(students[test])
        assert case == "one course" or set(courses[train]).isdisjoint(courses[test])


def compared(logit):
    random = np.random.default_rng(1)
    features = pd.DataFrame(random.normal(size=(1500, 3)), columns=list("abc"))
    features["club"] = ["secret"] * 3 + ["none"] * 1497
    outcome = random.logistic(size=1500) < logit(features)
    auditor = Auditor().fit(pd.DataFrame({"gender": random.choice(["F", "M"], 1500)}))
    return compare_models(features, outcome, np.arange(1500) % 3, np.arange(1500), auditor)


def test_logistic_regression_is_recommended_for_a_linear_truth():
    found = compared(lambda rows: 2 * rows["a"] - rows["b"])
    assert found.recommended == SIMPLEST
    assert len(found.audits) == 5 and min(found.accuracy.values()) > 0.7
    assert list(found.coefficients) == ["a", "b", "c"]
    assert found.coefficients["a"] > 0 > found.coefficients["b"]


def test_another_model_is_recommended_for_an_interaction():
    found = compared(lambda rows: 4 * rows["a"] * rows["b"])
    assert found.recommended in {"SVM", "Random forest"}
    assert found.lead.low > 0.2


@pytest.mark.parametrize(("wins", "losses"), [(60, 35), (9, 2)])
def test_the_paired_test_is_mcnemars(wins, losses):
    pairs = [(False, True)] * wins + [(True, False)] * losses + [(True, True)] * 100
    lead = best_lead(pd.DataFrame(pairs, columns=[SIMPLEST, "other"]), np.arange(len(pairs)))
    expected = mcnemar([[100, wins], [losses, 0]], exact=wins + losses < 25, correction=False).pvalue
    assert lead.p == pytest.approx(expected, abs=1e-12)
