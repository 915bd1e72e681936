import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from campusgate.synthesis.domain_selection import student_values
from campusgate.synthesis.logistic.training import Gradients
from campusgate.synthesis.pathways import Pathways
from campusgate.synthesis.privacy import associations, noise
from campusgate.synthesis.privacy.accounting import PrivacyPlan
from campusgate.synthesis.privacy.audit import canaries, empirical_epsilon
from campusgate.synthesis.privacy.domain_selection import PrivateDomainSelection
from campusgate.synthesis.privacy.dp_sgd import DPSGDTrainer

PLAN = PrivacyPlan(epsilon=1, delta=1e-7, sampling_rate=0.2, steps=40)


def trainer(plan=PLAN):
    private = DPSGDTrainer(plan, 100)
    private.bounds = np.full(5, 0.1)
    return private


def test_noise_is_normal_and_owes_nothing_to_a_seed(monkeypatch):
    """With the real source. The bounds are so wide that chance passes them once in a billion runs."""
    monkeypatch.setattr(noise, "os", os)
    draws = []
    for _ in range(2):
        np.random.seed(0)
        draws.append(noise.gaussian(50_000, 3))
    assert stats.kstest(draws[0], "norm", (0, 3)).statistic < 0.015
    assert abs(np.corrcoef(draws)[0, 1]) < 0.03


def test_the_steps_add_up_to_epsilon_and_no_more():
    assert 0.93 < PLAN.spent(PLAN.training_deviation) <= 1


def test_the_accountant_agrees_with_the_exact_gaussian_mechanism():
    """Without sampling, the steps are one Gaussian mechanism, whose deviation the plan has in closed form."""
    whole = replace(PLAN, sampling_rate=1, steps=1)
    deviation = whole.deviation("size") * np.sqrt(whole.shares["size"] / (1 - sum(whole.shares.values())))
    assert whole.spent(deviation) == pytest.approx(1, abs=0.02)


def test_one_student_moves_a_step_by_one_at_most():
    private, random = trainer(replace(PLAN, sampling_rate=1, steps=1)), np.random.default_rng(0)
    private.deviation, private.bounds = 0, np.full(5, 1e-3)
    gradients, _ = private.begin(canaries(5)[:1], random)
    gradients.scales[:] = random.uniform(0, 3, len(gradients.scales))
    for size in (0, 1, 100):
        parameters = random.normal(0, size, len(gradients.scales)).astype(np.float32)
        step = private.noisy_sums(gradients, parameters)[0]
        assert 0.3 < np.linalg.norm(step) <= np.sqrt(0.98) + 1e-5


def test_one_student_costs_the_associations_what_the_accounts_say(monkeypatch):
    """Each sum is recorded with and without a student of many courses, while its noisy answer is held the same."""
    pathways, answers, runs = two_plans(400), [], []
    pathways.courses[-1, :, 0] = np.arange(12)
    noisy = associations._noisy

    def recording(sums, deviation):
        runs[-1].append((np.triu(sums) if not runs[-1] else sums) / deviation)
        answers.append(noisy(sums, deviation))
        return answers[len(runs[-1]) - 1]

    monkeypatch.setattr(associations, "_noisy", recording)
    for side in (pathways, pathways[:-1]):
        runs.append([])
        associations.associations(side, 3, 1, np.random.default_rng(0))
    assert sum(((one - other) ** 2).sum() for one, other in zip(*runs, strict=True)) == pytest.approx(1)


def two_plans(count):
    """Students take four of courses 0 to 7 or of 8 to 15, and a third of them take both 16 and 17."""
    random, pathways = np.random.default_rng(0), Pathways.blank(canaries(18).schema, count)
    pathways.courses[:, :4, 0] = random.random((count, 8)).argsort(axis=1)[:, :4] + np.arange(count)[:, None] % 2 * 8
    pathways.courses[::3, 4:6, 0] = 16, 17
    return pathways


def test_tied_courses_and_types_are_found_through_the_noise():
    found = associations.associations(two_plans(12_000), 12, 2, np.random.default_rng(0))
    assert np.argwhere(found.tied).tolist() == [[16, 17], [17, 16]]
    contrast = found.leanings[:, :8].mean(axis=1) - found.leanings[:, 8:16].mean(axis=1)
    assert contrast.max() > 1 > -1 > contrast.min()


@pytest.mark.parametrize(("courses", "students"), [(1, 1), (2, 2), (30, 0), (30, 30)])
def test_associations_that_are_all_noise_give_a_finite_start(courses, students):
    gradients, start = trainer().begin(canaries(courses)[:students], np.random.default_rng(0))
    assert np.isfinite(gradients.weights(start)).all()


def test_the_audit_stays_below_the_claim():
    assert empirical_epsilon(trainer()) < PLAN.epsilon


def test_the_audit_catches_a_build_without_noise(monkeypatch):
    monkeypatch.setattr(noise, "gaussian", lambda count, deviation: np.zeros(count))
    assert empirical_epsilon(trainer()) > PLAN.epsilon


def test_the_audit_catches_a_build_without_clipping(monkeypatch):
    clipped = Gradients.sum

    def unclipped(self, parameters, students, seeds, bounds):
        total, over = clipped(self, parameters, students, seeds)
        return total / bounds[self.parts], over

    monkeypatch.setattr(Gradients, "sum", unclipped)
    assert empirical_epsilon(trainer()) > PLAN.epsilon


def test_what_two_students_hold_is_named_about_as_rarely_as_delta():
    """20,000 values with two holders each, who hold nothing else, at a delta large enough to be seen."""
    plan, students = replace(PLAN, delta=1e-3), pd.Series(range(42_000))
    held = student_values(students, (students // 2).clip(upper=20_000))
    named = PrivateDomainSelection(plan).common("courses", {"courses": held})["courses"]
    assert "20000" in named
    assert len(named) - 1 <= 20_000 * plan.delta / 4


def test_one_student_moves_the_histograms_by_one_and_empty_cells_get_noise(monkeypatch):
    held = [pd.DataFrame({"student_id": "a", "cell": cells}) for cells in ([0, 0, 3], [3])]
    counts, deviation = PrivateDomainSelection(PLAN).histograms("tails", held, 5000)
    assert deviation == PLAN.deviation("tails") == pytest.approx(counts.std(), rel=0.05)
    monkeypatch.setattr(noise, "gaussian", lambda count, deviation: np.zeros(count))
    counts, _ = PrivateDomainSelection(PLAN).histograms("tails", held, 5)
    assert np.argwhere(counts).tolist() == [[0, 0], [0, 3], [1, 3]]
    assert np.linalg.norm(counts) == pytest.approx(1)


def test_a_step_of_domain_selection_cannot_be_asked_twice():
    selection = PrivateDomainSelection(PLAN)
    selection.size(10)
    with pytest.raises(KeyError):
        selection.size(10)
