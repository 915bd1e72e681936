"""The next edition: the last one, with those changes that differencing cannot expose."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.changes import Changes, Unsafe
from campusgate.anonymity.differencing.matching import PriorTables
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.groups import combined
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared import prior_releases
from campusgate.releases.building.codes import codes_for

# With more than this share of its rows outdated, or of today's missing, an edition is made afresh.
MOST_BEHIND = 0.2
NO_ROW = -1


@dataclass(frozen=True)
class Edition:
    """The rows that would leave, and how they stand to today's and to the last edition's."""

    table: ReleasedTable
    kept: np.ndarray  # for each of today's rows, whether the file has it, up to date or not
    outdated: int  # the file's rows that have since changed or gone
    todays_rows: np.ndarray  # for each of the file's rows, today's row with its key, or NO_ROW
    last_rows: np.ndarray  # for each of the file's rows, the row of the last edition that it repeats, or NO_ROW

    @property
    def is_too_far_behind(self) -> bool:
        """Whether the last edition has become a poor start for this one."""
        return bool(max(1 - self.kept.mean(), self.outdated / max(len(self.table.rows), 1)) > MOST_BEHIND)


def next_edition(
    context: ReleaseContext,
    today: ReleasedTable,
    last: ReleasedTable,
    prior: PriorTables,
    *,
    must_go: np.ndarray,
    own_rules: Callable[[ReleasedTable, pd.Series], Unsafe],
    linked: bool = False,
) -> Edition:
    """`last`, without its rows that `must_go`, and brought as near to `today` as the `prior` tables allow.

    `today` has every chosen row under the last edition's labels, and `last` is one of the `prior` tables. `own_rules`
    takes the rows of both and whose each is, and returns the kind's test of a file by itself. `linked` rows of one
    student share a code, and change together.
    """
    is_old = np.repeat([True, False], [len(last.rows), len(today.rows)])
    students = pd.concat([last.students, today.students], ignore_index=True)
    keys = pd.concat([last.keys, today.keys], ignore_index=True)
    # A student who is still exported goes by today's spelling of their id.
    keys["student_id"] = keys["student_id"].groupby(students).transform("last")
    owners = _owners(keys, is_old, linked=linked)
    first_rows = np.unique(owners, return_index=True)[1]
    codes = codes_for(context, keys.iloc[first_rows][["student_id"]] if linked else keys.iloc[first_rows])
    versions = replace(
        today,
        rows=pd.concat([last.rows[list(today.rows)], today.rows], ignore_index=True).astype("str"),
        keys=keys,
        students=students,
        codes=pd.Series(codes.to_numpy()[owners], name=CODE, dtype="str"),
        covers={name: list(dict.fromkeys([*last.covers.get(name, []), *own])) for name, own in today.covers.items()},
    )
    # Linked rows are judged together, so a student's old rows must not be mixed with their new ones.
    people = pd.Series(owners * 2 + is_old) if linked else students
    changes = Changes(
        prior_releases.new_table(context, versions),
        own_rules(versions, people),
        context.limits.k,
        owners=owners,
        is_old=is_old,
        must_go=np.append(must_go, np.zeros(len(today.rows), dtype=bool)),
    )
    beside_last = [replace(prior, tables=[last])] if len(prior.tables) > 1 else []
    sent = changes.rows_to_send([*beside_last, prior])
    todays_row_of_owner = np.full(len(first_rows), NO_ROW)
    todays_row_of_owner[owners[~is_old]] = np.arange(len(today.rows))
    return Edition(
        table=versions.only(sent),
        kept=np.isin(owners[~is_old], owners[sent]),
        outdated=int((sent & is_old & changes.differs[owners]).sum()),
        todays_rows=todays_row_of_owner[owners[sent]],
        last_rows=np.where(is_old[sent], np.flatnonzero(sent), NO_ROW),
    )


def _owners(keys: pd.DataFrame, is_old: np.ndarray, *, linked: bool) -> np.ndarray:
    """A number for each row that is the same for its old and its new version, or for all of a student's."""
    if linked:
        return pd.factorize(keys["student_id"])[0]
    same_key = combined(*(pd.factorize(column, use_na_sentinel=False)[0] for _, column in keys.items()))
    return combined(same_key, pd.Series(same_key).groupby([same_key, is_old]).cumcount().to_numpy())
