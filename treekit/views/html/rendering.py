"""Jinja template rendering. A new kind of report extends base.html."""

from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("treekit.views.html"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    """Render `template` with `values`, which are HTML-escaped."""
    return _TEMPLATES.get_template(template).render(values)
