"""How a release on the stack ended, as each of its readers sees it."""

from pathlib import Path

from campusgate import releases
from campusgate.ledger import keys
from campusgate.ledger.events import (
    Arrival,
)
from tests.institution import cli_json
from tests.live.on_celery.project import FILES


def assert_delivered_once(stack, name):
    release = stack.release(name)
    assert release.state == "published"
    assert stack.delivered(name) == [f"{release.id}/{file}" for file in FILES]
    assert len(release.record.all(Arrival)) == 1
    releases.check_delivery(Path(release.record.delivered_to), keys.public_text(keys.institution_key(stack.workspace)))


def told(stack, release):
    """How each e-mail to the requester says that the release ended."""
    return [subject.split(" ", 2)[2] for to, subject, _ in stack.mail.about(release) if to == ["zoe@example.edu"]]


def assert_shown(stack, release, status, why):
    """Both pages, the audit, `show` and `list` agree on where a release stands."""
    label = {"outdated": "out of date", "published": "delivered"}.get(status, status.replace("_", " "))
    reviewers, requesters = (stack.page(user, f"releases/{release.id}") for user in ("ben", "zoe"))
    assert f"{label.capitalize()} · " in reviewers and f"{label.capitalize()} · " in requesters
    assert why in reviewers and why in stack.page("ben", "audit")
    shown = cli_json("show", release.id)[1]
    assert shown["status"] == status and why in shown["why"]
    assert [row["status"] for row in cli_json("list")[1]["releases"] if row["release"] == release.id] == [status]
