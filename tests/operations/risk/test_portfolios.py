"""A portfolio's risk over HTTP: the book as people keep it, the formats, and the refusals."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.operations.risk.markets import BETAS, LOADINGS, changes, dated, prices, returns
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
    moves = changes(prices(), "simple")
    specific = moves[BOOK["asset"]] @ BOOK["value"] - exposure * moves.M
    variance = exposure**2 * moves.M.var() + specific.var(ddof=2)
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
    assert list(answer["holdings"][-1].values()) == ["USD", 100, 0, 0, 0]
    assert risk(api, holdings=[{"asset": "USD", "value": 1}], cash=["USD"])["risk"]["volatility"] == 0


def test_a_benchmark_is_subtracted(api):
    answer = risk(api, benchmark={"asset": ["A", "M"], "value": [100, 400]})
    net = risk(api, holdings={"asset": ["C", "A", "B", "M"], "value": [250, 300, -150, -400]})
    assert (answer["risk"], answer["holdings"]) == (net["risk"], net["holdings"])
    same = risk(api, benchmark=BOOK)
    assert same["risk"]["volatility"] == 0
    assert {row["contribution"] for row in same["holdings"]} == {None}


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
    assert (answer["risk"]["historical_periods"], answer["risk"]["gapless_share"]) == (299, 0.5)
    assert [row["returns_filled"] for row in answer["holdings"]] == [0, 20, 0]


def test_a_tiny_position_the_order_of_the_rows_and_lots_change_nothing(api):
    table = prices().assign(NEW=prices(seed=3).A[-25:], GONE=prices(seed=4).B[:40])
    table.iloc[100:104, 0] = np.nan
    plain = risk(api, prices=dated(table))
    figures = [name for name in plain["risk"] if name.endswith(("volatility", "value_at_risk", "shortfall"))]
    lots = {"asset": ["B", "A", "C", "A", "B"], "value": [-200, 150, 250, 250, 50]}
    tiny = {"asset": [*BOOK["asset"], "NEW", "GONE"], "value": [*BOOK["value"], 1e-5, 1e-5]}
    for fields in ({"prices": dated(table).sample(frac=1, random_state=0)}, {"holdings": lots}, {"holdings": tiny}):
        changed = risk(api, **{"prices": dated(table)} | fields)["risk"]
        assert_allclose([changed[name] for name in figures], [plain["risk"][name] for name in figures], rtol=1e-6)


def test_the_default_window_is_the_last_500_returns(api):
    table = dated(prices(days=600))
    assert risk(api, prices=table)["risk"] == risk(api, prices=table[-501:], window="all")["risk"]
    assert risk(api, prices=table, window="all")["risk"]["historical_periods"] == 599


def test_a_horizon_scales_the_losses_and_not_the_volatility(api):
    one, nine = risk(api), risk(api, horizon=9)
    for name, figure in one["risk"].items():
        assert_allclose(nine["risk"][name], figure * (3 if name.endswith(("value_at_risk", "shortfall")) else 1))
    assert_allclose(sum(row["shortfall_contribution"] for row in nine["holdings"]), nine["risk"]["expected_shortfall"])


def test_a_window_too_short_for_the_level_has_only_the_normal_figures(api):
    short = risk(api, window=98)
    assert codes(short) == ["window_too_short"]
    assert [short["risk"][name] for name in ("value_at_risk", "historical_expected_shortfall")] == [None, None]
    assert short["risk"]["normal_value_at_risk"] > 0
    assert risk(api, window=99)["risk"]["value_at_risk"] > 0
    assert api.send(f"{PORTFOLIO}?format=html", **SERIES, holdings=BOOK, window=98).status_code == 200


@pytest.mark.parametrize("holdings", [{"FLAT": 5}, {"A": 0}, {"A": 0.3, "TWIN": -0.3}, {"USD": 1}])
def test_a_book_that_never_moves_has_no_risk(api, holdings):
    fields = SERIES | {"prices": SERIES["prices"].assign(FLAT=7.0).eval("TWIN = A"), "cash": ["USD"]}
    fields["holdings"] = {"asset": list(holdings), "value": list(holdings.values())}
    answer = api.ok(PORTFOLIO, **fields, hedge_with=["M"], by="asset")
    assert {figure for name, figure in answer["risk"].items() if name.endswith(("ility", "risk", "fall"))} == {0}
    assert {row["shortfall_contribution"] for row in answer["holdings"]} == {answer["hedges"][0]["value"]} == {0}
    assert api.ok("/v1/portfolios/backtest", **fields)["summary"]["exceptions"] == 0
    for route, more in (("risk", {}), ("backtest", {}), ("attribution", {"start": "2024-01-02"})):
        assert api.send(f"/v1/portfolios/{route}?format=html", **fields, **more).status_code == 200


def test_each_group_has_the_risk_that_it_would_have_alone(api):
    book = pd.DataFrame({"asset": ["A", "B", "A", "C"], "value": [400, -150, -400, 250], "desk": list("xxyy")})
    answer = risk(api, holdings=book, by="desk", horizon=4)
    for group, (name, rows) in zip(answer["groups"], book.groupby("desk"), strict=True):
        alone = risk(api, holdings=rows, horizon=4)["risk"]
        assert (group["name"], group["value"]) == (name, rows.value.sum())
        assert_allclose(*([each["value_at_risk"], each["expected_shortfall"]] for each in (group, alone)))
    assert_allclose(sum(group["contribution"] for group in answer["groups"]), answer["risk"]["volatility"])


def test_a_proxy_stands_in_until_there_are_20_returns(api):
    holdings = {"asset": ["A", "NEW"], "value": [400, 300]}
    listed = {count: dated(prices().assign(NEW=prices(seed=3).A[-count - 1 :])) for count in (19, 20)}
    assert "`proxies`" in refused(api, prices=listed[19], holdings=holdings)["detail"]
    expected = risk(api, holdings={"asset": ["A", "C"], "value": [400, 300]})["risk"]
    for table in (listed[19], SERIES["prices"]):
        answer = risk(api, prices=table, holdings=holdings, proxies={"new": "C"})
        assert answer["risk"] == pytest.approx(expected)
        assert (answer["holdings"][1]["asset"], answer["conventions"]["proxies"]) == ("NEW", {"NEW": "C"})
    own = risk(api, prices=listed[20], holdings=holdings, proxies={"NEW": "C"})
    assert own["risk"] == pytest.approx(risk(api, prices=listed[20], holdings=holdings)["risk"])


@pytest.mark.parametrize("options", [{}, {"return_type": "log"}, {"frequency": "weekly", "level": 0.9}])
def test_a_replay_is_each_holdings_own_move_whatever_the_window(api, options):
    table = prices()
    moves = table.loc["2023-03-10"] / table.loc["2023-02-03"] - 1
    table.loc["2023-02-20":"2023-02-22", "A"] = np.nan
    scenarios = b"name,start,end,market\nspring,2023-02-06,2023-03-10,\ncrash,,,-0.2\n"
    answer = risk(api, prices=dated(table), scenarios=scenarios, start="2023-06-01", **options)
    expected = [moves[BOOK["asset"]] @ BOOK["value"], -0.2 * answer["exposures"][0]["exposure"]]
    assert_allclose([row["profit"] for row in answer["scenarios"]], expected)
    assert "replay_incomplete" not in codes(answer)


def test_a_replay_from_before_a_listing_uses_its_proxy_or_its_beta(api):
    fields = {"prices": dated(prices().assign(A=prices().A[100:])), "holdings": [{"asset": "A", "value": 1}]}
    fields["scenarios"] = [{"name": "spring", "start": "2023-02-06", "end": "2023-03-10"}]
    moves = changes(prices(), "simple")["2023-02-06":"2023-03-10"]
    answer = risk(api, **fields)
    assert "replay_incomplete" in codes(answer)
    assert_allclose(answer["scenarios"][0]["profit"], (1 + answer["exposures"][0]["exposure"] * moves.M).prod() - 1)
    assert_allclose(risk(api, **fields, proxies={"A": "B"})["scenarios"][0]["profit"], (1 + moves.B).prod() - 1)


def test_a_split_inside_a_replay_is_named_and_can_be_declared(api):
    table = prices()
    table.loc[:"2023-02-20", "A"] *= 4
    fields = {"window": 100, "scenarios": [{"name": "spring", "start": "2023-02-06", "end": "2023-03-10"}]}
    assert codes(risk(api, prices=dated(table), **fields)) == ["price_jump"]
    declared = risk(api, prices=dated(table), splits=[{"asset": "A", "date": "2023-02-21", "ratio": 4}], **fields)
    assert (declared["scenarios"][0], codes(declared)) == (pytest.approx(risk(api, **fields)["scenarios"][0]), [])


def test_hedges_are_the_negated_slopes_and_leave_the_hedged_volatility(api):
    moves = changes(prices(), "simple")
    fit = sm.OLS(400 * moves.A + 250 * moves.C, sm.add_constant(moves[["M", "B"]])).fit()
    answer = risk(api, holdings={"asset": ["A", "C"], "value": [400, 250]}, hedge_with=["M", "B"])
    assert_allclose([row["value"] for row in answer["hedges"]], -fit.params[["M", "B"]])
    hedged = risk(api, holdings=[{"asset": "A", "value": 400}, {"asset": "C", "value": 250}, *answer["hedges"]])
    assert_allclose(answer["risk"]["hedged_volatility"], hedged["risk"]["volatility"])


def test_the_factors_themselves_can_be_the_hedges(api):
    answer = risk(api, market=None, factors=FACTORS, factors_unit="percent", hedge_with=["smb", "Mkt-RF"])
    assert_allclose([row["value"] for row in answer["hedges"]], [-row["exposure"] for row in answer["exposures"]])
    assert_allclose(answer["risk"]["hedged_volatility"], answer["risk"]["specific_volatility"])


def test_the_report_names_the_position_that_adds_most_and_shows_each_part(api):
    fields = {"holdings": BOOK | {"desk": list("xxy")}, "by": "desk", "hedge_with": ["M"], "horizon": 10}
    fields["scenarios"] = [{"name": "spring", "start": "2023-02-06", "end": "2023-03-10"}]
    largest = max(risk(api, **fields)["holdings"], key=lambda row: row["shortfall_contribution"])["asset"]
    page = api.send(f"{PORTFOLIO}?format=html", **SERIES, **fields).text
    for words in (f"{largest} adds most", "over 10 days", "Losses against the value at risk", "spring", "by factor"):
        assert words in page
    assert all(f"<h2>{title}</h2>" in page for title in ("Backtest", "Groups", "Hedges"))


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"holdings": {"asset": ["A", "GHOST", "X9"], "value": [1, 1, 1]}}, "unknown_column", "'X9'"),
        ({"holdings": {"asset": ["A", None], "value": [1, 2]}}, "missing_value", "Row 2"),
        ({"holdings": b"Ticker,MV\nA,1\nB,2\nC,lots\n"}, "not_a_number", "'lots'"),
        ({"hedge_with": ["M", "A", "m"]}, "collinear_hedges", "'M' repeats 'M'"),
        ({"hedge_with": ["A", "D"], "prices": SERIES["prices"].eval("D = 2 * A")}, "collinear_hedges", "repeats 'A'"),
        ({"hedge_with": ["D"], "prices": SERIES["prices"].assign(D=1.0)}, "collinear_hedges", "does not move"),
        ({"hedge_with": ["GHOST"]}, "unknown_column", "'GHOST'"),
        ({"proxies": {"A": "GHOST"}}, "unknown_column", "'GHOST'"),
        ({"scenarios": b"name,start,end\nx,2023-02-01,2023-03-01\ny,2008-09-15,2008-11-20\n"}, "no_overlap", "Row 2"),
        ({"scenarios": [{"name": "x", "start": "2022-06-01", "end": "2023-03-01"}]}, "no_overlap", "from 2023-01-04"),
        ({"scenarios": [{"name": "x", "start": "2023-06-01", "end": "2023-03-01"}]}, "invalid_request", "after `end`"),
        ({"scenarios": [{"name": "x", "start": "2023-06-01"}]}, "missing_value", "both `start` and `end`"),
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
