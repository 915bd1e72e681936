"""Runs one gate on a release, so that whatever goes wrong is inconclusive and never a pass."""

import logging

from campusgate.config.remedies import IF_NO_MORE_STUDENTS
from campusgate.disclosure import Form
from campusgate.errors import Fault, withholding_values
from campusgate.gates.gate import find_gate
from campusgate.gates.result import GateResult
from campusgate.releases.approval.binding import check_candidate
from campusgate.releases.history import losses
from campusgate.releases.release import Release

log = logging.getLogger(__name__)


def judge(release: Release, gate: str) -> GateResult | None:
    """What a gate finds in a release, or None if it has nothing to judge. Nothing is recorded."""
    if unjudged := losses.verdict_without_history(release, gate):
        return unjudged
    context = release.context()
    judge = find_gate(gate, context.spec.release.kind)
    if gate != "quality":
        check_candidate(release)
        if context.disclosure.form not in judge.forms:
            summary = f"This gate cannot judge a release of the form “{context.disclosure.form}”."
            remedy = "Ask for another kind of release, or have this gate taught that form."
            return GateResult(name=gate, verdict="inconclusive", summary=summary, remedy=remedy)
        if not any(file.rows for file in context.candidate.contents.files):
            summary = "The release is empty, so there is nothing to judge."
            remedy = "Widen the cohort."
            if context.disclosure.form == Form.SYNTHETIC:
                remedy += f" {IF_NO_MORE_STUDENTS}"
            return GateResult(name=gate, verdict="inconclusive", summary=summary, remedy=remedy)
    try:
        with withholding_values():
            result = judge(context)
            # The ledger files a verdict under its name, which must be the one that the gate is registered by.
            return result and result.model_copy(update={"name": gate})
    except Fault as fault:
        log.error("The %s gate broke", gate, exc_info=fault)
        summary = f"The gate broke before it reached a verdict: {fault}"
        return GateResult(name=gate, verdict="inconclusive", summary=summary, remedy="Report this as a bug.")
