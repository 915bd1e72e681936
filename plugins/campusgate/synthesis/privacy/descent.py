"""Private gradient descent (Abadi and others), with bounds that follow the gradients (Andrew and others)."""

from dataclasses import dataclass, field

import numpy as np

from campusgate.synthesis.logistic.design import PARTS
from campusgate.synthesis.logistic.network import Role
from campusgate.synthesis.logistic.training import Gradients
from campusgate.synthesis.privacy import noise

SAMPLING_RATE = 0.06
STEPS = 300
# How the squared length of a student's contribution is divided among the parts that a model has.
EMPHASIS = {"attributes": 0.04, "attendance": 0.14, "term attributes": 0.12, "courses": 0.6, "grades": 0.22}
BOUNDS_SHARE = 0.02  # of that squared length, for learning the bounds
CLIPPED = 0.3  # the share of students at which each bound aims
SCALES: dict[Role, float] = {"base": 1.5, "shared": 1.5, "main": 0.6, "type": 1.0, "detail": 0.3, "pair": 0.15}

# Towards zero, and towards the expected patterns, in deviations of the noise.
PULLS: dict[Role, float] = {"main": 0.04, "type": 0.02, "detail": 0.1, "pair": 0.2}
PATTERN_PULLS: dict[Role, float] = {"main": 0.5, "type": 0.4, "detail": 0.6, "pair": 0.3}


@dataclass
class Private:
    """Each step is one Gaussian mechanism on a Poisson sample, which one student moves by a length of 1 at most."""

    deviation: float
    students: int  # a noisy count
    types: int = 8
    steps: int = STEPS
    sampling_rate: float = SAMPLING_RATE
    rate: float = 0.1
    pulls: dict[Role, float] = field(default_factory=PULLS.copy)
    pattern_pulls: dict[Role, float] = field(default_factory=PATTERN_PULLS.copy)
    scales: dict[Role, float] = field(default_factory=SCALES.copy)
    bounds: np.ndarray = field(default_factory=lambda: np.full(len(PARTS), 5.0))

    def ascent(self, gradients: Gradients, parameters: np.ndarray, random: np.random.Generator) -> np.ndarray:
        total, excess = self.noisy_sums(gradients, parameters, random)
        self.bounds = self.bounds * np.exp(0.3 * (excess / (self.sampling_rate * self.students)).clip(-0.5, 0.5))
        # Without a pull to zero, weights that the students say little about would wander with the noise.
        pull = gradients.by_role(self.pulls) * parameters
        pull += gradients.by_role(self.pattern_pulls) * gradients.patterns.departure(parameters)
        return total - self.deviation * pull

    def noisy_sums(
        self, gradients: Gradients, parameters: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """All that a step learns of the students: their gradient, and how many too many each bound clipped."""
        sample = np.flatnonzero(noise.uniform(gradients.students) < self.sampling_rate)
        total, over = gradients.sum(parameters, sample, random, self.bounds)
        emphasis = np.array([EMPHASIS[part] for part in PARTS]) * np.isin(
            range(len(PARTS)), gradients.design.rows[:, 2]
        )
        lengths = np.sqrt((1 - BOUNDS_SHARE) * emphasis / emphasis.sum())
        vote = np.sqrt(BOUNDS_SHARE / len(PARTS)) / max(CLIPPED, 1 - CLIPPED)
        sums = np.append(total * lengths[gradients.parts], vote * (over - CLIPPED * len(sample)))
        sums += noise.gaussian(len(sums), self.deviation)
        return sums[: len(total)], sums[len(total) :] / vote
