"""Reads the exports of earlier releases beside today's, to find the students who are in both under different ids."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.released_table import ReleasedTable, hashed
from campusgate.anonymity.differencing.successors import find_successors
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.exported_ids import ExportedIds
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES
from campusgate.warehouse.snapshot import Snapshot

DESCRIBING = ("students", "student_terms", "enrollments")
# A feed loses some students from each of hundreds of exports. One whose ids were replaced loses more than the others.
MOST_SNAPSHOTS = 3


def successors_of(context: ReleaseContext, exports: ExportedIds, tables: Sequence[ReleasedTable]) -> dict[str, str]:
    """Today's id by the earlier one, for the students of `tables` whose ids were evidently replaced."""
    found: dict[str, str] = {}
    for snapshot in _last_seen_in(context, exports, tables):
        then, now = (_by_student(rows, exports) for rows in _described(snapshot, context.snapshot))
        found = find_successors(then, now) | found
    return found


def _last_seen_in(context: ReleaseContext, exports: ExportedIds, tables: Sequence[ReleasedTable]) -> list[Snapshot]:
    """The snapshots that last held students whom today's lacks: the latest, and then those that held the most."""
    snapshot_of = {prior.id: prior.snapshot for prior in context.prior_releases}
    tables = [table for table in reversed(tables) if snapshot_of.get(table.id)]
    if not tables:
        return []
    students = np.concatenate([hashed(exports.students), *(table.distinct_students for table in tables)])
    places = np.repeat(np.arange(-1, len(tables)), [len(exports.students), *(len(t.distinct_students) for t in tables)])
    last_seen = places[~pd.Index(students).duplicated() & (places >= 0)]
    counts = pd.Series(np.bincount(last_seen, minlength=len(tables)), [snapshot_of[table.id] for table in tables])
    counts = counts[counts > 0].groupby(level=0, sort=False).sum()
    ids = dict.fromkeys([*counts.index[:1], *counts.sort_values(ascending=False, kind="stable").index])
    snapshots = (Snapshot(context.snapshot.workspace, id) for id in ids)
    return [snapshot for snapshot in snapshots if snapshot.folder.exists()][:MOST_SNAPSHOTS]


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
