from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from campusgate.synthesis.census import holdings
from campusgate.synthesis.logistic.training import Gradients
from campusgate.synthesis.privacy import noise
from campusgate.synthesis.privacy.accounting import Plan
from campusgate.synthesis.privacy.audit import canaries, empirical_epsilon
from campusgate.synthesis.privacy.census import PrivateCensus
from campusgate.synthesis.privacy.descent import SCALES, Private

PLAN = Plan(epsilon=1, delta=1e-7, sampling_rate=0.2, steps=40)


def regime():
    return Private(
        PLAN.training_deviation, 100, steps=PLAN.steps, sampling_rate=PLAN.sampling_rate, bounds=np.full(5, 0.1)
    )


def test_noise_is_normal_and_owes_nothing_to_a_seed():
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
    gradients, random = Gradients(canaries(5)[:1], 8, SCALES), np.random.default_rng(0)
    for size in (0, 1, 100):
        parameters = random.normal(0, size, len(gradients.scales)).astype(np.float32)
        step = Private(0, 1, sampling_rate=1, bounds=np.full(5, 1e-3)).noisy_sums(gradients, parameters, random)[0]
        assert 0.3 < np.linalg.norm(step) <= np.sqrt(0.98) + 1e-5


def test_the_audit_stays_below_the_claim():
    assert empirical_epsilon(regime()) < PLAN.epsilon


def test_the_audit_catches_a_build_without_noise(monkeypatch):
    monkeypatch.setattr(noise, "gaussian", lambda count, deviation: np.zeros(count))
    assert empirical_epsilon(regime()) > PLAN.epsilon


def test_the_audit_catches_a_build_without_clipping(monkeypatch):
    clipped = Gradients.sum

    def unclipped(self, parameters, students, random, bounds):
        total, over = clipped(self, parameters, students, random)
        return total / bounds[self.parts], over

    monkeypatch.setattr(Gradients, "sum", unclipped)
    assert empirical_epsilon(regime()) > PLAN.epsilon


def test_what_two_students_hold_is_named_about_as_rarely_as_delta():
    """20,000 values with two holders each, who hold nothing else, at a delta large enough to be seen."""
    plan, students = replace(PLAN, delta=1e-3), pd.Series(range(42_000))
    held = holdings(students, (students // 2).clip(upper=20_000))
    named = PrivateCensus(plan).common("courses", {"courses": held})["courses"]
    assert "20000" in named
    assert len(named) - 1 <= 20_000 * plan.delta / 4


def test_a_step_of_the_census_cannot_be_asked_twice():
    census = PrivateCensus(PLAN)
    census.size(10)
    with pytest.raises(KeyError):
        census.size(10)
