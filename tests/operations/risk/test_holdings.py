"""Tables of holdings: values, counts, sides, dates, lots, cash, benchmarks and stale data."""

import numpy as np
import pandas as pd
import pytest

from tests.operations.risk.markets import changes, dated, given, prices
from tests.support import codes

RISK, BACKTEST = "/v1/portfolios/risk", "/v1/portfolios/backtest"
PRICES = prices()  # to Monday 2024-02-26
SERIES = {"prices": dated(PRICES), "market": "M", "risk_free_rate": 0}
BOOK = {"A": 4000, "B": -1500}


def table(values, column="value"):
    return {"asset": list(values), column: list(values.values())}


def values(api, holdings, **fields):
    answer = api.ok(RISK, **SERIES | fields, holdings=holdings)
    return pytest.approx({row["asset"]: row["value"] for row in answer["holdings"]})


def refused(api, holdings, **fields):
    return api.refused(RISK, **given(SERIES | fields), holdings=holdings)


@pytest.mark.parametrize(
    "holdings",
    [
        b"Ticker,Shares,Price,Cost Basis,Weight,Market Value\nA,1,2,3,0.5,4000\nB,1,2,3,0.5,-1500\n",
        b"symbol,quantity,marketValue,marketValueChange\nA,1,4000,5\nB,1,-1500,5\n",
        b"Ticker,% of Market Value,Mkt Val ($)\nA,60,4000\nB,40,-1500\n",
        b"Ticker,Shares,Weight (%)\nA,7,4000\nB,8,-1500\n",
        b"Ticker,Qty,Avg Price,Last Price\nA,100,1,40\nB,-50,1,30\n",
        b"Ticker,Side,Market Value\nA,Long,4000\nB,Short,1500\n",
        b"Ticker,L/S,Market Value\nA,L,4000\nB,S,-1500\n",
        b"Ticker,Position,Units,Price\nA,BUY,100,40\nB,sell,50,30\n",
        b"Ticker,Term,Rating,MV\nA,Short,Sell,4000\nB,Long,Buy,-1500\n",
        b"As of,Ticker,MV\n2024-02-27,C,1\n2024-02-23,A,4000\n2024-02-01,GONE,9\n2024-02-23,B,-1500\n",
        b"Date,Ticker,MV\n2024-03-01,A,4000\n2024-03-01,B,-1500\n",
        b"Trade Date,Maturity Date,Ticker,MV\n2020-01-02,2030-01-02,A,4000\n2021-01-04,2031-01-02,B,-1500\n",
        b"Account Name,Name,Ticker,MV\nx,Acme Inc.,A,1000\ny,ACME INC,a,2000\ny,,A,1000\nx,Bolt,B,-1500\n",
        b"Ticker,Currency,MV\nA,EUR,4000\nB,eur,-1500\n",
    ],
)
def test_each_is_the_same_book(api, holdings):
    assert values(api, holdings) == BOOK


