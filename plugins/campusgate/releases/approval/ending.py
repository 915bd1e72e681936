"""A requester takes back a request, or a reviewer a standing approval."""

import getpass

from campusgate.config import load_policy
from campusgate.errors import BadInput, Refused
from campusgate.ledger.events import Approved, Outdated, Revoked, Withdrawn
from campusgate.ledger.states import spoken
from campusgate.releases.approval.signatures import (
    Login,
    Voter,
    actor_of,
    is_requester,
    listed_as,
    require_reviewer,
    tidy_reason,
)
from campusgate.releases.approval.standing import lasting_votes
from campusgate.releases.release import Release


def withdraw(release: Release, reason: str = "", *, by: Voter | None = None) -> None:
    """End a release that has not left. Only its requester may: this process's account, or the key or login `by`."""
    reason = tidy_reason(reason)
    policy = load_policy(release.workspace)
    who = by or Login(getpass.getuser())
    actor = actor_of(who, policy)
    with release.deciding("withdraw", actor) as record:
        reviewer = listed_as(who, policy)
        by_name = isinstance(who, Login) and who.user.casefold() in map(str.casefold, record.requesters)
        if not (by_name or (reviewer and is_requester(reviewer, record, policy))):
            raise Refused(f"Only {' or '.join(record.requesters)} can withdraw {release.id}. A reviewer can reject it.")
        if record.state == "withdrawn":
            return
        if not record.is_pending:
            raise Refused(f"Release {release.id} is {spoken(record.state)}, so it cannot be withdrawn.")
        release.record_event(Withdrawn(reason=reason), actor)


def revoke(release: Release, voter: Voter, reason: str) -> None:
    """End every standing approval under the release's name. Any reviewer may, on any edition, with a reason."""
    reason = tidy_reason(reason)
    if not reason:
        raise BadInput("Give your reason for revoking it.")
    policy = load_policy(release.workspace)
    with release.deciding("revoke", actor_of(voter, policy)) as record:
        # Stopping a feed sends nothing, so a login will do even where votes need personal keys.
        reviewer = require_reviewer(voter, policy)
        editions = release.ledger.records().named(record.request.name)
        if not lasting_votes(editions):
            if any(entry.actor == reviewer for entry in record.all(Revoked)):
                return  # a double click
            raise Refused(f"No standing approval is in force for {record.request.name}.")
        release.record_event(Revoked(reason=reason), reviewer)
        for edition in editions:
            approved = edition.last(Approved)
            if edition.state == "approved" and approved and approved.standing:
                why = f"{reviewer} revoked the standing approval of {approved.standing.release}, on which it rested."
                release.ledger.append(edition.id, Outdated(why=why))
