"""A portfolio's risk: read the book and its series, estimate one window, and add up."""

from dataclasses import asdict
from typing import Any

import numpy as np

from betaline.engine.risk.estimation import estimate
from betaline.engine.risk.portfolio import PortfolioRisk, portfolio_risk
from betaline.operations.answers import check_result_size
from betaline.operations.risk.delivery import RiskResult
from betaline.operations.risk.holdings import Book, read_book
from betaline.operations.risk.inputs import read_inputs
from betaline.operations.risk.one_window import conventions_of, factor_names, model_options, window_columns
from betaline.operations.risk.scenarios import Scenarios, read_scenarios
from betaline.operations.services import Services
from betaline.operations.sources import Sources
from betaline.schemas.risk import PortfolioRequest
from betaline.tables.writing import ResultTable, Values

_CELLS_PER_ROW = 3


@np.errstate(all="ignore")
def measure_portfolio(services: Services, request: PortfolioRequest, *, as_json: bool = True) -> RiskResult:
    options = model_options(request)
    with Sources(services, request) as sources:
        book = read_book(request, sources)
        inputs = read_inputs(request, sources, book.risky)
        factors = factor_names(options, inputs)
        scenarios = Scenarios([], np.empty((0, len(factors))))
        if request.scenarios is not None:
            scenarios = read_scenarios(sources.table("scenarios"), list(zip(factors, inputs.market.names, strict=True)))
    net = book.net_values(inputs.series_of)
    check_result_size(len(net) * _CELLS_PER_ROW, services.settings, as_json=as_json)

    run = services.run if services.cluster is not None else None
    spread_from = services.settings.dask_from_returns
    found = estimate(inputs.assets, inputs.market, options, inputs.rate, run=run, run_from=spread_from)
    at_risk = net | dict.fromkeys(set(book.cash) & net.keys(), 0.0)
    risk = portfolio_risk(found, np.array([at_risk.get(name, 0.0) for name in found.panel.names]), request.level)
    parts = risk.decomposition

    contributions = dict(zip(found.panel.names, parts.contributions.tolist(), strict=True))
    of_cash = 0.0 if parts.volatility else np.nan
    holdings: dict[str, Values] = {
        "asset": list(net),
        "value": np.array(list(net.values())),
        "contribution": np.array([contributions.get(name, of_cash) for name in net]) + 0.0,  # no minus zero
    }
    exposures: dict[str, Values] = {
        "factor": factors,
        "exposure": parts.exposures,
        "contribution": parts.factor_contributions,
    }
    figures: dict[str, Any] = {
        "risk": _summary(risk),
        "exposures": ResultTable(exposures).records(),
        "holdings": ResultTable(holdings),
        "scenarios": ResultTable({"name": scenarios.names, "profit": scenarios.returns @ parts.exposures}).records(),
    }
    conventions = conventions_of(request, inputs.conventions | found.conventions) | _of_the_book(book, request.level)
    notices = [*sources.notices, *book.notices, *inputs.notices, *found.notices, *risk.notices]

    def html() -> str:
        from betaline.reports.portfolio import PortfolioView, portfolio_report

        view = PortfolioView(
            risk=risk,
            panel=found.panel,
            holdings=figures["holdings"].records(),
            exposures=figures["exposures"],
            scenarios=figures["scenarios"],
            is_active=book.benchmark is not None,
        )
        return portfolio_report(view, conventions, notices)

    return RiskResult(
        kind="portfolio",
        main="holdings",
        figures=figures,
        inputs=inputs,
        conventions=conventions,
        readings=sources.readings,
        notices=notices,
        html=html,
        other_inputs=[list(net.items()), scenarios.names, scenarios.returns.tolist()],
        window=window_columns(found.panel, len(net)),
    )


def _summary(risk: PortfolioRisk) -> dict[str, float]:
    return {
        "volatility": risk.decomposition.volatility,
        "factor_volatility": risk.decomposition.factor_volatility,
        "specific_volatility": risk.decomposition.specific_volatility,
        **asdict(risk.normal),
        **{f"historical_{name}": value for name, value in asdict(risk.historical).items()},
        "historical_periods": len(risk.losses),
        "historical_coverage": float(risk.covered.mean()),
        "gapless_share": risk.gapless_share,
    }


def _of_the_book(book: Book, level: float) -> dict[str, object]:
    return {
        "level": level,
        "holdings_columns": book.holdings.columns,
        "benchmark_columns": book.benchmark.columns if book.benchmark else None,
        "cash": book.cash,
        "net_value": sum(book.holdings.values.values()),
        "gross_value": book.holdings.gross,
    }
