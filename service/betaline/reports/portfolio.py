"""A portfolio's risk as a page: the totals, where the risk comes from, and the losses of the window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from betaline.engine.risk.panel import Panel
from betaline.engine.risk.portfolio import PortfolioRisk
from betaline.errors import Notice
from betaline.reports import charts
from betaline.reports.canvas import BLUE, GREY, ORANGE, RED, Chart, Plot
from betaline.reports.formats import Written, counted, level, share_cell
from betaline.reports.page import (
    Section,
    Table,
    render_page,
    warnings_section,
)
from betaline.reports.risk import recipe_section
from betaline.reports.words import heading, in_words, rows_in_words

Rows = Sequence[Mapping[str, Any]]

_TABLE_ROWS = 500
_BARS = 20
_WORST_PERIODS = 5
_PERIODS = {"daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter", "yearly": "year"}


@dataclass(frozen=True)
class PortfolioView:
    """The rows are those of the answer. With `is_active`, their values are net of a benchmark."""

    risk: PortfolioRisk
    panel: Panel
    holdings: Rows
    exposures: Rows
    scenarios: Rows
    is_active: bool

    @property
    def period(self) -> str:
        return _PERIODS.get(self.panel.frequency, "period") if self.panel.dated else "period"

    @property
    def measure(self) -> str:
        return "tracking error" if self.is_active else "volatility"

    def share(self, contribution: float | None) -> Written | None:
        volatility = self.risk.decomposition.volatility
        return None if contribution is None or not volatility else share_cell(contribution / volatility)

    def with_shares(self, rows: Rows) -> list[dict[str, object]]:
        return rows_in_words({**row, "share_of_risk": self.share(row["contribution"])} for row in rows)


@np.errstate(all="ignore")
def portfolio_report(view: PortfolioView, conventions: Mapping[str, object], notices: Sequence[Notice]) -> str:
    sections = [*warnings_section(notices), _totals(view), _exposures(view), *_scenarios(view), _history(view)]
    sections += _holdings(view)
    sections.append(recipe_section(conventions))
    title = "Risk against the benchmark" if view.is_active else "Portfolio risk"
    panel = view.panel
    subtitle = f"{counted(len(view.holdings), 'holding')}, {len(panel.days):,} returns, "
    subtitle += f"{panel.date(0)} to {panel.date(-1)}"
    return render_page(title, subtitle, sections)


def _totals(view: PortfolioView) -> Section:
    risk = view.risk
    parts = risk.decomposition
    facts = {
        view.measure: parts.volatility,
        "from the factors": parts.factor_volatility,
        "specific to holdings": parts.specific_volatility,
    }
    rows = [
        {
            "Method": name,
            f"Value at risk, {level(risk.level)}": tail.value_at_risk,
            f"Expected shortfall, {level(risk.level)}": tail.expected_shortfall,
        }
        for name, tail in (("Normal", risk.normal), ("Historical", risk.historical))
    ]
    text = f"Figures are for one {view.period}, in the units of the holdings' values. The squares of the two parts add "
    return Section("Risk", text + f"up to that of the {view.measure}.", facts=in_words(facts), tables=[Table(rows)])


def _exposures(view: PortfolioView) -> Section:
    parts = view.risk.decomposition
    rows = list(view.exposures)
    if parts.volatility:
        specific = parts.specific_volatility**2 / parts.volatility
        rows.append({"factor": "(specific)", "exposure": None, "contribution": specific})
    text = "An exposure is the profit if the factor returns 100%. Holding the negative of it hedges the factor."
    return Section("Factors", text, tables=[Table(view.with_shares(rows))])


def _scenarios(view: PortfolioView) -> Iterator[Section]:
    if view.scenarios:
        worst_first = sorted(view.scenarios, key=lambda row: row["profit"] or 0)
        text = "The exposures times each scenario's returns, worst first. Specific moves are not included."
        yield Section("Scenarios", text, tables=[Table.first(_TABLE_ROWS, rows_in_words(worst_first))])


def _history(view: PortfolioView) -> Section:
    risk = view.risk
    text = f"What today's values would have made in {len(risk.losses)} of the window's {len(risk.covered)} returns"
    text += "." if risk.covered.all() else ": those that every holding has."
    if not len(risk.losses):
        return Section("History", text)
    places = np.flatnonzero(risk.covered)
    worst = np.argsort(-risk.losses, kind="stable")[:_WORST_PERIODS]
    rows = [{heading(view.period): str(view.panel.date(places[at])), "Profit": -risk.losses[at]} for at in worst]
    drawn = [
        Chart("Profit over time", "Red: from the historical value at risk on.", partial(_profits, view)),
        Chart("Distribution of profit", "With the model's normal density.", partial(_distribution, view.risk)),
    ]
    return Section("History", text, tables=[Table(rows, f"The worst {counted(len(rows), view.period)}.")], charts=drawn)


def _holdings(view: PortfolioView) -> Iterator[Section]:
    """The chart comes first, as the table may be long."""
    ranked = sorted(view.holdings, key=lambda row: -abs(row["contribution"] or 0))
    text = f"Contributions add up to the {view.measure}, and a negative one is a hedge. The largest come first."
    text += " Values are net of the benchmark's." if view.is_active else ""
    largest = sorted((row for row in ranked[:_BARS] if row["contribution"]), key=lambda row: -row["contribution"])
    if len(largest) > 1:
        size = charts.intervals_size(len(largest))
        cut = charts.cut_note(len(largest), sum(bool(row["contribution"]) for row in ranked), "largest")
        caption = f"To the {view.measure}. Hedges are orange."
        chart = Chart("Contributions", caption, partial(_bars, largest), size, cut)
        yield Section("The largest contributions", charts=[chart])
    yield Section("Holdings", text, tables=[Table(view.with_shares(ranked[:_TABLE_ROWS]), total=len(ranked))])


def _bars(holdings: Rows, axes: Plot) -> None:
    sizes = [row["contribution"] for row in holdings]
    axes.barh(range(len(sizes)), sizes, color=[BLUE if size > 0 else ORANGE for size in sizes], height=0.7)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.locator_params(axis="x", nbins=8 if axes.is_wide else 4)
    charts.name_rows(axes, [row["asset"] for row in holdings])


def _profits(view: PortfolioView, axes: Plot) -> None:
    risk = view.risk
    shown = axes.sample(f"{view.period}s", 600, risk.losses)
    dates = view.panel.dates[risk.covered][shown]
    losses = risk.losses[shown]
    beyond = losses >= risk.historical.value_at_risk
    axes.vlines(dates, 0, -losses, color=np.where(beyond, RED, BLUE).tolist(), linewidth=0.9)
    axes.axhline(-risk.historical.value_at_risk, color=RED, linewidth=0.8, linestyle="--")
    axes.set_ylabel("profit")
    if view.panel.dated:
        charts.date_axis(axes)


def _distribution(risk: PortfolioRisk, axes: Plot) -> None:
    profits = -risk.losses
    edges = np.histogram_bin_edges(profits, int(np.clip(2 * np.sqrt(len(profits)), 5, 60)))
    axes.stairs(np.histogram(profits, edges)[0], edges, fill=True, color=BLUE, alpha=0.55)
    if volatility := risk.decomposition.volatility:
        along = np.linspace(min(edges[0], -3 * volatility), max(edges[-1], 3 * volatility), 200)
        density = np.exp(-np.square(along / volatility) / 2) / (volatility * np.sqrt(2 * np.pi))
        axes.plot(along, density * len(profits) * (edges[1] - edges[0]), color=ORANGE, linewidth=1.3)
    axes.axvline(-risk.normal.value_at_risk, color=ORANGE, linestyle="--", linewidth=1, label="normal value at risk")
    axes.axvline(-risk.historical.value_at_risk, color=RED, linestyle="--", linewidth=1, label="historical")
    axes.locator_params(axis="x", nbins=5)
    charts.name_axes(axes, "profit", "count")
    charts.legend_below(axes)
