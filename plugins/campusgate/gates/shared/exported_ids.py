"""Follows the students of earlier releases to the ids by which today's exports know them."""

import pandas as pd

from campusgate.gates.context import ReleaseContext
from campusgate.warehouse.snapshot import ALIASES
from campusgate.warehouse.student_ids import comparable_ids


class ExportedIds:
    """Every id in the snapshot. `students` has each student's own, in the spelling in which ids are compared."""

    def __init__(self, context: ReleaseContext) -> None:
        aliases = pd.read_parquet(context.snapshot.folder / ALIASES).apply(comparable_ids).drop_duplicates()
        self.students = aliases["student_id"].drop_duplicates()
        is_own = pd.Index(self.students).get_indexer(aliases["alias"]) >= 0
        self._student_of_alias = aliases[~is_own].drop_duplicates("alias", keep=False).set_index("alias")["student_id"]

    def current(self, ids: pd.Series) -> pd.Series:
        """`ids` in that spelling, with another of a student's ids replaced by their own. The index is kept."""
        places, distinct = pd.factorize(ids, use_na_sentinel=False)
        spelled = comparable_ids(pd.Series(distinct))
        renamed = spelled.map(self._student_of_alias).astype("str").fillna(spelled)
        return pd.Series(renamed.array.take(places), index=ids.index, name=ids.name)
