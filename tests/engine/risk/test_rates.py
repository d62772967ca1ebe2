import pandas as pd
import pytest

from tests.engine.risk.support import betas, codes
from tests.operations.risk.markets import changes, every_day, returns, slope


def test_a_rate_fills_a_week_and_no_more():
    table = returns()
    rate = pd.Series(0.02, table.index[:100], name="rf")
    found, result = betas(returns=table, annual_rates=rate, window="all")
    assert (found.n[0], codes(result)) == (105, ["risk_free_missing"])


def test_only_a_market_that_never_closes_has_365_periods():
    table = every_day()
    found, result = betas(prices=table, window="all", risk_free_rate=0.05)
    excess = changes(table, "log") - 0.05 / 365
    assert (found.beta[0], result.conventions["periods_per_year"]) == pytest.approx((slope(excess.A, excess.M), 365))
    for other in (
        table.assign(M=table.M[table.index.day_of_week < 5]),
        table[table.index.day_of_week != 5],
        table.reset_index(drop=True),
    ):
        assert betas(prices=other)[1].conventions["periods_per_year"] == 252
