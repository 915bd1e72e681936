"""Lays a release over those that its recipient holds, and finds the students who then stand out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from campusgate.anonymity.adding_up.shown import Shown, comparable
from campusgate.anonymity.adding_up.subtraction import NOBODY, Exposure, companions, subtract
from campusgate.anonymity.recoding.lattice import combined, distinct
from campusgate.config.model import fold

JOINED, SUBTRACTED, LINKED = "joined to", "subtracted from", "linked by its codes to"


@dataclass(frozen=True)
class Clash:
    how: str
    release: str
    students: int
    hold_back: np.ndarray  # rows of the new release


class Overlay:
    """`numbered` says that the ids may be mere row numbers, which do not follow a student between exports."""

    def __init__(self, new: Shown, held: Sequence[Shown], k: int, numbered: bool = False) -> None:
        # Companions come from the largest class, and are the same students each time.
        sizes = np.bincount(new.classes)[new.classes]
        luck = pd.util.hash_pandas_object(new.keys["student_id"], index=False).to_numpy()
        reluctance = np.lexsort((luck, new.classes, -sizes)).argsort()
        self.pairs = [
            _Pair(old, new, k, numbered, reluctance)
            for old in reversed(held)
            if len(old.rows) and old.names.keys() & new.names.keys()
        ]
        linked = [old for old in held if old.codes.isin(new.codes).any()]
        self.links = _Links(linked, new, k, reluctance) if linked else None

    def clashes(self, kept: np.ndarray) -> Iterator[Clash]:
        """With only the `kept` rows of the new release."""
        rows = np.flatnonzero(kept)
        if not len(rows):
            return
        if self.links and (found := self.links.expose(rows)).students:
            yield Clash(LINKED, self.links.id, found.students, rows[found.hold_back])
        for pair in self.pairs:
            for how, expose in ((JOINED, pair.join), (SUBTRACTED, pair.subtract)):
                if (found := expose(rows)).students:
                    yield Clash(how, pair.old.id, found.students, rows[found.hold_back])

    def to_hold_back(self, kept: np.ndarray) -> np.ndarray:
        """The next rows to leave out. Leaving them out can make others stand out, so ask until there are none."""
        return next((clash.hold_back for clash in self.clashes(kept) if len(clash.hold_back)), NOBODY.hold_back)


class _Pair:
    """Arrays over both releases hold the old rows, and then the new."""

    def __init__(self, old: Shown, new: Shown, k: int, numbered: bool, reluctance: np.ndarray) -> None:
        self.old, self.new, self.k, self.reluctance, self.split = old, new, k, reluctance, len(old.rows)
        self.students = pd.factorize(pd.concat([old.keys["student_id"], new.keys["student_id"]]))[0]
        self.labels: dict[str, np.ndarray] = {}
        self.ranges: dict[str, np.ndarray] = {}
        for name in sorted(old.names.keys() & new.names.keys()):
            self.labels[name], self.ranges[name] = _line_up(old, new, name)
        self.outcomes = {fold(name) for name in [*old.outcomes, *new.outcomes]} & self.labels.keys()
        key = [name for name in old.keys if name in new.keys]
        looks = combined(old.classes, *(labels[: self.split] for labels in self.labels.values()))
        earlier = old.keys[key].assign(look=looks, old=np.arange(self.split)).drop_duplicates([*key, "look"])
        matches = earlier.merge(new.keys[key].assign(new=np.arange(len(new.rows))), on=key)
        self.matches = matches["old"].to_numpy(), matches["new"].to_numpy()
        self.numbered = numbered

    def join(self, rows: np.ndarray) -> Exposure:
        """Students whose two classes together say more than either, and are shared by fewer than k."""
        old, new, place = self._matched(rows)
        if not len(old) or (self._renumbered(rows) and self.old.names.keys() == self.new.names.keys()):
            return NOBODY
        first, second, students = self.old.classes[old], self.new.classes[new], self.students[old]

        def sharing(*numberings: np.ndarray) -> np.ndarray:
            groups = combined(*numberings)
            return distinct(groups, students)[groups]

        exposed = sharing(first, second) < np.minimum(self.k, np.minimum(sharing(first), sharing(second)))
        if self.old.records and self.new.records:
            for name in self.outcomes & self._comparable(rows):
                exposed |= self._one_value_in_common(name, rows, first, second)
        else:
            # Nobody knows a student's censored features, so rows can be joined only through the columns in both.
            ends = [self.labels[name][at] for name in self._comparable(rows) for at in (old, new + self.split)]
            exposed &= sharing(np.zeros_like(old), *ends) < self.k
            for name in self._comparable(rows):
                exposed &= self.ranges[name][old] == self.ranges[name][new + self.split]
        return Exposure(len(pd.unique(students[exposed])), np.unique(place[exposed]))

    def subtract(self, rows: np.ndarray) -> Exposure:
        """In each way that the two can be totalled alike, from the finest."""
        both = np.concatenate([np.arange(self.split), rows + self.split])
        alike = {name: self.ranges[name] for name in self._comparable(rows)}

        def over(columns: dict[str, np.ndarray], outcomes: bool) -> np.ndarray:
            chosen = [numbers[both] for name, numbers in columns.items() if (name in self.outcomes) == outcomes]
            return combined(np.zeros_like(both), *chosen)

        values = over(alike, outcomes=True)
        ways = [
            (over(self.labels, outcomes=False), over(self.labels, outcomes=True)),
            (over(alike, outcomes=False), values),
            *([(self._successions(rows), values)] if self.old.records and self.new.records else []),
            (np.zeros_like(both), values),
        ]
        identities = [self.students[both], None] if self._renumbered(rows) else [self.students[both]]
        for blocks, counted in ways:
            for students in identities:
                found = subtract(blocks, counted, students, self.split, self.k, self.reluctance[rows])
                if found.students:
                    return found
        return NOBODY

    def _matched(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Old and new rows about the same thing, and the new ones' places in `rows`."""
        places = np.full(len(self.new.rows), -1)
        places[rows] = np.arange(len(rows))
        old, new = self.matches
        present = places[new] >= 0
        return old[present], new[present], places[new[present]]

    def _comparable(self, rows: np.ndarray) -> set[str]:
        """The shared columns whose values line up. Those of a censor that was fitted again do not."""
        return {
            name
            for name, ranges in self.ranges.items()
            if np.isin(ranges[rows + self.split], ranges[: self.split]).mean() > 0.5
        }

    def _renumbered(self, rows: np.ndarray) -> bool:
        if not self.numbered:
            return False
        old, new, _ = self._matched(rows)
        return any(
            (self.ranges[name][old] != self.ranges[name][new + self.split]).any() for name in self._comparable(rows)
        )

    def _successions(self, rows: np.ndarray) -> np.ndarray:
        """Blocks of classes that hold mostly the same students, whatever their labels have become."""
        old, new, _ = self._matched(rows)
        offset = self.old.classes.max() + 1
        first, second = self.old.classes[old], self.new.classes[new] + offset
        cells = combined(first, second)
        most = 2 * np.bincount(cells)[cells] > np.minimum(np.bincount(first)[first], np.bincount(second)[second])
        blocks = _components(first[most], second[most], offset + self.new.classes.max() + 1)
        return blocks[np.concatenate([self.old.classes, self.new.classes[rows] + offset])]

    def _one_value_in_common(self, name: str, rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Ganta, Kasiviswanathan and Smith's attack: a student's value is one that both of their classes hold."""
        values = self.ranges[name]

        def held(classes: np.ndarray, found: np.ndarray) -> sparse.csr_array:
            marks = np.ones(len(classes), dtype=bool)
            return sparse.csr_array((marks, (classes, found)), shape=(classes.max() + 1, values.max() + 1))

        before = held(self.old.classes, values[: self.split])[first]
        after = held(self.new.classes[rows], values[rows + self.split])[second]
        return (before.multiply(after).sum(axis=1) == 1) & (before.sum(axis=1) > 1) & (after.sum(axis=1) > 1)


class _Links:
    """A code shows its student's class in every release, and which releases they are missing from."""

    def __init__(self, held: Sequence[Shown], new: Shown, k: int, reluctance: np.ndarray) -> None:
        self.id, self.k, self.reluctance = ", ".join(old.id for old in held), k, reluctance
        releases = [*held, new]
        numbers, codes = pd.factorize(pd.concat([one.codes for one in releases]))
        *earlier, self.codes = np.split(numbers, np.cumsum([len(old.codes) for old in held]))
        self.students = np.zeros(len(codes), dtype=int)
        self.students[numbers] = pd.factorize(pd.concat([one.keys["student_id"] for one in releases]))[0]
        self.classes, self.known = new.classes, self._by_code(np.concatenate(earlier), np.array(0)) > 0
        self.history = combined(*(self._by_code(at, old.classes) for at, old in zip(earlier, held, strict=True)))

    def expose(self, rows: np.ndarray) -> Exposure:
        codes = self.codes[rows]
        now = self._by_code(codes, self.classes[rows])
        cells = combined(self.history, now)
        sizes = distinct(cells, self.students)[cells]
        divided = distinct(self.history, now)[self.history] > 1
        exposed = (sizes < self.k) & ((now > 0) | (divided & self.known))
        hold_back = np.flatnonzero(exposed[codes])
        if not len(hold_back):
            wanted = np.zeros(self.history.max() + 1, dtype=int)
            wanted[self.history[exposed]] = self.k - sizes[exposed]
            hold_back = companions(self.history[codes], self.students[codes], wanted, self.reluctance[rows])
        return Exposure(len(pd.unique(self.students[exposed])), hold_back)

    def _by_code(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """0 for a code that the release lacks."""
        found = np.zeros(len(self.students), dtype=int)
        found[codes] = classes + 1
        return found


def _line_up(old: Shown, new: Shown, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A shared column's labels as numbers, and the narrowest ranges that both releases' labels add up to."""
    (first, before), (second, after) = old.labels(name), new.labels(name)
    places = np.concatenate([first, second + len(before)])
    labels = pd.factorize(np.array(before + after, dtype=object))[0]
    ends: list[tuple[int, str]] = []
    for shown, names, offset in ((old, before, 0), (new, after, len(before))):
        numbers = {label: offset + at for at, label in enumerate(names)}
        covers = [(comparable(label), comparable(value)) for label, value in shown.covers.get(shown.names[name], [])]
        ends += [(offset + at, label) for at, label in enumerate(names)]
        ends += [(numbers[label], value) for label, value in covers if label in numbers]
    values = pd.factorize(np.array([value for _, value in ends], dtype=object))[0] + len(labels)
    ranges = _components(np.array([at for at, _ in ends]), values, values.max() + 1)
    return labels[places], ranges[places]


def _components(starts: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(int)
