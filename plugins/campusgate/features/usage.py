"""What each enrolment did with each type of activity, from the view `events`.

Grouping millions of rows by five text columns is slow and takes much memory. So DuckDB groups by hashes of the keys,
and the groups stream past in batches that are added into arrays with a line for each enrolment.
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
MEMORY = "2GB"  # past which DuckDB spills into the workspace
_ENROLMENT, _OFFERING = f"hash({sql.names(KEY)}) AS enrolment", f"hash({sql.names(ITEM)}) AS offering"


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
    connection.execute(f"SET memory_limit = '{MEMORY}'")
    enrolments, items = _distinct(connection, KEY), _distinct(connection, ITEM)
    type_of_item, types = pd.factorize(items["activity_type"], sort=True)
    shape = (len(enrolments), len(types))
    clicks, sessions, opened, milliseconds = (np.zeros(math.prod(shape)) for _ in range(4))
    for batch in _by_type(connection, items.assign(type=type_of_item)):
        cells = enrolments.index.get_indexer(batch["enrolment"]) * len(types) + batch["type"]
        for totals, name in ((clicks, "clicks"), (sessions, "untimed"), (opened, "opened")):
            np.add.at(totals, cells, batch[name])
    for batch in _timed_events(connection):
        who, what = enrolments.index.get_indexer(batch["enrolment"]), items.index.get_indexer(batch["offering"])
        # Events of one moment go by type, so that the order of the export's rows does not count.
        order = _in_order(who, batch["moment"] * len(types) + type_of_item[what])
        who, what = who[order], what[order]
        np.add.at(milliseconds, who * len(types) + type_of_item[what], _durations(who, batch["moment"][order]))
        visitor, visited = _visits(who, what, batch["day"][order])
        np.add.at(sessions, visitor * len(types) + type_of_item[visited], 1.0)
    offered = pd.crosstab([items["term"], items["course"]], items["activity_type"]).reindex(columns=types)
    return Usage(
        enrolments=enrolments.reset_index(drop=True),
        types=list(types),
        clicks=clicks.reshape(shape),
        sessions=sessions.reshape(shape),
        seconds=milliseconds.reshape(shape) / 1000,
        opened=opened.reshape(shape),
        offered=offered.reindex(pd.MultiIndex.from_frame(enrolments[["term", "course"]])).to_numpy(),
        active_weeks=_active_weeks(connection, enrolments),
        # A date in a column of times arrives as midnight.
        timed_classes=connection.execute(
            "SELECT DISTINCT term, course FROM events WHERE time NOTNULL AND time > time::DATE ORDER BY ALL"
        ).fetchall(),
    )


def _distinct(connection: sql.Connection, columns: list[str]) -> pd.DataFrame:
    """Indexed by hash. Should two ever collide, that raises an error and mixes up nobody."""
    names = sql.names(columns)
    found = f"SELECT hash({names}) AS hash, * FROM (SELECT DISTINCT {names} FROM events) ORDER BY {names}"
    distinct = sql.frame(connection, found).set_index("hash")
    if not distinct.index.is_unique:
        raise LookupError("two keys have one hash")
    return distinct


def _by_type(connection: sql.Connection, items: pd.DataFrame) -> Iterator[dict[str, np.ndarray]]:
    """Each enrolment's totals for each type, in a row for every 64 items. An event with no time is a session already.

    The items that were opened are counted in a bitmap, which needs far fewer groups than one for each item would.
    """
    places = items.groupby(["term", "course", "type"]).cumcount()
    connection.register("items", pd.DataFrame({"offering": items.index, "type": items["type"], "place": places}))
    query = f"""
        SELECT enrolment, type, sum(clicks::DOUBLE) AS clicks, (count(*) - count(time))::DOUBLE AS untimed,
            bit_count(bit_or(1::UBIGINT << (place & 63)::UBIGINT))::DOUBLE AS opened
        FROM (SELECT {_ENROLMENT}, {_OFFERING}, clicks, time FROM events) JOIN items USING (offering)
        GROUP BY enrolment, type, place >> 6"""
    for batch in connection.sql(query).to_arrow_reader(BATCH_ROWS):
        yield {name: batch[name].to_numpy() for name in batch.column_names}


def _timed_events(connection: sql.Connection) -> Iterator[dict[str, np.ndarray]]:
    """In parts, with all of a student's in one."""
    parts = math.ceil(sql.scalar(connection, "SELECT count(time) FROM activity") / SORTED_ROWS)
    for part in range(parts):
        found = connection.sql(
            f"""SELECT {_ENROLMENT}, {_OFFERING}, day::DOUBLE AS day, epoch_ms(time) AS moment
            FROM events WHERE time NOTNULL AND hash(student_id) % {parts} = {part}"""
        ).fetchnumpy()
        yield {name: np.asarray(column) for name, column in found.items()}


def _active_weeks(connection: sql.Connection, enrolments: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    query = f"SELECT DISTINCT {_ENROLMENT}, floor(day / 7)::BIGINT AS week FROM events WHERE day NOTNULL"
    found = connection.sql(query).fetchnumpy()
    return _distinct_pairs(enrolments.index.get_indexer(found["enrolment"]), found["week"])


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
    days, items = _distinct_pairs(np.cumsum(new_day) - 1, what)
    return who[new_day][days], items


def _distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In order. Both hold 32-bit integers, and the first none that is negative."""
    packed = np.sort((first << 32) + (second + 2**31))
    packed = packed[np.diff(packed, prepend=-1) != 0]
    return packed >> 32, (packed & (2**32 - 1)) - 2**31
