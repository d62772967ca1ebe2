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

    @property
    def has_content(self) -> bool:
        """A table of names alone, with every figure undefined, is none."""
        filled = [name for name in _filled_columns(self.rows) if name != "flagged"] if self.rows else []
        return bool(self.notices or self.charts or len(filled) > 1 or any(map(_is_defined, self.facts.values())))


def warnings_section(notices: Sequence[Notice]) -> list[Section]:
    return [Section("Warnings", notices=notices)] if notices else []


def _is_defined(value: object) -> bool:
    return value is not None and value != {} and not (isinstance(value, float) and not math.isfinite(value))


def _figure(value: object) -> str:
    if not _is_defined(value):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_figure(item)}" for key, item in value.items())
    return ", ".join(map(_figure, value)) if isinstance(value, list | tuple) else str(value)[:1500]


def _filled_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, bool]:
    """Each column that has a value, and whether it is numeric."""
    values = {name: [row[name] for row in rows if row[name] is not None] for name in rows[0]}
    return {name: isinstance(cells[0], int | float) for name, cells in values.items() if cells}


_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_environment.tests["known"] = _is_defined
_environment.filters |= {
    "figure": _figure,
    "filled_columns": _filled_columns,
    # As an image, a chart can run no script and its ids cannot clash with another's.
    "image": lambda chart: "data:image/svg+xml;base64," + base64.b64encode(chart.render("svg")).decode(),
}


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    return _environment.get_template("page.html").render(title=title, subtitle=subtitle, sections=sections)
