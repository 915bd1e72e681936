import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from campusgate.leakage import attackers
from campusgate.leakage.assessment import Assessment
from campusgate.leakage.ceiling import exact_ceiling
from campusgate.leakage.groups import find_groups


@pytest.fixture
def random():
    return np.random.default_rng(3)


def assess(columns, values, **settings):
    table = pd.DataFrame(columns)
    return Assessment(table, values, settings.pop("students", np.arange(len(table))), **settings)


def test_noise_passes(random):
    found = assess(random.normal(size=(3000, 4)), random.choice(["F", "M"], 3000))
    assert found.finding == "within"
    assert found.controls.planted == pytest.approx(0.4, abs=0.08)


def test_figures_match_the_planted_truth_and_scikit_learn(random):
    group = (random.random(3000) < 0.3).astype(int)
    found = assess({"x": random.normal(group)}, group)
    assert found.finding == "leaks"
    assert found.whole.low[0] < 0.3829 < found.whole.high[0]  # 2 Φ(1/2) − 1
    chances = found.whole.chances[0, :, 1]
    group = group[found.students]
    assert found.whole.auc.value[0, 0] == pytest.approx(roc_auc_score(group, chances))
    assert found.whole.advantage.value[0, 0] == pytest.approx(2 * balanced_accuracy_score(group, chances > 0.5) - 1)
    assert found.by_column.index[0] == "x"


def test_a_leak_that_shows_only_in_an_interaction_is_caught(random):
    table = random.normal(size=(2000, 4))
    assert assess(table, (table[:, 0] * table[:, 1] > 0) ^ (random.random(2000) < 0.3)).finding == "leaks"


def test_a_small_group_that_can_be_told_apart_is_caught(random):
    group = np.array(["F", "M"] * 1000 + ["X"] * 30)
    assert assess({"x": random.normal(3.0 * (group == "X"))}, group).finding == "leaks"


def test_case_and_outer_spaces_make_no_group_of_their_own():
    groups = find_groups(["F"] * 20 + ["f", " F "] * 6 + ["M"] * 15 + [None] * 10, range(57), k=10)
    assert (groups.names, groups.sizes) == (["F", "M", "(missing)"], [32, 15, 10])


def test_a_proven_leak_is_shown_before_a_small_groups_luck(random):
    group = np.array(["F", "M"] * 1000 + ["X"] * 10)
    found = assess({"noise": random.normal(size=2010), "x": random.normal(0.8 * (group == "F"))}, group)
    assert found.whole.high.argmax() > 0
    assert (found.deciding_pair, found.by_column.index[0]) == (0, "x")


def test_a_few_students_told_for_certain_are_caught_though_the_average_is_low(random):
    group = random.choice(["F", "M"], 6000)
    found = assess({"club": (group == "F") & (random.random(6000) < 0.05), "x": random.integers(3, size=6000)}, group)
    assert found.whole.high.max() < 0.1
    assert found.finding == "exposes"


def test_numbers_written_as_text_are_still_read(random):
    group = random.integers(2, size=1500)
    marks = pd.Series(random.normal(50 + 10 * group, 10)).map("{:.3f} %".format).mask(random.random(1500) < 0.1, "n/a")
    assert assess({"a mark": marks}, group).finding == "leaks"


def test_rows_that_share_a_code_are_attacked_together(random):
    group, students = np.repeat(random.integers(2, size=800), 30), np.repeat(np.arange(800), 30)
    table = {"x": (random.random(24000) < 0.47 + 0.06 * group).astype(int)}
    assert assess(table, group, students=students).finding == "within"
    assert assess(table, group, students=students, codes=students).finding == "leaks"


def test_missing_is_a_group_and_small_groups_are_pooled():
    values = ["F"] * 30 + [None] * 12 + ["X"] * 6 + ["Y"] * 6
    groups = find_groups(values, np.arange(54), k=10)
    assert dict(zip(groups.names, groups.sizes, strict=True)) == {"F": 30, "(missing)": 12, "(small groups)": 12}
    assert find_groups(values, np.zeros(54), k=10).names == []


@pytest.mark.parametrize(("other_gap", "finding"), [(0.0, "outcomes"), (0.3, "leaks")])
def test_a_gap_in_outcomes_alone_is_for_people_to_judge(random, other_gap, finding):
    group = random.integers(2, size=6000)
    table = {"passed": random.random(6000) < 0.4 + 0.2 * group, "x": random.random(6000) < 0.4 + other_gap * group}
    assert assess(table, group, outcomes=["passed"]).finding == finding


def test_a_small_cohort_never_passes_and_says_how_many_would_do(random):
    found = assess({"x": np.zeros(130)}, random.choice(["F", "M"], 130))
    assert found.finding == "too few"
    assert 385 <= found.students_needed(0.0, pair=0) < 450


def test_an_attack_that_cannot_find_a_planted_leak_proves_nothing(random, monkeypatch):
    def blind(rows, known, wanted, seed):
        return np.full((len(wanted), 2), 0.5)

    monkeypatch.setattr("campusgate.leakage.controls.ATTACKERS", dict.fromkeys(attackers.ATTACKERS, blind))
    assert assess({"x": random.integers(2, size=3000)}, random.integers(2, size=3000)).finding == "attack failed"


def test_the_ceiling_is_the_best_of_all_rules(random):
    classes, group = random.integers(6, size=200), random.integers(2, size=200)
    best = max(balanced_accuracy_score(group, np.array(rule)[classes]) for rule in itertools.product([0, 1], repeat=6))
    assert exact_ceiling(classes, find_groups(group, np.arange(200), 1), np.ones(200)) == pytest.approx([2 * best - 1])


def test_a_small_groups_gap_in_outcomes_is_not_lost_among_many_cells(random):
    group = np.arange(8000) < 170
    passed = np.where(group, np.arange(8000) % 100 < 63, np.arange(8000) % 2 == 0)
    found = assess({"passed": passed, "cell": random.integers(32, size=8000)}, group, outcomes=["passed"])
    assert found.whole.high[0] > 0.13
    assert found.finding != "within"


def test_a_measure_with_gaps_is_attacked_in_quarters_and_rare_values_are_not_passed(random):
    income = pd.Series(random.lognormal(10, 1, 1500).round()).mask(random.random(1500) < 0.1)
    others = income.sample(1500, replace=True, ignore_index=True, random_state=0)
    table = {"band": income.fillna(others.fillna(0)) > 22_000}
    assert assess(table, income).finding == "leaks"
    assert assess(table, "£" + income.astype("str")).finding == "no groups"
