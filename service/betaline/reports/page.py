"""A report: sections of notes, figures, tables and charts, as one HTML page that fetches nothing."""

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from betaline.errors import Notice
from betaline.reports.canvas import Chart


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    notices: Sequence[Notice] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    rows: Sequence[Mapping[str, Any]] = ()
    charts: Sequence[Chart] = ()


def _figure(value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_figure(item)}" for key, item in value.items())
    return ", ".join(map(_figure, value)) if isinstance(value, list | tuple) else str(value)


def _filled_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, bool]:
    """Each column that has a value, and whether it is numeric."""
    values = {name: [row[name] for row in rows if row[name] is not None] for name in rows[0]}
    return {name: isinstance(cells[0], int | float) for name, cells in values.items() if cells}


_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_environment.filters |= {
    "figure": _figure,
    "filled_columns": _filled_columns,
    # As an image, a chart can run no script and its ids cannot clash with another's.
    "image": lambda chart: "data:image/svg+xml;base64," + base64.b64encode(chart.render("svg")).decode(),
}


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    return _environment.get_template("page.html").render(title=title, subtitle=subtitle, sections=sections)
