"""A backtest: each day's profit against the value at risk of the evening before."""

from dataclasses import asdict
from typing import Any

import numpy as np

from betaline.datasets.sources import Sources
from betaline.engine.risk.backtest import LIGHT_DAYS, backtest, backtest_sample
from betaline.engine.risk.gaps import PastGaps, count_gaps, gaps_notice
from betaline.errors import invalid
from betaline.operations.answers import check_result_size
from betaline.operations.risk.book_series import book_conventions, eves_of, market_of, place_book, require_book
from betaline.operations.risk.delivery import RiskResult
from betaline.operations.risk.holdings import read_books
from betaline.operations.risk.one_window import model_options
from betaline.operations.risk.window_end import refuse_stale
from betaline.operations.services import Services
from betaline.schemas.portfolios import BacktestRequest
from betaline.tables.writing import ResultTable, Values

_CELLS_PER_ROW = 5
_FILLED_WITH = "the fitted return plus an earlier residual of the asset or, until it has enough returns, with 0"


@np.errstate(all="ignore")
def backtest_portfolio(services: Services, request: BacktestRequest, *, as_json: bool = True) -> RiskResult:
    if request.horizon != 1:
        detail = "A backtest sets one period's loss against one period's value at risk, so `horizon` must be 1."
        raise invalid("option_not_applicable", detail, field="horizon")
    options = model_options(request)
    with Sources(services, request) as sources:
        books, inputs = read_books(request, sources, options)
    sample, positions, window = backtest_sample(market_of(inputs, options), request.window, request.level)
    panel = sample.panel
    if request.as_of is not None:
        refuse_stale(panel, books.series, inputs, options, request.max_staleness)
    require_book(books, panel, int(positions[-1]), "holdings")
    if books.first_day is not None:
        positions = positions[eves_of(panel, positions) >= books.first_day]
    check_result_size(len(positions) * _CELLS_PER_ROW, services.settings, as_json=as_json)

    starts, by_position = books.runs(eves_of(panel, positions))
    placement = place_book(books.assets, books.is_cash, sample, inputs)
    values = placement.by_series(by_position)
    gaps = count_gaps(sample.returns) * values.any(axis=0)
    past = PastGaps(sample, gaps, placement.stand_ins)
    past.require_estimates()
    held = np.searchsorted(starts, np.arange(len(positions)), side="right") - 1
    to_fill = past if gaps.any() else None
    tested = backtest(past.observed(), positions, values, held, window, request.level, request.decay, to_fill)

    days: dict[str, Values] = {
        "date": panel.dates[positions],
        "profit": tested.profits,
        "value_at_risk": tested.value_at_risk,
        "expected_shortfall": tested.expected_shortfall,
        "exception": tested.exceptions,
    }
    figures: dict[str, Any] = {
        "summary": {
            "days": len(positions),
            "exceptions": int(tested.exceptions.sum()),
            "expected": tested.expected,
            "traffic_light": tested.light,
            "recent_exceptions": int(tested.exceptions[-LIGHT_DAYS:].sum()),
            "returns_filled": int(gaps.sum()),
        },
        "tests": [asdict(test) for test in tested.tests],
        "days": ResultTable(days),
    }
    stated = (
        inputs.conventions | sample.conventions | {"start": panel.date(positions[0]), "window_start": panel.date(0)}
    )
    conventions = book_conventions(request, stated, placement, "level", "decay", "horizon") | books.conventions
    notices = [*sources.notices, *books.notices, *inputs.notices, *sample.notices]
    notices += gaps_notice(panel.names, gaps, _FILLED_WITH)

    def html() -> str:
        from betaline.reports.backtest import backtest_report

        return backtest_report(tested, panel, conventions, notices)

    read = [books.assets, tested.profits.tolist(), tested.value_at_risk.tolist()]
    return RiskResult("backtest", "days", figures, inputs, conventions, sources.readings, notices, html, read)
