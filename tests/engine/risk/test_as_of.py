"""One window as of a date: nothing later counts, and series that have stopped are named."""

import numpy as np
import pandas as pd
import pytest

from tests.engine.risk.support import betas, codes, refusal, said
from tests.operations.risk.markets import prices, returns


@pytest.mark.parametrize(
    "options",
    [
        {"window": 60},
        {"window": "all", "adjust": "vasicek", "intercept": True},
        {"window": 60, "dimson_lags": 1, "dimson_leads": 2},
        {"window": 20, "frequency": "weekly"},
        {"window": 6, "frequency": "monthly"},
        {"window": 60, "half_life": 10, "estimator": "winsorized", "side": "down"},
    ],
    ids=str,
)
@pytest.mark.parametrize("as_of", ["2023-10-18", "2023-10-29"])
def test_later_rows_have_no_effect(options, as_of):
    table = prices()
    spoilt = table.copy()
    spoilt[spoilt.index > as_of] *= -3
    expected, known = betas(prices=table[:as_of], as_of=as_of, **options)
    found, result = betas(prices=spoilt, as_of=as_of, **options)
    pd.testing.assert_frame_equal(found, expected)
    assert (result.notices, result.conventions) == (known.notices, known.conventions)
    assert list(found.status) == ["ok"] * 3


@pytest.mark.parametrize(
    "options",
    [{"window": 60}, {"window": 60, "expanding": True}, {"window": "quarter"}, {"window": 60, "dimson_lags": 2}],
)
def test_it_is_the_last_of_the_windows_that_end_there(options):
    found, _ = betas(prices=prices(), as_of="2023-12-17", **options)
    every, _ = betas(prices=prices(), end="2023-12-17", anchor="end", **options)
    pd.testing.assert_frame_equal(found, every[every.end == "2023-12-15"].reset_index(drop=True))


def test_series_that_have_stopped_are_named_with_their_last_return():
    table = prices()
    table.loc["2023-10-11":, "A"] = np.nan
    table.loc["2023-10-12":, "B"] = np.nan
    _, result = betas(prices=table, window=60, as_of="2023-10-18")
    assert "1 series have no recent return: 'A' (last on 2023-10-10)." in said(result, "stale_data")
    assert codes(betas(prices=table, window=60, as_of="2023-10-17")[1]) == []


def test_the_latest_date_is_that_of_any_series():
    table = prices()
    found, result = betas(prices=table[["A"]][:100], market_prices=table[["M"]], as_of="latest")
    assert (found.end[0], result.conventions["as_of"]) == ("2023-05-22", "2024-02-26")
    assert said(result, "stale_data").endswith(": 'A' (last on 2023-05-22).")
    _, result = betas(prices=table[["A"]], market_prices=table[["M"]][:100], as_of="latest")
    assert said(result, "stale_data").endswith(": 'M' (last on 2023-05-22).")


def test_a_monthly_series_is_fresh_for_a_month():
    table = returns(days=26).set_axis(pd.date_range("2019-01-01", periods=26, freq="BME"))
    assert str(table.index[-1].date()) == "2021-02-26"
    assert codes(betas(returns=table, window=12, as_of="2021-03-30")[1]) == []
    assert codes(betas(returns=table, window=12, as_of="2021-04-02")[1]) == ["stale_data"]


def test_undated_series_take_a_row_number():
    found, _ = betas(returns=returns().reset_index(drop=True), window=30, as_of=100)
    assert (found.start[0], found.end[0]) == (71, 100)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"as_of": "2020-01-01"}, "no_overlap"),
        ({"as_of": "2023-01-03"}, "no_overlap"),
        ({"as_of": "2023-01-10"}, "too_little_data"),
        ({"as_of": "yesterday"}, "invalid_request"),
        ({"as_of": "latest", "step": 1}, "option_not_applicable"),
        ({"as_of": "latest", "end": "2023-06-01"}, "option_not_applicable"),
    ],
)
def test_refusals(options, code):
    assert refusal(prices=prices(), **options).code == code
