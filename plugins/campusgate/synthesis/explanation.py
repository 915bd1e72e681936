"""A variable's parents as a picture, and outcomes under a what-if beside those as fitted."""

from typing import Any

import numpy as np
import pandas as pd

from campusgate.reports.blocks import Chart
from campusgate.reports.charts import COLOURS, bars, chart
from campusgate.synthesis.evaluation.outcomes import NOT_A_SHARE, course_outcomes, outcomes
from campusgate.synthesis.scenario import AS_FITTED, Scenario, grade_in
from campusgate.synthesis.synthesiser import Synthesiser

CAUTION = (
    "These are the model's associations, not causal effects. Students who differ in one way differ in others that no "
    "export shows, so a real change of policy may turn out otherwise."
)
MOST_PARENTS = 12
UNITS = {
    "logistic": "how far it typically moves the log odds",
    "tables": "what it tells beyond the other parents, in bits",
}


def parents_chart(variable: str, strengths: pd.Series, model: str) -> Chart:
    """A diagram of a variable's strongest parents. `model` decides the unit that the caption gives."""
    shown = strengths.head(MOST_PARENTS)
    middle = (len(shown) - 1) / 2

    def draw(axes: Any) -> None:
        box = {"boxstyle": "round,pad=0.35", "facecolor": "#eef3f8", "edgecolor": "#9fb3c8"}
        for row, (parent, strength) in enumerate(shown.items()):
            width = 0.4 + 6 * strength / max(shown.max(), 1e-9)
            arrow = {"width": width, "headwidth": width + 5, "headlength": 8, "color": COLOURS[0], "linewidth": 0}
            axes.annotate("", (0.73, middle + 0.15 * (row - middle)), (0.47, row), arrowprops=arrow)
            axes.text(0.4, row, str(parent)[:46], ha="right", va="center", bbox=box)
            axes.text(0.42, row, f"{strength:.2f}", va="center", fontsize=9)
        axes.text(0.75, middle, variable[:30], va="center", weight="bold", bbox=box | {"facecolor": "#dff2e9"})
        axes.set(xlim=(0, 1), ylim=(max(len(shown), 1) - 0.4, -0.7))
        axes.axis("off")

    caption = f"A thicker arrow is a stronger parent; the number is {UNITS[model]}."
    return chart(f"The parents of {variable}", caption, draw, height=0.8 + 0.36 * len(shown))


def what_if(synthesiser: Synthesiser, scenario: Scenario, students: int, seed: int = 0) -> pd.DataFrame:
    """A row for each outcome: `as fitted`, `what if`, their `change`, and its 95% interval from `low` to `high`."""
    schema = synthesiser.schema_
    scenario.check(schema)
    named = {word for pair in [*scenario.fix.items(), *scenario.odds, *scenario.prerequisites] for word in pair}
    courses = [name for name in schema.course_names if name in named or grade_in(name) in named]
    sides = []
    # The interval takes the two samples to be independent.
    for changes, random in zip((AS_FITTED, scenario), np.random.default_rng(seed).spawn(2), strict=True):
        pathways = synthesiser.model_.sample(students, random, changes)
        found = outcomes(pathways)
        for course in courses:
            found |= course_outcomes(pathways, course)
        sides.append(pd.DataFrame(found.values(), index=list(found)))
    old, new = sides
    change = new["value"] - old["value"]
    margin = 1.96 * np.hypot(old["standard_error"], new["standard_error"])
    interval = {"low": change - margin, "high": change + margin}
    return pd.DataFrame({"as fitted": old["value"], "what if": new["value"], "change": change, **interval})


def changes_chart(found: pd.DataFrame, students: int) -> Chart:
    """A chart of the changes in shares that `what_if` found, with their intervals."""
    points = 100 * found.drop(index=NOT_A_SHARE, errors="ignore")
    caption = (
        f"With 95% intervals for the luck of drawing {students:,} synthetic students on each side. A change whose line "
        "crosses 0 may be chance. The intervals leave out how sure the model itself is."
    )
    changes = {"change": points["change"].tolist()}
    margins = {"change": (points["high"] - points["change"]).tolist()}
    return bars("What would change", caption, list(points.index), changes, "Percentage points", margins=margins)
