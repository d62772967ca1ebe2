import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.engine.risk.support import betas, codes, loadings, said
from tests.operations.risk.markets import HOLIDAYS, changes, every_day, prices, returns, slope


def test_the_market_is_the_calendar_and_prices_are_never_filled():
    table = prices()
    asset, market = table.A.drop(table.index[[50, 51]])[10:], table.M.drop(table.index[100])[:-5]
    found, result = betas(prices=asset[::-1], market_prices=market, window="all")
    aligned = np.log(pd.concat([asset.reindex(market.index), market], axis=1)).diff()
    assert (found.beta[0], found.n[0]) == pytest.approx((slope(aligned.A, aligned.M), len(aligned.dropna())))
    assert codes(result) == ["dates_unmatched"]


def test_a_return_is_not_paired_with_a_market_return_over_two_days():
    table = prices()
    found, _ = betas(
        returns=np.log(table.M).diff().rename("A"),
        market_prices=table.M.drop(table.index[5::10]),
        window="all",
    )
    assert (found.beta[0], found.r_squared[0]) == pytest.approx((1, 1))


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_a_foreign_series_costs_no_month_against_monthly_factors(kind):
    whole = prices() if kind == "prices" else returns()
    factors = returns()[["M"]].resample("ME").sum()
    domestic = whole[["A"]].drop(HOLIDAYS)
    alone, _ = loadings(factors, frequency="monthly", **{kind: domestic})
    found, mixed = loadings(factors, frequency="monthly", **{kind: domestic.reindex(whole.index).assign(F=whole.B)})
    for name in ("alpha", "M"):
        pd.testing.assert_frame_equal(found[name][:1], alone[name])
    assert ("dates_unmatched" in codes(mixed)) == (kind == "returns")


def test_a_monthly_series_dated_on_other_days_of_the_same_table():
    table = prices(days=24).set_axis(pd.date_range("2021-01-31", periods=24, freq="ME"))
    mixed = pd.concat([table.A, table.B.shift(-3, freq="D"), table.M], axis=1, sort=True)
    assert_allclose(betas(prices=mixed, window=6)[0].beta, betas(prices=table, window=6)[0].beta[:6])


def test_a_day_without_a_market_price_is_no_trading_day():
    table = prices()
    table.loc[HOLIDAYS, "M"] = np.nan
    found, result = betas(prices=table, window="all")
    expected = changes(table.dropna(), "log")
    assert (found.beta[0], found.n[0]) == pytest.approx((slope(expected.A, expected.M), 295))
    assert codes(result) == ["dates_unmatched"]


@pytest.mark.parametrize("return_type", ["log", "simple"])
@pytest.mark.parametrize("spacing", ["B", "ME"])
def test_a_missing_market_return_drops_its_day(spacing, return_type):
    table = prices(days=60).set_axis(pd.date_range("2020-01-31", periods=60, freq=spacing))
    given = changes(table, return_type)
    given.iloc[[0, 10, 11, 30], -1] = np.nan
    for fields in (
        {"returns": given},
        {"prices": table.A, "market_returns": given.M},
    ):
        found, _ = betas(window="all", return_type=return_type, **fields)
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(given.A, given.M), 55))


def test_returns_do_not_compound_over_a_long_gap_in_market_returns():
    table = prices()
    given = changes(table, "log")
    market = given.M.drop(given.index[50:90])
    for fields in ({"returns": given.A}, {"prices": table.A}):
        found, _ = betas(market_returns=market, window="all", return_type="log", **fields)
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(given.A, market), 259))


@pytest.mark.parametrize("return_type", ["log", "simple"])
def test_weekend_returns_compound_into_monday(return_type):
    table = every_day()
    weekdays = table[table.index.day_of_week < 5]
    asset, expected = changes(table.A, return_type), changes(weekdays, return_type)
    together = pd.concat([asset, expected.B, expected.M], axis=1, sort=True)
    for fields in (
        {"returns": together},
        {"returns": together[["A", "B"]], "market_returns": expected.M},
        {"returns": together[["A", "B"]], "market_prices": weekdays.M},
        {"prices": table[["A", "B"]], "market_returns": expected.M},
    ):
        found, result = betas(window="all", return_type=return_type, **fields)
        assert_allclose(found.beta, [slope(expected[name], expected.M) for name in "AB"])
        assert set(found.n) == {len(expected)}
        if "returns" in fields:
            assert (result.conventions["returns_compounded"], codes(result)) == (len(asset) - len(expected), [])


def test_a_missing_sunday_costs_its_monday():
    table = every_day()
    asset = changes(table.A, "log").mask(lambda series: series.index == "2023-01-15")
    expected = changes(table[table.index.day_of_week < 5], "log")
    found, _ = betas(returns=asset, market_returns=expected.M, window="all", return_type="log")
    assert found.beta[0] == pytest.approx(slope(expected.A.drop("2023-01-16"), expected.M))


def test_weekend_returns_of_no_declared_type_are_flagged():
    table = every_day()
    weekdays = table[table.index.day_of_week < 5]
    expected = changes(weekdays, "simple")
    assets = pd.concat([changes(table.A, "simple"), expected.B], axis=1, sort=True)
    found, result = betas(returns=assets, market_prices=weekdays.M, window="all")
    assert found.n.tolist() == [(expected.index.day_of_week > 0).sum(), len(expected)]
    assert "`return_type`" in said(result, "dates_unmatched")
    found, result = loadings(expected.M, returns=assets, intercept=False)
    assert found["M"].loading[0] == pytest.approx(slope(expected.A, expected.M))
    assert codes(result) == ["dates_unmatched"]
