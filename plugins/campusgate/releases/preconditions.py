"""What a verdict rests on besides the data: the policy, the opt-outs, and what the recipient already holds."""

from functools import cached_property

from campusgate.config import Policy, load_policy
from campusgate.ledger import Ledger, Record, Records
from campusgate.releases.history.recipients import names_of, possible_former_names, prior_releases_of
from campusgate.workspace import Workspace


class Preconditions:
    """What releases are judged under, at their request and again before delivery.

    Each part is read once, when it is first needed. So one serves a whole list of releases, and must not outlive it.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._held: dict[tuple[str, str | None], list[str]] = {}

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.workspace)

    @cached_property
    def opt_outs(self) -> list[str]:
        if self.policy.opt_outs is None:
            return []
        from campusgate.sources.opt_outs import read_opt_outs

        return read_opt_outs(self.policy.opt_outs)

    @cached_property
    def records(self) -> Records:
        return Ledger(self.workspace).records()

    def prior_releases(self, recipient: str, besides: str | None = None) -> list[str]:
        """The ids of the releases that the recipient holds, or could get, `besides` the one with this id."""
        besides = besides if besides in self._deliveries else None
        if (recipient, besides) not in self._held:
            others = [record for id, record in self._deliveries.items() if id != besides]
            self._held[recipient, besides] = [record.id for record in prior_releases_of(recipient, self.policy, others)]
        return self._held[recipient, besides]

    def former_names(self, recipient: str) -> list[str]:
        """The names that the recipient had before."""
        return sorted(names_of(recipient, self.policy, list(self._deliveries.values())) - {recipient})

    def possible_former_names(self, recipient: str) -> list[str]:
        """The past recipients that the policy does not account for, and that this one may be."""
        return possible_former_names(recipient, self.policy, list(self._deliveries.values()), self.workspace)

    @cached_property
    def _deliveries(self) -> dict[str, Record]:
        return {record.id: record for record in self.records if record.may_have_left}
