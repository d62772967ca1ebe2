"""Weeks that end on different days, months in other languages, and columns that are only looked at."""

import numpy as np
import pandas as pd
import pytest

from tests.support import codes

BETAS = "/v1/capm/betas"
PLAIN = {"window": "all", "risk_free_rate": 0}
FRIDAYS = pd.date_range("1950-01-06", periods=30, freq="7D")
MARKET = np.random.default_rng(0).normal(0, 0.02, 30)


def table(dates, **series):
    return pd.DataFrame({"date": dates.strftime("%Y-%m-%d"), **series})


def test_a_saturday_among_fridays_closes_its_week(api):
    last_trading_days = FRIDAYS + pd.to_timedelta([1] * 10 + [0] * 8 + [1] * 12, "D")
    for dates in (last_trading_days, FRIDAYS, FRIDAYS + pd.Timedelta(days=1)):
        sides = {"returns": table(dates, A=1.2 * MARKET), "market_returns": table(last_trading_days, M=MARKET)}
        answer = api.ok(BETAS, **sides, **PLAIN)
        assert (answer["betas"][0]["beta"], codes(answer)) == (pytest.approx(1.2), [])


@pytest.mark.parametrize(("field", "values"), [("returns", MARKET), ("prices", np.exp(MARKET.cumsum()))])
def test_weeks_a_day_apart_draw_a_warning(api, field, values):
    thursdays, fridays = table(FRIDAYS - pd.Timedelta(days=1), v=values), table(FRIDAYS, v=values)
    assert codes(api.ok(BETAS, **{field: thursdays, f"market_{field}": fridays}, **PLAIN)) == ["dates_unmatched"]
    long = pd.concat([thursdays.assign(id="A"), fridays.assign(id="M")])
    assert codes(api.ok(BETAS, **{field: long}, asset_column="id", market="M", **PLAIN)) == ["dates_unmatched"]


def test_files_of_factors_a_day_apart_draw_a_warning(api):
    factors = [table(FRIDAYS, F=MARKET), table(FRIDAYS - pd.Timedelta(days=1), G=MARKET[::-1])]
    files = [(f"{number}.csv", each.to_csv(index=False).encode()) for number, each in enumerate(factors)]
    fields = {"returns": table(FRIDAYS, A=MARKET).to_csv(index=False).encode(), "factors_unit": "decimal"}
    assert "dates_unmatched" in codes(api.ok("/v1/factors/loadings", factors=files, **fields, **PLAIN))


@pytest.mark.parametrize("name", ["Date", "Mois"])
@pytest.mark.parametrize(
    "dates", [["janv. 2024", "févr. 2024", "mars 2024"], ["31. Jan 2024", "29. Feb 2024", "28. Mär 2024"]]
)
def test_a_month_in_another_language_is_named(api, name, dates):
    problem = api.refused(BETAS, prices={name: dates, "A": [1, 2, 3], "M": [2, 3, 5]}, market="M", **PLAIN)
    assert (problem["code"], "only in English" in problem["detail"]) == ("invalid_date", True)


def test_an_unused_volume_draws_no_warning(api):
    close = 100 * np.exp(MARKET.cumsum())
    download = table(
        FRIDAYS, Open=close, High=close + 1, Low=close - 1, Close=close, Volume=[f"{n}.5M" for n in range(30)]
    )
    assert codes(api.ok(BETAS, prices=download, market_prices=table(FRIDAYS, M=close), strict=True, **PLAIN)) == []


def test_records_with_no_fields(api):
    assert api.refused(BETAS, prices=[{}], market="a")["code"] == "not_a_table"
