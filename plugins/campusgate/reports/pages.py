"""Renders the templates."""

import base64
import re
from functools import cache
from typing import Any

import jinja2


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("campusgate.reports"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(image=_image, plain=_plain, count="{:,}".format, figure=figure)
    environment.filters.update(in_unit=in_unit, measure_name=measure_name)
    return environment


def figure(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:.3f}"


def in_unit(value: float | None, gate: str) -> str:
    """One of a gate's figures, in the unit that the gate's own sentences use."""
    if value is None:
        return figure(value)
    match gate:
        case "inference":
            return f"{(1 + value) / 2:.1%}"  # An advantage is stored, and an accuracy is read.
        case "quality" | "memorisation" | "utility":
            return f"{value:.1%}"
        case "fairness" | "necessity":
            return f"{100 * value:.1f} points"
    return figure(value)


def measure_name(measure: str, gate: str) -> str:
    """What a gate's figure is, once `in_unit` has converted it."""
    return "How often the best guess is right" if gate == "inference" else measure


def _image(svg: str) -> str:
    """As an image, an SVG can run nothing and load nothing."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _plain(text: object) -> str:
    """Text that Markdown shows as it is."""
    # Control characters could rewrite a terminal's screen, or turn the direction of the text round.
    visible = "".join(character for character in " ".join(str(text).split()) if _is_visible(character))
    return re.sub(r"([\\`*<>\[\]|#&]|(?<!\w)_|_(?!\w))", r"\\\1", visible)


def _is_visible(character: str) -> bool:
    joiners = "\u200c\u200d"  # which Persian and the Indic scripts spell with
    return character.isprintable() or character in joiners
