"""What a balanced synthetic copy leaves behind, and how releases about real students are judged beside it."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from campusgate.config.model import fold
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.evidence import Evidence
from campusgate.gates.result import Judgement
from campusgate.warehouse.student_ids import comparable_ids


@dataclass(kw_only=True)
class BalancedEvidence(Evidence):
    """Both outlive a purge. A copy with `epsilon` has neither."""

    fingerprints: pd.DataFrame | None  # a row for each student: the `fingerprint` of their id and of each column
    closely_matched: pd.DataFrame | None  # each `column` of declared models whose masking had to be cut

    @classmethod
    def paths(cls) -> list[str]:
        """Both files, for a `Disclosure`'s `read_later`."""
        return [cls.path("fingerprints"), cls.path("closely_matched")]


def balanced_copies(context: ReleaseContext) -> list[PriorRelease]:
    """The balanced copies that the recipient holds, oldest first."""
    return [prior for prior in context.prior_releases if prior.disclosure.read_later == BalancedEvidence.paths()]


def fingerprint(context: ReleaseContext, texts: pd.Series) -> pd.Series:
    """A hash of each text, keyed by the workspace's secret."""
    return pd.util.hash_pandas_object(texts, index=False, hash_key=f"{context.seed('fingerprints'):016d}")


def beside_balanced_copies(context: ReleaseContext) -> Iterator[Judgement]:
    """A failure for each copy whose declared models, taken from the candidate's figures, would leave a few students.

    Every other figure of a copy is masked, and can stand beside any release.
    """
    k = context.limits.k
    shown = {fold(name) for table in context.disclosure.shows for name in [*table.quasi_identifiers, *table.outcomes]}
    shown |= {fold(name) for analysis in context.spec.release.analyses for name in analysis.columns}
    for prior in balanced_copies(context):
        evidence = BalancedEvidence.of(prior.candidate)
        if evidence.fingerprints is None or evidence.closely_matched is None:
            continue
        if shown.isdisjoint(evidence.closely_matched["column"]):
            continue
        students = pd.read_parquet(context.candidate.folder / context.disclosure.students)["student_id"]
        differing = set(fingerprint(context, comparable_ids(students))) ^ set(evidence.fingerprints["student_id"])
        if 0 < len(differing) < k:
            yield Judgement(
                "fail",
                f"The recipient holds {prior.id}, a synthetic copy that keeps the coefficients of these students but "
                f"for fewer than {k}. The difference between the two could hint at those students' values.",
                f"Choose the same students as there, or ones that differ by at least {k}.",
            )
