"""Where a span's profit came from, by factor and by holding."""

from typing import Any

import numpy as np

from betaline.datasets.sources import Sources
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.attribution import Attribution, attribute, attribution_sample
from betaline.engine.risk.book_sample import head, loadings_of, require_estimates
from betaline.engine.risk.gaps import gaps_notice
from betaline.operations.answers import check_result_size
from betaline.operations.risk.book_series import book_conventions, eves_of, fit, market_of, place_book, require_book
from betaline.operations.risk.books import Books
from betaline.operations.risk.delivery import RiskResult
from betaline.operations.risk.holdings import read_books
from betaline.operations.risk.one_window import factor_names, model_options, window_columns
from betaline.operations.risk.window_end import refuse_stale
from betaline.operations.services import Services
from betaline.schemas.portfolios import AttributionRequest
from betaline.tables.writing import ResultTable, Values

_CELLS_PER_ROW = 4
_FILLED_WITH = "what the factors and the risk-free rate explain, so they add no specific profit"


@np.errstate(all="ignore")
def attribute_profit(services: Services, request: AttributionRequest, *, as_json: bool = True) -> RiskResult:
    options = model_options(request)
    with Sources(services, request) as sources:
        books, inputs = read_books(request, sources, options, by=request.by)
    check_result_size(len(books.assets) * _CELLS_PER_ROW, services.settings, as_json=as_json)
    sample, first = attribution_sample(market_of(inputs, options), request.window)
    panel = sample.panel
    refuse_stale(panel, books.series, inputs, options, request.max_staleness)
    dates = books.ledgers[0].lots.days
    if dates[0] != dates[-1]:  # a single day's book is held throughout, whatever its date
        require_book(books, panel, first, "start")
    span = np.arange(first, len(panel.days))
    eves = eves_of(panel, span)
    starts, runs = books.runs(eves, revalue=False)

    found = fit(services, head(sample, first))
    placement = place_book(books.assets, books.is_cash, found.sample, inputs)
    held = np.flatnonzero(runs.any(axis=0) | (len(starts) == 1 and dates[0] == dates[-1]))
    rows = placement.rows[held]
    require_estimates(found, rows[(rows >= 0) & runs[:, held].any(axis=0)])
    values = runs[:, held] * (rows >= 0)  # cash earns nothing
    if len(starts) > 1:
        values = np.repeat(values, np.diff(starts, append=len(span)), axis=0)
    parts = attribute(sample, first, np.nan_to_num(loadings_of(found)), placement.own_rows[held], rows, values.T)

    assets = [books.assets[at] for at in held]
    figures: dict[str, Any] = {
        "profit": float(parts.profits.sum()),
        "factors": factor_profits(parts, factor_names(options, inputs)),
        "holdings": holding_profits(parts, assets),
        "groups": _group_profits(parts, books, held, eves, starts) if request.by else [],
    }
    bounds = {"start": panel.date(first), "window_start": panel.date(0), "window_end": panel.date(first - 1)}
    stated = inputs.conventions | found.conventions | bounds | {"returns": len(span), "window_returns": first}
    conventions = book_conventions(request, stated, placement, "by") | books.conventions
    conventions["returns_filled"] = int(parts.gaps.sum())
    notices = [*sources.notices, *books.notices, *inputs.notices, *found.notices]
    notices += gaps_notice(assets, parts.gaps, _FILLED_WITH)

    def html() -> str:
        from betaline.reports.attribution import attribution_report

        return attribution_report(figures | {"holdings": figures["holdings"].records()}, conventions, notices)

    return RiskResult(
        kind="attribution",
        main="holdings",
        figures=figures,
        inputs=inputs,
        conventions=conventions,
        readings=sources.readings,
        notices=notices,
        html=html,
        other_inputs=[assets, parts.profits.tolist(), figures["groups"]],
        window=window_columns(panel.between(int(panel.days[first]), None), len(assets)),
    )


def _group_profits(parts: Attribution, books: Books, held: Ints, eves: Ints, starts: Ints) -> list[dict[str, Any]]:
    """`parts` is of the assets at `held`. The book changes at each of `starts`, and so may its groups."""
    by_run = np.add.reduceat(np.array([parts.returns, parts.residuals]), starts, axis=2) * ~books.is_cash[held, None]
    totals: dict[str, Floats] = {}
    for run, eve in enumerate(eves[starts].tolist()):
        groups = books.on(eve).groups
        assert groups is not None
        for name, profits in zip(groups.names, groups.values[:, held] @ by_run[:, :, run].T, strict=True):
            totals[name] = totals.get(name, 0.0) + profits
    return [
        {"name": name, "profit": profit, "factor_profit": profit - specific, "specific_profit": specific}
        for name, (profit, specific) in ((name, profits.tolist()) for name, profits in totals.items())
    ]


def factor_profits(parts: Attribution, factors: list[str]) -> list[dict[str, Any]]:
    columns: dict[str, Values] = {
        "factor": [*factors, "risk_free", "specific"],
        "exposure": [*parts.exposures.tolist(), None],
        "factor_return": [*parts.factor_returns.tolist(), None],
        "profit": np.append(parts.by_factor, parts.specific.sum()) + 0.0,  # no minus zero
    }
    return ResultTable(columns).records()


def holding_profits(parts: Attribution, assets: list[str]) -> ResultTable:
    profits = {"profit": parts.profits, "factor_profit": parts.explained, "specific_profit": parts.specific}
    return ResultTable({"asset": assets, **{name: values + 0.0 for name, values in profits.items()}})
