"""The calendar is the market's, and no other series changes an asset's returns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.risk.markets import LOADINGS, betas, dated, prices, returns, slope
from tests.support import codes

HOLIDAYS = pd.to_datetime(["2023-01-16", "2023-05-31", "2023-07-04", "2023-09-29"])
LONG = {"asset_column": "ticker", "value_column": "value"}


def long_form(table):
    return dated(table).melt("date", var_name="ticker").dropna()


def figures(found, asset="A"):
    return found[found.asset == asset].reset_index(drop=True).to_dict("list")


def changes(table, return_type):
    return (np.log(table).diff() if return_type == "log" else table / table.shift() - 1)[1:]


def every_day(days=200):
    return prices(days=days).set_axis(pd.date_range("2023-01-06", periods=days))


@pytest.mark.parametrize("frequency", [None, "weekly", "monthly"])
@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_a_foreign_series_changes_no_domestic_beta(api, kind, frequency):
    whole = prices() if kind == "prices" else returns()
    domestic = whole[["A", "M"]].drop(HOLIDAYS).assign(rf=1e-4)
    mixed = domestic.reindex(whole.index).assign(F=whole.B)
    options = {"window": 5, "frequency": frequency, "return_type": "log"}
    options |= {"risk_free_column": "rf", "risk_free_unit": "period"}
    alone = figures(betas(api, **{kind: dated(domestic)}, **options)[0])
    assert set(alone["n"]) == {5}
    for fields in (
        {kind: dated(mixed)},
        {kind: api.upload(dated(mixed).to_csv(index=False).encode())},
        {kind: long_form(mixed), **LONG},
    ):
        found = figures(betas(api, **fields, **options)[0])
        assert (found["end"], found["beta"]) == (alone["end"], pytest.approx(alone["beta"]))


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_a_foreign_series_costs_no_month_against_monthly_factors(api, kind):
    whole = prices() if kind == "prices" else returns()
    factors = dated(returns()[["M"]].resample("ME").sum())
    domestic = whole[["A"]].drop(HOLIDAYS)
    options = {"factors": factors, "factors_unit": "decimal", "frequency": "monthly", "risk_free_rate": 0}
    alone = api.ok(LOADINGS, **{kind: dated(domestic)}, **options)["loadings"]
    mixed = api.ok(LOADINGS, **{kind: dated(domestic.reindex(whole.index).assign(F=whole.B))}, **options)
    assert mixed["loadings"][:2] == [pytest.approx(row) for row in alone]
    assert ("dates_unmatched" in codes(mixed)) == (kind == "returns")


def test_a_monthly_series_dated_on_other_days_of_the_same_table(api):
    table = prices(days=24).set_axis(pd.date_range("2021-01-31", periods=24, freq="ME"))
    mixed = pd.concat([table.A, table.B.shift(-3, freq="D"), table.M], axis=1, sort=True)
    assert_allclose(
        betas(api, prices=dated(mixed), window=6)[0].beta, betas(api, prices=dated(table), window=6)[0].beta[:6]
    )


def test_a_day_without_a_market_price_is_no_trading_day(api):
    table = prices()
    table.loc[HOLIDAYS, "M"] = np.nan
    found, answer = betas(api, prices=dated(table), window="all")
    expected = changes(table.dropna(), "log")
    assert (found.beta[0], found.n[0]) == pytest.approx((slope(expected.A, expected.M), 295))
    assert codes(answer) == ["dates_unmatched"]


def test_a_row_of_blanks_leaves_a_long_gap_out(api):
    table = prices()
    table.iloc[50:90] = np.nan
    found, answer = betas(api, prices=dated(table.drop(table.index[51:90])), window="all")
    expected = changes(table, "log")
    assert (found.beta[0], found.n[0], codes(answer)) == (pytest.approx(slope(expected.A, expected.M)), 258, [])


@pytest.mark.parametrize("return_type", ["log", "simple"])
@pytest.mark.parametrize("spacing", ["B", "ME"])
def test_a_missing_market_return_drops_its_day(api, spacing, return_type):
    table = prices(days=60).set_axis(pd.date_range("2020-01-31", periods=60, freq=spacing))
    given = changes(table, return_type)
    given.iloc[[0, 10, 11, 30], -1] = np.nan
    for fields in (
        {"returns": dated(given)},
        {"returns": dated(given).melt("date", var_name="ticker"), **LONG},
        {"prices": dated(table.A), "market_returns": dated(given.M)},
    ):
        found, _ = betas(api, window="all", return_type=return_type, **fields)
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(given.A, given.M), 55))


def test_returns_do_not_compound_over_a_long_gap_in_market_returns(api):
    table = prices()
    given = changes(table, "log")
    market = given.M.drop(given.index[50:90])
    for fields in ({"returns": dated(given.A)}, {"prices": dated(table.A)}):
        found, _ = betas(api, market_returns=dated(market), window="all", return_type="log", **fields)
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(given.A, market), 259))


@pytest.mark.parametrize("return_type", ["log", "simple"])
def test_weekend_returns_compound_into_monday(api, return_type):
    table = every_day()
    weekdays = table[table.index.day_of_week < 5]
    asset, expected = changes(table.A, return_type), changes(weekdays, return_type)
    together = pd.concat([asset, expected.B, expected.M], axis=1, sort=True)
    for fields in (
        {"returns": dated(together)},
        {"returns": long_form(together), **LONG},
        {"returns": dated(together[["A", "B"]]), "market_returns": dated(expected.M)},
        {"returns": dated(together[["A", "B"]]), "market_prices": dated(weekdays.M)},
        {"prices": dated(table[["A", "B"]]), "market_returns": dated(expected.M)},
    ):
        found, answer = betas(api, window="all", return_type=return_type, **fields)
        assert_allclose(found.beta, [slope(expected[name], expected.M) for name in "AB"])
        assert set(found.n) == {len(expected)}
        if "returns" in fields:
            assert (answer["conventions"]["returns_compounded"], codes(answer)) == (len(asset) - len(expected), [])


def test_a_missing_sunday_costs_its_monday(api):
    table = every_day()
    asset = changes(table.A, "log").mask(lambda series: series.index == "2023-01-15")
    expected = changes(table[table.index.day_of_week < 5], "log")
    found, _ = betas(api, returns=dated(asset), market_returns=dated(expected.M), window="all", return_type="log")
    assert found.beta[0] == pytest.approx(slope(expected.A.drop("2023-01-16"), expected.M))


def test_weekend_returns_of_no_declared_type_are_flagged(api):
    table = every_day()
    weekdays = table[table.index.day_of_week < 5]
    expected = changes(weekdays, "simple")
    assets = dated(pd.concat([changes(table.A, "simple"), expected.B], axis=1, sort=True))
    found, answer = betas(api, returns=assets, market_prices=dated(weekdays.M), window="all")
    assert found.n.tolist() == [(expected.index.day_of_week > 0).sum(), len(expected)]
    assert "`return_type`" in answer["warnings"][codes(answer).index("dates_unmatched")]["message"]
    options = {"factors_unit": "decimal", "risk_free_rate": 0, "intercept": False}
    answer = api.ok(LOADINGS, returns=assets, factors=dated(expected.M), **options)
    assert answer["loadings"][0]["loading"] == pytest.approx(slope(expected.A, expected.M))
    assert codes(answer) == ["dates_unmatched"]


def test_only_a_market_that_never_closes_has_365_periods(api):
    table = every_day()
    found, answer = betas(api, prices=dated(table), window="all", risk_free_rate=0.05)
    excess = changes(table, "log") - 0.05 / 365
    assert (found.beta[0], answer["conventions"]["periods_per_year"]) == pytest.approx((slope(excess.A, excess.M), 365))
    for other in (
        dated(table.assign(M=table.M[table.index.day_of_week < 5])),
        dated(table[table.index.day_of_week != 5]),
        table,
    ):
        assert betas(api, prices=other)[1]["conventions"]["periods_per_year"] == 252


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
def test_an_end_closes_the_last_period(api, kind, frequency, reach, end, last, warned):
    table = (prices(days=400) if kind == "prices" else returns(days=400))[:reach].assign(rf=1e-4)
    options = {"frequency": frequency, "end": end, "window": "all", "return_type": "log"}
    found, answer = betas(api, **{kind: dated(table)}, risk_free_column="rf", risk_free_unit="period", **options)
    assert (found.end[0], codes(answer)) == (last, ["period_incomplete"] * warned)
    assert found.n[0] == answer["conventions"]["returns"]


def test_an_end_closes_daily_assets_against_monthly_factors(api):
    table = prices(days=400)
    options = {"factors": dated(changes(table.M.resample("ME").last(), "simple")), "factors_unit": "decimal"}
    options |= {"prices": dated(table.A[:"2024-03-28"]), "frequency": "monthly", "risk_free_rate": 0}
    assert api.ok(LOADINGS, end="2024-03-31", **options)["loadings"][0]["end"] == "2024-03-31"
    assert codes(api.ok(LOADINGS, **options)) == ["period_incomplete"]


def test_an_end_closes_no_period_in_which_the_market_traded_on(api):
    table = prices(days=400)[:"2024-03-28"]
    fields = {"prices": dated(table.A[:-1]), "market_prices": dated(table.M), "frequency": "monthly", "window": "all"}
    assert betas(api, end="2024-03-31", **fields)[0].end[0] == "2024-02-29"


def test_a_month_of_a_market_that_never_closes_needs_its_last_weekend(api):
    found, answer = betas(api, prices=dated(every_day(300)[:"2023-09-29"]), frequency="monthly", window="all")
    assert (found.end[0], codes(answer)) == ("2023-08-31", ["period_incomplete"])
