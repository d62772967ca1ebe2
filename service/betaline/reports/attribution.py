"""An attribution as a page: a span's profit by factor and by holding."""

from collections.abc import Mapping, Sequence
from typing import Any

from betaline.errors import Notice
from betaline.reports.book_charts import TABLE_ROWS, Rows, bar_chart, by_size
from betaline.reports.formats import counted, figure, share_cell
from betaline.reports.page import PageTable, Section, render_page, warnings_section
from betaline.reports.risk import recipe_section
from betaline.reports.words import rows_in_words


def attribution_report(figures: Mapping[str, Any], conventions: Mapping[str, object], notices: Sequence[Notice]) -> str:
    holdings = figures["holdings"]
    text = f"The loadings are from {conventions['window_start']} to {conventions['window_end']}."
    caption = "Losses are orange."
    sections = [
        *warnings_section(notices),
        by_factor_section("Profit by factor", text, figures["factors"]),
        by_holding_section("Profit by group", figures["groups"]),
        Section("The largest profits and losses", charts=bar_chart("Profit", caption, holdings, "asset", "profit")),
        by_holding_section("Profit by holding", holdings),
        recipe_section(conventions),
    ]
    subtitle = f"{counted(len(holdings), 'holding')}, {conventions['start']} to {conventions['end']}"
    return render_page("Where the profit came from", subtitle, [each for each in sections if each.has_content])


def by_factor_section(title: str, text: str, factors: Rows) -> Section:
    """`factors` ends with the rows of the risk-free rate and of the specific profit."""
    names = [*(row["factor"] for row in factors[:-2]), "(risk-free rate)", "(specific)"]
    rows = [
        {**row, "factor": name, "factor_return": share_cell(row["factor_return"])}
        for row, name in zip(factors, names, strict=True)
    ]
    total = sum(row["profit"] for row in factors)
    text = f"The book {'lost' if total < 0 else 'made'} {figure(float(abs(total)))}. {text}"
    return Section(title, text, tables=[PageTable(rows_in_words(rows))])


def by_holding_section(title: str, holdings: Rows, most: int = TABLE_ROWS) -> Section:
    text = "The largest gains and losses come first. Factor profit includes the risk-free rate; the rest is specific."
    return Section(
        title, text, tables=[PageTable(rows_in_words(by_size(holdings, "profit")[:most]), total=len(holdings))]
    )
