"""Who may vote, and when the votes are enough."""

from typing import Any, Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from campusgate.config import Policy, load_policy
from campusgate.errors import Refused
from campusgate.ledger import Entry, Record, keys
from campusgate.ledger.states import spoken
from campusgate.releases.binding import check_binding, check_circumstances
from campusgate.releases.release import Release

Decision = Literal["approve", "reject"]


def approve(release: Release, key: Ed25519PrivateKey, reason: str = "") -> None:
    _vote(release, key, "approve", reason.strip())


def reject(release: Release, key: Ed25519PrivateKey, reason: str = "") -> None:
    """One rejection is final, even after enough approvals."""
    _vote(release, key, "reject", reason.strip())


def approvers(release: Release, record: Record) -> set[str]:
    """The reviewers whose approval stands, judged afresh from the signatures."""
    return {
        entry.actor
        for entry in record.all("voted")
        if is_authentic(entry, record, release.policy) and not _is_requester(entry.actor, record, release.policy)
    }


def is_authentic(entry: Entry, record: Record, policy: Policy) -> bool:
    """Whether a vote was signed, for this release's very files, by the reviewer that it names."""
    decision: Decision = "approve" if entry.event == "voted" else "reject"
    reviewer = policy.reviewers.get(entry.actor)
    statement = _statement(record, entry.actor, decision, entry.details["vote"]["reason"])
    return bool(reviewer and keys.is_signed(reviewer.public_key or "", statement, entry.details["signature"]))


def check_vote(release: Release, record: Record, reviewer: str, decision: Decision, reason: str) -> None:
    if record.state not in ({"awaiting_approval", "approved"} if decision == "reject" else {"awaiting_approval"}):
        raise Refused(f"Release {release.id} is {spoken(record.state)}, so it takes no such vote.")
    if decision == "reject":
        return
    check_circumstances(release, record)
    check_binding(release, record)
    if _is_requester(reviewer, record, release.policy):
        raise Refused(f"{reviewer} asked for this release, so others must approve it.")
    if reviewer in approvers(release, record):
        raise Refused(f"{reviewer} has approved this release already. Another reviewer must.")
    flagged = [name for name, gate in record.gates.items() if gate.get("verdict") == "flag"]
    if flagged and not reason:
        raise Refused(f"Flagged by {', '.join(flagged)}: give your reason for approving it all the same.")


def _vote(release: Release, key: Ed25519PrivateKey, decision: Decision, reason: str) -> None:
    reviewers = load_policy(release.workspace).reviewers
    reviewer = next((name for name, listed in reviewers.items() if listed.public_key == keys.public_text(key)), None)
    with release.deciding(decision, reviewer or "unknown key") as record:
        if reviewer is None:
            raise Refused("This key belongs to none of the policy's `reviewers`.")
        check_vote(release, record, reviewer, decision, reason)
        statement = _statement(record, reviewer, decision, reason)
        vote = {"vote": statement, "signature": keys.sign(key, statement), "public_key": keys.public_text(key)}
        events: list[tuple[str, dict[str, Any]]] = [("voted" if decision == "approve" else "rejected", vote)]
        if decision == "approve" and len(approvers(release, record)) + 1 >= record.request["approvals"]:
            events.append(("approved", {}))
        release.ledger.append(release.id, *events, actor=reviewer)


def _statement(record: Record, reviewer: str, decision: Decision, reason: str) -> dict[str, Any]:
    binding = record.last("submitted")["binding"]
    return {"release": record.id, "reviewer": reviewer, "decision": decision, "reason": reason, "binding": binding}


def _is_requester(reviewer: str, record: Record, policy: Policy) -> bool:
    return record.request["requester"].casefold() in policy.names_of(reviewer)
