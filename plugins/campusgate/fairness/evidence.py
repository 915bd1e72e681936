"""An audit and a comparison of models, as the tables and charts of a report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from campusgate.fairness.audit import BINS, CRITERIA, FairnessAudit, FairnessFinding, Gap, GroupRates, severity
from campusgate.fairness.comparison import ModelComparison
from campusgate.fairness.wording import points, rate_name, recommendation, span
from campusgate.reports.blocks import Block, Chart, Note, Table
from campusgate.reports.charts import COLOURS, bars, chart

MOST_ROWS = 60
MOST_BARS = 30
MOST_COEFFICIENTS = 20
PANELS = 3
NOTICEABLE = 0.01


def audit_blocks(
    audit: FairnessAudit, model: str, outcome: str, uncensored: FairnessAudit | None = None
) -> list[Block]:
    """A report's section on one model's audit, beside that of the `uncensored` features if there is one."""
    if not audit.gaps:
        return []
    guide = Note(
        text=f"“Yes” means {outcome}. Independence asks whether groups are predicted yes equally often; it is shown "
        "but not judged, since true rates may differ. Separation asks whether the model errs equally: the false "
        "positive rate is how often a true no is called yes, and the true positive rate how often a true yes is. "
        f"Sufficiency, or calibration, asks whether a score means the same in each group, in {BINS} bands from the "
        "lowest scores to the highest, by the share who are truly yes. A proven gap is more than chance and may be "
        "past the tolerance; a wide one is proven to be past it."
    )
    charts = [*_rates(audit, outcome), *_calibration(audit, outcome)]
    return [guide, grid({model: audit}), *charts, *gap_tables(audit, uncensored)]


def gap_tables(audit: FairnessAudit, uncensored: FairnessAudit | None = None) -> list[Block]:
    """Tables of the audit's gaps, with those of single attributes apart from those of intersections."""
    single = [gap for gap in audit.gaps if not gap.intersection]
    crossed = [gap for gap in audit.gaps if gap.intersection]
    title = "Gaps, in percentage points: each group less its reference"
    blocks: list[Block] = [_gaps(title, single, uncensored)] if single else []
    if proven := [gap for gap in crossed if gap.proven]:
        blocks.append(_gaps("Proven gaps where two attributes meet", proven, uncensored))
    if crossed:
        unsure = sum(gap.finding == FairnessFinding.TOO_FEW for gap in crossed)
        text = (
            f"Where two attributes meet, a gap is proven in {len(proven)} of {len(crossed)} comparisons, and "
            f"the students are too few to tell in {unsure}. Only proven gaps there count against the verdict."
        )
        blocks.append(Note(text=text))
    return blocks


def comparison_blocks(
    comparison: ModelComparison, outcome: str, meanings: Mapping[str, str] | None = None
) -> list[Block]:
    """A report's section that compares the models. `meanings` explains any features that the user did not name."""
    unseen = "courses and students" if comparison.courses > 1 else "students (there is only one course)"
    accuracy = Table(
        title=f"Five models of {outcome}, tested on {unseen} that they were not trained on",
        header=["Model", "Accuracy", "AUC"],
        rows=[
            *([name, f"{value:.1%}", f"{comparison.auc[name]:.3f}"] for name, value in comparison.accuracy.items()),
            ["Always the commoner outcome", f"{comparison.baseline:.1%}", "0.500"],
        ],
    )
    largest = list(comparison.coefficients.items())[:MOST_COEFFICIENTS]
    explained = {name: f"{name}: {meaning}" for name, meaning in (meanings or {}).items()}
    coefficients = Table(
        title="The largest coefficients of the logistic regression, for one standard deviation (of logged numbers)",
        header=["Feature", "Coefficient", "Multiplies the odds by"],
        rows=[[explained.get(name, name), f"{weight:+.3f}", f"{np.exp(weight):.2f}"] for name, weight in largest],
    )
    return [Note(text=recommendation(comparison)), accuracy, grid(comparison.audits), coefficients]


def grid(audits: Mapping[str, FairnessAudit]) -> Table:
    """Kung and Yu's second table, which also says where a test's silence means little."""
    rows = [
        [model, attribute, *(_cell(audit, attribute, criterion) for criterion in CRITERIA)]
        for model, audit in audits.items()
        for attribute in audit.groups
    ]
    header = ["Model", "Attribute", *(criterion.capitalize() for criterion in CRITERIA)]
    return Table(title="Where the groups are proven to differ (■)", header=header, rows=rows)


