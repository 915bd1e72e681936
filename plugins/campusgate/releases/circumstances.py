"""What a verdict rests on besides the data: the policy, the opt-outs, and what the recipient already holds."""

from dataclasses import dataclass
from typing import Any, Self

from campusgate.config import Policy, Recipient, load_policy
from campusgate.ledger import Ledger
from campusgate.workspace import Workspace

CHANGES = {
    "policy_digest": "The policy has changed",
    "opt_outs": "The list of opt-outs has changed",
    "holdings": "The recipient has been sent another release",
}


@dataclass(frozen=True)
class Circumstances:
    policy: Policy
    opt_outs: list[str]
    holdings: list[str]

    @classmethod
    def now(cls, workspace: Workspace, release: str, recipient: str) -> Self:
        from campusgate.sources.opt_outs import read_opt_outs

        policy = load_policy(workspace)
        # What goes public reaches every recipient, so it meets all that any of them holds.
        public = policy.recipients.get(recipient, Recipient()).public
        known_public = {name for name, other in policy.recipients.items() if other.public}
        holdings = [
            record.id
            for record in Ledger(workspace).records()
            if record.may_have_left
            and record.id != release
            and (public or record.request["public"] or record.request["recipient"] in {recipient, *known_public})
        ]
        return cls(policy, read_opt_outs(policy.opt_outs), holdings)

    def fingerprints(self, workspace: Workspace) -> dict[str, Any]:
        """For the ledger. The opt-outs' is keyed, since a plain hash of a few ids is easily reversed."""
        return {
            "policy_digest": self.policy.digest,
            "opt_outs": workspace.derive("opt-outs", *self.opt_outs).hex(),
            "holdings": self.holdings,
        }
