"""One module for each gate, named as the gate is, with one function:

check(case: Case) -> GateResult | None    None where the release has nothing for it to judge
"""
