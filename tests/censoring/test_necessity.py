import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from statsmodels.stats.contingency_tables import mcnemar

from campusgate.censoring.matching import match
from campusgate.censoring.necessity import contrast
from tests.institution import verdicts


def confounded(seed, effect, count=1500):
    """Treated students work harder, and hard work helps. The attribute itself adds `effect`."""
    random = np.random.default_rng(seed)
    treated = random.random(count) < 0.6
    covariates = pd.DataFrame(random.normal(size=(count, 3)) + treated[:, None] * [0.8, 0, 0])
    return covariates, treated, random.random(count) < 0.2 + 0.5 * stats.norm.cdf(covariates[0]) + effect * treated


def test_pairs_are_the_nearest_by_pooled_mahalanobis_distance(real_data):
    people = pd.read_csv(real_data / "lalonde" / "lalonde.csv")
    points = pd.get_dummies(people.drop(columns=["id", "treat", "re78"]), drop_first=True).astype(float)
    treated = people["treat"].to_numpy() == 1
    pooled = (points - points.groupby(treated).transform("mean")).cov()
    distances = cdist(points[treated], points, "mahalanobis", VI=np.linalg.inv(pooled))
    found = match(points.to_numpy(), treated)
    assert distances[np.arange(185), found.controls] == pytest.approx(distances[:, ~treated].min(axis=1), abs=1e-6)


def test_the_papers_tests_agree_with_scipy_and_statsmodels():
    covariates, treated, outcome = confounded(0, 0.0)
    found, pairs = contrast(covariates, treated, outcome), match(covariates.to_numpy(), treated)
    assert found.chi_squared == pytest.approx(
        stats.chi2_contingency(pd.crosstab(treated, outcome), correction=False)[:2]
    )
    expected = mcnemar(pd.crosstab(outcome[pairs.treated], outcome[pairs.controls]), exact=False, correction=False)
    assert found.mcnemar == pytest.approx((expected.statistic, expected.pvalue))
    assert found.balance.loc[0, "before matching"] > 0.6 > 0.1 > abs(found.balance.loc[0, "after"])


def test_the_adjusted_interval_covers_the_planted_effect():
    ends = np.array([contrast(*confounded(seed, 0.1, 600)).adjusted.ends() for seed in range(200)])
    assert 0.91 <= ((ends[:, 0] < 0.1) & (ends[:, 1] > 0.1)).mean() <= 0.99


@pytest.mark.parametrize(("effect", "verdict"), [(0.0, "flag"), (0.25, "pass")])
def test_the_gate_flags_an_attribute_that_is_not_needed(institution, effect, verdict):
    covariates, female, passed = confounded(1, effect, 3000)
    students = covariates.add_prefix("x").assign(sex=np.where(female, "F", "M"), passed=passed)
    institution.set_policy(recipients={"lab": {"disclose": ["gender"]}})
    options = {"kind": "features", "table": "students", "target": "passed", "attributes": ["gender"]}
    release = institution.run(institution.sources(students=students), options)
    assert (release.state, verdicts(release)["necessity"]) == ("awaiting_approval", verdict)
    assert "inference" not in verdicts(release)
    assert "sex" in release.candidate.read("features")


def test_groups_that_cannot_be_matched_prove_no_need(institution):
    random = np.random.default_rng(2)
    female = random.random(2000) < 0.5
    effort = random.normal(8.0 * female)
    passed = random.random(2000) < np.where(female, 0.8, 0.4)
    students = pd.DataFrame({"effort": effort, "sex": np.where(female, "F", "M"), "passed": passed})
    institution.set_policy(recipients={"lab": {"disclose": ["gender"]}})
    options = {"kind": "features", "table": "students", "target": "passed", "attributes": ["gender"]}
    result = institution.run(institution.sources(students=students), options).result("necessity")
    assert (result.verdict, "too differently" in result.summary) == ("flag", True)