@pytest.mark.parametrize(
    ("holdings", "cash", "skipped"),
    [
        (b"Ticker,Shares,Price,Market Value\nA,100,40,4000\nB,-50,30,-1500\n,,,500\n", {"Cash": 500}, 0),
        (b"Ticker,Shares,Price,Market Value\nA,100,40,4000\nB,-50,30,-1500\nCASH,,,\n", {}, 1),
        (b"Name,Ticker,Weight\nAcme,A,4000\nBolt,B,-1500\nUS DOLLAR,-,500\n", {"Cash": 500}, 0),
        (b"Ticker,Asset Class,MV\nA,Equity,4000\nB,Equity,-1500\nXTSLA,Money Market,500\n", {"XTSLA": 500}, 0),
        (b"Ticker,Shares,MV\nA,100,4000\nB,-50,-1500\n,500,500\n", {"Cash": 500}, 0),
        (b"Ticker,Name,Price,MV\nA,x,40,4000\nB,y,30,-1500\nVM,Federal Money Market Fund,1,500\n", {"VM": 500}, 0),
        (b"Ticker,Side,Shares,Price\nA,Long,100,40\nB,Short,50,30\nUSD,,500,\n", {"USD": 500}, 0),
        (
            b'"Positions for account Individual as of 04:00 PM ET, 2024/02/26"\n\n'
            b'"Symbol","Description","Qty (Quantity)","Price","Price Chng $ (Price Change $)","Mkt Val (Market Value)",'
            b'"% of Acct (% of Account)"\n"A","ACME","100","$40.00","$0.10","$4,000.00","133.33%"\n'
            b'"B","BOLT","-50","$30.00","-$0.20","-$1,500.00","-50%"\n'
            b'"Cash & Cash Investments","--","--","--","--","$500.00","16.67%"\n'
            b'"Account Total","--","--","--","--","$3,000.00","--"\n',
            {"Cash & Cash Investments": 500},
            0,
        ),
    ],
)
def test_downloads_and_their_cash_lines(api, holdings, cash, skipped):
    answer = api.ok(RISK, **SERIES, holdings=holdings)
    assert {row["asset"]: row["value"] for row in answer["holdings"]} == BOOK | cash
    assert (answer["conventions"]["cash"], answer["conventions"]["holdings_skipped"]) == (list(cash), skipped)
    assert answer["risk"] == api.ok(RISK, **SERIES, holdings=table(BOOK))["risk"]
    assert set(codes(answer)) <= {"totals_skipped"}


def test_a_security_is_not_cash_for_its_name_and_is_not_skipped_in_silence(api):
    answer = api.ok(
        RISK, **SERIES | {"prices": dated(PRICES.rename(columns={"A": "CASH"}))}, holdings=table({"CASH": 1})
    )
    assert (answer["conventions"]["cash"], answer["risk"]["volatility"] > 0) == ([], True)
    for holdings in (
        b"Ticker,Name,MV\nA,Acme,1\nCCV,Cash Converters,1\n",
        b"Ticker,Price,MV,Type\nA,2,4,Cash\nZ,5,10,Cash\n",
        table({"A": 1, "NOK": 1}),
    ):
        assert refused(api, holdings)["code"] == "unknown_column"
    answer = api.ok(RISK, **SERIES, holdings=table({"A": 1, "B": None}))
    assert (codes(answer), answer["conventions"]["holdings_skipped"]) == (["rows_skipped"], 1)


def test_counts_take_their_own_price_or_else_the_last_in_the_window(api):
    last, then = PRICES.iloc[-1], PRICES.loc["2023-12-01"]
    assert values(api, b"Ticker,Shares\nA,10\nB,-20\n") == {"A": 10 * last.A, "B": -20 * last.B}
    assert values(api, b"Ticker,Shares,Price\nA,10,7\nB,-20,\n", as_of="2023-12-02") == {"A": 70, "B": -20 * then.B}
    assert values(api, b"Ticker,Position,MV\nA,10,5\n", holdings_quantity="Position") == {"A": 10 * last.A}
    assert values(api, b"Ticker,Shares\nA,10\n", holdings_value="Shares") == {"A": 10}
    delisted = dated(PRICES.assign(A=PRICES.A[:"2023-12-01"]))
    assert values(api, b"Ticker,Shares\nA,10\nB,0\n", prices=delisted) == {"A": 10 * then.A, "B": 0}


def test_a_count_is_in_the_shares_of_its_date(api):
    raw = PRICES.assign(A=PRICES.A * np.where(PRICES.index < "2024-01-10", 4, 1))
    fields = {"prices": dated(raw), "splits": [{"asset": "A", "date": "2024-01-10", "ratio": 4}]}
    assert values(api, b"Ticker,Shares\nA,10\n", **fields) == {"A": 10 * raw.A.iloc[-1]}
    assert values(api, b"Ticker,Shares\nA,10\n", **fields, as_of="2023-12-01") == {"A": 10 * raw.A["2023-12-01"]}
    assert values(api, b"Date,Ticker,Shares\n2023-12-01,A,10\n", **fields) == {"A": 40 * raw.A.iloc[-1]}


