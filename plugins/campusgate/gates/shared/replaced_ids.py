"""Reads the exports of earlier releases beside today's, to find the students who are in both under different ids."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.released_table import ReleasedTable, hashed
from campusgate.anonymity.differencing.successors import find_successors
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.shared.exported_ids import ExportedIds
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import Snapshot

DESCRIBING = ("students", "student_terms", "enrollments")
# A feed loses some students from each of hundreds of exports. One whose ids were replaced loses more than the others.
MOST_SNAPSHOTS = 3
# What was found in each prior release's exports. A release has its own list of those, which its build and gates share.
_FOUND: WeakKeyDictionary[PriorRelease, dict[str, str]] = WeakKeyDictionary()


def successors_of(context: ReleaseContext, exports: ExportedIds, tables: Sequence[ReleasedTable]) -> dict[str, str]:
    """Today's id by the earlier one, for the students of `tables` whose ids were evidently replaced."""
    successors: dict[str, str] = {}
    for prior, snapshot in _worth_reading(context, _last_seen(exports, tables)):
        if prior not in _FOUND:
            then, now = (_by_student(rows, exports) for rows in _described(snapshot, context.snapshot))
            _FOUND[prior] = find_successors(then, now)
        successors = _FOUND[prior] | successors
    return successors


def _last_seen(exports: ExportedIds, tables: Sequence[ReleasedTable]) -> Counter[str]:
    """By release, the latest first: how many students it was the last to hold, whom today's exports lack."""
    latest_first = list(reversed(tables))
    students = [hashed(exports.students), *(table.distinct_students.to_numpy() for table in latest_first)]
    is_first = ~pd.Index(np.concatenate(students)).duplicated()
    _, *by_table = np.split(is_first, np.cumsum([len(own) for own in students])[:-1])
    counts: Counter[str] = Counter()
    for table, is_last_seen in zip(latest_first, by_table, strict=True):
        counts[table.id] += int(is_last_seen.sum())
    return +counts


def _worth_reading(context: ReleaseContext, last_seen: Counter[str]) -> list[tuple[PriorRelease, Snapshot]]:
    """Of the releases whose snapshots are still there, the latest that lost students, and then those that lost most."""
    priors = {prior.id: prior for prior in context.prior_releases}
    by_snapshot: dict[str, PriorRelease] = {}
    for id in [*list(last_seen)[:1], *dict(last_seen.most_common())]:
        if snapshot := priors[id].snapshot:
            by_snapshot.setdefault(snapshot, priors[id])
    found = [(prior, Snapshot(context.snapshot.workspace, id)) for id, prior in by_snapshot.items()]
    return [(prior, snapshot) for prior, snapshot in found if snapshot.folder.exists()][:MOST_SNAPSHOTS]


def _described(then: Snapshot, now: Snapshot) -> list[list[pd.DataFrame]]:
    """For each snapshot and each of its tables, a hash of every student's values in each column that both have.

    Only the terms that both have count, since a student's history grows.
    """
    found: list[list[pd.DataFrame]] = [[], []]
    with sql.connect(spill_in=now.workspace.folder("scratch")) as connection:
        for table in DESCRIBING:
            if table != "students" and not (then.manifest.rows.get(table) and now.manifest.rows[table]):
                continue
            sides = [then.tables()[table], now.tables()[table]]
            before, after = (sql.columns_of(connection, side) for side in sides)
            key = [name for name in TABLES[table].key if name != "student_id"]
            cells = "".join(
                f", bit_xor(hash({sql.names([*key, name])})) AS {sql.name(f'{table} {name}')}"
                for name in before
                if name in after and name != "student_id"
            )
            for own, side, other in zip(found, sides, reversed(sides), strict=True):
                shared = f"term IN (SELECT term FROM {other})" if key else "true"
                own.append(connection.execute(f"SELECT student_id{cells} FROM {side} WHERE {shared} GROUP BY 1").df())
    return found


def _by_student(tables: list[pd.DataFrame], exports: ExportedIds) -> pd.DataFrame:
    """One row for each student, under today's id where the exports tell it. A hash is 0 where they have no rows."""
    indexed = [table.set_index("student_id") for table in tables]
    students = reduce(pd.Index.union, (table.index for table in indexed)).sort_values()
    rows = pd.concat([table.reindex(students, fill_value=0) for table in indexed], axis=1)
    rows.index = pd.Index(exports.current(pd.Series(students, dtype="str")))
    return rows[~rows.index.duplicated()]
