"""Everything that is known about a release, for the code that builds it and the gates that judge it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from campusgate.config import Limits, Policy, Recipient, Spec
from campusgate.config.dataset import Coverage
from campusgate.config.model import fold
from campusgate.config.release import ReleaseOptions
from campusgate.disclosure import Disclosure
from campusgate.errors import Refused
from campusgate.gates.candidate import Candidate
from campusgate.measures import columns as measures
from campusgate.warehouse import sql, traits
from campusgate.warehouse.rows import RowQuery
from campusgate.warehouse.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd

Options = TypeVar("Options", bound=ReleaseOptions)


@dataclass(frozen=True, eq=False)
class PriorRelease:
    """An earlier release that the recipient has, or could get."""

    id: str
    spec: Spec
    candidate: Candidate
    disclosure: Disclosure
    snapshot: str | None = None  # the id of the exports that it was built from, which may have been purged


@dataclass(frozen=True)
class ReleaseContext:
    """One release's frozen spec and policy, its data, and what its recipient already holds."""

    id: str
    spec: Spec
    policy: Policy
    snapshot: Snapshot
    opt_outs: Sequence[str]
    prior_releases: Sequence[PriorRelease]  # oldest first
    candidate: Candidate  # exists once the release is built
    stated: Disclosure | None = None  # as does this

    def __post_init__(self) -> None:
        # Every gate asks the policy which columns are outcomes, so it must list the dataset's and the measures too.
        object.__setattr__(self, "policy", self.spec.policy_with_roles(self.policy))

    @property
    def disclosure(self) -> Disclosure:
        """What the candidate discloses."""
        if self.stated is None:
            raise Refused(f"Release {self.id} has not been built.")
        return self.stated

    @property
    def limits(self) -> Limits:
        return self.spec.limits_under(self.policy)

    @property
    def recipient(self) -> Recipient:
        return self.spec.recipient_under(self.policy)

    @property
    def smallest_group(self) -> int:
        """The policy's k. A spec's higher k must not pool a group out of a gate's sight."""
        return self.policy.limits.overridden_by(self.recipient.limits).k

    @property
    def disclosed(self) -> list[str]:
        """The protected attributes that the spec asks for and the policy lets leave openly."""
        allowed = {fold(name) for name in self.recipient.disclose} & {fold(name) for name in self.spec.release.listed}
        return [name for name in self.spec.protected_under(self.policy) if fold(name) in allowed]

    @property
    def withheld(self) -> list[str]:
        """The protected attributes that must stay behind."""
        return [name for name in self.spec.protected_under(self.policy) if name not in self.disclosed]

    def withheld_values(self, connection: sql.Connection) -> "pd.DataFrame":
        """By student_id, empty where the exports lack one or a student's rows disagree.

        Where the exports have both `sex` and `gender`, both count.
        """
        twins = ["gender", "sex"] if sql.find_column("gender", self.withheld) else []
        found = traits.values(connection, list(dict.fromkeys([*self.withheld, *twins])))
        own = found.reindex(columns=self.withheld)
        further = [twin for twin in twins if twin in found and not any(found[twin].equals(own[name]) for name in own)]
        return own.join(found[further])

    def options(self, kind: type[Options]) -> Options:
        """The spec's `release` section, as the kind that the caller handles."""
        assert isinstance(self.spec.release, kind)
        return self.spec.release

    def connect(self) -> AbstractContextManager[sql.Connection]:
        """The canonical tables with the measures as further columns, and without the students who opted out."""
        dataset = self.spec.dataset_under(self.policy)
        coverage = dataset.coverage if dataset else Coverage()
        definitions = measures.Definitions(self.spec.measures_under(self.policy), coverage, self.spec.term_order)
        return measures.connect(self.snapshot, definitions, self.opt_outs)

    def row_query(self, table: str) -> RowQuery:
        """The rows of a canonical table that the spec's `where` chooses, for a connection from `connect`."""
        return RowQuery(table, self.spec.release.where, self.spec.term_order)

    def seed(self, purpose: str) -> int:
        """The same for every release in the workspace, so that no new export, order or name can reroll a gate."""
        return self.snapshot.workspace.seed(purpose)