def test_each_day_of_a_backtest_holds_the_book_of_the_close_before(api):
    holdings = b"Date,Ticker,Shares\n2024-01-31,A,10\n2024-01-31,B,-5\n2024-02-14,C,30\n"
    fields = SERIES | {"holdings": holdings, "benchmark": table({"M": 1})}
    days = {row["date"]: row for row in api.ok(BACKTEST, **fields)["days"]}
    assert min(days) == "2024-02-01"
    for eve, day in (("2024-02-13", "2024-02-14"), ("2024-02-14", "2024-02-15"), ("2024-02-23", "2024-02-26")):
        answer = api.ok(RISK, **fields, as_of=eve)
        profit = sum(row["value"] * changes(PRICES, "simple")[row["asset"]][day] for row in answer["holdings"])
        assert (days[day]["profit"], days[day]["value_at_risk"]) == pytest.approx(
            (profit, answer["risk"]["value_at_risk"])
        )


def test_ignored_columns_play_no_part(api):
    holdings = b"Date,Ticker,Name,Side,Currency,Weight,Exposure\n"
    holdings += b"2024-01-02,A,x,Up,USD,1,3000\n2024-01-03,A,y,Short,JPY,1,1000\n"
    assert values(api, holdings, holdings_ignore=["date", "Name", "Side", "Currency", "Weight"]) == {"A": 4000}


@pytest.mark.parametrize(
    ("holdings", "fields", "code", "row", "words"),
    [
        (b"Ticker,Position\nA,1\n", {}, "ambiguous_column", None, "`holdings_value` if it is what each holding is"),
        (b"Ticker,Price\nA,1\n", {}, "ambiguous_column", None, "`holdings_quantity`"),
        (b"Ticker,MV,Market Value\nA,1,2\n", {}, "ambiguous_column", None, "is the market value"),
        (b"Ticker,Side,MV\nA,Long,1\nB,Flat,1\n", {}, "invalid_side", 2, "'Flat' is neither long nor short"),
        (b"Ticker,Stance,MV\nA,Long,1\nC,Short,1\nB,,1\n", {}, "invalid_side", 3, "neither long nor short"),
        (b"Ticker,Side,MV\nA,Long,1\nB,Long,-1\n", {}, "invalid_side", 2, "negative"),
        (b"Ticker,Name,MV\nA,Acme,1\nB,Bolt,1\na,Agile,1\n", {}, "ambiguous_asset", 3, "'Agile' here, but 'Acme'"),
        (b"Ticker,ISIN,MV\nA,US01,1\nA,DE02,1\n", {}, "ambiguous_asset", 2, "'DE02'"),
        (b"Date,Ticker,MV\n2024-03-01,A,1\n2024-03-04,A,1\n", {}, "no_overlap", None, "2024-02-26"),
        (b"Date,Ticker,MV\n2024-01-02,A,1\n,B,1\n2024-01-04,A,1\n", {}, "missing_value", 2, "date"),
        (b"Ticker,Shares,Price,MV\nA,1,1,1\n,2,2,4\n", {}, "missing_value", 2, "asset"),
        (b"Ticker,Shares,Price\nA,1,1\nB,2,-2\n", {}, "invalid_price", 2, "negative"),
        (
            b"Ticker,Shares,Price\nA,1,5\nB,2,\n",
            {"prices": None, "returns": dated(changes(PRICES, "simple"))},
            "price_missing",
            2,
            "'B' is a count of shares",
        ),
        (table(BOOK), {"holdings_ignore": ["Sde"]}, "unknown_column", None, "'Sde'"),
        (table(BOOK), {"holdings_value": "value", "holdings_quantity": "value"}, "invalid_request", None, "not both"),
    ],
)
def test_refusals_name_the_row_and_the_cause(api, holdings, fields, code, row, words):
    problem = refused(api, holdings, **fields)
    assert (problem["code"], problem["errors"][0]["row"]) == (code, row)
    assert words in problem["detail"]


