"""What a verdict rests on besides the data: the policy, the opt-outs, and what the recipient already holds."""

from dataclasses import dataclass
from typing import Any, Self

from campusgate.config import Policy, Recipient, load_policy
from campusgate.ledger import Ledger, Record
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
        left = [record for record in Ledger(workspace).records() if record.may_have_left and record.id != release]
        holdings = [record.id for record in left if _can_reach(record, recipient, policy)]
        return cls(policy, read_opt_outs(policy.opt_outs), holdings)

    def fingerprints(self, workspace: Workspace) -> dict[str, Any]:
        """For the ledger. The opt-outs' is keyed, since a plain hash of a few ids is easily reversed."""
        return {
            "policy_digest": self.policy.digest,
            "opt_outs": workspace.derive("opt-outs", *self.opt_outs).hex(),
            "holdings": self.holdings,
        }


def _can_reach(record: Record, name: str, policy: Policy) -> bool:
    """What goes public reaches everyone. A recipient is known by its destination too, since its name can change."""
    recipient, earlier = (policy.recipients.get(one, Recipient()) for one in (name, record.request["recipient"]))
    folder = record.attempts[0].details["location"].rpartition("/")[0]
    same = record.request["recipient"] == name or folder == str(recipient.destination).rstrip("/")
    return same or recipient.public or earlier.public or record.request["public"]
