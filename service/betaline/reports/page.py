"""A report: sections of notes, figures, tables and charts, as one HTML page that fetches nothing."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from betaline.errors import Notice
from betaline.reports.canvas import Chart
from betaline.reports.formats import Written, figure, is_defined
from betaline.reports.prose import with_code
from betaline.reports.words import heading, prose

Rows = Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class PageTable:
    """`rows` are keyed by their headings. They are the first of `total`, and those at `marked` stand out.

    With `is_prose` its cells are our own sentences. Otherwise a backtick belongs to a name, and is shown.
    """

    rows: Rows
    caption: str = ""
    total: int = 0
    marked: Collection[int] = ()
    is_prose: bool = False

    @classmethod
    def first(cls, most: int, rows: Rows, caption: str = "") -> "PageTable":
        return cls(rows[:most], caption, len(rows))

    @property
    def note(self) -> str:
        is_cut = self.total > len(self.rows)
        cut = f"The first {len(self.rows):,} of {self.total:,} rows are shown." if is_cut else ""
        return f"{self.caption} {cut}".strip()

    @property
    def columns(self) -> dict[str, bool]:
        """Each column that has a value, and whether it is numeric."""
        names = self.rows[0] if self.rows else ()
        values = {name: [row[name] for row in self.rows if row[name] is not None] for name in names}
        return {name: isinstance(cells[0], int | float | Written) for name, cells in values.items() if cells}

    @property
    def has_content(self) -> bool:
        """A table of names alone, with every figure undefined, has none."""
        return sum(not isinstance(self.rows[0][name], bool) for name in self.columns) > 1


@dataclass(frozen=True)
class Section:
    """`facts` are keyed by their headings. Of the `choices`, the first is shown until the reader opens another."""

    title: str
    text: str = ""
    notices: Sequence[Notice] = ()
    facts: Mapping[str, object] = field(default_factory=dict)
    tables: Sequence[PageTable] = ()
    charts: Sequence[Chart] = ()
    choices: Mapping[str, Chart] = field(default_factory=dict)

    @property
    def has_content(self) -> bool:
        has_figures = any(table.has_content for table in self.tables) or any(map(is_defined, self.facts.values()))
        return bool(self.notices or self.charts or self.choices or has_figures)


def warnings_section(notices: Sequence[Notice]) -> list[Section]:
    return [Section("Warnings", notices=notices)] if notices else []


def conventions_section(stated: Mapping[str, str]) -> Section:
    return _by_figure("Conventions", "How it is defined", stated)


def unavailable_section(reasons: Mapping[str, str]) -> Section:
    return _by_figure("Not available", "Why", reasons)


def _by_figure(title: str, column: str, sentences: Mapping[str, str]) -> Section:
    rows = [{"Figure": heading(keys), column: prose(sentence)} for keys, sentence in sentences.items()]
    return Section(title, tables=[PageTable(rows, is_prose=True)])


_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_environment.tests["known"] = is_defined
_environment.filters |= {
    "figure": figure,
    "heading": heading,
    "with_code": with_code,
    # As an image, a chart can run no script and its ids cannot clash with another's.
    "image": lambda drawing: "data:image/svg+xml;base64," + base64.b64encode(drawing.content).decode(),
}


def render_page(title: str, subtitle: str, sections: Sequence[Section], rows: str = "") -> str:
    """`rows` names the rows that the page is about, as in "the dataset loans"."""
    return _environment.get_template("page.html").render(title=title, subtitle=subtitle, sections=sections, rows=rows)
