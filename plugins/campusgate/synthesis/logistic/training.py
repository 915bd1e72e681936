"""Fits the weights with torch's Adam, from plain gradients or from clipped and noised ones."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, get_args

import numpy as np

from campusgate.learning.parallel import torch_on_one_thread
from campusgate.synthesis.logistic.choices import Role
from campusgate.synthesis.logistic.design import PARTS, design_of
from campusgate.synthesis.logistic.gradients import Clipping, Weights, add_gradients
from campusgate.synthesis.logistic.patterns import Patterns
from campusgate.synthesis.pathways import Pathways

ROLES: tuple[Role, ...] = get_args(Role)
THREADS = 2  # fixed, so that the weights do not depend on the machine
LARGEST_WEIGHT = 15.0
PLAIN_SCALES: dict[Role, float] = {
    "base": 1,
    "shared": 1,
    "strong": 0.8,
    "main": 0.5,
    "type": 0.9,
    "trait": 0.7,
    "detail": 0.4,
    "pair": 0.3,
    "same term": 0.5,
}
NO_BOUNDS = np.empty(0)


class Gradients:
    """Sums of students' gradients, with respect to parameters that are the weights over their role's scale."""

    def __init__(self, pathways: Pathways, types: int, scales: dict[Role, float]) -> None:
        design, blocks = design_of(pathways, types, set(scales))
        self.design = design
        self.blocks = blocks
        self.types = types
        self.students = len(design.first_choice) - 1
        roles = np.repeat([block.role for block in blocks], [block.shape[0] for block in blocks])
        self._roles = np.repeat([ROLES.index(role) for role in roles], design.rows["width"])
        self.scales = self.by_role(scales)
        self.parts = np.repeat(design.rows["part"], design.rows["width"])
        self._factors = np.ones(len(self.scales) + design.rows["width"].max(), dtype=np.float32)

    def by_role(self, values: dict[Role, float]) -> np.ndarray:
        """A value for each parameter; 0 where its role has none."""
        return np.array([values.get(role, 0) for role in ROLES], dtype=np.float32)[self._roles]

    def places(self, variable: str, parent: str) -> np.ndarray:
        """Where the weights from a parent to a variable lie among all, by row and option."""
        (block,) = (block for block in self.blocks if (block.variable, block.parent) == (variable, parent))
        return self.design.rows["start"][block.first_row] + np.arange(np.prod(block.shape)).reshape(block.shape)

    def weights(self, parameters: np.ndarray) -> np.ndarray:
        """The log odds that the parameters stand for, kept small enough to exponentiate."""
        return (parameters * self.scales).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)

    def sum(
        self, parameters: np.ndarray, students: np.ndarray, seeds: np.ndarray, bounds: np.ndarray = NO_BOUNDS
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sum of the gradients of `students`, and how many of them were over each part's bound.

        With `bounds`, one for each part, no student adds more than a length of 1 to any part of the sum.
        """
        log_odds = self.weights(parameters)
        np.exp(log_odds, out=self._factors[: len(log_odds)])
        weights = Weights(log_odds=log_odds, factors=self._factors, types=self.types)
        clipping = Clipping(scales=self.scales, bounds=bounds)
        totals = np.zeros((THREADS, len(log_odds)), dtype=np.float32)
        over_bound = np.zeros((THREADS, len(PARTS)))

        def add(thread: int) -> None:
            own_students = np.ascontiguousarray(students[thread::THREADS])
            own_seeds = np.ascontiguousarray(seeds[thread::THREADS])
            add_gradients(self.design, own_students, own_seeds, weights, clipping, totals[thread], over_bound[thread])

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(add, range(THREADS)))
        total = totals.sum(axis=0)
        if not len(bounds):  # Clipping has applied the scales already, before it measured lengths.
            total *= self.scales
        return total, over_bound.sum(axis=0)


class Trainer(Protocol):
    """How a model is trained."""

    steps: int
    rate: float
    averaged: float  # the share of the steps, at the end, whose weights are averaged

    def begin(self, pathways: Pathways, random: np.random.Generator) -> tuple[Gradients, np.ndarray]:
        """The students' gradients, and the parameters to start from."""

    def ascent(self, gradients: Gradients, parameters: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The direction of the next step."""


@dataclass
class PlainTrainer:
    """Maximum a posteriori: each role's scale is that of a prior on its weights.

    The prior is Student's t, whose long tails let a few weights be large, as between a lecture and its laboratory.
    """

    types: int
    steps: int
    rate: float = 0.2
    averaged: float = 0.3
    batch: int = 300

    @classmethod
    def for_students(cls, count: int) -> "PlainTrainer":
        """A small cohort cannot tell many types apart, and is learned in fewer steps."""
        return cls(types=int(np.clip(count // 800, 2, 24)), steps=int(np.clip(count // 22, 200, 1200)))

    def begin(self, pathways: Pathways, random: np.random.Generator) -> tuple[Gradients, np.ndarray]:
        """The students' gradients, and random parameters to start from."""
        gradients = Gradients(pathways, self.types, PLAIN_SCALES)
        self._waiting = np.empty(0, dtype=int)
        # The types must start apart, or they would all learn the same.
        spreads = gradients.by_role({"type": 1.2, "trait": 0.4}) / gradients.scales
        start = random.normal(0, spreads)
        return gradients, start - Patterns(pathways.schema, gradients.design, gradients.blocks).departure(start)

    def ascent(self, gradients: Gradients, parameters: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The gradient of the log posterior, as the next batch of students estimates it."""
        if len(self._waiting) < self.batch:
            self._waiting = np.append(self._waiting, random.permutation(gradients.students))
        batch, self._waiting = np.split(self._waiting, [self.batch])
        prior = 3 * parameters / (2 + parameters**2)
        total, _ = gradients.sum(parameters, batch, random.integers(2**32, size=THREADS))
        return total * np.float32(gradients.students / len(batch)) - prior


def train(gradients: Gradients, start: np.ndarray, trainer: Trainer, random: np.random.Generator) -> np.ndarray:
    """The weights, averaged over the last steps."""
    import torch
    from torch.optim.adam import adam  # The Adam class would load torch's compiler, which takes longer than a fit.

    parameters = torch.tensor(start, dtype=torch.float32)
    mean, square, average = (torch.zeros_like(parameters) for _ in range(3))
    count = torch.tensor(0.0)
    settled = int((1 - trainer.averaged) * trainer.steps)
    settings = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0, "amsgrad": False, "maximize": True}
    with torch_on_one_thread():
        for step in range(trainer.steps):
            ascent = torch.from_numpy(trainer.ascent(gradients, parameters.numpy(), random).astype(np.float32))
            rate = trainer.rate * min(1, 0.03 + 1.6 * (1 - step / trainer.steps))
            adam([parameters], [ascent], [mean], [square], [], [count], foreach=False, lr=rate, **settings)
            if step >= settled:
                average.lerp_(parameters, 1 / (step - settled + 1))
    return gradients.weights(average.numpy())
