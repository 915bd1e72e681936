"""Finds the students of the last edition who have opted out, even those whom the exports no longer know.

Such a student may opt out by an e-mail address that only an earlier export had. So each edition keeps a keyed hash of
every id of its students.
"""

import numpy as np
import pandas as pd

from campusgate.gates.context import ReleaseContext
from campusgate.warehouse import sql
from campusgate.warehouse.aliases import spellings_of
from campusgate.warehouse.student_ids import comparable_id_sql


class KnownIds:
    """Every id of every student, from today's exports and from the `stored` hashes of the last edition, if any."""

    def __init__(self, context: ReleaseContext, stored: pd.DataFrame | None) -> None:
        self.context = context
        with context.connect() as connection:
            columns = f"{comparable_id_sql('student_id')} AS student, {comparable_id_sql('alias')} AS alias"
            today = sql.frame(connection, f"SELECT DISTINCT {columns} FROM {context.snapshot.aliases(connection)}")
        today = today.astype("str").assign(alias=self._hashed(today["alias"]))
        self.hashes = today
        if stored is not None:
            # A student who has a new id today is found again by the old one, which is then among their aliases.
            renamed = stored.assign(old=self._hashed(stored["student"])).drop(columns="student")
            renamed = renamed.merge(today.rename(columns={"alias": "old"})).drop(columns="old")
            self.hashes = pd.concat([today, stored, renamed], ignore_index=True).drop_duplicates()

    def of(self, students: pd.Series) -> pd.DataFrame:
        """The hashes to store for an edition of these `students`, who are given by their comparable ids."""
        wanted = pd.Index(students.unique()).get_indexer(self.hashes["student"]) >= 0  # faster than `isin` on text
        return self.hashes[wanted].sort_values(["student", "alias"])

    def may_have_opted_out(self, students: pd.Series) -> np.ndarray:
        """For each of `students`, whether the list of opt-outs names them, or might.

        It might if it has an id that is nobody's, and the student's other ids were never stored.
        """
        if not self.context.opt_outs:
            return np.zeros(len(students), dtype=bool)
        with sql.connect() as connection:
            spelled = connection.sql(
                f"FROM {spellings_of(self.context.opt_outs, self.context.snapshot.workspace)}"
            ).df()
        listed = self._hashed(spelled["spelling"])
        own_ids = self._hashed(students)
        named = self.hashes["student"][self.hashes["alias"].isin(listed)]
        opted_out = students.isin(named).to_numpy() | np.isin(own_ids, listed)
        known = np.append(self.hashes["alias"].to_numpy(), own_ids)
        if spelled["listed"][np.isin(listed, known)].nunique() == spelled["listed"].nunique():
            return opted_out
        return opted_out | ~students.isin(self.hashes["student"]).to_numpy()

    def _hashed(self, ids: pd.Series) -> np.ndarray:
        key = self.context.snapshot.workspace.derive("edition-ids").hex()[:16]
        return pd.util.hash_array(ids.fillna("").to_numpy(dtype=object), hash_key=key)
