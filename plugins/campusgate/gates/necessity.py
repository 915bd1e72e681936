"""Does the recipient need a protected attribute that the spec asks to send openly?"""

from campusgate.gates.case import Case
from campusgate.gates.result import GateResult


def check(case: Case) -> GateResult | None:
    if not case.disclosed:
        return None
    summary = f"{' and '.join(case.disclosed)} would leave openly. Judge whether the purpose needs that."
    return GateResult(name="necessity", verdict="flag", summary=summary)
