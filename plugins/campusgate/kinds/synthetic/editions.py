"""Finds an earlier copy of nearly the same students.

Masking hides a student in the difference of two copies, but a series of copies would average the noise away.
"""

import pandas as pd

from campusgate.config.model import fold
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.shared.balanced_copies import BalancedEvidence, balanced_copies, fingerprint
from campusgate.synthesis.evaluation.tables import comparable
from campusgate.synthesis.tabular.controls import STUDENT
from campusgate.warehouse.student_ids import comparable_ids


def fingerprints_of(context: ReleaseContext, real: pd.DataFrame) -> pd.DataFrame:
    """A row for each student, with a keyed hash of their id and of their values in each column."""
    spelled = {fold(name): comparable(real[name], real[name]).astype("str") for name in real.columns.drop(STUDENT)}
    columns = pd.DataFrame({name: fingerprint(context, texts.fillna("")) for name, texts in spelled.items()})
    return columns.groupby(fingerprint(context, comparable_ids(real[STUDENT])).rename(STUDENT)).sum().reset_index()


def changes_since_copies(context: ReleaseContext, fingerprints: pd.DataFrame) -> list[tuple[PriorRelease, int]]:
    """Each balanced copy with a column of this one that the recipient holds, and the students in whom they differ.

    Raises `FileNotFoundError` if the fingerprints of one are lost.
    """
    found = []
    for prior in balanced_copies(context):
        earlier = pd.read_parquet(prior.candidate.folder / BalancedEvidence.path("fingerprints"))
        shared = fingerprints.columns.intersection(earlier.columns)
        if len(shared) > 1:
            found.append((prior, _differing(earlier[shared], fingerprints[shared])))
    return found


def _differing(earlier: pd.DataFrame, later: pd.DataFrame) -> int:
    """How many students joined, left or changed. Ids may be row numbers, so distinct rows are compared too."""
    by_id = pd.concat([earlier, later]).drop_duplicates(keep=False)[STUDENT].nunique()
    before, after = (table.drop(columns=STUDENT).value_counts() for table in (earlier, later))
    if 2 * len(after) < len(later):
        return by_id
    return min(by_id, int(after.sub(before, fill_value=0).abs().sum()))
