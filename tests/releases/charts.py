"""Reads a report's charts from their SVG, as someone with a ruler would."""

from xml.etree import ElementTree

import numpy as np

SVG = "{http://www.w3.org/2000/svg}"


def panels(blocks, title):
    """Each panel of each chart among `blocks` whose title begins so."""
    drawn = [ElementTree.fromstring(one.svg) for one in blocks if one.kind == "chart" and one.title.startswith(title)]
    return [Panel(axes) for svg in drawn for axes in _groups(svg.iter(), "axes_")]


class Panel:
    def __init__(self, axes):
        self.axes = axes

    def texts(self):
        """The words that stand in the panel itself: its title, or the figure at the end of each bar."""
        return [_text(group) for group in _groups(self.axes, "text_")]

    def legend(self):
        return [_text(group) for legend in _groups(self.axes, "legend_") for group in _groups(legend, "text_")]

    def bars(self):
        """By label, each series' figure."""
        labels = [_text(tick) for tick in _groups(self.axes.iter(), "ytick_")]
        figures = np.array(self.texts(), dtype=float).reshape(-1, len(labels))
        return {label: list(column) for label, column in zip(labels, figures.T, strict=True)}

    def points(self, kind):
        """The (x, y) of each marker, in the axes' units, for each line or scatter: `line2d_` or `PathCollection_`."""
        marked = [list(group.iter(f"{SVG}use")) for group in _groups(self.axes, kind)]
        return [[(self._read(use, "x"), self._read(use, "y")) for use in uses] for uses in marked]

    def _read(self, marker, axis):
        ticks = _groups(self.axes.iter(), f"{axis}tick_")
        places = [float(next(tick.iter(f"{SVG}use")).get(axis)) for tick in ticks]
        scale = np.polyfit(places, [float(_text(tick)) for tick in ticks], 1)
        return float(np.polyval(scale, float(marker.get(axis))))


def _groups(elements, prefix):
    return [element for element in elements if element.get("id", "").startswith(prefix)]


def _text(group):
    return next(group.iter(f"{SVG}text")).text
