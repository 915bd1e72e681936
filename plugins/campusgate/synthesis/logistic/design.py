"""Real pathways as flat arrays of choices, for the gradient kernel, and the place of every weight."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from campusgate.synthesis.logistic.network import TYPE, Choice, Parent, Part, Role, walk
from campusgate.synthesis.pathways import EMPTY, Pathways

PARTS: tuple[Part, ...] = get_args(Part)
TOGETHER, PLACES_LEFT = "also this term", "places left"
UNLISTED = {"shared", "type", "trait"}  # roles that the kernel finds by itself
PLACES = ["1", "2", "3", "4+"]


@dataclass(frozen=True)
class Block:
    """The weights from one parent to one variable: a row for each label, or one row in all if they are shared."""

    variable: str
    parent: str
    labels: list[str]
    options: list[str]
    role: Role
    part: Part
    first_row: int

    @property
    def shape(self) -> tuple[int, int]:
        return (1, len(self.labels)) if self.role == "shared" else (len(self.labels), len(self.options))


class Design(NamedTuple):
    """Rows are rows of weights. A column named `…_row` is -1 where a variable has no such parent."""

    first_choice: np.ndarray  # by student, and one past the last
    choices: np.ndarray  # variable, first feature, features, first pick, picks, first state
    variables: np.ndarray  # options, type_row, together_row, places_row, first shared row, shared parents
    feature_rows: np.ndarray
    feature_values: np.ndarray
    picks: np.ndarray
    states: np.ndarray  # the values of shared parents
    rows: np.ndarray  # first weight, weights, part


def design_of(pathways: Pathways, types: int, roles: set[Role]) -> tuple[Design, list[Block]]:
    """Parents whose role is not among `roles` are left out of the model."""
    recorder = _Recorder(roles)
    for chunk in pathways.chunks():
        walk(chunk[np.arange(len(chunk))], types, recorder)
    return recorder.design(), list(recorder.blocks.values())


class _Recorder:
    def __init__(self, roles: set[Role]) -> None:
        self.roles = roles
        self.blocks: dict[tuple[str, str], Block] = {}
        self.variables: dict[str, list[int]] = {}
        self.parts: dict[str, list[np.ndarray]] = {
            name: [] for name in ("students", "choices", "feature_rows", "feature_values", "picks", "states")
        }
        self.first_student = self.students = self.row_count = self.features = self.picks = self.states = 0

    def begin(self, count: int) -> None:
        self.first_student, self.students = self.students, self.students + count

    def choose(self, choice: Choice, recorded: np.ndarray) -> np.ndarray:
        parents = [parent for parent in choice.parents if parent.role in self.roles]
        if choice.variable not in self.variables:
            self._lay_out(choice, parents)
        count, shared = len(choice.who), [parent.values for parent in parents if parent.role == "shared"]
        rows, values = self._features(choice, [parent for parent in parents if parent.role not in UNLISTED])
        present, picks = values != 0, recorded if recorded.ndim == 2 else recorded[:, None]
        features, picked = present.sum(axis=1), (picks != EMPTY).sum(axis=1)
        states = np.hstack(shared).ravel() if shared else np.empty(0, dtype=np.uint8)
        columns = [
            np.full(count, list(self.variables).index(choice.variable)),
            self.features + features.cumsum() - features,
            features,
            self.picks + picked.cumsum() - picked,
            picked,
            self.states + np.arange(count) * len(shared) * len(choice.options),
        ]
        found = [self.first_student + choice.who, np.column_stack(columns), rows[present], values[present]]
        for part, array in zip(self.parts.values(), [*found, picks[picks != EMPTY], states], strict=True):
            part.append(array)
        self.features += features.sum()
        self.picks += picked.sum()
        self.states += len(states)
        return recorded

    def design(self) -> Design:
        whole = {name: np.concatenate(arrays) for name, arrays in self.parts.items()}
        blocks = list(self.blocks.values())
        heights = [block.shape[0] for block in blocks]
        widths = np.repeat([block.shape[1] for block in blocks], heights)
        parts = np.repeat([PARTS.index(block.part) for block in blocks], heights)
        return Design(
            first_choice=np.append(0, np.bincount(whole["students"], minlength=self.students).cumsum()),
            choices=whole["choices"][np.argsort(whole["students"], kind="stable")].astype(np.int64),
            variables=np.array(list(self.variables.values()), dtype=np.int64),
            feature_rows=whole["feature_rows"],
            feature_values=whole["feature_values"],
            picks=whole["picks"].astype(np.int16),
            states=whole["states"],
            rows=np.column_stack([widths.cumsum() - widths, widths, parts]),
        )

    def _lay_out(self, choice: Choice, parents: list[Parent]) -> None:
        wanted = [(parent.name, parent.labels, parent.role) for parent in parents]
        if choice.counts is not None:
            wanted += [(TOGETHER, choice.options, "same term"), (PLACES_LEFT, PLACES, "same term")]
        for name, labels, role in sorted(wanted, key=lambda parent: parent[2] == "shared"):
            if role in self.roles and (choice.variable, name) not in self.blocks:
                block = Block(choice.variable, name, labels, choice.options, role, choice.part, self.row_count)
                self.blocks[choice.variable, name] = block
                self.row_count += block.shape[0]
        special = [self.blocks.get((choice.variable, name)) for name in (TYPE, TOGETHER, PLACES_LEFT)]
        shared = sum(parent.role == "shared" for parent in parents)
        first_rows = [block.first_row if block else -1 for block in special]
        self.variables[choice.variable] = [len(choice.options), *first_rows, self.row_count - shared, shared]

    def _features(self, choice: Choice, parents: list[Parent]) -> tuple[np.ndarray, np.ndarray]:
        rows, values = [], []
        for parent in parents:
            first = self.blocks[choice.variable, parent.name].first_row
            if parent.values.ndim == 1:
                rows.append(first + parent.values[:, None].astype(np.int32))
                values.append(parent.values[:, None] != EMPTY)
            else:
                rows.append(np.broadcast_to(first + np.arange(len(parent.labels)), parent.values.shape))
                values.append(parent.values)
        return np.hstack(rows, dtype=np.int32), np.hstack(values, dtype=np.float32)
