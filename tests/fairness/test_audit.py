import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from scipy.stats import fisher_exact
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportions_ztest

from campusgate.errors import BadInput
from campusgate.fairness.attributes import QUARTILES, quartiles
from campusgate.fairness.audit import Auditor
from campusgate.fairness.proportions import tally


def fair_rows(count, seed=0, shares=(0.6, 0.3, 0.1)):
    random = np.random.default_rng(seed)
    score = random.beta(2, 2, count)
    return pd.DataFrame(
        {
            "race": random.choice(["A", "B", "C"], count, p=shares),
            "gender": random.choice(["F", "M"], count, p=[0.55, 0.45]),
            "score": score,
            "outcome": (random.random(count) < score).astype(int),
        }
    )


def audit(rows, columns=("race",), students=None, **settings):
    return Auditor(**settings).fit(rows[list(columns)], students).audit(rows["outcome"], rows["score"])


def counts(rows, gap):
    """Hits and rows in the group and in the reference, the slow way."""
    chosen = {
        "positive_rate": rows,
        "false_positive_rate": rows[rows["outcome"] == 0],
        "true_positive_rate": rows[rows["outcome"] == 1],
        "outcome_rate": rows[pd.qcut(rows["score"], 5, labels=False) + 1 == gap.bin],
    }[gap.measure]
    hit = chosen["outcome"] == 1 if gap.bin else chosen["score"] >= 0.5
    sides = [hit[chosen[gap.attribute] == group] for group in (gap.group, gap.reference)]
    return [int(side.sum()) for side in sides], [len(side) for side in sides]


def test_rates_agree_with_fairlearn():
    rows = fair_rows(3000)
    metrics = {
        "positive_rate": selection_rate,
        "false_positive_rate": false_positive_rate,
        "true_positive_rate": true_positive_rate,
    }
    peer = MetricFrame(
        metrics=metrics, y_true=rows["outcome"], y_pred=(rows["score"] >= 0.5) * 1, sensitive_features=rows["race"]
    ).by_group
    gaps = [gap for gap in audit(rows).gaps if gap.measure in metrics]
    assert len(gaps) == 6
    for gap in gaps:
        assert gap.rate == pytest.approx(peer.loc[gap.group, gap.measure], abs=1e-12)
        assert gap.difference == pytest.approx(gap.rate - peer.loc["A", gap.measure], abs=1e-12)


@pytest.mark.parametrize(("count", "tests"), [(6003, {"z"}), (451, {"z", "fisher"})])
def test_tests_and_intervals_agree_with_statsmodels_and_scipy(count, tests):
    rows = fair_rows(count)
    rows.loc[rows["race"] == "B", "score"] **= 1.5
    gaps = [gap for gap in audit(rows, k=1).gaps if gap.p is not None]
    assert {gap.test for gap in gaps} == tests
    for gap in gaps:
        hits, sizes = counts(rows, gap)
        exact = fisher_exact([[hit, size - hit] for hit, size in zip(hits, sizes, strict=True)]).pvalue
        assert gap.p == pytest.approx(proportions_ztest(hits, sizes)[1] if gap.test == "z" else exact, abs=1e-12)
        interval = confint_proportions_2indep(hits[0], sizes[0], hits[1], sizes[1], method="newcomb")
        assert (gap.low, gap.high) == pytest.approx(interval, abs=1e-12)
    rejected = [gap.rejected for gap in gaps]
    assert any(rejected)
    assert rejected == list(multipletests([gap.p for gap in gaps], 0.1, "bonferroni")[0])


@pytest.mark.parametrize("copies", [1, 4])
def test_false_alarms_stay_within_the_level_even_with_several_rows_a_student(copies):
    alarms = 0
    for seed in range(150):
        rows = fair_rows(600, seed).loc[np.repeat(np.arange(600), copies)]
        alarms += any(gap.rejected for gap in audit(rows, students=rows.index).gaps)
    assert alarms / 150 <= 0.1


def test_copies_of_a_row_add_no_certainty():
    rows = fair_rows(1000)
    tripled = rows.loc[np.repeat(rows.index, 3)]
    for once, thrice in zip(audit(rows).gaps, audit(tripled, students=tripled.index).gaps, strict=True):
        assert (thrice.low, thrice.high, thrice.p) == pytest.approx((once.low, once.high, once.p))


def test_a_few_students_whose_rows_happen_to_differ_still_count_about_once():
    (rate,) = tally(np.zeros(48, dtype=int), 1, np.tile([0, 1], 24), np.repeat(np.arange(12), 4))
    assert rate.students == 12 and 12 <= rate.size < 14


def test_a_fair_model_passes_only_with_enough_students():
    assert audit(fair_rows(30_000)).finding == "within tolerance"
    assert audit(fair_rows(300)).finding == "too few to tell"


def test_a_planted_gap_is_proven_in_the_right_group():
    rows = fair_rows(30_000)
    rows.loc[rows["race"] == "C", "score"] -= 0.15
    found = audit(rows)
    assert found.finding == "wide gap"
    assert {gap.group for gap in found.judged if gap.proven} == {"C"}


def test_sufficiency_looks_at_the_true_outcome():
    rows = fair_rows(30_000)
    rows.loc[(rows["race"] == "B") & (rows["score"] > rows["score"].quantile(0.8)), "outcome"] = 0
    assert {(gap.group, gap.bin) for gap in audit(rows).gaps if gap.bin and gap.proven} == {("B", 5)}


def test_a_gap_that_shows_only_in_an_intersection_is_found():
    rows = fair_rows(40_000, shares=(0.5, 0.5, 0))
    rows["gender"] = np.tile(["F", "M"], 20_000)
    rows["score"] += np.where((rows["race"] == "A") == (rows["gender"] == "F"), 0.1, -0.1)
    assert audit(rows, ["race", "gender"], intersections=False).finding == "within tolerance"
    assert audit(rows, ["race", "gender"]).worst.attribute == "race × gender"
    assert audit(rows, ["race", "gender"]).finding == "wide gap"


def test_missing_is_a_group_and_a_few_students_are_neither_named_nor_called_fair():
    rows = fair_rows(30_000)
    rows.loc[:20_000, "race"] = None
    rows.loc[:2, "race"] = "rare"
    found = audit(rows, tolerance=0.3)
    assert {gap.group for gap in found.gaps} == {"(missing)", "B", "C", "(small groups)"}
    assert all(gap.rate is None for gap in found.gaps if gap.group == "(small groups)")
    assert found.finding == "too few to tell"


def test_a_model_that_says_the_same_of_everyone_does_not_pass():
    assert audit(fair_rows(30_000).assign(score=0.9)).finding == "too few to tell"


def test_a_reference_can_be_chosen():
    assert {gap.reference for gap in audit(fair_rows(500), references={"Race": "b"}).gaps} == {"B"}
    with pytest.raises(BadInput, match="no group 'Z'"):
        audit(fair_rows(500), references={"race": "Z"})


def test_quartiles_are_within_each_class():
    values = pd.Series([1, 2, 3, 4, 40, 30, 20, 10, None, 5])
    found = quartiles(values, np.array([0] * 4 + [1] * 5 + [2]))
    assert found[:8].tolist() == QUARTILES + QUARTILES[::-1]
    assert found[8:].isna().all()
