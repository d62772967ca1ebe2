"""Dates, frequencies, units and layouts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.risk.markets import BETAS, LOADINGS, betas, dated, prices, returns, slope
from tests.support import codes


def test_the_market_is_the_calendar_and_prices_are_never_filled(api):
    table = prices()
    asset, market = table.A.drop(table.index[[50, 51]])[10:], table.M.drop(table.index[100])[:-5]
    found, answer = betas(api, prices=dated(asset[::-1]), market_prices=dated(market), window="all")
    aligned = np.log(pd.concat([asset.reindex(market.index), market], axis=1)).diff()
    assert (found.beta[0], found.n[0]) == pytest.approx((slope(aligned.A, aligned.M), len(aligned.dropna())))
    assert codes(answer) == ["dates_unmatched"]


def test_prices_meet_given_returns_on_every_date(api):
    table = prices()
    changes = np.log(table).diff()[1:]
    for fields in (
        {"prices": dated(table.A), "market_returns": dated(changes.M)},
        {"returns": dated(changes.A), "market_prices": dated(table.M)},
    ):
        found, _ = betas(api, window="all", **fields)
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(changes.A, changes.M), 299))


@pytest.mark.parametrize(("frequency", "rule"), [("weekly", "W-FRI"), ("monthly", "ME")])
@pytest.mark.parametrize("return_type", ["log", "simple"])
def test_resampling_prices_or_returns_drops_incomplete_periods(api, frequency, rule, return_type):
    table = prices(days=401, start="2023-01-11")  # from a Wednesday to a Wednesday, both in mid-month

    def changes(frame):
        return (np.log(frame).diff() if return_type == "log" else frame.pct_change())[1:]

    expected = changes(table.resample(rule).last())[:-1] - 0.05 / {"weekly": 52, "monthly": 12}[frequency]
    for fields in ({"prices": dated(table)}, {"returns": dated(changes(table))}):
        found, answer = betas(
            api, window="all", frequency=frequency, return_type=return_type, risk_free_rate=0.05, **fields
        )
        assert (found.beta[0], found.n[0]) == pytest.approx((slope(expected.A, expected.M), len(expected)))
        assert answer["conventions"]["incomplete_periods_dropped"] == 2


def test_monthly_series_match_by_month_and_daily_ones_need_resampling(api):
    table = prices(days=520)
    monthly = np.log(table.resample("ME").last()).diff()[1:-1]
    month_starts = dated(monthly.M.set_axis(monthly.index.to_period("M").start_time))
    for fields in ({"returns": dated(monthly.A)}, {"prices": dated(table.A), "frequency": "monthly"}):
        found, answer = betas(api, market_returns=month_starts, window="all", **fields)
        assert (found.beta[0], answer["conventions"]["periods_per_year"]) == pytest.approx(
            (slope(monthly.A, monthly.M), 12)
        )
    assert api.refused(BETAS, prices=dated(table.A), market_returns=month_starts)["code"] == "frequency_mismatch"
    assert "return_type" in api.refused(BETAS, returns=dated(returns()), market="M", frequency="monthly")["detail"]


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


def test_a_rate_fills_a_week_and_no_more(api):
    table = returns()
    rate = pd.Series(0.02, table.index[:100], name="rf")
    found, answer = betas(api, returns=dated(table), risk_free=dated(rate), risk_free_unit="annual", window="all")
    assert (found.n[0], codes(answer)) == (105, ["risk_free_missing"])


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


def test_suspect_data_is_named(api):
    table = prices()
    table.iloc[20, 0] = 0
    table.iloc[100:110, 1] = table.iloc[100, 1]
    table.iloc[200:, 2] /= 2
    found, answer = betas(api, prices=dated(table), window="all")
    said = {warning["code"]: warning["message"] for warning in answer["warnings"]}
    assert "'A' (2023-01-31)" in said["invalid_price"]
    assert "'B'" in said["stale_prices"]
    assert "'C' (2023-10-10)" in said["price_jump"]
    assert found.n.tolist() == [297, 299, 299]
    assert codes(betas(api, returns=dated(returns().assign(M=returns().M * 100)))[1]) == ["scale_mismatch"]


def test_warnings_stay_short_for_many_assets(api):
    table = prices(days=30)
    many = pd.DataFrame(-np.ones((30, 2000)), table.index).add_prefix("asset").assign(M=table.M)
    assert len(str(betas(api, prices=dated(many))[1]["warnings"])) < 1000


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


def test_a_return_is_not_paired_with_a_market_return_over_two_days(api):
    table = prices()
    found, _ = betas(
        api,
        returns=dated(np.log(table.M).diff().rename("A")),
        market_prices=dated(table.M.drop(table.index[5::10])),
        window="all",
    )
    assert (found.beta[0], found.r_squared[0]) == pytest.approx((1, 1))


def test_series_dated_on_other_days_of_the_period_are_flagged(api):
    table = prices()
    fridays = dated(table.M.resample("W-FRI").last())
    assert (
        api.refused(BETAS, prices=dated(table.A.resample("W").last()), market_prices=fridays)["code"]
        == "ambiguous_date"
    )
    assert "dates_unmatched" in codes(
        betas(api, prices=dated(table.A.resample("W-WED").last()), market_prices=fridays)[1]
    )


def test_blank_weekends_are_closed_days_and_long_gaps_are_flagged(api):
    table = prices()
    assert_allclose(betas(api, prices=dated(table.asfreq("D")))[0].beta, betas(api, prices=dated(table))[0].beta)
    assert "calendar_gap" in codes(betas(api, prices=dated(table.drop(table.index[50:90])))[1])


def test_a_column_named_like_dates_is_never_an_asset(api):
    table = prices(days=30)
    days = table.index.strftime("%Y%m%d").tolist()
    assert betas(api, prices=table.assign(Day=days)[::-1])[0].start[0] == "2023-01-04"
    assert api.refused(BETAS, prices=table.assign(Day=["2023O103", *days[1:]]), market="M")["code"] == "invalid_date"


def test_long_form_with_market_and_rate_columns_and_a_bad_cell(api):
    table = dated(returns().assign(rf=1e-4))
    options = {"window": "all", "risk_free_column": "rf", "risk_free_unit": "period"}
    long = table.melt(["date", "M", "rf"], var_name="ticker", value_name="ret").astype({"ret": object})
    long.loc[4, "ret"] = "C"
    found, answer = betas(api, returns=long, asset_column="ticker", value_column="ret", **options)
    assert_allclose(found.beta[1:], betas(api, returns=table, **options)[0].beta[1:])
    assert (found.status[0], codes(answer)) == ("too_few_observations", ["unreadable_asset"])


def test_a_calendar_window_cut_short_has_too_few_observations(api):
    found, _ = betas(api, returns=dated(returns(days=270)), assets=["A"], window="year")
    assert found.status.tolist() == ["ok", "too_few_observations"]
