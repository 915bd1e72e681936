"""Figures as text, for the reviewers and for the recipient."""

import math

from campusgate.gates.findings.figures import INTERVAL, Estimate, Figure

LARGEST_LOGARITHM = 50
POINT = 0.01


def value_of(figure: Figure, value: float) -> str:
    """A value in the figure's unit, to about one part in a hundred of its column's range."""
    if figure.unit == "share":
        return f"{min(max(value, 0), 1):.1%}"
    tenths = int(figure.matters < POINT)  # Two rates that differ by enough to matter must not read the same.
    if figure.unit == "rate":
        return f"{min(max(value, 0), 1):.{tenths}%}"
    if figure.unit == "points":
        points = round(100 * float(value), tenths)
        return f"{points:+g} point{'s' * (abs(points) != 1)}" if points else "0 points"
    # The least difference that matters is a twentieth of a standard deviation.
    decimals = min(max(-math.floor(math.log10(figure.matters or 1)), 0), 8)
    if figure.unit == "ratio":
        return f"{math.exp(min(value, LARGEST_LOGARITHM)):.{max(decimals, 2)}f}"
    return f"{round(value, decimals) + 0.0:{'+' * figure.is_contrast},.{decimals}f}"


def with_interval(figure: Figure, estimate: Estimate) -> str:
    """An estimate with its 95% interval."""
    ends = (value_of(figure, estimate.value + side * INTERVAL * estimate.error) for side in (-1, 1))
    return f"{value_of(figure, estimate.value)} ({' to '.join(end.split()[0] for end in ends)})"


def sentence(figure: Figure, *, with_real: bool) -> str:
    """What is wrong with a figure that does not hold."""
    subject = f"in {figure.analysis}, {figure.subject}" if figure.analysis else figure.subject
    subject = subject[0].upper() + subject[1:]
    real = value_of(figure, figure.real.value)
    if figure.released is None:
        return f"{subject} cannot be had from the file" + (f"; it is really {real}." if with_real else ".")
    released = value_of(figure, figure.released.value)
    if with_real:
        return f"{subject} is really {real}, and the file gives {released}."
    return f"{subject} is {released} in the file, which is not the real figure."
