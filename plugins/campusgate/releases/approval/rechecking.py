"""What happens to a pending release when something that bears on it changes.

The gates run again on the same bytes. The votes stand if nothing is worse, and otherwise the release ends.
"""

import logging

from campusgate.errors import Refused, withholding_values
from campusgate.ledger import Record
from campusgate.ledger.events import Checked, Outdated, Rechecked
from campusgate.ledger.states import spoken
from campusgate.releases.approval import budget
from campusgate.releases.approval.binding import check_binding, check_candidate, check_codes
from campusgate.releases.approval.changes import PreconditionChanges, changes_since_gates
from campusgate.releases.approval.worsening import what_is_worse
from campusgate.releases.judging import judge
from campusgate.releases.preconditions import Preconditions
from campusgate.releases.release import OutOfDate, Release

log = logging.getLogger(__name__)


def recheck(release: Release) -> None:
    """Run a submitted release's gates again if anything that bears on it has changed. Refused if that ends it."""
    with withholding_values(), release.workspace.lock("decisions"):
        release.record_expiry()
        record = release.record
        if record.state not in {"awaiting_approval", "approved"}:
            raise Refused(f"Release {release.id} is {spoken(record.state)}, so there is nothing to check again.")
        bring_up_to_date(release, record)


def bring_up_to_date(release: Release, record: Record) -> PreconditionChanges:
    """Refuse, unless the release may still leave as things are now. The caller holds the lock on decisions."""
    # A damaged file can be restored, so it must be refused before a gate trips on it and ends the release.
    check_binding(release, record)
    check_candidate(release)
    check_codes(release, record)
    changes = end_if_hopeless(release, record)
    if changes.need_gates:
        _run_gates_again(release, record, changes)
    return changes


def end_if_hopeless(release: Release, record: Record) -> PreconditionChanges:
    """End and refuse a release after a change that no gate could make good. Otherwise return what has changed."""
    changes = changes_since_gates(release, record, Preconditions(release.workspace))
    if changes.fatal:
        release.record_event(Outdated(why=changes.fatal))
        raise _ended(release, changes.fatal)
    return changes


def _run_gates_again(release: Release, record: Record, changes: PreconditionChanges) -> None:
    log.info("%s Running the gates of %s again", changes.in_words, release.id)
    now = release.under(changes.policy, changes.prior_releases)
    now.spec = now.spec.capped_by(changes.policy)
    asked_before = release.spec.gates_under(release.policy)
    added = [gate for gate in now.spec.gates_under(changes.policy) if gate not in asked_before]
    # The quality gate judges the exports, which another delivery leaves as they were.
    gates = [gate for gate in [*release.gate_names, *added] if changes.terms or gate != "quality"]
    results = [result for gate in dict.fromkeys(gates) if (result := judge(now, gate))]
    worse = what_is_worse(release.results, results)
    if record.state == "approved" and (shortfall := budget.shortfall_now(now)):
        worse.append(shortfall)
    rechecked = Rechecked(
        changes=changes.in_words,
        policy=release.keep_policy(changes.policy),
        origin=changes.origin,
        prior_releases=changes.prior_releases,
        gates=[Checked(**result.brief()) for result in results],
        worse=worse,
    )
    if not worse:
        release.record_event(rechecked)
        return
    why = " ".join([changes.in_words, *worse])
    release.ledger.append(release.id, rechecked, Outdated(why=why))
    raise _ended(release, why)


def _ended(release: Release, why: str) -> OutOfDate:
    return OutOfDate(f"Release {release.id} is out of date. {why} Run the spec again.")
