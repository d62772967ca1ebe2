"""A book's risk: read the book and its series, estimate one window, and add up."""

from typing import Any

import numpy as np

from betaline.datasets.sources import Sources
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.attribution import attribute
from betaline.engine.risk.book_sample import require_estimates, window_sample
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.gaps import count_gaps, gaps_notice
from betaline.engine.risk.portfolio import (
    FactorModel,
    PortfolioRisk,
    factor_model,
    group_tails,
    hedge,
    portfolio_risk,
    short_history,
)
from betaline.engine.risk.replay import History
from betaline.engine.risk.tails import Tail
from betaline.operations.answers import check_result_size
from betaline.operations.risk.attributions import factor_profits, holding_profits
from betaline.operations.risk.book_series import Placement, book_conventions, fit, market_of, place_book
from betaline.operations.risk.books import Book
from betaline.operations.risk.delivery import RiskResult
from betaline.operations.risk.holdings import read_book
from betaline.operations.risk.inputs import Inputs
from betaline.operations.risk.one_window import factor_names, model_options, window_columns
from betaline.operations.risk.scenarios import StressScenarios, read_scenarios
from betaline.operations.services import Services
from betaline.schemas.risk import PortfolioRequest
from betaline.tables.table import folded
from betaline.tables.writing import ResultTable, Values

_CELLS_PER_ROW = 5
_FILLED_WITH = "the fitted return plus one of the asset's own residuals"


@np.errstate(all="ignore")
def measure_portfolio(services: Services, request: PortfolioRequest, *, as_json: bool = True) -> RiskResult:
    options = model_options(request)
    hedge_with = request.hedge_with or []
    with Sources(services, request) as sources:
        book, inputs = read_book(request, sources, options)
        factors = factor_names(options, inputs)
        history = History(market_of(inputs, options))
        scenarios = StressScenarios([], np.empty((0, len(factors))), {})
        if request.scenarios is not None:
            spellings = list(zip(factors, inputs.market.names, strict=True))
            scenarios = read_scenarios(sources.table("scenarios"), spellings, history)
    check_result_size(len(book.assets) * _CELLS_PER_ROW, services.settings, as_json=as_json)

    found = fit(services, window_sample(history.market, request.window))
    names = found.panel.names
    placement = place_book(book.assets, book.is_cash, found.sample, inputs)
    values = placement.by_series(book.values)
    # A position that nets to 0 needs no estimate, unless a group holds one side of it.
    held = placement.by_series(abs(book.groups.values).sum(axis=0) if book.groups else np.abs(book.values)) > 0
    hedge_rows = _hedge_rows(hedge_with, names, factors, inputs)
    needed = held | np.isin(np.arange(len(names)), hedge_rows)
    require_estimates(found, needed)
    model = factor_model(found)
    risk = portfolio_risk(model, values, request.level, request.decay)
    gaps = count_gaps(found.sample.returns)
    root = request.horizon**0.5

    summary = _summary(risk, root, _coverage(found, values, gaps * held))
    summary["returns_filled"] = int(gaps[held].sum())
    hedge_names = [names[row] if row < len(names) else factors[row - len(names)] for row in hedge_rows]
    hedges: Floats = np.empty(0)
    if hedge_with:
        hedges, summary["hedged_volatility"] = hedge(model, values, hedge_rows, hedge_names)
    parts = risk.decomposition
    marginals = placement.by_position(parts.marginals) if parts.volatility else np.full(len(book.assets), np.nan)
    holdings: dict[str, Values] = {
        "asset": book.assets,
        "value": book.values,
        "contribution": book.values * marginals + 0.0,  # no minus zero
        "shortfall_contribution": book.values * placement.by_position(risk.shortfall_marginals) * root + 0.0,
        "returns_filled": placement.by_position(gaps * held),
    }
    exposures: dict[str, Values] = {
        "factor": factors,
        "exposure": parts.exposures,
        "contribution": parts.factor_contributions,
    }
    profits, replay_notices = scenarios.profits(history, names, model.loadings, values, inputs.stand_ins)
    figures: dict[str, Any] = {
        "risk": summary,
        "exposures": ResultTable(exposures).records(),
        "holdings": ResultTable(holdings),
        "scenarios": ResultTable({"name": scenarios.names, "profit": profits}).records(),
        "groups": _groups(book, placement, model, marginals, request),
        "hedges": ResultTable({"asset": hedge_names, "value": hedges}).records(),
    }
    used = ("level", "decay", "horizon", "by", "scenarios", "hedge_with")
    conventions = book_conventions(request, inputs.conventions | found.conventions, placement, *used) | book.conventions
    notices = [*sources.notices, *book.notices, *inputs.notices, *found.notices]
    notices += [notice for notice in replay_notices if notice not in notices]
    notices += [*gaps_notice(names, gaps * needed, _FILLED_WITH), *short_history(len(risk.profits), request.level)]

    def html() -> str:
        from betaline.reports.portfolio import PortfolioView, portfolio_report

        tables = figures | {"holdings": figures["holdings"].records()}
        at_risk = (book.values * placement.is_risky)[:, None]
        made = attribute(found.sample, 0, model.loadings, placement.rows, placement.rows, at_risk)
        tables |= {"factors": factor_profits(made, factors), "profits": holding_profits(made, book.assets).records()}
        view = PortfolioView(tables, risk, found.panel, request.level, request.decay, request.horizon, book.is_active)
        return portfolio_report(view, conventions, notices)

    groups = book.groups and [book.groups.names, [row["value_at_risk"] for row in figures["groups"]]]
    return RiskResult(
        kind="portfolio",
        main="holdings",
        figures=figures,
        inputs=inputs,
        conventions=conventions,
        readings=sources.readings,
        notices=notices,
        html=html,
        other_inputs=[book.assets, book.values.tolist(), groups, scenarios.names, profits.tolist()],
        window=window_columns(found.panel, len(book.assets)),
    )