@pytest.mark.parametrize(
    "benchmark",
    [
        table({"A": 0.25, "M": 0.75}),
        table({"A": 25.25, "M": 75.75}, "Weight"),
        table({"A": 750, "M": 2250}, "Market Value"),
        b"Ticker,Market Value,Weight (%)\nA,1000000000,25\nM,3000000000,75\n",
    ],
)
def test_a_benchmark_in_weights_is_scaled_to_the_net_value_with_cash(api, benchmark):
    assert values(api, table(BOOK | {"USD": 500}), benchmark=benchmark) == {
        "A": 3250,
        "B": -1500,
        "USD": 500,
        "M": -2250,
    }


def test_weights_beside_weights_are_not_scaled(api):
    assert values(api, table({"A": 0.9, "B": -0.4}), benchmark=table({"M": 1})) == {"A": 0.9, "B": -0.4, "M": -1}


@pytest.mark.parametrize(
    ("holdings", "benchmark"),
    [
        (table({"A": 1000, "B": -900}), table({"M": 1})),
        (table({"A": -1000}), table({"M": 1})),
        (table(BOOK), table({"M": 0.9})),
        (table({"A": 50}, "MV"), table({"M": 60}, "Weight")),
        (table({"A": 1}, "Weight"), table({"M": 100}, "Weight")),
        (table({"A": 100}, "Weight"), table({"M": 1}, "Weight")),
        (table({"A": 100}, "Weight"), table({"M": 100}, "Market Value")),
    ],
)
def test_a_benchmark_in_other_units_is_refused(api, holdings, benchmark):
    assert refused(api, holdings, benchmark=benchmark)["code"] == "benchmark_mismatch"


def lagging(days):
    return {"prices": dated(PRICES[["A", "B"]]), "market": None, "market_prices": dated(PRICES.M[:-days])}


@pytest.mark.parametrize(
    ("fields", "is_stale"),
    [
        ({"as_of": "2024-02-28"}, False),
        ({"as_of": "2024-02-29"}, True),
        ({"as_of": "2024-03-03", "max_staleness": 4}, False),
        ({"as_of": "2024-02-25", "max_staleness": 0}, False),
        ({"end": "2024-06-01"}, False),
        (lagging(2), False),
        (lagging(3), True),
        (lagging(3) | {"as_of": "latest"}, True),
        (lagging(40) | {"end": "2024-02-26"}, False),
        (lagging(8) | {"frequency": "weekly"}, True),
        ({"frequency": "weekly", "as_of": "2024-02-29"}, False),
        ({"prices": dated(PRICES.assign(A=PRICES.A[:-5], B=PRICES.B[:-5])), "as_of": "2024-02-26"}, True),
    ],
)
def test_an_old_figure_is_not_given_as_todays(api, fields, is_stale):
    if is_stale:
        assert refused(api, table(BOOK), **fields)["code"] == "stale_data"
    else:
        assert values(api, table(BOOK), **fields) == BOOK


def test_the_book_is_that_of_the_windows_end_and_not_of_the_last_price(api):
    holdings = pd.DataFrame({"date": ["2024-02-22", "2024-02-26"], "asset": ["A", "NEW"], "value": [1, 2]})
    assert values(api, holdings, **lagging(1)) == {"A": 1}


def test_books_from_before_a_backtest_need_no_series(api):
    holdings = b"Date,Ticker,MV\n2023-06-01,GONE,5\n2024-01-15,A,10\n"
    assert api.ok(BACKTEST, **SERIES, holdings=holdings, start="2024-02-01")["days"][0]["date"] == "2024-02-01"
