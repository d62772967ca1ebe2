import numpy as np
import pandas as pd
import pytest

from tests.engine.risk.support import betas, codes, loadings, refusal
from tests.operations.risk.markets import changes, every_day, prices, returns, slope


def test_prices_meet_given_returns_on_every_date():
    table = prices()
    changes = np.log(table).diff()[1:]
    for fields in (
        {"prices": table.A, "market_returns": changes.M},
        {"returns": changes.A, "market_prices": table.M},
    ):
        found, _ = betas(window="all", **fields)
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(changes.A, changes.M), 299))


@pytest.mark.parametrize(("frequency", "rule"), [("weekly", "W-FRI"), ("monthly", "ME")])
@pytest.mark.parametrize("return_type", ["log", "simple"])
def test_resampling_prices_or_returns_drops_incomplete_periods(frequency, rule, return_type):
    table = prices(days=401, start="2023-01-11")  # from a Wednesday to a Wednesday, both in mid-month

    def changes(frame):
        return (np.log(frame).diff() if return_type == "log" else frame.pct_change())[1:]

    expected = changes(table.resample(rule).last())[:-1] - 0.05 / {"weekly": 52, "monthly": 12}[frequency]
    for fields in ({"prices": table}, {"returns": changes(table)}):
        found, result = betas(window="all", frequency=frequency, return_type=return_type, risk_free_rate=0.05, **fields)
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(expected.A, expected.M), len(expected)))
        assert result.conventions["incomplete_periods_dropped"] == 2


def test_monthly_series_match_by_month_and_daily_ones_need_resampling():
    table = prices(days=520)
    monthly = np.log(table.resample("ME").last()).diff()[1:-1]
    month_starts = monthly.M.set_axis(monthly.index.to_period("M").start_time)
    for fields in ({"returns": monthly.A}, {"prices": table.A, "frequency": "monthly"}):
        found, result = betas(market_returns=month_starts, window="all", **fields)
        assert (found.beta[0], result.conventions["periods_per_year"]) == pytest.approx(
            (slope(monthly.A, monthly.M), 12)
        )
    assert refusal(prices=table.A, market_returns=month_starts).code == "frequency_mismatch"
    assert "return_type" in refusal(returns=returns(), frequency="monthly").detail


@pytest.mark.parametrize("kind", ["prices", "returns"])
@pytest.mark.parametrize(
    ("frequency", "reach", "end", "last", "warned"),
    [
        ("monthly", "2024-03-28", "2024-03-31", "2024-03-28", False),
        ("monthly", "2024-03-27", "2024-12-31", "2024-03-27", False),
        ("monthly", "2024-03-26", "2024-03-31", "2024-02-29", True),
        ("monthly", "2024-03-28", "2024-03-30", "2024-02-29", True),
        ("monthly", "2024-03-28", None, "2024-02-29", True),
        ("monthly", "2024-03-28", "2024-02-29", "2024-02-29", False),
        ("monthly", "2024-04-30", "2024-03-15", "2024-02-29", True),
        ("monthly", "2024-03-29", None, "2024-03-29", False),
        ("weekly", "2024-03-28", "2024-03-29", "2024-03-28", False),
        ("weekly", "2024-03-28", None, "2024-03-22", True),
        ("weekly", "2024-03-28", "2024-03-24", "2024-03-22", False),
    ],
)
def test_an_end_closes_the_last_period(kind, frequency, reach, end, last, warned):
    table = (prices(days=400) if kind == "prices" else returns(days=400))[:reach]
    options = {"frequency": frequency, "end": end, "window": "all", "return_type": "log"}
    found, result = betas(**{kind: table}, period_rates=pd.Series(1e-4, table.index), **options)
    assert (found.end[0], codes(result)) == (last, ["period_incomplete"] * warned)
    assert found.n[0] == result.conventions["returns"]


def test_an_end_closes_daily_assets_against_monthly_factors():
    table = prices(days=400)
    factors = changes(table.M.resample("ME").last(), "simple")
    options = {"prices": table.A[:"2024-03-28"], "frequency": "monthly"}
    assert loadings(factors, end="2024-03-31", **options)[0]["M"].end[0] == "2024-03-31"
    assert codes(loadings(factors, **options)[1]) == ["period_incomplete"]


def test_an_end_closes_no_period_in_which_the_market_traded_on():
    table = prices(days=400)[:"2024-03-28"]
    fields = {"prices": table.A[:-1], "market_prices": table.M, "frequency": "monthly", "window": "all"}
    assert betas(end="2024-03-31", **fields)[0].end[0] == "2024-02-29"


def test_a_month_of_a_market_that_never_closes_needs_its_last_weekend():
    found, result = betas(prices=every_day(300)[:"2023-09-29"], frequency="monthly", window="all")
    assert (found.end[0], codes(result)) == ("2023-08-31", ["period_incomplete"])
