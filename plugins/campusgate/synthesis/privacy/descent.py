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
# Every parent lengthens a student's gradient and so adds noise to all. Pairs of courses across terms cost too much, and
# the hidden type is learned only if it is kept for the choice of courses.
SCALES: dict[Role, float] = {
    "base": 1.2,
    "shared": 0.8,
    "strong": 1.2,
    "main": 0.4,
    "type": 2.2,
    "detail": 0.15,
    "same term": 0.8,
}

# Towards zero, and towards the expected patterns, in deviations of the noise.
PULLS: dict[Role, float] = {"strong": 0.03, "main": 0.06, "type": 0.02, "detail": 0.1, "same term": 0.08}
PATTERN_PULLS: dict[Role, float] = {"strong": 0.3, "main": 0.75, "type": 0.6, "detail": 0.9, "same term": 0.75}
# About the length that one surprising choice gives. Were a bound to follow the majority's gradients down to nothing,
# the minority would be clipped away, and an outcome of three students in four would become certain.
LOWEST_BOUND = 2.5
NOISY = 0.003  # noise for each student in a batch, past which a plainer model, clipped harder, does better
BEYOND_NOISE = 0.6  # a departure from the patterns that is plainly real, past which the pull lets go


@dataclass
class Private:
    """Each step is one Gaussian mechanism on a Poisson sample, which one student moves by a length of 1 at most."""

    deviation: float
    students: int  # a noisy count
    types: int = 8
    steps: int = STEPS
    sampling_rate: float = SAMPLING_RATE
    rate: float = 0.14
    averaged: float = 0.6
    clipped: float = 0.2  # the share of students over each bound that it aims at
    pulls: dict[Role, float] = field(default_factory=PULLS.copy)
    pattern_pulls: dict[Role, float] = field(default_factory=PATTERN_PULLS.copy)
    scales: dict[Role, float] = field(default_factory=SCALES.copy)
    bounds: np.ndarray = field(default_factory=lambda: np.full(len(PARTS), 5.0))

    def __post_init__(self) -> None:
        if self.deviation / (self.sampling_rate * self.students) > NOISY:
            self.scales = {role: scale for role, scale in self.scales.items() if role != "same term"}
            self.rate, self.clipped = 0.1, 0.45

    def ascent(self, gradients: Gradients, parameters: np.ndarray, random: np.random.Generator) -> np.ndarray:
        total, excess = self.noisy_sums(gradients, parameters, random)
        self.bounds = self.bounds * np.exp(0.3 * (excess / (self.sampling_rate * self.students)).clip(-0.5, 0.5))
        self.bounds = self.bounds.clip(LOWEST_BOUND)
        # Without a pull to zero, weights that the students say little about would wander with the noise.
        pull = gradients.by_role(self.pulls) * parameters / (1 + (parameters / (3 * BEYOND_NOISE)) ** 2)
        departure = gradients.patterns.departure(parameters)
        pull += gradients.by_role(self.pattern_pulls) * departure / (1 + (departure / BEYOND_NOISE) ** 2)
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
        vote = np.sqrt(BOUNDS_SHARE / len(PARTS)) / max(self.clipped, 1 - self.clipped)
        sums = np.append(total * lengths[gradients.parts], vote * (over - self.clipped * len(sample)))
        sums += noise.gaussian(len(sums), self.deviation)
        return sums[: len(total)], sums[len(total) :] / vote
