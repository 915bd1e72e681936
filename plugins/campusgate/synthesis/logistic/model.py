"""The fitted logistic network: its weights by name, and sampling from them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from campusgate.errors import BadInput, suggestion
from campusgate.learning.parallel import side_by_side
from campusgate.synthesis.logistic.choices import Choice, Parent, in_order
from campusgate.synthesis.logistic.design import PLACES, PLACES_LEFT, TOGETHER
from campusgate.synthesis.logistic.network import walk
from campusgate.synthesis.logistic.training import PlainTrainer, Trainer, train
from campusgate.synthesis.pathways import EMPTY, Pathways
from campusgate.synthesis.scenario import AS_FITTED, CERTAIN, Scenario, draw, grade_in
from campusgate.synthesis.schema import Schema

EVERY_OPTION = "every option"
EXPLAINED_ON = 3000  # synthetic students


@dataclass(kw_only=True)
class LogisticModel:
    """`weights_[variable][parent]` is a table of log odds, from the parent's values (rows) to the variable's."""

    trainer: Trainer | None = None
    random_state: int | None = None

    def fit(self, pathways: Pathways) -> Self:
        """Learn the weights from real pathways, and return the model."""
        trainer = self.trainer or PlainTrainer.for_students(len(pathways))
        random = np.random.default_rng(self.random_state)
        gradients, start = trainer.begin(pathways, random)
        flat = train(gradients, start, trainer, random).astype(float).round(4)
        self.schema_ = pathways.schema
        self.types_ = gradients.types
        self.weights_: dict[str, dict[str, pd.DataFrame]] = {}
        for block in gradients.blocks:
            options = [EVERY_OPTION] if block.role == "shared" else block.options
            table = flat[gradients.places(block.variable, block.parent)].reshape(len(block.labels), len(options))
            self.weights_.setdefault(block.variable, {})[block.parent] = pd.DataFrame(table, block.labels, options)
        return self

    def sample(self, count: int, random: np.random.Generator, scenario: Scenario = AS_FITTED) -> Pathways:
        """Draw `count` whole pathways, under the changes of `scenario`."""
        pathways = Pathways.entering(self.schema_, count)
        chunks = pathways.chunks()
        randoms = random.spawn(len(chunks))
        side_by_side(
            lambda at: walk(chunks[at], self.types_, _Sampler(self, randoms[at], scenario)), range(len(chunks))
        )
        return pathways

    def parents(self, variable: str) -> pd.Series:
        """Each parent's strength: how far it typically moves the log odds, among synthetic students."""
        names = self.schema_.course_names
        known = [*self.weights_, *names, *map(grade_in, names)]
        if variable not in known:
            raise BadInput(f"The model has no variable {variable!r}; {suggestion(variable, known)}")
        observer = _Observer(self, variable)
        walk(Pathways.entering(self.schema_, EXPLAINED_ON), self.types_, observer)
        return observer.strengths()

    def to_dict(self) -> dict[str, Any]:
        """The fitted weights by variable and parent, ready for JSON."""
        weights = {
            variable: {parent: table.to_dict("split") for parent, table in parents.items()}
            for variable, parents in self.weights_.items()
        }
        return {"types": self.types_, "weights": weights}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], schema: Schema) -> Self:
        """The model that `to_dict` stored, over `schema`."""
        model = cls()
        model.schema_ = schema
        model.types_ = stored["types"]
        model.weights_ = {
            variable: {parent: pd.DataFrame(**table) for parent, table in parents.items()}
            for variable, parents in stored["weights"].items()
        }
        return model


