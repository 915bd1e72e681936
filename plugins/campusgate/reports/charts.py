"""Charts in one style, as blocks."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from campusgate.reports.blocks import Chart

# Okabe and Ito's palette, which survives colour blindness.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666"]
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.family": "sans-serif",
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "campusgate",
    "text.parse_math": False,
}


def chart(title: str, caption: str, draw: Callable[..., object], height: float = 3.2, panels: int = 1) -> Chart:
    """`draw` is called with one matplotlib axes for each panel."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8, height), layout="constrained")
        draw(*figure.subplots(1, panels, squeeze=False)[0])
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Chart(title=title, caption=caption, svg=svg.getvalue())


def bars(
    title: str,
    caption: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[float]],
    axis: str,
    limit: float | None = None,
    margins: Mapping[str, Sequence[float]] | None = None,
) -> Chart:
    """Horizontal bars, one group for each label. `margins` gives, by series, half of each bar's interval."""

    decimals = 1 if any(abs(value) > 2 for values in series.values() for value in values) else 2

    def draw(axes: Any) -> None:
        thickness = 0.8 / len(series)
        for at, (name, values) in enumerate(series.items()):
            offsets = [row - 0.4 + thickness * (at + 0.5) for row in range(len(labels))]
            intervals = {"xerr": margins[name], "error_kw": {"linewidth": 0.8}} if margins else {}
            drawn = axes.barh(offsets, values, thickness, label=name if len(series) > 1 else None, **intervals)
            axes.bar_label(drawn, fmt=lambda value: f"{round(value, decimals):zg}", padding=3, fontsize=8)
        if limit is not None:
            axes.axvline(limit, color="#b3261e", linestyle="--", label="limit")
        axes.set_yticks(range(len(labels)), [label[:48] for label in labels])
        axes.margins(x=0.1)  # Room for the labels.
        axes.set(xlabel=axis, ylim=(len(labels) - 0.5, -0.5))
        if len(series) > 1 or limit is not None:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return chart(title, caption, draw, height=0.9 + len(labels) * (0.14 + 0.11 * len(series)))
