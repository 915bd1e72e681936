"""Divides (epsilon, delta) among the steps that read the students, and has Opacus add them up."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

# Gaussian mechanisms compose by adding 1 / deviation². These are shares of that sum; training has the rest.
SHARES = {
    "terms": 0.015,
    "values": 0.06,
    "courses": 0.18,
    "details": 0.03,
    "tails": 0.02,
    "size": 0.005,
    "associations": 0.11,
}
LISTS = ("terms", "values", "courses", "details")
LIST_DELTA = 0.1  # the share of delta for each list's chance of naming what one student alone holds


@dataclass(frozen=True)
class PrivacyPlan:
    """Fixed by the spec before any student is read."""

    epsilon: float
    delta: float
    sampling_rate: float
    steps: int
    public_courses: bool = False

    @property
    def shares(self) -> dict[str, float]:
        """The share of the budget for each step before training. A public catalogue needs none."""
        return {step: share for step, share in SHARES.items() if not (step == "courses" and self.public_courses)}

    @property
    def list_delta(self) -> float:
        """A slip of a list costs (1 + e^epsilon) times its chance, since it can happen on either side."""
        return self.delta * LIST_DELTA / (1 + np.exp(self.epsilon))

    @property
    def noise_delta(self) -> float:
        """What is left of delta for the Gaussian mechanisms, once each list has had its share."""
        return self.delta * (1 - LIST_DELTA * len(LISTS))

    def deviation(self, step: str) -> float:
        """The standard deviation of the noise for a step, whose query must have an L2 sensitivity of 1 at most."""
        return 1 / (gaussian_mu(self.epsilon, self.noise_delta) * np.sqrt(self.shares[step]))

    @property
    def training_deviation(self) -> float:
        """The noise multiplier of DP-SGD, with which all the steps together stay within epsilon."""
        return _training_deviation(self)

    def spent(self, training_deviation: float) -> float:
        """The upper bound on epsilon that Opacus's PRV accountant gives for every step together."""
        from opacus.accountants import PRVAccountant

        accountant = PRVAccountant()
        before_training = sum(self.deviation(step) ** -2 for step in self.shares) ** -0.5
        # Each entry is a deviation, a sampling rate and a number of steps. The steps before training read every
        # student, and compose into one Gaussian mechanism.
        accountant.history = [(before_training, 1.0, 1), (training_deviation, self.sampling_rate, self.steps)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns of log(0) at a sampling rate of 1, and handles it.
            return float(accountant.get_epsilon(self.noise_delta, eps_error=0.01 * self.epsilon))


@cache
def gaussian_mu(epsilon: float, delta: float) -> float:
    """1 / deviation of the one Gaussian mechanism that would use all of the budget (Balle and Wang)."""

    def excess_delta(mu: float) -> float:
        # The mechanism's exact delta is Φ(mu/2 - epsilon/mu) - e^epsilon Φ(-mu/2 - epsilon/mu).
        with_student = norm.cdf(mu / 2 - epsilon / mu)
        without_student = np.exp(epsilon + norm.logcdf(-mu / 2 - epsilon / mu))
        return with_student - without_student - delta

    return brentq(excess_delta, 1e-3, 100)


@cache
def _training_deviation(plan: PrivacyPlan) -> float:
    """Starts from the central limit's estimate, which is too low, and adds noise until the accountant agrees."""
    training_share = 1 - sum(plan.shares.values())
    mu_squared = gaussian_mu(plan.epsilon, plan.noise_delta) ** 2 * training_share
    deviation = 1.02 * np.log1p(mu_squared / (plan.sampling_rate**2 * plan.steps)) ** -0.5
    while (spent := plan.spent(deviation)) > plan.epsilon:
        deviation *= 1.005 * min(spent / plan.epsilon, 1.5)
    return float(deviation)
