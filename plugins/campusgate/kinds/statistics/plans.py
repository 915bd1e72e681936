"""Hands a build's plan to the first run of its gates, where one process does both.

A plan follows from the release's inputs alone, and holds nothing of what was chosen to be hidden. Making it a second
time would give the same one, and take as long as the rest of the gate.
"""

from campusgate.gates.context import ReleaseContext
from campusgate.kinds.statistics.plan import Plan

_last: list[tuple[object, Plan]] = []


def keep(context: ReleaseContext, plan: Plan) -> None:
    """Hold this plan, in place of any other."""
    _last[:] = [(_inputs(context), plan)]


def kept(context: ReleaseContext) -> Plan | None:
    """The plan that is held, if it was made from the same inputs."""
    return next((plan for inputs, plan in _last.copy() if inputs == _inputs(context)), None)


def forget() -> None:
    """Let go of the plan and its students' rows."""
    _last.clear()


def _inputs(context: ReleaseContext) -> object:
    held = [prior.id for prior in context.prior_releases]
    return context.candidate.outgoing, context.spec, context.policy, context.snapshot.id, list(context.opt_outs), held
