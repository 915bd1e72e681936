"""What each enrolment did with each type of activity, from the view `events`.

Grouping millions of rows by five text columns is slow and takes much memory. So DuckDB hashes the keys, and the rows
stream past in batches that are added into arrays with a line for each enrolment.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.warehouse import sql

KEY = ["student_id", "term", "course"]
ITEM = ["term", "course", "activity_type", "item"]
LONGEST_VISIT_SECONDS = 30 * 60  # after a longer silence the student had left, at a time that nobody knows
BATCH_ROWS = 500_000
SORTED_ROWS = 6_000_000  # timed events are sorted in parts of this size
_HASHES = f"hash({sql.names(KEY)}) AS enrolment, hash({sql.names(ITEM)}) AS offering"


@dataclass(frozen=True)
class Usage:
    """The arrays have a line for each enrolment and a column for each type."""

    enrolments: pd.DataFrame
    types: list[str]
    clicks: np.ndarray
    sessions: np.ndarray
    seconds: np.ndarray
    opened: np.ndarray  # distinct items
    offered: np.ndarray  # items that anyone in the class opened
    active_weeks: tuple[np.ndarray, np.ndarray]  # distinct pairs of enrolment and week, in order
    timed_classes: list[tuple[str, str]]  # those whose events have a time of day


def measure_usage(connection: sql.Connection) -> Usage:
    enrolments, items = _distinct(connection, KEY), _distinct(connection, ITEM)
    type_of_item, types = pd.factorize(items["activity_type"], sort=True)
    shape = (len(enrolments), len(types))
    clicks, sessions, milliseconds = (np.zeros(math.prod(shape)) for _ in range(3))
    opened, weeks = _Pairs(), _Pairs()
    for batch in _batches(connection):
        who, what = enrolments.index.get_indexer(batch["enrolment"]), items.index.get_indexer(batch["offering"])
        cell = who * len(types) + type_of_item[what]
        np.add.at(clicks, cell, batch["clicks"])
        if "moment" in batch:
            # Events of one moment go by type, so that the order of the export's rows does not count.
            order = _in_order(who, batch["moment"] * len(types) + type_of_item[what])
            np.add.at(milliseconds, cell[order], _durations(who[order], batch["moment"][order]))
            visitor, visited = _visits(who[order], what[order], batch["day"][order])
            cell = visitor * len(types) + type_of_item[visited]
        np.add.at(sessions, cell, 1.0)
        opened.add(who, what)
        dated = ~np.isnan(batch["day"])
        weeks.add(who[dated], np.floor(batch["day"][dated] / 7).astype(np.int64))
    who, what = opened.distinct()
    offered = pd.crosstab([items["term"], items["course"]], items["activity_type"]).reindex(columns=types)
    return Usage(
        enrolments=enrolments.reset_index(drop=True),
        types=list(types),
        clicks=clicks.reshape(shape),
        sessions=sessions.reshape(shape),
        seconds=milliseconds.reshape(shape) / 1000,
        opened=np.bincount(who * len(types) + type_of_item[what], minlength=math.prod(shape)).reshape(shape),
        offered=offered.reindex(pd.MultiIndex.from_frame(enrolments[["term", "course"]])).to_numpy(),
        active_weeks=weeks.distinct(),
        # A date in a column of times arrives as midnight.
        timed_classes=connection.execute(
            "SELECT DISTINCT term, course FROM events WHERE time NOTNULL AND time > time::DATE ORDER BY ALL"
        ).fetchall(),
    )


def _distinct(connection: sql.Connection, columns: list[str]) -> pd.DataFrame:
    """Indexed by hash. Should two ever collide, looking one up raises an error and mixes up nobody."""
    names = sql.names(columns)
    found = f"SELECT hash({names}) AS hash, * FROM (SELECT DISTINCT {names} FROM events) ORDER BY {names}"
    return connection.execute(found).df().set_index("hash")


def _batches(connection: sql.Connection) -> Iterator[dict[str, np.ndarray]]:
    """Rows with no time, each a session already; then timed events, with all of a student's in one batch."""
    selected = f"SELECT {_HASHES}, day::DOUBLE AS day, clicks::DOUBLE AS clicks"
    for batch in connection.sql(f"{selected} FROM events WHERE time ISNULL").to_arrow_reader(BATCH_ROWS):
        yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.column_names}
    parts = math.ceil(sql.scalar(connection, "SELECT count(time) FROM activity") / SORTED_ROWS)
    for part in range(parts):
        own = f"time NOTNULL AND hash(student_id) % {parts} = {part}"
        found = connection.sql(f"{selected}, epoch_ms(time) AS moment FROM events WHERE {own}").fetchnumpy()
        yield {name: np.asarray(column) for name, column in found.items()}


def _in_order(who: np.ndarray, when: np.ndarray) -> np.ndarray:
    """As np.lexsort((when, who)), by two of the unstable sorts that are far faster."""
    by_time = np.argsort(when)
    return by_time[np.sort((who[by_time] << 32) + np.arange(len(who))) & (2**32 - 1)]


def _durations(who: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """Milliseconds from each event, in order, to its enrolment's next."""
    pause = np.diff(moment, append=0)
    return np.where((np.diff(who, append=-1) == 0) & (pause <= 1000 * LONGEST_VISIT_SECONDS), pause, 0.0)


def _visits(who: np.ndarray, what: np.ndarray, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The enrolment and item of each session: the events, in order, on one item in one day."""
    new_day = (np.diff(who, prepend=-1) != 0) | (np.diff(day, prepend=0) != 0)
    pairs = _Pairs()
    pairs.add(np.cumsum(new_day) - 1, what)
    days, items = pairs.distinct()
    return who[new_day][days], items


class _Pairs:
    """A growing set of pairs of 32-bit integers, of which the first is not negative."""

    def __init__(self) -> None:
        self.parts = [np.empty(0, dtype=np.int64)]

    def add(self, first: np.ndarray, second: np.ndarray) -> None:
        self.parts.append(self._once((first << 32) + (second + 2**31)))
        if sum(map(len, self.parts)) > 2 * len(self.parts[0]) + BATCH_ROWS:
            self.parts = [self._once(np.concatenate(self.parts))]

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        packed = self._once(np.concatenate(self.parts))
        return packed >> 32, (packed & (2**32 - 1)) - 2**31

    @staticmethod
    def _once(packed: np.ndarray) -> np.ndarray:
        """Several times as fast as np.unique, which hashes."""
        packed.sort()
        first = np.ones(len(packed), dtype=bool)
        first[1:] = packed[1:] != packed[:-1]
        return packed[first]
