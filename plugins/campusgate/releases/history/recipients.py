"""Which earlier deliveries went to a recipient, under whatever name it had then."""

from collections.abc import Sequence

from campusgate.config import Policy
from campusgate.ledger import Record
from campusgate.releases.release import Release
from campusgate.workspace import Workspace


def names_of(recipient: str, policy: Policy, deliveries: Sequence[Record]) -> set[str]:
    """The recipient's name and all its former ones. `deliveries` are the releases that may have left.

    A former name that a delivery recorded goes on counting when the policy no longer lists it.
    """
    names = {recipient, *policy.recipient_once_named(recipient).formerly}
    renamed = [record.request for record in deliveries if record.request.formerly]
    while True:
        recorded = {former for request in renamed if request.recipient in names for former in request.formerly}
        if recorded <= names:
            return names
        names |= recorded


def prior_releases_of(recipient: str, policy: Policy, deliveries: Sequence[Record]) -> list[Record]:
    """The deliveries that the recipient holds, or could get.

    What goes public reaches everyone, and whoever has a folder has what was put there under another name.
    """
    names = names_of(recipient, policy, deliveries)
    terms = policy.recipient_once_named(recipient)
    own_folder = str(terms.destination).rstrip("/")
    served = {record.request.recipient for record in deliveries}
    public_now = {name for name in served if terms.public or policy.recipient_once_named(name).public}

    def can_reach(record: Record) -> bool:
        sent_to = record.request.recipient
        same = sent_to in names or record.attempts[0].details.location.rpartition("/")[0] == own_folder
        public = sent_to in public_now or record.request.public
        return same or public

    return [record for record in deliveries if can_reach(record)]


def possible_former_names(
    recipient: str, policy: Policy, deliveries: Sequence[Record], workspace: Workspace
) -> list[str]:
    """The past recipients that have gone from the policy without a word, and that this one may be under a new name.

    A recipient that was sent something while the policy listed both, or before the other's last delivery, is not
    that other one.
    """
    accounted_for = {*policy.recipients, *policy.retired_recipients}
    if all(record.request.recipient in accounted_for for record in deliveries):
        return []
    for name in [*policy.recipients, *policy.retired_recipients]:
        accounted_for |= names_of(name, policy, deliveries)
    names = names_of(recipient, policy, deliveries)
    last_served = {record.request.recipient: record.attempts[0].seq for record in deliveries}
    own = [record for record in deliveries if record.request.recipient in names]

    def was_served_beside(gone: str) -> bool:
        if any(record.attempts[0].seq < last_served[gone] for record in own):
            return True
        return any(gone in Release(record.id, workspace).policy.recipients for record in own)

    return sorted(gone for gone in set(last_served) - accounted_for - names if not was_served_beside(gone))
