"""A portfolio's risk over HTTP: the book as people keep it, the formats, and the refusals."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.risk.markets import BETAS, LOADINGS, changes, dated, prices, returns
from tests.support import codes

PORTFOLIO = "/v1/portfolios/risk"
BOOK = {"asset": ["C", "A", "B"], "value": [250.0, 400.0, -150.0]}
SERIES = {"prices": dated(prices()), "market": "M", "risk_free_rate": 0}
FACTORS = dated(100 * returns(seed=5)[["A", "M"]].set_axis(["SMB", "Mkt-RF"], axis=1).assign(RF=0.0001))


def risk(api, **fields):
    return api.ok(PORTFOLIO, **SERIES | {"holdings": BOOK} | fields)


def refused(api, **fields):
    return api.refused(PORTFOLIO, **SERIES | {"holdings": BOOK} | fields)


def test_on_a_market_it_has_the_defaults_of_loadings(api):
    answer = risk(api, scenarios=[{"name": "crash", "market": -0.2}, {"name": "calm", "market": 0}])
    fitted = api.ok(BETAS, **SERIES, window="all", intercept=True, return_type="simple")["betas"]
    fitted = pd.DataFrame(fitted).set_index("asset").loc[BOOK["asset"]]
    exposure = fitted.beta @ BOOK["value"]
    variance = (
        exposure**2 * changes(prices(), "simple").M.var() + np.square(fitted.residual_volatility * BOOK["value"]).sum()
    )
    assert_allclose(answer["risk"]["volatility"], variance**0.5)
    assert answer["exposures"][0]["factor"] == "market"
    assert [row["asset"] for row in answer["holdings"]] == BOOK["asset"]
    assert_allclose(sum(row["contribution"] for row in answer["holdings"]), variance**0.5)
    assert_allclose([row["profit"] for row in answer["scenarios"]], [-0.2 * exposure, 0])
    assert (answer["risk"]["historical_periods"], answer["warnings"]) == (299, [])


@pytest.mark.parametrize("options", [{}, {"half_life": 40, "dimson_lags": 1}, {"adjust": "vasicek"}])
def test_exposures_are_the_loadings_of_the_same_request(api, options):
    fields = {"prices": SERIES["prices"], "factors": FACTORS, "factors_unit": "percent", "window": 120, **options}
    answer = api.ok(PORTFOLIO, **fields, holdings=BOOK, as_of="2023-12-02")
    fitted = pd.DataFrame(api.ok(LOADINGS, **fields, as_of="2023-12-02")["loadings"])
    loadings = fitted.pivot(
        index="asset", columns="factor", values="adjusted_loading" if "adjust" in options else "loading"
    )
    expected = BOOK["value"] @ loadings.loc[BOOK["asset"], ["SMB", "Mkt-RF"]]
    assert_allclose([row["exposure"] for row in answer["exposures"]], expected)
    assert answer["conventions"]["end"] == "2023-12-01"


@pytest.mark.parametrize(
    ("holdings", "fields"),
    [
        (b"Ticker,Market value\nC,250\nA,400\nB,-150\n", {}),
        (b"Ticker;Wert\nC;250,00\na;100,50\nB;-150,00\nA;299,50\n", {}),
        (
            b'Ticker,MV,Bought\nC,$250.00,2023-01-05\nA,"$1,400.00",2023-02-14\nB,($150.00),2023-03-01\nA,-$1000,2023-03-02\n',
            {},
        ),
        (
            b"Desk,Ticker,Shares,MV\nx,C,1,250\nx,A,2,400\ny,B,3,-150\n",
            {"holdings_asset": "Ticker", "holdings_value": "MV"},
        ),
        (b"Asset,Sector,Shares,Value\nC,x,1,250\nA,x,2,400\nB,y,3,-150\nTotal,,6,500\n", {}),
        (b"Name,Ticker,MV\nCorn Ltd,C,250\nAcme,A,400\nBolt,B,-150\n", {}),
        (b",symbol,weight\n0,C,250\n1,A,400\n2,B,-150\n", {}),
    ],
)
def test_books_as_people_keep_them(api, holdings, fields):
    answer = risk(api, holdings=holdings, **fields)
    assert (answer["risk"], answer["holdings"]) == (risk(api)["risk"], risk(api)["holdings"])


def test_cash_has_a_row_and_no_risk(api):
    answer = risk(
        api, holdings={"asset": [*BOOK["asset"], "USD", "usd"], "value": [*BOOK["value"], 90, 10]}, cash=["Usd", "EUR"]
    )
    assert answer["risk"] == risk(api)["risk"]
    assert answer["holdings"][-1] == {"asset": "USD", "value": 100, "contribution": 0}
    assert risk(api, holdings=[{"asset": "USD", "value": 1}], cash=["USD"])["risk"]["volatility"] == 0


def test_a_benchmark_is_subtracted(api):
    answer = risk(api, benchmark={"asset": ["A", "M"], "value": [100, 400]})
    net = risk(api, holdings={"asset": ["C", "A", "B", "M"], "value": [250, 300, -150, -400]})
    assert (answer["risk"], answer["holdings"]) == (net["risk"], net["holdings"])
    same = risk(api, benchmark=BOOK)
    assert same["risk"]["volatility"] == 0
    assert {row["contribution"] for row in same["holdings"]} == {None}
    assert codes(risk(api, benchmark={"asset": ["M"], "value": [1]})) == ["benchmark_mismatch"]


def test_the_negative_of_the_exposure_hedges_it_even_in_a_market_of_its_own(api):
    exposure = risk(api)["exposures"][0]["exposure"]
    hedged = {"asset": [*BOOK["asset"], "M"], "value": [*BOOK["value"], -exposure]}
    apart = {"prices": dated(prices().drop(columns="M")), "market_prices": dated(prices()[["M"]]), "market": None}
    for answer in (risk(api, holdings=hedged), risk(api, holdings=hedged, **apart)):
        assert answer["risk"]["factor_volatility"] == pytest.approx(0, abs=1e-9)
        assert_allclose(answer["risk"]["volatility"], risk(api)["risk"]["specific_volatility"])


def test_long_form_with_numbers_for_names_and_stored_tables(api):
    long = dated(prices().set_axis([10, 20, 30, 40], axis=1)).melt("date", var_name="permno")
    holdings = api.upload({"permno": [30, 10, 20], "value": BOOK["value"]})
    answer = risk(api, prices=api.upload(long), asset_column="permno", market="40", holdings=holdings)
    assert answer["risk"] == pytest.approx(risk(api)["risk"])


def test_series_that_are_not_held_do_not_matter(api):
    answer = risk(api, prices=SERIES["prices"].assign(dead=np.nan, note="text", split=np.repeat([100, 50], 150)))
    assert answer == risk(api)


def test_doubtful_units_draw_warnings(api):
    assert codes(risk(api, holdings=b"Ticker,Shares\nA,100\n")) == ["holdings_value_assumed"]
    assert codes(risk(api, scenarios=[{"name": "crash", "M": -20}])) == ["scale_mismatch"]


def test_scenarios_may_have_remarks_and_blanks(api):
    answer = risk(api, scenarios=b"name,market,remarks\ncrash,-0.2,as in 1987\nlost,#N/A,to do\n")
    assert codes(answer) == ["column_ignored", "scenario_empty"]
    assert [row["profit"] for row in answer["scenarios"]] == [-0.2 * answer["exposures"][0]["exposure"], 0]


def test_a_delisted_holding_is_named(api):
    table = prices()
    table.iloc[-20:, 0] = np.nan
    answer = risk(api, prices=dated(table))
    assert codes(answer) == ["stale_data", "history_incomplete"]
    assert (answer["risk"]["historical_periods"], answer["risk"]["gapless_share"]) == (279, 0.5)


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"holdings": {"asset": ["A", "GHOST", "X9"], "value": [1, 1, 1]}}, "unknown_column", "'X9'"),
        ({"holdings": {"asset": ["A", "B"], "value": [1, None]}}, "missing_value", "Row 2"),
        ({"holdings": {"asset": ["A", None], "value": [1, 2]}}, "missing_value", "Row 2"),
        ({"holdings": b"Ticker,MV\nA,1\nB,2\nC,lots\n"}, "not_a_number", "'lots'"),
        ({"holdings": b"Ticker,Shares,MV\nA,1,2\n"}, "ambiguous_column", "holdings_value"),
        ({"holdings_value": "MV"}, "unknown_column", "'MV'"),
        ({"prices": SERIES["prices"].assign(A=np.nan)}, "holding_not_estimated", "'A'"),
        ({"scenarios": [{"name": "crash", "Mkt": -0.2}]}, "unknown_column", "'Mkt' is not a factor"),
        ({"factors": FACTORS, "factors_unit": "percent"}, "option_not_applicable", "not both"),
        ({"factors": FACTORS, "market": None}, "invalid_request", "factors_unit"),
        ({"market": None}, "invalid_request", "`factors`"),
        ({"level": 99}, "invalid_request", "level"),
        ({"step": 1}, "unknown_field", "step"),
    ],
)
def test_refusals(api, fields, code, words):
    problem = refused(api, **fields)
    assert problem["code"] == code
    assert words in problem["detail"]


def test_the_holdings_are_the_main_table_and_may_be_the_body(api):
    query = {"body": "holdings", "prices": api.upload(SERIES["prices"]), "market": "M", "risk_free_rate": 0}
    body = pd.DataFrame(BOOK).to_csv(index=False)
    headers = {"content-type": "text/csv", "accept": "text/csv"}
    response = api.client.post(PORTFOLIO, params=query, content=body, headers=headers)
    expected = pd.DataFrame(risk(api)["holdings"])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(response.text)), expected, check_dtype=False)


@pytest.mark.parametrize("benchmark", [None, {"asset": ["<script>$x$", "B"], "value": [1, 2]}])
def test_the_report_keeps_names_as_text(api, benchmark):
    fields = SERIES | {"prices": SERIES["prices"].rename(columns={"A": "<script>$x$"}), "benchmark": benchmark}
    holdings = {"asset": ["<script>$x$", "B"], "value": [1, 2]}
    page = api.send(
        f"{PORTFOLIO}?format=html", **fields, holdings=holdings, scenarios=[{"name": "<b>", "M": -0.1}]
    ).text
    assert "&lt;script&gt;$x$" in page
    assert "&lt;b&gt;" in page
    assert "<script" not in page
    assert ("tracking error" in page) == bool(benchmark)
