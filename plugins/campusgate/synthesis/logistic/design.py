"""Real pathways as flat arrays of choices, for the gradient kernel, and the place of every weight."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from campusgate.synthesis.logistic.choices import Choice, Parent, Part, Role
from campusgate.synthesis.logistic.network import TYPE, walk
from campusgate.synthesis.pathways import EMPTY, Pathways

PARTS: tuple[Part, ...] = get_args(Part)
TOGETHER = "also this term"
PLACES_LEFT = "places left"
UNLISTED = {"shared", "type", "trait"}  # roles that the kernel finds by itself
PLACES = ["1", "2", "3", "4+"]


def _record(*fields: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in fields], align=True)


# One choice by one student. Its features, picks and states are stretches of the design's flat arrays.
CHOICE = _record("variable", "first_feature", "features", "first_pick", "picks", "first_state")
# Where a variable's special parents have their rows of weights; -1 where it has no such parent.
VARIABLE = _record("options", "type_row", "together_row", "places_row", "first_shared_row", "shared_parents")
# A row of weights: its stretch of the flat weights, and the part of the model that it is clipped with.
ROW = _record("start", "width", "part")
RECORDED_TYPES = {
    "choices": np.int32,  # how many each student makes
    "sizes": np.int32,  # each choice's variable, and how many features, picks and states it has
    "feature_rows": np.int32,
    "feature_values": np.float32,
    "picks": np.int16,
    "states": np.uint8,
}


@dataclass(frozen=True)
class WeightBlock:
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
        """The number of rows of weights, and the width of each."""
        return (1, len(self.labels)) if self.role == "shared" else (len(self.labels), len(self.options))


class Design(NamedTuple):
    """Every choice that the students made, with its parents' values. Each student's choices lie side by side."""

    first_choice: np.ndarray  # by student, and one past the last
    choices: np.ndarray  # of CHOICE
    variables: np.ndarray  # of VARIABLE
    feature_rows: np.ndarray  # the row of weights that a feature multiplies
    feature_values: np.ndarray
    picks: np.ndarray  # the options that were picked
    states: np.ndarray  # the values of shared parents
    rows: np.ndarray  # of ROW


def design_of(pathways: Pathways, types: int, roles: set[Role]) -> tuple[Design, list[WeightBlock]]:
    """Parents whose role is not among `roles` are left out of the model."""
    recorder = _Recorder(roles)
    # A bytearray grows in place, where joining the chunks at the end would need twice the memory.
    stored = {name: bytearray() for name in RECORDED_TYPES}
    for chunk in pathways.chunks():
        walk(chunk[np.arange(len(chunk))], types, recorder)
        for name, array in recorder.by_student(len(chunk)).items():
            stored[name] += array.astype(RECORDED_TYPES[name], copy=False).tobytes()
    whole = {name: np.frombuffer(stored[name], kind) for name, kind in RECORDED_TYPES.items()}
    variable, features, picks, states = whole.pop("sizes").reshape(-1, 4).T
    choices = np.empty(len(variable), dtype=CHOICE)
    choices["variable"] = variable
    choices["first_feature"] = _starts(features)
    choices["features"] = features
    choices["first_pick"] = _starts(picks)
    choices["picks"] = picks
    choices["first_state"] = _starts(states)
    blocks = list(recorder.blocks.values())
    heights = [block.shape[0] for block in blocks]
    widths = np.repeat([block.shape[1] for block in blocks], heights)
    rows = np.empty(len(widths), dtype=ROW)
    rows["start"] = _starts(widths)
    rows["width"] = widths
    rows["part"] = np.repeat([PARTS.index(block.part) for block in blocks], heights)
    design = Design(
        first_choice=np.append(0, whole.pop("choices").cumsum()),
        choices=choices,
        variables=np.array(list(recorder.variables.values()), dtype=VARIABLE),
        rows=rows,
        **whole,
    )
    return design, blocks


def _starts(sizes: np.ndarray) -> np.ndarray:
    return sizes.cumsum(dtype=np.int64) - sizes


class _Recorder:
    def __init__(self, roles: set[Role]) -> None:
        self.roles = roles
        self.blocks: dict[tuple[str, str], WeightBlock] = {}
        self.variables: dict[str, tuple[int, ...]] = {}
        self.row_count = 0
        self.found: list[tuple[np.ndarray, ...]] = []

    def choose(self, choice: Choice, recorded: np.ndarray) -> np.ndarray:
        parents = [parent for parent in choice.parents if parent.role in self.roles]
        if choice.variable not in self.variables:
            self._lay_out(choice, parents)
        shared = [parent.values for parent in parents if parent.role == "shared"]
        rows, values = self._features(choice, [parent for parent in parents if parent.role not in UNLISTED])
        present = values != 0
        picks = recorded if recorded.ndim == 2 else recorded[:, None]
        states = np.hstack(shared).ravel() if shared else np.empty(0, dtype=np.uint8)
        variable = list(self.variables).index(choice.variable)
        picked = picks != EMPTY
        counts = variable, present.sum(axis=1), picked.sum(axis=1), len(shared) * len(choice.options)
        sizes = np.column_stack(np.broadcast_arrays(*counts))
        self.found.append((choice.who, sizes, rows[present], values[present], picks[picked], states))
        return recorded

    def by_student(self, count: int) -> dict[str, np.ndarray]:
        """Hand over a walk's choices with each student's side by side, which the kernel reads faster."""
        who, sizes, rows, values, picks, states = map(np.concatenate, zip(*self.found, strict=True))
        self.found = []
        order = np.argsort(who, kind="stable")

        def places(lengths: np.ndarray) -> np.ndarray:
            return np.repeat(_starts(lengths)[order] - _starts(lengths[order]), lengths[order]) + np.arange(
                lengths.sum()
            )

        _, feature_counts, pick_counts, state_counts = sizes.T
        features = places(feature_counts)
        return {
            "choices": np.bincount(who, minlength=count),
            "sizes": sizes[order],
            "feature_rows": rows[features],
            "feature_values": values[features],
            "picks": picks[places(pick_counts)],
            "states": states[places(state_counts)],
        }

    def _lay_out(self, choice: Choice, parents: list[Parent]) -> None:
        wanted = [(parent.name, parent.labels, parent.role) for parent in parents]
        if choice.counts is not None:
            wanted += [(TOGETHER, choice.options, "same term"), (PLACES_LEFT, PLACES, "same term")]
        for name, labels, role in sorted(wanted, key=lambda parent: parent[2] == "shared"):
            owner = choice.owner(role)
            if role in self.roles and (owner, name) not in self.blocks:
                block = WeightBlock(owner, name, labels, choice.options, role, choice.part, self.row_count)
                self.blocks[owner, name] = block
                self.row_count += block.shape[0]
        special = [self.blocks.get((choice.variable, name)) for name in (TYPE, TOGETHER, PLACES_LEFT)]
        shared = [self.blocks[choice.owner("shared"), parent.name] for parent in parents if parent.role == "shared"]
        first_shared = shared[0].first_row if shared else self.row_count
        first_rows = [block.first_row if block else -1 for block in special]
        self.variables[choice.variable] = (len(choice.options), *first_rows, first_shared, len(shared))

    def _features(self, choice: Choice, parents: list[Parent]) -> tuple[np.ndarray, np.ndarray]:
        rows = []
        values = []
        for parent in parents:
            first = self.blocks[choice.variable, parent.name].first_row
            if parent.values.ndim == 1:
                rows.append(first + parent.values[:, None].astype(np.int32))
                values.append(parent.values[:, None] != EMPTY)
            else:
                rows.append(np.broadcast_to(first + np.arange(len(parent.labels)), parent.values.shape))
                values.append(parent.values)
        return np.hstack(rows, dtype=np.int32), np.hstack(values, dtype=np.float32)
