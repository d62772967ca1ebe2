"""A portfolio's risk as a page: the totals, where the risk comes from, and the losses of the window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from betaline.engine.risk.panel import Panel
from betaline.engine.risk.portfolio import PortfolioRisk
from betaline.errors import Notice
from betaline.reports import charts
from betaline.reports.canvas import BLUE, GREY, ORANGE, RED, Chart, label, thin
from betaline.reports.page import Section, render_page, warnings_section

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

    def share(self, contribution: float | None) -> float | None:
        volatility = self.risk.decomposition.volatility
        return None if contribution is None or not volatility else round(100 * contribution / volatility, 1)


@np.errstate(all="ignore")
def portfolio_report(view: PortfolioView, conventions: Mapping[str, object], notices: Sequence[Notice]) -> str:
    sections = [*warnings_section(notices), _totals(view), _exposures(view), *_scenarios(view), _history(view)]
    sections += _holdings(view)
    sections.append(Section("Conventions", facts={name: value for name, value in conventions.items() if value != []}))
    title = "Risk against the benchmark" if view.is_active else "Portfolio risk"
    panel = view.panel
    subtitle = f"{len(view.holdings)} holding(s), {len(panel.days)} returns, {panel.date(0)} to {panel.date(-1)}"
    return render_page(title, subtitle, sections)


def _totals(view: PortfolioView) -> Section:
    risk = view.risk
    parts = risk.decomposition
    facts = {
        view.measure: parts.volatility,
        "from the factors": parts.factor_volatility,
        "specific to holdings": parts.specific_volatility,
    }
    level = f"{100 * risk.level:g}%"
    rows = [
        {
            "method": name,
            f"value at risk, {level}": tail.value_at_risk,
            f"expected shortfall, {level}": tail.expected_shortfall,
        }
        for name, tail in (("Normal", risk.normal), ("Historical", risk.historical))
    ]
    text = f"Figures are for one {view.period}, in the units of the holdings' values. The squares of the two parts add "
    return Section("Risk", text + f"up to that of the {view.measure}.", facts=facts, rows=rows)


def _exposures(view: PortfolioView) -> Section:
    parts = view.risk.decomposition
    rows = list(view.exposures)
    if parts.volatility:
        specific = parts.specific_volatility**2 / parts.volatility
        rows.append({"factor": "(specific)", "exposure": None, "contribution": specific})
    rows = [{**row, "% of risk": view.share(row["contribution"])} for row in rows]
    text = "An exposure is the profit if the factor returns 100%. Holding the negative of it hedges the factor."
    return Section("Factors", text, rows=rows)


def _scenarios(view: PortfolioView) -> Iterator[Section]:
    if view.scenarios:
        worst_first = sorted(view.scenarios, key=lambda row: row["profit"] or 0)
        text = "The exposures times each scenario's returns, worst first. Specific moves are not included."
        yield Section("Scenarios", text + _cut(worst_first), rows=worst_first[:_TABLE_ROWS])


def _history(view: PortfolioView) -> Section:
    risk = view.risk
    text = f"What today's values would have made in {len(risk.losses)} of the window's {len(risk.covered)} returns"
    text += "." if risk.covered.all() else ": those that every holding has."
    if not len(risk.losses):
        return Section("History", text)
    places = np.flatnonzero(risk.covered)
    worst = np.argsort(-risk.losses, kind="stable")[:_WORST_PERIODS]
    rows = [{f"worst {view.period}s": str(view.panel.date(places[at])), "profit": -risk.losses[at]} for at in worst]
    drawn = [
        Chart("Profit over time", "Red: from the historical value at risk on.", partial(_profits, view)),
        Chart("Distribution of profit", "With the model's normal density.", partial(_distribution, view.risk)),
    ]
    return Section("History", text, rows=rows, charts=drawn)


def _holdings(view: PortfolioView) -> Iterator[Section]:
    """The chart comes first, as the table may be long."""
    ranked = sorted(view.holdings, key=lambda row: -abs(row["contribution"] or 0))
    rows = [{**row, "% of risk": view.share(row["contribution"])} for row in ranked[:_TABLE_ROWS]]
    text = f"Contributions add up to the {view.measure}, and a negative one is a hedge. The largest come first."
    text += " Values are net of the benchmark's." if view.is_active else ""
    largest = sorted((row for row in ranked[:_BARS] if row["contribution"]), key=lambda row: -row["contribution"])
    if len(largest) > 1:
        size = charts.intervals_size(len(largest))
        chart = Chart("Contributions", f"To the {view.measure}. Hedges are orange.", partial(_bars, largest), size)
        yield Section("The largest contributions", charts=[chart])
    yield Section("Holdings", text + _cut(ranked), rows=rows)


def _cut(rows: Rows) -> str:
    return f" The first {_TABLE_ROWS} of {len(rows)} are shown." if len(rows) > _TABLE_ROWS else ""


def _bars(holdings: Rows, axes: Axes) -> None:
    sizes = [row["contribution"] for row in holdings]
    axes.barh(range(len(sizes)), sizes, color=[BLUE if size > 0 else ORANGE for size in sizes], height=0.7)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set_yticks(range(len(sizes)), [label(row["asset"]) for row in holdings])
    axes.set_ylim(len(sizes) - 0.5, -0.5)


def _profits(view: PortfolioView, axes: Axes) -> None:
    risk = view.risk
    shown = thin(len(risk.losses), 600, risk.losses)
    dates = view.panel.dates[risk.covered][shown]
    losses = risk.losses[shown]
    beyond = losses >= risk.historical.value_at_risk
    axes.vlines(dates, 0, -losses, color=np.where(beyond, RED, BLUE).tolist(), linewidth=0.9)
    axes.axhline(-risk.historical.value_at_risk, color=RED, linewidth=0.8, linestyle="--")
    axes.set_ylabel("profit")
    if view.panel.dated:
        charts.date_axis(axes)


def _distribution(risk: PortfolioRisk, axes: Axes) -> None:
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
    charts.legend_below(axes, 2)
