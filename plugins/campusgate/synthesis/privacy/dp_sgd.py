"""DP-SGD (Abadi and others), with clipping bounds that follow the gradients (Andrew and others).

The students are read in two places: `associations`, once, and `noisy_sums`, at each step. The rest is post-processing.
"""

import numpy as np

from campusgate.synthesis.logistic.choices import Role
from campusgate.synthesis.logistic.design import PARTS, PLACES_LEFT, TOGETHER
from campusgate.synthesis.logistic.network import TYPE
from campusgate.synthesis.logistic.patterns import Patterns
from campusgate.synthesis.logistic.training import Gradients
from campusgate.synthesis.pathways import Pathways
from campusgate.synthesis.privacy import noise
from campusgate.synthesis.privacy.accounting import PrivacyPlan
from campusgate.synthesis.privacy.associations import associations

SAMPLING_RATE = 0.06
STEPS = 300
TYPES = 16
# How the squared length of a student's contribution is divided among the parts that a model has.
EMPHASIS = {"attributes": 0.07, "attendance": 0.24, "term attributes": 0.15, "courses": 0.5, "grades": 0.22}
BOUNDS_SHARE = 0.02  # of that squared length, for learning the bounds
# Every parent lengthens a student's gradient and so adds noise to all. All pairs of courses cost too much, and
# the hidden type is learned only if it is kept for the choice of courses.
SCALES: dict[Role, float] = {
    "base": 1.2,
    "shared": 0.8,
    "strong": 1.2,
    "main": 0.4,
    "type": 2.2,
    "detail": 0.15,
    "same term": 0,
}
TIE_SCALE = 3  # of the few weights within a term that are learned: those of tied courses

# Towards zero, and towards the expected patterns, in deviations of the noise.
PULLS: dict[Role, float] = {"strong": 0.03, "main": 0.06, "type": 0.02, "detail": 0.1}
PATTERN_PULLS: dict[Role, float] = {"strong": 0.5, "main": 0.75, "type": 0.6, "detail": 0.9}
# About the length that one surprising choice gives. Were a bound to follow the majority's gradients down to nothing,
# the minority would be clipped away, and an outcome of three students in four would become certain.
LOWEST_BOUND = 2.5
FIRST_BOUND = 5.0
NOISY = 0.003  # noise for each student in a batch, past which smaller steps, clipped harder, do better
BEYOND_NOISE = 0.6  # a departure from the patterns that is plainly real, past which the pull lets go


class DPSGDTrainer:
    """Each step is one Gaussian mechanism on a Poisson sample, which one student moves by a length of 1 at most."""

    averaged = 0.75

    def __init__(self, plan: PrivacyPlan, students: int) -> None:
        """`students` is a noisy count."""
        self.plan = plan
        self.steps = plan.steps
        self.deviation = plan.training_deviation
        self.expected_batch = plan.sampling_rate * students
        self.bounds = np.full(len(PARTS), FIRST_BOUND)
        is_noisy = self.deviation / self.expected_batch > NOISY
        self.rate = 0.06 if is_noisy else 0.07
        # The share of students over each bound that it aims at. Clipping the choice of courses biases it little.
        self.target_clipped = np.full(len(PARTS), 0.6 if is_noisy else 0.2)
        self.target_clipped[PARTS.index("courses")] = 0.8 if is_noisy else 0.5

    def begin(self, pathways: Pathways, random: np.random.Generator) -> tuple[Gradients, np.ndarray]:
        """The students' gradients, and parameters that start from the noisy associations among courses."""
        gradients = Gradients(pathways, TYPES, SCALES)
        start = np.zeros_like(gradients.scales)
        learned = []
        if pathways.schema.courses:
            found = associations(pathways, TYPES, self.plan.deviation("associations"), random)
            gradients.scales[gradients.places("course", TOGETHER)[found.tied]] = TIE_SCALE
            gradients.scales[gradients.places("course", PLACES_LEFT)[0, found.tied.any(axis=1)]] = TIE_SCALE
            start[gradients.places("course", TYPE)] = found.leanings / SCALES["type"]
            start[gradients.places("course", "base")] = (found.popularity - found.popularity.mean()) / 2
            learned = [found.popularity, *found.leanings]
            for group in pathways.schema.groups:
                popularity = np.log(group.holders)
                start[gradients.places(group.variable, "base")] = (popularity - popularity.mean()) / SCALES["base"]
        self._patterns = Patterns(pathways.schema, gradients.design, gradients.blocks, learned)
        self._pulls = gradients.by_role(PULLS)
        self._pattern_pulls = gradients.by_role(PATTERN_PULLS)
        return gradients, start

    def ascent(self, gradients: Gradients, parameters: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The noisy gradient of one step, with the priors' pull. It also moves the clipping bounds."""
        total, excess = self.noisy_sums(gradients, parameters)
        excess_share = (excess / self.expected_batch).clip(-0.5, 0.5)
        self.bounds = (self.bounds * np.exp(0.3 * excess_share)).clip(LOWEST_BOUND)
        # Without a pull to zero, weights that the students say little about would wander with the noise.
        pull = self._pulls * parameters / (1 + (parameters / (3 * BEYOND_NOISE)) ** 2)
        departure = self._patterns.departure(parameters)
        pull += self._pattern_pulls * departure / (1 + (departure / BEYOND_NOISE) ** 2)
        return total - self.deviation * pull

    def noisy_sums(self, gradients: Gradients, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All that a step learns of the students: their gradient, and how many too many each bound clipped.

        Both go through one Gaussian mechanism of sensitivity 1. Of a student's squared length, the gradient takes at
        most 1 - BOUNDS_SHARE and the votes on the bounds at most BOUNDS_SHARE.
        """
        # Poisson sampling, as the accountant assumes: each student is in or out independently of the others.
        sample = np.flatnonzero(noise.uniform(gradients.students) < self.plan.sampling_rate)
        # A seed for each student, so that one student's presence changes no other's draws.
        seeds = (noise.uniform(len(sample)) * 2**32).astype(np.int64)
        clipped_sum, over_bound = gradients.sum(parameters, sample, seeds, self.bounds)

        # Clipping leaves each part of a student's gradient no longer than 1.
        gradient = clipped_sum * _part_lengths(gradients)[gradients.parts]

        # On each bound, a student votes 1 - target if they are over it, and -target if they are not.
        votes = over_bound - self.target_clipped * len(sample)
        largest_vote = np.maximum(self.target_clipped, 1 - self.target_clipped)
        vote_scale = np.sqrt(BOUNDS_SHARE / len(PARTS)) / largest_vote

        exact = np.append(gradient, vote_scale * votes)
        noisy = exact + noise.gaussian(len(exact), self.deviation)
        noisy_gradient, noisy_votes = np.split(noisy, [len(gradient)])
        return noisy_gradient, noisy_votes / vote_scale


def _part_lengths(gradients: Gradients) -> np.ndarray:
    """The length that each part of a student's gradient may have. Their squares add up to 1 - BOUNDS_SHARE."""
    is_modelled = np.isin(range(len(PARTS)), gradients.design.rows["part"])
    emphasis = np.array([EMPHASIS[part] for part in PARTS]) * is_modelled
    return np.sqrt((1 - BOUNDS_SHARE) * emphasis / emphasis.sum())
