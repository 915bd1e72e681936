"""Finds an earlier copy of nearly the same students.

Masking hides a student in the difference of two copies, but a series of copies would average the noise away.
"""

import pandas as pd

from campusgate.config.model import fold
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.kinds.synthetic.evidence import SyntheticEvidence
from campusgate.kinds.synthetic.options import SyntheticOptions
from campusgate.synthesis.evaluation.tables import comparable
from campusgate.synthesis.tabular.controls import STUDENT
from campusgate.warehouse.student_ids import comparable_ids


def fingerprints_of(context: ReleaseContext, real: pd.DataFrame) -> pd.DataFrame:
    """A row for each student, with a keyed hash of their id and of their values in each column."""
    key = f"{context.seed('synthetic fingerprints'):016d}"

    def hashed(values: pd.Series) -> pd.Series:
        spelled = comparable(values, values).astype("str").fillna("")
        return pd.util.hash_pandas_object(spelled, index=False, hash_key=key)

    columns = pd.DataFrame({fold(name): hashed(real[name]) for name in real.columns.drop(STUDENT)})
    return columns.groupby(hashed(comparable_ids(real[STUDENT])).rename(STUDENT)).sum().reset_index()


def changes_since_copies(context: ReleaseContext, fingerprints: pd.DataFrame) -> list[tuple[PriorRelease, int]]:
    """Each balanced copy with a column of this one that the recipient holds, and the students in whom they differ.

    Raises `FileNotFoundError` if the fingerprints of one are lost.
    """
    found = []
    for prior in context.prior_releases:
        if isinstance(prior.spec.release, SyntheticOptions) and prior.disclosure.adds_up:
            earlier = pd.read_parquet(prior.candidate.folder / SyntheticEvidence.path("fingerprints"))
            shared = fingerprints.columns.intersection(earlier.columns)
            if len(shared) > 1:
                found.append((prior, _differing(earlier[shared], fingerprints[shared])))
    return found


def _differing(earlier: pd.DataFrame, later: pd.DataFrame) -> int:
    """The students who joined, left or changed. Ids may be mere row numbers, so values count where they are distinct."""
    by_id = pd.concat([earlier, later]).drop_duplicates(keep=False)[STUDENT].nunique()
    before, after = (table.drop(columns=STUDENT).value_counts() for table in (earlier, later))
    if 2 * len(after) < len(later):
        return by_id
    return min(by_id, int(after.sub(before, fill_value=0).abs().sum()))
