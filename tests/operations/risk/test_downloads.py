"""Files from exchanges, terminals and central banks give what a clean table gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.operations.risk.markets import BETAS, LOADINGS, betas, changes, dated, prices, returns, slope

PRICES = prices(days=60)
RETURNS = returns(days=60)
EXPECTED = [slope(changes(PRICES, "log")[name], changes(PRICES, "log").M) for name in "AB"]


def bars(close, names):
    opening = close.shift().bfill()
    high = np.maximum(opening, close) + np.arange(len(close)) % 2
    low = np.minimum(opening, close) - np.arange(len(close)) % 3
    return pd.concat([opening, high, low, close], axis=1, keys=names)


def posted(api, path, files, **fields):
    for field, name, content in files:
        fields.setdefault(field, []).append((name, content))
    return api.send(path, window="all", risk_free_rate=0, **fields)


def csv(frame):
    return frame.to_csv(index_label="Date")


def of_file(api, content, **fields):
    return posted(api, BETAS, [("prices", "A.csv", content), ("market_prices", "m", csv(PRICES.M))], **fields)


@pytest.mark.parametrize(
    "names",
    [
        "Open Price,High Price,Low Price,Close Price",
        "1. open,2. high,3. low,4. close",
        "PX_OPEN,PX_HIGH,PX_LOW,PX_LAST",
        "OpenPrice,HighPrice,LowPrice,ClosePrice",
        "CH_OPENING_PRICE,CH_HIGH_PRICE,CH_LOW_PRICE,CH_CLOSING_PRICE",
        "Eröffnung,Hoch,Tief,Schlusskurs",
        "Opening (EUR),Highest (EUR),Lowest (EUR),Closing (EUR)",
    ],
)
def test_open_high_low_and_close_in_any_wording(api, names):
    table = bars(PRICES.A, names.split(",")).assign(**{"Prev Close": PRICES.C, "Trades": 7})
    (found,) = of_file(api, csv(table)).json()["betas"]
    assert (found["asset"], found["beta"]) == ("A", pytest.approx(EXPECTED[0]))


def test_unknown_wording_asks_for_the_column(api):
    content = csv(bars(PRICES.A, ["Avaus", "Ylin", "Alin", "Päätös"]))
    assert "`value_column`" in of_file(api, content).json()["detail"]
    assert of_file(api, content, value_column="Päätös").json()["betas"][0]["beta"] == pytest.approx(EXPECTED[0])


def test_funds_with_such_words_in_their_names_stay_assets(api):
    names = ["High Yield", "Low Vol", "Open End", "Close Brothers"]
    assert [row["asset"] for row in of_file(api, csv(PRICES.set_axis(names, axis=1))).json()["betas"]] == names


@pytest.mark.parametrize(
    ("above", "columns"),
    [(",A,B\nDates,PX_LAST,PX_LAST\n", "AB"), (",A,,B,\nDates,PX_LAST,PX_VOLUME,PX_LAST,PX_VOLUME\n", "ACBC")],
)
def test_tickers_above_fields(api, above, columns):
    found = of_file(api, above + PRICES[list(columns)].to_csv(header=False)).json()["betas"]
    assert {row["asset"]: row["beta"] for row in found} == pytest.approx(dict(zip("AB", EXPECTED, strict=True)))


def test_a_repeated_asset_is_refused_unless_it_is_left_out(api):
    content = csv(PRICES[["A", "B", "B"]])
    assert of_file(api, content).json()["code"] == "duplicate_columns"
    assert of_file(api, content, assets="A").json()["betas"][0]["beta"] == pytest.approx(EXPECTED[0])


def test_a_capital_letter_is_a_missing_return(api):
    coded = RETURNS.astype(object)
    coded.iloc[:40, 0] = "C"
    found = posted(api, BETAS, [("returns", "r", csv(coded))], market="M").json()["betas"][0]
    assert (found["n"], found["beta"]) == (20, pytest.approx(slope(RETURNS.A[40:], RETURNS.M)))


@pytest.mark.parametrize("is_long", [False, True])
def test_a_date_may_repeat_where_it_is_not_used(api, is_long):
    def fields(row):
        table = dated(pd.concat([PRICES, PRICES.iloc[[row]] * 2]))
        layout = {"asset_column": "variable", "value_column": "value"} if is_long else {}
        span = {"start": str(PRICES.index[10].date()), "end": str(PRICES.index[50].date()), "window": "all"}
        return {"prices": table.melt("date") if is_long else table, **layout, **span}

    used = changes(PRICES[9:51], "log")
    for row in (8, 51):
        assert betas(api, **fields(row))[0].beta[0] == pytest.approx(slope(used.A, used.M))
    for row in (9, 50):
        assert api.refused(BETAS, market="M", **fields(row))["code"] == "duplicate_dates"


@pytest.mark.parametrize("changed", [[0, 23], [0, 5, 10, 15], [0, 3, 41]])
@pytest.mark.parametrize(("unit", "scale"), [("annual", 252), ("period", 1)])
def test_a_policy_rate_holds_until_it_changes(api, changed, unit, scale):
    rate = pd.Series(1e-3 * np.arange(1, len(changed) + 1), RETURNS.index[changed], name="rate")
    excess = RETURNS.sub(rate.reindex(RETURNS.index).ffill(), axis=0)
    fields = {"returns": dated(RETURNS), "risk_free": dated(rate * scale), "risk_free_unit": unit, "window": "all"}
    found, _ = betas(api, risk_free_carry="always", **fields)
    assert (found.n[0], found.beta[0]) == (60, pytest.approx(slope(excess.A, excess.M)))


def test_a_rate_holds_for_the_days_given(api):
    rate = dated(pd.Series(0.01, RETURNS.index[:5], name="rate"))
    fields = {"returns": dated(RETURNS), "risk_free": rate, "risk_free_unit": "annual", "window": "all"}
    assert [betas(api, risk_free_carry=days, **fields)[0].n[0] for days in (7, 21)] == [10, 20]


def test_factor_files_join_on_their_dates_and_take_their_own_options(api):
    def loadings(*factors, **fields):
        files = [("returns", "r", csv(RETURNS.A)), *(("factors", "f", content) for content in factors)]
        return posted(api, LOADINGS, files, factors_unit="decimal", **fields).json()

    design = np.column_stack([np.ones(55), RETURNS[["M", "B"]][5:]])
    expected = dict(zip(["alpha", "M", "B"], np.linalg.lstsq(design, RETURNS.A[5:])[0], strict=True))
    headless = RETURNS.B[5:].to_csv(header=False)
    titled = "Fund,Desk\nNorth,2\n" + csv(RETURNS.B[5:])
    for answer in (
        loadings(csv(RETURNS.M), csv(RETURNS.B[5:][::-1])),
        loadings(csv(RETURNS.M), headless, reading='{"factors[2]": {"column_names": ["Date", "B"]}}'),
        loadings(csv(RETURNS.M), headless, column_names="Date,B"),
        loadings(csv(RETURNS.M), titled, header_line="3"),
    ):
        found = {row["factor"]: row["loading"] for row in answer["loadings"]}
        assert_allclose([found[name] for name in expected], list(expected.values()))
    assert loadings(csv(RETURNS.M), csv(RETURNS.M))["code"] == "duplicate_columns"
    assert "'factors'" in loadings(csv(RETURNS.M), reading='{"factor": {"header_line": 1}}')["detail"]
