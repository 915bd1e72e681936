"""What has changed, of the things that bear on a submitted release, since its gates last ran. Nothing is recorded."""

from dataclasses import dataclass
from pathlib import Path

from campusgate.config import Policy, Recipient
from campusgate.errors import BadInput, Refused
from campusgate.ledger import Record, Records
from campusgate.ledger.events import Approved, Rechecked, RequestOrigin
from campusgate.releases.approval import standing
from campusgate.releases.approval.opted_out import opt_out_obstacle
from campusgate.releases.approval.signatures import approvals_needed, counted_votes
from campusgate.releases.approval.terms import FIXED_BY_APPROVAL, Relocation, changed_terms, terms_of
from campusgate.releases.preconditions import Preconditions
from campusgate.releases.release import Release


@dataclass(frozen=True)
class PreconditionChanges:
    """A release's preconditions as they are now, and how they differ from those that its gates last saw."""

    policy: Policy
    origin: RequestOrigin
    prior_releases: list[str]
    terms: list[str]  # the names of the policy's settings that have changed
    new_releases: list[str]  # that the recipient has been sent since
    fatal: str | None  # why it cannot leave, whatever the gates would say

    @property
    def need_gates(self) -> bool:
        """Whether the gates must run again before it leaves."""
        return bool(self.terms or self.new_releases)

    @property
    def in_words(self) -> str:
        """Why the gates must run again."""
        sentences = []
        if self.terms:
            sentences.append(f"The policy has changed: {', '.join(self.terms)}.")
        if self.new_releases:
            sentences.append(f"The recipient has been sent another release: {', '.join(self.new_releases)}.")
        return " ".join(sentences)


def changes_since_gates(release: Release, record: Record, now: Preconditions) -> PreconditionChanges:
    """Compare a submitted release with the policy, the opt-outs and the ledger as they are `now`."""
    workspace = release.workspace
    if release.policy.model_fields_set and not workspace.policy_path.exists():
        # A command that was run without its environment must not end a release.
        raise Refused(f"There is no policy at {workspace.policy_path}. Put it back, or set CAMPUSGATE_POLICY.")
    prior_releases = now.prior_releases(record.request.recipient, besides=release.id)
    origin = release.origin_now(now.policy)
    last = record.last(Rechecked)
    judged = last or record.request
    judged_beside = set(judged.prior_releases)
    judged_policy = release.later_policy(last.policy) if last else release.policy
    fatal = (
        _policy_obstacle(release, now.policy, Relocation(record.request.origin, origin))
        or opt_out_obstacle(release, now.opt_outs)
        or _approval_obstacle(release, record, now.records, now.policy)
    )
    return PreconditionChanges(
        policy=now.policy,
        origin=origin,
        prior_releases=prior_releases,
        terms=changed_terms(release.spec, judged_policy, now.policy, Relocation(judged.origin, origin)),
        new_releases=[id for id in prior_releases if id not in judged_beside],
        fatal=fatal,
    )


def recipient_now(release: Release, policy: Policy) -> Recipient:
    """How to reach the place that the reviewers approved: as `policy` says, unless that now names another place."""
    approved = release.spec.recipient_under(release.policy)
    changed = changed_terms(release.spec, release.policy, policy, release.relocation(policy))
    if {"recipient.destination", "recipient.endpoint"}.intersection(changed):
        return approved
    listed = policy.recipient_once_named(release.spec.recipient)
    return approved.model_copy(update=listed.model_dump(include={"destination", "connection", "host_key", "region"}))


def _policy_obstacle(release: Release, policy: Policy, relocation: Relocation) -> str | None:
    # A rule that a later version added does not reach back to a release whose own policy broke it.
    if (objection := _objection(release, policy)) and not _objection(release, release.policy):
        return f"The policy has changed, and no longer allows {objection}."
    built_from = terms_of(release.spec, release.policy)
    fixed = [
        name
        for name in changed_terms(release.spec, release.policy, policy, relocation)
        if name in FIXED_BY_APPROVAL or (name.startswith("dataset.measures.") and name in built_from)
    ]
    if fixed:
        return f"The policy has changed what the reviewers were asked to approve: {', '.join(fixed)}."
    folders = policy.sources.folders
    if folders is None or relocation.is_same(release.policy.sources.folders, folders):
        return None
    for path in (source.path for source in release.spec.sources if source.path):
        if not any(place.is_relative_to(folder) for place in relocation.places_of(path) for folder in folders):
            return f"The policy has changed, and `sources.folders` no longer holds {path}."
    return None


def _objection(release: Release, policy: Policy) -> str | None:
    """What `policy` would say against a request for this release's spec."""
    try:
        release.under(policy).spec.check_against(policy, Path("its spec"))
    except BadInput as error:
        return str(error).rstrip(".")
    return None


def _approval_obstacle(release: Release, record: Record, records: Records, policy: Policy) -> str | None:
    approved = record.last(Approved)
    if approved is None:
        return None
    if approved.standing:
        return standing.lapse(release, approved.standing, records, policy)
    given = len(counted_votes(release, record, policy))
    needed = approvals_needed(record, policy)
    if given < needed:
        return f"Under the policy in force, it has {given} of the {needed} approvals that it needs."
    return None
