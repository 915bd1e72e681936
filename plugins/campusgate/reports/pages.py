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
    return environment


def figure(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:.3f}"


def _image(svg: str) -> str:
    """As an image, an SVG can run nothing and load nothing."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _plain(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*<>\[\]|#&]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(text).split()))
