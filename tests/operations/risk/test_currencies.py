"""A book in several currencies has the risk of the same book converted beforehand."""

import numpy as np
import pytest

from tests.operations.risk.markets import changes, dated, given, prices

RISK = "/v1/portfolios/risk"
LOCAL = prices()
RATES = prices(seed=9)[["A", "B"]].set_axis(["JPY", "EUR"], axis=1) * [0.0001, 0.011]  # dollars for one unit
IN_DOLLARS = LOCAL.assign(A=LOCAL.A * RATES.JPY, B=LOCAL.B * RATES.EUR, yen=RATES.JPY)
JPY, EUR = RATES.iloc[-1]
MARKET = {"market": "M", "risk_free_rate": 0}
FX = {"prices": dated(LOCAL), "fx": dated(RATES), "fx_unit": "in_base", "base_currency": "USD"}
BOOK = b"Ticker,Currency,Market Value\nA,JPY,500000\nB,EUR,-2000\nC,USD,3000\n"
DOLLARS = {"A": 500000 * JPY, "B": -2000 * EUR, "C": 3000}


def risk(api, **fields):
    return api.ok(RISK, **MARKET, **given(fields))["risk"]


def converted(api, values, table=IN_DOLLARS):
    return pytest.approx(
        risk(api, prices=dated(table), holdings={"asset": list(values), "value": list(values.values())})
    )


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"fx": dated(1 / RATES)[::-1], "fx_unit": "per_base"},
        {"fx": dated(RATES.add_suffix("USD=X"))},
        {"fx": dated(RATES.assign(USD=1).rdiv(LOCAL.C, axis=0)), "fx_unit": "per_base"},
        {"prices": None, "returns": dated(changes(LOCAL, "simple"))},
    ],
)
def test_values_and_each_days_prices_are_converted(api, fields):
    assert risk(api, holdings=BOOK, **FX | fields) == converted(api, DOLLARS)


def test_values_in_the_base_currency_and_weights_are_left_alone(api):
    expected = converted(api, {"A": 500000, "B": -2000, "C": 3000})
    assert risk(api, holdings=BOOK, **FX, values_in_base=True) == expected
    assert risk(api, holdings=BOOK.replace(b"Market Value", b"Weight"), **FX) == expected
    fund = b"Ticker,Market Value,Currency,Market Currency\nA,500000,USD,JPY\nB,-2000,USD,EUR\nC,3000,USD,USD\n"
    assert risk(api, holdings=fund, **FX) == expected


def test_counts_are_converted_once_and_foreign_cash_has_risk(api):
    holdings = b"Ticker,Currency,Shares,Price\nA,JPY,1000,\nB,EUR,10,7\nCash,JPY,90000,\nCash,USD,50,\n"
    values = {"A": 1000 * IN_DOLLARS.A.iloc[-1], "B": 70 * EUR, "yen": 90000 * JPY}
    assert risk(api, holdings=holdings, **FX) == converted(api, values)


def test_a_rate_holds_over_a_holiday(api):
    rates = RATES.drop(RATES.index[[50, 51, -1]])
    filled = rates.reindex(RATES.index).ffill()
    table = LOCAL.assign(A=LOCAL.A * filled.JPY, B=LOCAL.B * filled.EUR)
    values = {"A": 500000 * filled.JPY.iloc[-1], "B": -2000 * filled.EUR.iloc[-1], "C": 3000}
    assert risk(api, holdings=BOOK, **FX | {"fx": dated(rates)}) == converted(api, values, table)


@pytest.mark.parametrize(
    ("fields", "code", "row"),
    [
        ({"fx": None, "fx_unit": None, "base_currency": None}, "mixed_currencies", 2),
        ({"fx": None, "fx_unit": None, "values_in_base": True}, "mixed_currencies", 1),
        ({"fx": dated(RATES.JPY)}, "rate_missing", 2),
        ({"fx": dated(RATES[:-10])}, "rate_missing", 1),
        ({"fx": dated(RATES.assign(EUR=np.nan))}, "rate_missing", 2),
        ({"fx": dated(RATES.assign(EUR=-RATES.EUR))}, "invalid_rate", 1),
        ({"fx_unit": None}, "invalid_request", None),
        ({"base_currency": None}, "invalid_request", None),
        ({"holdings": BOOK + b"A,USD,5\n"}, "ambiguous_asset", 4),
        ({"holdings": BOOK + b"M,,5\n"}, "missing_value", 4),
        ({"holdings": b"Ticker,MV\nA,1\n"}, "option_not_applicable", None),
    ],
)
def test_refusals(api, fields, code, row):
    problem = api.refused(RISK, **MARKET, **given(FX | {"holdings": BOOK} | fields))
    assert (problem["code"], problem["errors"][0]["row"]) == (code, row)
