"""A book's risk as a page: the totals, where the risk comes from, what would change it, and the window's losses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from betaline.engine.risk.backtest import LIGHT_DAYS, backtest, fewest_earlier
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.portfolio import PortfolioRisk
from betaline.errors import Notice
from betaline.reports import charts
from betaline.reports.attribution import by_factor_section, by_holding_section
from betaline.reports.backtest import verdict_section
from betaline.reports.book_charts import TABLE_ROWS, Rows, bar_chart, by_size, losses_chart, period_word
from betaline.reports.canvas import BLUE, ORANGE, RED, Chart, Plot
from betaline.reports.formats import Written, counted, figure, level, percent, share_cell
from betaline.reports.page import PageTable, Section, render_page, warnings_section
from betaline.reports.risk import recipe_section
from betaline.reports.words import heading, in_words, rows_in_words

_WORST_PERIODS = 5
_LARGEST_PROFITS = 20
_METHODS = {"Filtered historical": "", "Historical": "historical_", "Normal": "normal_"}


@dataclass(frozen=True)
class PortfolioView:
    """`tables` are the parts of the answer, and the window's profit by `factors` and, in `profits`, by holding.

    With `is_active`, values are net of a benchmark.
    """

    tables: Mapping[str, Any]
    risk: PortfolioRisk
    panel: Panel
    level: float
    decay: float
    horizon: int
    is_active: bool

    @property
    def period(self) -> str:
        return period_word(self.panel)

    @property
    def measure(self) -> str:
        return "tracking error" if self.is_active else "volatility"

    def share(self, contribution: float | None) -> Written | None:
        volatility = self.risk.decomposition.volatility
        return None if contribution is None or not volatility else share_cell(contribution / volatility)

    def with_shares(self, rows: Rows) -> list[dict[str, object]]:
        return rows_in_words({**row, f"share of {self.measure}": self.share(row["contribution"])} for row in rows)


@np.errstate(all="ignore")
def portfolio_report(view: PortfolioView, conventions: Mapping[str, object], notices: Sequence[Notice]) -> str:
    sections = [*warnings_section(notices), _totals(view, conventions.get("base_currency")), *_backtest(view)]
    sections += [_contributions(view), _groups(view), _exposures(view), _scenarios(view), *_hedges(view)]
    sections += [*_history(view), _holdings(view), recipe_section(conventions)]
    title = "Risk against the benchmark" if view.is_active else "Portfolio risk"
    panel = view.panel
    subtitle = f"{counted(len(view.tables['holdings']), 'holding')}, {len(panel.days):,} returns, "
    subtitle += f"{panel.date(0)} to {panel.date(-1)}"
    return render_page(title, subtitle, [section for section in sections if section.has_content])


def _totals(view: PortfolioView, currency: object) -> Section:
    risk = view.tables["risk"]
    headings = {name: f"{heading(name)}, {level(view.level)}" for name in ("value_at_risk", "expected_shortfall")}
    facts = {title: risk[name] for name, title in headings.items()} | in_words(
        {
            view.measure: risk["volatility"],
            "from the factors": risk["factor_volatility"],
            "specific to holdings": risk["specific_volatility"],
        }
    )
    rows = [
        {"Method": method} | {title: risk[prefix + name] for name, title in headings.items()}
        for method, prefix in _METHODS.items()
    ]
    unit = currency or "the units of the holdings' values"
    text = f"{_largest_position(view)}Losses are over {counted(view.horizon, view.period)}, and the {view.measure} is "
    text += f"for one, in {unit}."
    caption = "The headline is the filtered figure, which rescales past losses to today's volatility."
    return Section("Risk", text, facts=facts, tables=[PageTable(rows, caption)])


def _largest_position(view: PortfolioView) -> str:
    """A sentence on the one that adds most to the shortfall, or to the volatility where there is no shortfall."""
    risk = view.tables["risk"]
    for key, name, total in (
        ("shortfall_contribution", "expected shortfall", risk["expected_shortfall"]),
        ("contribution", view.measure, risk["volatility"]),
    ):
        if total > 0:
            row = max(view.tables["holdings"], key=itemgetter(key))
            return f"{figure(row['asset'])} adds most to the risk: {percent(row[key] / total)} of the {name}. "
    return ""


def _backtest(view: PortfolioView) -> Iterator[Section]:
    """Within the window, as the answer rests on no other returns."""
    profits = view.risk.profits
    positions = np.arange(fewest_earlier(view.level), len(profits))[-LIGHT_DAYS:]
    if len(positions):
        held = np.zeros(len(positions), dtype=np.int64)
        tested = backtest(profits[None], positions, np.ones((1, 1)), held, len(profits), view.level, view.decay)
        text = f"Today's book on past {view.period}s, each against one {view.period}'s value at risk from those of the "
        text += "window's returns that came before it. A full backtest gives each a whole window, so it can differ."
        yield verdict_section(tested, view.panel, text)


def _contributions(view: PortfolioView) -> Section:
    has_shortfall = view.tables["risk"]["expected_shortfall"] > 0
    key, name = ("shortfall_contribution", "expected shortfall") if has_shortfall else ("contribution", view.measure)
    drawn = bar_chart("Contributions", f"To the {name}. Hedges are orange.", view.tables["holdings"], "asset", key)
    return Section("The largest contributions", charts=drawn)


def _riskiest_first(rows: Rows) -> Rows:
    """Of more rows than a table holds, the large hedges are kept too."""
    return sorted(by_size(rows, "contribution")[:TABLE_ROWS], key=lambda row: -np.nan_to_num(row["contribution"] or 0))


def _cut_note(rows: Rows) -> str:
    return charts.cut_note(TABLE_ROWS, len(rows), "that add or remove the most risk")


def _groups(view: PortfolioView) -> Section:
    groups = view.tables["groups"]
    text = "Value at risk and shortfall are those of each group alone, so they do not add up. Contributions add up to "
    table = PageTable(view.with_shares(_riskiest_first(groups)), _cut_note(groups))
    return Section("Groups", f"{text}the book's {view.measure}.", tables=[table])


def _exposures(view: PortfolioView) -> Section:
    parts = view.risk.decomposition
    rows = list(view.tables["exposures"])
    if parts.volatility:
        specific = parts.specific_volatility**2 / parts.volatility
        rows.append({"factor": "(specific)", "exposure": None, "contribution": specific})
    text = "An exposure is the profit if the factor returns 100%. Holding the negative of it hedges the factor."
    return Section("Factors", text, tables=[PageTable(view.with_shares(rows))])


def _scenarios(view: PortfolioView) -> Section:
    worst_first = sorted(view.tables["scenarios"], key=lambda row: row["profit"] or 0)
    text = "The worst come first. A replay uses each holding's own return over its days. Any other scenario is the "
    text += "exposures times its factor returns, with no specific moves."
    return Section("Scenarios", text, tables=[PageTable.first(TABLE_ROWS, rows_in_words(worst_first))])


def _hedges(view: PortfolioView) -> Iterator[Section]:
    if hedges := view.tables["hedges"]:
        risk = view.tables["risk"]
        text = f"Adding these positions would take the {view.measure} from {figure(risk['volatility'])} to "
        text += f"{figure(risk['hedged_volatility'])}. A negative value is a sale."
        yield Section("Hedges", text, tables=[PageTable(rows_in_words(hedges))])


def _history(view: PortfolioView) -> Iterator[Section]:
    risk = view.risk
    if not risk.profits.any():
        return
    worst = np.argsort(risk.profits, kind="stable")[:_WORST_PERIODS]
    rows = [{heading(view.period): str(view.panel.date(at)), "Profit": risk.profits[at]} for at in worst]
    drawn = [Chart("Distribution of profit", "With the model's normal density.", partial(_distribution, risk))]
    if len(risk.profits) <= fewest_earlier(view.level):  # too few for a backtest, which has this chart
        drawn.insert(0, _window_losses(view))
    text = f"What today's values would have made in each of the window's {len(risk.profits):,} returns."
    yield Section(
        "History", text, tables=[PageTable(rows, f"The worst {counted(len(rows), view.period)}.")], charts=drawn
    )
    text = "That is with today's values and loadings, over the whole window."
    yield by_factor_section("The window's profit by factor", text, view.tables["factors"])
    yield by_holding_section("The window's profit by holding", view.tables["profits"], _LARGEST_PROFITS)


def _window_losses(view: PortfolioView) -> Chart:
    risk = view.risk
    scales = risk.filtered.scales[0]
    limits = risk.filtered.tail.value_at_risk * scales[:-1] / scales[-1]
    caption = f"Today's value at risk for one {view.period}, rescaled to the volatility of each."
    if np.isnan(limits).all():
        limits[:] = risk.normal.value_at_risk
        caption = f"The normal value at risk for one {view.period}."
    title = "Losses against the value at risk"
    return losses_chart(title, caption, view.panel, np.arange(len(limits)), risk.profits, limits)


def _holdings(view: PortfolioView) -> Section:
    holdings = view.tables["holdings"]
    rows = [{**row, "returns_filled": row["returns_filled"] or None} for row in _riskiest_first(holdings)]
    text = f"Contributions add up to the {view.measure}, and shortfall contributions to the expected shortfall. A "
    text += "negative one is a hedge. Those that add most to the risk come first, and the hedges last."
    text += " Values are net of the benchmark's." if view.is_active else ""
    return Section("Holdings", text, tables=[PageTable(view.with_shares(rows), _cut_note(holdings))])


def _distribution(risk: PortfolioRisk, axes: Plot) -> None:
    profits = risk.profits
    edges = np.histogram_bin_edges(profits, int(np.clip(2 * np.sqrt(len(profits)), 5, 60)))
    axes.stairs(np.histogram(profits, edges)[0], edges, fill=True, color=BLUE, alpha=0.55)
    if volatility := risk.decomposition.volatility:
        along = np.linspace(min(edges[0], -3 * volatility), max(edges[-1], 3 * volatility), 200)
        density = np.exp(-np.square(along / volatility) / 2) / (volatility * np.sqrt(2 * np.pi))
        axes.plot(along, density * len(profits) * (edges[1] - edges[0]), color=ORANGE, linewidth=1.3)
    for name, tail, color in (
        ("value at risk", risk.filtered.tail, RED),
        ("historical", risk.historical, BLUE),
        ("normal", risk.normal, ORANGE),
    ):
        if np.isfinite(limit := tail.value_at_risk.item()):
            axes.axvline(-limit, color=color, linestyle="--", linewidth=1, label=name)
    axes.locator_params(axis="x", nbins=5)
    charts.name_axes(axes, "profit", "count")
    charts.legend_below(axes)