def _hedge_rows(wanted: list[str], assets: list[str], factors: list[str], inputs: Inputs) -> list[int]:
    """Among the assets and then the factors. A name that both have is the asset's."""
    factor_rows = {folded(name): row for row, name in enumerate(factors, len(assets))}
    inputs.require([name for name in wanted if folded(name) not in factor_rows], "hedge_with")
    own = inputs.series_of
    return [assets.index(own[name]) if name in own else factor_rows[folded(name)] for name in wanted]


def _summary(risk: PortfolioRisk, root_of_horizon: float, coverage: dict[str, float]) -> dict[str, float]:
    def losses(prefix: str, tail: Tail) -> dict[str, float]:
        return {prefix + name: figure.item() for name, figure in vars(tail.times(root_of_horizon)).items()}

    return {
        "volatility": risk.decomposition.volatility,
        "factor_volatility": risk.decomposition.factor_volatility,
        "specific_volatility": risk.decomposition.specific_volatility,
        **losses("", risk.filtered.tail),
        **losses("historical_", risk.historical),
        **coverage,
        **losses("normal_", risk.normal),
    }


def _coverage(found: Estimates, values: Floats, gaps: Ints) -> dict[str, float]:
    return {
        "historical_periods": len(found.panel.days),
        "historical_coverage": 1.0,
        "gapless_share": float(np.abs(values[gaps == 0]).sum() / np.abs(values).sum()),
    }


def _groups(
    book: Book, placement: Placement, model: FactorModel, marginals: Floats, request: PortfolioRequest
) -> list[dict[str, Any]]:
    if book.groups is None:
        return []
    values = book.groups.values
    tail = group_tails(model, values @ placement.matrix, request.level, request.decay).times(request.horizon**0.5)
    contributions = values @ marginals + 0.0
    columns = {"name": book.groups.names, "value": values.sum(axis=1), **vars(tail), "contribution": contributions}
    return ResultTable(columns).records()