def _cell(audit: FairnessAudit, attribute: str, criterion: str) -> str:
    gaps = [gap for gap in audit.gaps if (gap.attribute, gap.criterion) == (attribute, criterion)]
    if not gaps:
        return "only one group"
    small = all(gap.finding == FairnessFinding.WITHIN_TOLERANCE for gap in gaps)
    if any(gap.rejected for gap in gaps):
        return "■ differ, within tolerance" if small else "■ differ"
    return "within tolerance" if small else "too few to tell"


def _gaps(title: str, gaps: list[Gap], uncensored: FairnessAudit | None) -> Table:
    if len(gaps) > MOST_ROWS:
        title = f"{title} (the worst {MOST_ROWS} of {len(gaps)})"
        gaps = sorted(gaps, key=severity)[::-1][:MOST_ROWS]
    before = {_place(gap): gap.difference for gap in uncensored.gaps} if uncensored else {}
    rows = [
        [
            f"{gap.attribute}: {gap.group} against {gap.reference}",
            rate_name(gap),
            points(gap.difference),
            "–" if gap.p is None else span(gap.low, gap.high),
            f"proven {gap.finding}" if gap.proven else gap.finding,
            *([_change(before.get(_place(gap)), gap.difference)] if uncensored else []),
        ]
        for gap in gaps
    ]
    header = ["Groups", "Rate", "Gap", "95% interval", "Finding", *(["Censoring"] if uncensored else [])]
    return Table(title=title, header=header, rows=rows)


def _place(gap: Gap) -> tuple[object, ...]:
    return gap.attribute, gap.group, gap.measure, gap.bin


def _change(before: float | None, after: float | None) -> str:
    if before is None or after is None:
        return "–"
    growth = abs(after) - abs(before)
    verb = "steady" if abs(growth) < NOTICEABLE else "widened" if growth > 0 else "narrowed"
    return f"{verb} from {points(before)}"


def _rates(audit: FairnessAudit, outcome: str) -> list[Chart]:
    # A true rate gives away how many students had the rarer outcome, so that must be k too.
    shown = [
        (f"{attribute}: {group.name}", group)
        for attribute, groups in audit.groups.items()
        for group in groups[: max(MOST_BARS // len(audit.groups), 2)]
        if min(group.false_positive.students, group.true_positive.students) >= audit.k
    ]
    if not shown:
        return []
    series = {
        "true": [round(100 * group.actual.value) for _, group in shown],
        "predicted": [round(100 * group.predicted.value) for _, group in shown],
    }
    caption = "Where the predicted bars differ more between groups than the true ones, the model widens a real gap."
    return [bars("True and predicted rates", caption, [name for name, _ in shown], series, f"{outcome[:60]} (%)")]


def _calibration(audit: FairnessAudit, outcome: str) -> list[Chart]:
    compared = [(name, groups) for name, groups in audit.groups.items() if len(groups) > 1]
    caption = (
        "Curves that lie together mean that a score says the same about each group. Vertical lines are 95% intervals. "
        f"Points of fewer than {audit.k} students are left out."
    )

    def figure(part: list[tuple[str, list[GroupRates]]]) -> Chart:
        def draw(*panels: Any) -> None:
            for axes, (name, groups) in zip(panels, part, strict=True):
                _curves(axes, name, groups[: len(COLOURS)], audit)
            panels[0].set_ylabel(f"Truly {outcome[:30]} (%)")

        return chart("Calibration", caption, draw, panels=len(part))

    return [figure(compared[at : at + PANELS]) for at in range(0, len(compared), PANELS)]


def _curves(axes: Any, attribute: str, groups: list[GroupRates], audit: FairnessAudit) -> None:
    lines = []
    labels = []
    for at, group in enumerate(groups):
        if shown := {place: rate for place, rate in group.by_bin.items() if rate.students >= audit.k}:
            places = np.array(list(shown)) + 0.05 * (at - (len(groups) - 1) / 2)
            lines += axes.plot(places, [round(100 * rate.value) for rate in shown.values()], marker="o", markersize=3)
            ends = np.round([100 * np.array(rate.interval(0.05)) for rate in shown.values()])
            axes.vlines(places, *ends.T, color=lines[-1].get_color(), linewidth=1)
            labels.append(group.name[:24])
    axes.set(title=attribute[:30], xlabel="Score band, lowest to highest", ylim=(0, 100))
    axes.set(xticks=range(1, BINS + 1), yticks=(0, 50, 100))
    if lines:
        axes.legend(lines, labels, fontsize=8, loc="upper left")
