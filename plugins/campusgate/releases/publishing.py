"""The one door. It trusts the ledger and the files' hashes, and nothing that a caller says."""

import hashlib
import json
import logging

from campusgate.errors import Refused, withholding_values
from campusgate.ledger import Record
from campusgate.ledger.states import spoken
from campusgate.releases.binding import check_binding, check_circumstances
from campusgate.releases.delivery import MANIFEST, Delivery
from campusgate.releases.release import Release
from campusgate.releases.voting import approvers

MANIFEST_FORMAT = 1

log = logging.getLogger(__name__)


def publish(release: Release) -> str:
    """Deliver an approved release, completely or not at all, and return where it is. A second call sends nothing."""
    with withholding_values(), release.deciding("publish") as record:
        if record.state == "published":
            log.info("Release %s was published before; nothing was sent", release.id)
            return record.last("published")["location"]
        _check_approval(release, record)
        destination = release.spec.recipient_under(release.policy).destination
        if destination is None:
            raise Refused(
                f"The policy gives {release.spec.recipient} no `destination`. Add one and run the spec again."
            )
        delivery, manifest = Delivery(destination, release.id), _manifest(record)
        # A run that was killed after delivering has only the ledger left to tell.
        if not (record.may_have_left and delivery.has_arrived(manifest)):
            check_circumstances(release, record)
            check_binding(release, record)
            files = _approved_bytes(release, record)
            release.note("delivering", location=delivery.location)
            try:
                delivery.send({**files, MANIFEST: manifest})
            except Exception:
                if not delivery.has_arrived(manifest):
                    release.note("undelivered")
                raise
        days = release.spec.recipient_under(release.policy).destroy_after_days
        sha256 = hashlib.sha256(manifest).hexdigest()
        release.note("published", location=delivery.location, manifest=sha256, destroy_after_days=days)
        return delivery.location


def _check_approval(release: Release, record: Record) -> None:
    needed = record.request["approvals"]
    if record.state not in {"awaiting_approval", "approved"}:
        raise Refused(f"Release {release.id} is {spoken(record.state)}, so it cannot be published.")
    given = len(approvers(release, record))
    if given < needed or record.state != "approved":
        raise Refused(f"Release {release.id} has {given} of the {needed} approvals that it needs.")
    if set(record.gates) != set(release.gate_names) or any(result.blocks for result in release.results):
        raise Refused(f"Release {release.id} has not passed every gate.")


def _approved_bytes(release: Release, record: Record) -> dict[str, bytes]:
    """The bytes that are hashed are the bytes that are sent, so a file cannot change in between."""
    approved = record.last("submitted")["binding"]["files"]
    files = {name: (release.candidate.outgoing / name).read_bytes() for name in approved}
    if {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} != record.last("built")["files"]:
        raise Refused(f"The files of {release.id} are not those that the gates measured. Run the spec again.")
    return files


def _manifest(record: Record) -> bytes:
    manifest = {
        "format": MANIFEST_FORMAT,
        "release": record.id,
        "recipient": record.request["recipient"],
        "approved": record.all("approved")[0].at,
        "files": record.last("submitted")["binding"]["files"],
    }
    return json.dumps(manifest, indent=2).encode() + b"\n"
