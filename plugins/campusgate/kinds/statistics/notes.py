"""What the recipient and the reviewers are told of a statistics release."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from campusgate.analyses import values
from campusgate.analyses.tables import STUDENTS, TOTAL, dimension
from campusgate.kinds.statistics.outputs import BOUND
from campusgate.kinds.statistics.plan import MODEL, Plan, PlannedModels, PlannedTable, Shown
from campusgate.kinds.statistics.sensitivity import Reason
from campusgate.reports.blocks import Block, Note, Table

MOST_ROWS_SHOWN = 2_000
RARE = "(a rare value)"
SCALES = {"linear": "the response's own units", "logistic": "log odds", "poisson": "the log of the count"}
MODEL_MEANINGS = {
    "term": "A number's name, or a category against its reference group. Empty where a model is hidden",
    "estimate": "The coefficient",
    "std_error": "Its standard error",
    "low": "The lower end of its 95% confidence interval",
    "high": "The upper end of its 95% confidence interval",
    "p": "The two-sided p-value against a coefficient of 0",
}
TOO_CLOSE = "its students or its predictors differ too little from those of another model, table or release"
REASONS = {
    Reason.FEW_STUDENTS: "It is about fewer than {k} students.",
    Reason.NEARLY_ALL: "Fewer than {k} students have one of the results, so it all but tells everyone's.",
    Reason.ALIKE: "All but one or two students have the same value.",
    Reason.DOMINATED: "Two students hold nearly all of the total.",
    Reason.COUNT_HIDDEN: "A rate or an average could give away the number of its students.",
    Reason.DIFFERENCE: "Taking it from a figure of another table or release would single out a few students.",
    Reason.SECONDARY: "It is harmless in itself, but with the totals it would give another figure away.",
}


def summary(plan: Plan, shown: Shown) -> str:
    """What would leave, in a sentence."""
    counts = [(len(plan.tables), "table"), (len(plan.models), "model")]
    what = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
    # The number of students is one of the figures, and may be hidden.
    return (
        f"{what} from the real data, with {np.count_nonzero(~shown.figures):,} figures hidden. No student's row leaves."
    )


def meanings(plan: Plan) -> dict[str, str]:
    """The meaning of every outgoing column."""
    found = MODEL_MEANINGS | {STUDENTS: "How many students, each counted once"}
    for models in plan.models:
        found |= {name: f"The students' {name}" for name in models.analysis.by}
    for table in plan.tables:
        analysis = table.layout.analysis
        found |= {name: f"The students' {name}, or “{TOTAL}” for all of them" for name in analysis.by}
        for name, statistic in analysis.statistics:
            what = "share, from 0 to 1, with a yes for" if statistic == "rate" else statistic + " of"
            found[f"{name}_{statistic}"] = f"The {what} {name}, among the students who have a value"
        for name in analysis.rate:
            found[f"{name}_rate{BOUND}"] = "Where the rate is too near 0 or 1 to be exact, the range that it lies in"
    return found


def notes(plan: Plan, shown: Shown) -> list[str]:
    """Paragraphs for the data sheet, the workbook and the report."""
    found = list(_about_tables(plan)) if plan.tables else []
    for models in plan.models:
        found += _about_models(plan, models, shown)
    if plan.held:
        found.append(
            "Some figures may be hidden because of releases that the recipient already has. Those that are shown are "
            "true of today's data."
        )
    return found


def _about_tables(plan: Plan) -> Iterator[str]:
    yield (
        "An empty figure is hidden to protect students, or is one for which nobody has a value. It is not 0, and it "
        "need not be small. A missing row means that there are no such students. Totals include the students in hidden "
        "cells, so take totals from the table, and do not add up what is shown. Rates near 0 or 1 are hidden more "
        "often than others, so the rates that are shown vary less than the true ones."
    )
    if plan.rounding:
        yield (
            f"Counts are rounded to the nearest {plan.rounding.base}, so 0 may stand for a few students, and cells "
            "need not add up to their totals. Rates and averages are worked out before rounding."
        )
    if plan.source.has_several_rows:
        yield (
            "A student counts once in each cell in which they have a row, with the mean of their rows there. So a "
            "total can be less than the sum of its cells."
        )
    if plan.cohort.hierarchies:
        yield f"The values of {' and '.join(plan.cohort.hierarchies)} include subtotals, each after its members."
    for name in dict.fromkeys(name for table in plan.tables for name in table.layout.analysis.measured):
        lacking = values.column_of(plan.cohort.rows, name).isna().groupby(plan.cohort.students).all()
        if lacking.sum() >= plan.k:
            share = f"About {lacking.mean():.0%}" if lacking.mean() >= 0.01 else "Under 1%"
            yield f"{share} of the students have no value of {name}. They are left out of its figures."


def _about_models(plan: Plan, planned: PlannedModels, shown: Shown) -> Iterator[str]:
    analysis = planned.analysis
    text = f"{analysis.name} is a {analysis.family} model, `{analysis.model}`, of the students who have every variable."
    clustered = " Its standard errors are clustered by student." if plan.source.has_several_rows else ""
    yield f"{text} Its coefficients are in {SCALES[analysis.family]}.{clustered}"
    for model, place in zip(planned.models, planned.figures, strict=True):
        if model.fit and shown.figures[place]:
            name = ", ".join([analysis.name, *model.group])
            if references := model.fit.coding.references:
                listed = "; ".join(f"{variable}: {label}" for variable, label in references.items())
                yield f"The reference groups of {name} are {listed}."
            if model.fit.aliased:
                yield f"{name} leaves out {len(model.fit.aliased)} of its terms, which follow from the others."


def details(plan: Plan, tables: dict[str, pd.DataFrame], reasons: np.ndarray) -> list[Block]:
    """The very tables that would leave, with the reason in place of each hidden figure."""
    blocks: list[Block] = []
    given = set(reasons[plan.figures["header"] != MODEL])
    if legend := [[f"hidden: {reason}", text.format(k=plan.k)] for reason, text in REASONS.items() if reason in given]:
        blocks.append(Note(text="The reasons below are for reviewers. The recipient sees only an empty cell."))
        blocks.append(Table(title="Why a figure is hidden", header=["Mark", "Meaning"], rows=legend))
    for planned in plan.tables:
        blocks += _table_blocks(plan, planned, tables[planned.layout.analysis.name], reasons)
    for models in plan.models:
        table = tables[models.analysis.name].dropna(subset="term")
        rows = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in table.to_numpy()]
        blocks.append(Table(title=models.analysis.name, header=list(table), rows=rows))
        for model, place in zip(models.models, models.figures, strict=True):
            if reasons[place] and model.group:
                group = [
                    _unless_rare(plan, name, label) for name, label in zip(models.analysis.by, model.group, strict=True)
                ]
                blocks.append(Note(text=f"The model for {', '.join(group)} is hidden: {model.fault or TOO_CLOSE}."))
    return blocks


def _table_blocks(plan: Plan, planned: PlannedTable, table: pd.DataFrame, reasons: np.ndarray) -> list[Block]:
    analysis = planned.layout.analysis
    text = pd.DataFrame(index=table.index[:MOST_ROWS_SHOWN])
    for name, levels in zip(analysis.by, planned.layout.levels, strict=True):
        text[name] = table[name].mask(table[name].isin(_rare_labels(plan, levels)), RARE)
    styles = {own.header: "{:.1%}" if own.statistic == "rate" else "{:,.2f}" for own in planned.layout.measured}
    tally = []
    for header, places in planned.figures.items():
        why = pd.Series(reasons[places], dtype="str")[table.index]
        style = styles.get(header, "{:,.0f}")
        figures = table[header].astype(float).map(style.format).where(table[header].notna(), "")
        figures = figures.mask(why != "", "hidden: " + why)
        text[header] = table[header + BOUND].fillna(figures) if header + BOUND in table else figures
        tally.append(f"{table[header].count():,} of `{header}`")
    note = f"The {len(table):,} rows of `{analysis.name}` show these numbers of figures: {', '.join(tally)}."
    if len(table) > MOST_ROWS_SHOWN:
        note += f" The first {MOST_ROWS_SHOWN:,} rows are below."
    if (text[analysis.by] == RARE).any(axis=None):
        note += f" “{RARE}” is a label that fewer than {plan.k} students have. The file spells it out."
    return [Note(text=note), Table(title=analysis.name, header=list(text), rows=text.to_numpy().tolist())]


def _rare_labels(plan: Plan, columns: list[str]) -> list[str]:
    sizes = pd.concat([plan.cohort.students.groupby(plan.cohort.labels[column]).nunique() for column in columns])
    return list(sizes.index[sizes < plan.k])


def _unless_rare(plan: Plan, name: str, label: str) -> str:
    return label if plan.cohort.students[dimension(plan.cohort.rows, name) == label].nunique() >= plan.k else RARE