class _Sampler:
    def __init__(self, model: LogisticModel, random: np.random.Generator, scenario: Scenario) -> None:
        self.model = model
        self.random = random
        self.scenario = scenario
        self.grade_tilts = scenario.grade_tilts(model.schema_)
        self.course_tilts = scenario.tilt("course", model.schema_.course_names)
        # A last row of zeros is what EMPTY looks up.
        self.weights = {
            (variable, parent): np.pad(table.to_numpy(np.float32), ((0, 1), (0, 0)))
            for variable, parents in model.weights_.items()
            for parent, table in parents.items()
        }

    def choose(self, choice: Choice, recorded: np.ndarray) -> np.ndarray:
        logits = np.tile(self._tilt(choice), (len(choice.who), 1))
        for parent in self.modelled(choice):
            logits += self.effect(choice, parent)
        if choice.course is not None:
            logits += self.grade_tilts[choice.course]
        if choice.counts is None:
            return draw(_odds(logits), self.random)
        assert choice.credit is not None and choice.offered is not None
        if self.scenario.prerequisites:
            barred = self.scenario.barred(self.model.schema_, choice.credit[choice.who])
            logits[barred[:, choice.offered] & (choice.offered != EMPTY)] -= 2 * CERTAIN
        return self._pick_several(choice.variable, logits, choice.counts, np.full_like(recorded, EMPTY))

    def _tilt(self, choice: Choice) -> np.ndarray:
        """What the scenario adds to each option. A group's first place moves as its courses do on average."""
        if choice.offered is None:
            return self.scenario.tilt(choice.variable, choice.options)
        tilt = np.append(self.course_tilts, np.float32(0))[choice.offered]
        if choice.variable == "course":
            schema = self.model.schema_
            for at, group in enumerate(schema.groups):
                first_place = len(schema.singles) + np.searchsorted(schema.group_of_place, at)
                shares = np.divide(group.holders, sum(group.holders))
                tilt[first_place] = logsumexp(self.course_tilts[group.members], b=shares)
        return tilt

    def modelled(self, choice: Choice) -> list[Parent]:
        return [parent for parent in choice.parents if (choice.owner(parent.role), parent.name) in self.weights]

    def effect(self, choice: Choice, parent: Parent) -> np.ndarray:
        """What a parent adds to the log odds, by student and option."""
        weights = self.weights[choice.owner(parent.role), parent.name]
        if parent.role == "shared":
            return weights[:, 0].take(parent.values)
        if parent.values.ndim == 1:
            return weights.take(parent.values, axis=0)
        return parent.values.astype(np.float32) @ weights[:-1]

    def _pick_several(self, variable: str, logits: np.ndarray, counts: np.ndarray, picks: np.ndarray) -> np.ndarray:
        together, places = (self.weights.get((variable, name)) for name in (TOGETHER, PLACES_LEFT))
        for place in range(counts.max(initial=0)):
            who = np.flatnonzero(counts > place)
            left = (counts[who] - place).clip(max=len(PLACES)) - 1
            picked = draw(_odds(logits[who] + (0 if places is None else places[left])), self.random)
            picks[who, place] = picked
            if together is not None:
                logits[who] += together[picked]
            logits[who, picked] = -np.inf
        return in_order(picks)


def _odds(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - logits.max(axis=1, keepdims=True))


def _offering(schema: Schema, course: int) -> tuple[str, int]:
    """The variable that chooses a course, and the course's position among its options."""
    if schema.group_of[course] == EMPTY:
        return "course", list(schema.singles).index(course)
    group = schema.groups[schema.group_of[course]]
    return group.variable, group.members.index(course)


class _Observer(_Sampler):
    """Samples, and notes what each parent adds to one variable, to one course, or to the grade in one course."""

    def __init__(self, model: LogisticModel, variable: str) -> None:
        super().__init__(model, np.random.default_rng(0), AS_FITTED)
        names = model.schema_.course_names
        self.graded = next((at for at, name in enumerate(names) if grade_in(name) == variable), None)
        self.variable = variable if self.graded is None else "grade"
        self.option: int | None = None
        if variable in names:
            self.variable, self.option = _offering(model.schema_, names.index(variable))
        self.effects: dict[str, list[np.ndarray]] = {}

    def choose(self, choice: Choice, recorded: np.ndarray) -> np.ndarray:
        picks = super().choose(choice, recorded)
        if choice.variable == self.variable:
            who = slice(None) if self.graded is None else choice.course == self.graded
            for parent in self.modelled(choice):
                if self.option is not None and parent.role == "pair":
                    self._note_each(parent.name, parent.labels, parent.values)
                    continue
                effect = self.effect(choice, parent)[who]
                if self.option is None:
                    effect = effect - effect.mean(axis=1, keepdims=True)
                self.effects.setdefault(parent.name, []).append(
                    effect if self.option is None else effect[:, [self.option]]
                )
            if self.option is not None and (self.variable, TOGETHER) in self.weights:
                others = np.setdiff1d(np.arange(len(choice.options)), self.option)
                taken = np.zeros((len(picks), len(choice.options)), dtype=bool)
                taken[:, others] = (picks[:, :, None] == others).any(axis=1)
                self._note_each(TOGETHER, choice.options, taken)
        return picks

    def strengths(self) -> pd.Series:
        effects = {name: np.concatenate(parts) for name, parts in self.effects.items()}
        found = pd.Series({name: np.sqrt(all.var(axis=0).mean()) for name, all in effects.items() if len(all)})
        return found[found > 1e-3].astype(float).sort_values(ascending=False)

    def _note_each(self, parent: str, labels: list[str], values: np.ndarray) -> None:
        effects = values * self.weights[self.variable, parent][:-1, self.option]
        for at, label in enumerate(labels):
            self.effects.setdefault(f"{parent}: {label}", []).append(effects[:, [at]])
