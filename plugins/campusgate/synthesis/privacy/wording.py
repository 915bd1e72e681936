"""A private release's guarantee and accounts, for a reviewer."""

from math import exp

from campusgate.reports.blocks import Table
from campusgate.synthesis.privacy.accounting import PrivacyPlan

PURPOSES = {
    "terms": "Which terms the calendar has",
    "values": "The values of attributes and grades, and the bands of numbers",
    "courses": "Which courses are named",
    "details": "The heaviest load, the pools of rare values, and which grades pass",
    "tails": "How far the tails of numbers reach",
    "size": "The number of students",
    "associations": "Which courses go together, and the types of student that training starts from",
}


def guarantee(epsilon: float) -> str:
    """One sentence that says what an epsilon promises a student."""
    surest = min(1 / (1 + exp(-epsilon)), 0.9999)
    belief = f"at most {surest:.1%} sure" if surest < 0.999 else "all but certain, so this epsilon promises little"
    return (
        f"With an epsilon of {epsilon:g}, someone who knew every other student's record, and gave even odds that "
        f"one more student's was used, could become {belief}."
    )


def shares_table(plan: PrivacyPlan) -> Table:
    """A table of the share of the budget that each step takes."""
    shares = {PURPOSES[step]: share for step, share in plan.shares.items()}
    shares["Training the model"] = 1 - sum(shares.values())
    return Table(
        title=f"What the epsilon of {plan.epsilon:g} pays for, with a delta of {plan.delta:g}",
        header=["Step", "Share"],
        rows=[[purpose, f"{share:.1%}"] for purpose, share in shares.items()],
    )
