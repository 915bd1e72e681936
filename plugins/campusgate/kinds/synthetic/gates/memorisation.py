"""Do the synthetic students give away the real ones?"""

from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.gate import gate
from campusgate.gates.necessity import judge_selection
from campusgate.gates.result import GateResult
from campusgate.gates.shared.synthetic_attacks import NAME
from campusgate.gates.shared.synthetic_tables import memorisation
from campusgate.kinds.synthetic.editions import changes_since_copies
from campusgate.kinds.synthetic.evidence import SyntheticEvidence, samples_or_refusal


@gate(Form.SYNTHETIC)
def check(context: ReleaseContext) -> GateResult:
    """Attack the outgoing students, then search all of them for verbatim copies and for groups that they reveal."""
    if refusal := _judge_editions(context):
        return refusal
    samples = samples_or_refusal(context, NAME)
    if isinstance(samples, GateResult):
        return samples
    return memorisation(
        samples,
        context.limits,
        context.seed(NAME),
        outcomes=context.policy.outcomes,
        protected=context.withheld,
        analyses=context.spec.release.analyses,
        flags=[judge_selection(context)],
    )


def _judge_editions(context: ReleaseContext) -> GateResult | None:
    """A blocking result if the recipient holds a copy that differs from this one in a few students, or else None."""
    fingerprints = SyntheticEvidence.of(context.candidate).fingerprints
    if fingerprints is None:
        return None
    k = context.limits.k
    try:
        near = [prior.id for prior, changed in changes_since_copies(context, fingerprints) if 0 < changed < k]
    except FileNotFoundError:
        summary = "This copy cannot be compared with an earlier one, whose fingerprints are gone from the workspace."
        remedy = "Restore the files that `campusgate verify` names from a backup, or set `epsilon`."
        return GateResult(name=NAME, verdict="inconclusive", summary=summary, remedy=remedy)
    if not near:
        return None
    return GateResult(
        name=NAME,
        verdict="fail",
        summary=f"The recipient holds {near[-1]}, a copy of these data but for fewer than {k} students. Subtracting "
        "one copy's figures from the other's could hint at those students' values.",
        remedy=f"Wait until {k} students have joined, left or changed, or set `epsilon`.",
    )
