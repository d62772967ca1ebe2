"""Tables as people send them: their layouts, units and mistakes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.operations.risk.markets import BETAS, LOADINGS, betas, dated, prices, returns, slope
from tests.support import codes


@pytest.mark.parametrize(
    ("unit", "scale"), [("annual", 252), ("annual_percent", 25200), ("period", 1), ("period_percent", 100)]
)
def test_dated_rates_in_each_unit(api, unit, scale):
    table = returns()
    rate = pd.Series(np.linspace(1e-4, 3e-4, 300), table.index, name="rf")
    expected = slope(table.A - rate, table.M - rate)
    for fields in (
        {"returns": dated(table), "risk_free": dated(rate * scale)},
        {"returns": dated(table.assign(rf=rate * scale)), "risk_free_column": "rf"},
    ):
        found, _ = betas(api, window="all", risk_free_unit=unit, **fields)
        assert (found.beta[0], len(found)) == pytest.approx((expected, 3))


def test_long_form_and_undated_series_equal_the_wide_table(api):
    table = prices()
    wide, _ = betas(api, prices=dated(table))
    long = dated(table).melt("date", var_name="ticker", value_name="px").sample(frac=1, random_state=0)
    found, _ = betas(api, prices=long, asset_column="ticker", value_column="px")
    assert_allclose(found.sort_values(["asset", "start"]).beta, wide.beta)
    undated, _ = betas(api, prices=table)
    assert_allclose(undated.beta, wide.beta)
    assert (undated.start[0], undated.end[0]) == (2, 23)


def vendor_file(close, layout):
    def money(pattern):
        return close.map(pattern.format)

    if layout == "adjusted":
        return pd.DataFrame({"Open": 1, "Close": close.round() + 7, "Adj Close": close, "Volume": 5}).to_csv(
            index_label="Date"
        )
    if layout == "dollars":
        return pd.DataFrame({"Close/Last": money("${}"), "Volume": 5, "Open": "$1"})[::-1].to_csv(
            index_label="Date", date_format="%m/%d/%Y"
        )
    frame = pd.DataFrame({"Price": (close * 100).map("{:,}".format), "Open": 1, "Vol.": "39.48M", "Change %": "-0.71%"})
    return "\ufeff" + frame.to_csv(index_label="Date", date_format="%b %d, %Y", quoting=1)


def test_vendor_files_are_named_after_the_file(api):
    table = prices()
    layouts = zip("ABC", ("adjusted", "dollars", "quoted"), strict=True)
    files = [(f"{name}.csv", vendor_file(table[name], layout).encode()) for name, layout in layouts]
    found, answer = betas(api, prices=files, market_prices=vendor_file(table.M, "adjusted").encode())
    wide, _ = betas(api, prices=dated(table))
    assert found.asset.tolist() == wide.asset.tolist()
    assert_allclose(found.beta, wide.beta)
    assert answer["conventions"]["price_columns"].items() >= {"A": "Adj Close", "B": "Close/Last", "C": "Price"}.items()


@pytest.mark.parametrize("by_ticker", [False, True])
def test_several_tickers_under_a_two_row_header(api, by_ticker):
    table = prices().rename_axis("Date")
    stacked = pd.concat({"Close": table, "Open": table * 0 + 1}, axis=1, names=["Price", "Ticker"])
    found, _ = betas(api, prices=(stacked.swaplevel(axis=1) if by_ticker else stacked).to_csv().encode())
    assert_allclose(found.beta, betas(api, prices=dated(table))[0].beta)


def test_a_factor_file_with_titles_missing_codes_and_an_annual_table(api):
    months = pd.period_range("2020-01", periods=30, freq="M")
    factor = np.random.default_rng(0).normal(0, 4, 30).round(2)
    lines = [f"{month.strftime('%Y%m')}, {value:7.2f},    0.10" for month, value in zip(months, factor, strict=True)]
    lines[4] = "202005,  -99.99,    0.10"
    text = "\r\n".join(
        [
            "Made from a database, for a test.",
            "",
            ",Mkt-RF,RF",
            *lines,
            "",
            " Annual Factors: all",
            ",Mkt-RF,RF",
            "  2020, 9.00, 1.20",
            "",
            "Copyright",
        ]
    )
    assets = dated(pd.DataFrame({"A": (1.5 * factor + 0.1) / 100}, months.start_time))
    found = api.ok(LOADINGS, returns=assets, factors=text.encode(), factors_unit="percent")["loadings"]
    assert [(row["n"], row["loading"]) for row in found] == [(29, pytest.approx(0)), (29, pytest.approx(1.5))]


def test_percent_signs_are_not_divided_twice(api):
    table = returns().round(4)
    signed = dated((table * 100).map("{:.2f}%".format)).to_csv(index=False).encode()
    expected = betas(api, returns=dated(table), risk_free_rate=0.05)[0].beta
    for source in (signed, dated(table * 100)):
        assert_allclose(betas(api, returns=source, returns_unit="percent", risk_free_rate=0.05)[0].beta, expected)


def test_a_typo_costs_one_asset_but_in_the_market_it_fails_the_request(api):
    table = dated(prices()).astype(object)
    table.iloc[5, 0] = "1O1.5"
    found, answer = betas(api, prices=table, window="all")
    assert found.status.tolist() == ["too_few_observations", "ok", "ok"]
    assert "Row 6, column 'A'" in answer["warnings"][0]["message"]
    assert api.refused(BETAS, prices=table, market="A")["errors"][0]["row"] == 6


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"market": "N"}, "market"),
        ({"market": None}, "market"),
        ({"assets": ["Z"]}, "assets"),
        ({"risk_free_rate": 3}, "risk_free_rate"),
        ({"risk_free_column": "A"}, "risk_free_unit"),
        ({"window": 1000}, "window"),
        ({"start": "2030-01-01"}, "start"),
        ({"end": "01/02/2023"}, "end"),
        ({"hac_lags": 3}, "hac_lags"),
    ],
)
def test_mistakes_name_their_field(api, fields, field):
    assert api.refused(BETAS, **{"prices": dated(prices()), "market": "M", **fields})["errors"][0]["field"] == field


def test_a_column_named_like_dates_is_never_an_asset(api):
    table = prices(days=30)
    days = table.index.strftime("%Y%m%d").tolist()
    assert betas(api, prices=table.assign(Day=days)[::-1])[0].start[0] == "2023-01-04"
    assert api.refused(BETAS, prices=table.assign(Day=["2023O103", *days[1:]]), market="M")["code"] == "invalid_date"


def test_long_form_with_market_and_rate_columns_and_a_bad_cell(api):
    table = dated(returns().assign(rf=1e-4))
    options = {"window": "all", "risk_free_column": "rf", "risk_free_unit": "period"}
    long = table.melt(["date", "M", "rf"], var_name="ticker", value_name="ret").astype({"ret": object})
    long.loc[4, "ret"] = "halted"
    found, answer = betas(api, returns=long, asset_column="ticker", value_column="ret", **options)
    assert_allclose(found.beta[1:], betas(api, returns=table, **options)[0].beta[1:])
    assert (found.status[0], codes(answer)) == ("too_few_observations", ["unreadable_asset"])
