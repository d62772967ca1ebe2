"""A book's backtest and the attribution of its profit, over HTTP."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.operations.risk.markets import changes, dated, prices
from tests.support import codes

RISK, BACKTEST, ATTRIBUTION = (f"/v1/portfolios/{name}" for name in ("risk", "backtest", "attribution"))
PRICES = prices(days=600)
MOVES = changes(PRICES, "simple")
VALUES = pd.Series({"C": 250.0, "A": 400.0, "B": -150.0})
BOOK = {"asset": list(VALUES.index), "value": list(VALUES)}
FIELDS = {"prices": dated(PRICES), "market": "M", "risk_free_rate": 0, "holdings": BOOK}
TWO_BOOKS = b"date,asset,value,desk\n2024-11-29,A,400,x\n2024-11-29,B,-150,y\n2025-03-09,C,250,x\n"  # then a Sunday
RATES = pd.DataFrame({"JPY": 150 + np.arange(len(PRICES)) % 7}, index=PRICES.index)
YEN = {"base_currency": "USD", "fx": dated(RATES), "fx_unit": "per_base"}
MARCH = {"start": "2025-03-01", "end": "2025-03-31"}


def days_of(api, **fields):
    return pd.DataFrame(api.ok(BACKTEST, **FIELDS | fields)["days"]).set_index("date")


def test_the_default_figure_keeps_its_promise_under_fat_tails_and_clustered_volatility(api):
    """GARCH(1, 1) with Student's t shocks of 4 degrees of freedom, for 20,000 tested days."""
    random = np.random.default_rng(0)
    shocks = random.standard_t(4, (20_250, 3)) / np.sqrt(2)
    moves, variances = np.empty_like(shocks), np.full(3, 1e-4)
    for day, shock in enumerate(shocks):
        moves[day] = np.sqrt(variances) * shock
        variances = 2e-6 + 0.08 * moves[day] ** 2 + 0.9 * variances
    returns = pd.DataFrame({"M": moves[:, 0], "A": 1.2 * moves[:, 0] + moves[:, 1], "B": moves[:, 0] + moves[:, 2]})
    fields = {"returns": returns.to_parquet(), "market": "M", "holdings": {"asset": ["A", "B"], "value": [3, -1]}}
    summary = api.ok(BACKTEST, **fields)["summary"]
    assert (summary["days"], summary["expected"]) == (20_000, 200)
    assert 0.008 <= summary["exceptions"] / summary["days"] <= 0.013


@pytest.mark.parametrize("fields", [{}, {"window": 120, "level": 0.95}, {"holdings": b"Ticker,Shares\nA,3\nB,-2\n"}])
def test_each_day_meets_the_risk_of_the_evening_before(api, fields):
    days = days_of(api, **fields)
    assert list(days.index) == list(dated(MOVES).date[250:])
    assert list(days.exception) == list(-days.profit > days.value_at_risk)
    for at in (1, 200, len(days) - 1):
        risk = api.ok(RISK, **FIELDS | fields, as_of=days.index[at - 1])["risk"]
        assert_allclose(*([each["value_at_risk"], each["expected_shortfall"]] for each in (days.iloc[at], risk)))
    pd.testing.assert_frame_equal(days_of(api, **fields, **MARCH), days["2025-03-01":"2025-03-31"])


def test_dated_holdings_apply_from_the_next_day(api):
    days = days_of(api, holdings=TWO_BOOKS)
    expected = pd.concat([(400 * MOVES.A - 150 * MOVES.B)["2024-11-30":"2025-03-09"], 250 * MOVES.C["2025-03-10":]])
    assert_allclose(days.profit, expected)
    answer = api.ok(ATTRIBUTION, **FIELDS | {"holdings": TWO_BOOKS}, **MARCH, by="desk")
    assert_allclose(answer["profit"], expected["2025-03"].sum())
    a, b, c = (row["profit"] for row in answer["holdings"])
    assert_allclose([row["profit"] for row in answer["groups"]], [a + c, b])


def test_a_tiny_new_listing_changes_no_day(api):
    table = dated(PRICES.assign(NEW=PRICES.A[-30:] ** 2))
    tiny = {"asset": [*BOOK["asset"], "NEW"], "value": [*BOOK["value"], 1e-7]}
    pd.testing.assert_frame_equal(days_of(api, prices=table, holdings=tiny), days_of(api), atol=1e-7)


def test_attribution_is_by_the_loadings_from_before_the_span(api):
    answer = api.ok(ATTRIBUTION, **FIELDS | {"risk_free_rate": 0.252}, **MARCH)
    before, span = MOVES[:"2025-02-28"][-500:], MOVES.loc["2025-03"]
    betas = pd.Series({name: sm.OLS(before[name], sm.add_constant(before.M)).fit().params.M for name in VALUES.index})
    profits = VALUES * span[VALUES.index].sum()
    market, rate = (span.M - 0.001).sum(), 0.001 * len(span)
    explained = VALUES * (betas * market + rate)
    holdings = pd.DataFrame(answer["holdings"]).set_index("asset")
    assert_allclose(holdings, pd.concat([profits, explained, profits - explained], axis=1))
    factors = pd.DataFrame(answer["factors"]).set_index("factor")
    assert list(factors.index) == ["market", "risk_free", "specific"]
    assert_allclose(factors[:2], [[VALUES @ betas, market, VALUES @ betas * market], [500, rate, 500 * rate]])
    assert_allclose([answer["profit"], factors.profit.sum()], profits.sum())


def test_one_day_can_be_explained_and_a_new_listing_keeps_its_own_profit(api):
    fields = FIELDS | {"prices": dated(PRICES.assign(A=PRICES.A["2025-02-26":])), "proxies": {"A": "B"}}
    answer = api.ok(ATTRIBUTION, **fields, start="2025-03-03", end="2025-03-03")
    assert_allclose(answer["profit"], VALUES @ MOVES.loc["2025-03-03", VALUES.index])


def test_a_missing_return_adds_no_specific_profit(api):
    answer = api.ok(ATTRIBUTION, **FIELDS | {"prices": dated(PRICES.assign(A=PRICES.A[:"2025-02-28"]))}, **MARCH)
    assert "history_incomplete" in codes(answer)
    assert answer["holdings"][1]["specific_profit"] == 0


@pytest.mark.parametrize(
    ("route", "fields", "code", "words"),
    [
        (BACKTEST, {"horizon": 10}, "option_not_applicable", "`horizon`"),
        (BACKTEST, {"window": "year"}, "option_not_applicable", "`window`"),
        (BACKTEST, {"window": 50}, "too_little_data", "at least 99"),
        (BACKTEST, {"end": "2023-12-01"}, "too_little_data", "250 earlier"),
        (BACKTEST, {"start": "2030-01-01"}, "no_overlap", "`start`"),
        (BACKTEST, {"as_of": "2030-01-01"}, "stale_data", "`as_of`"),
        (ATTRIBUTION, {}, "invalid_request", "start"),
        (ATTRIBUTION, {"start": "2020-01-01"}, "too_little_data", "before `start`"),
        (ATTRIBUTION, {"start": "2025-03-31", "end": "2025-03-01"}, "no_overlap", "`start`"),
        (ATTRIBUTION, {"start": "2025-03-01", "end": "2025-06-30"}, "no_overlap", "before `end`"),
        (ATTRIBUTION, MARCH | {"end": "2025-04-30", "frequency": "monthly"}, "no_overlap", "before `end`"),
        (ATTRIBUTION, {"start": "2024-11-01", "holdings": TWO_BOOKS}, "no_overlap", "nothing is held"),
    ],
)
def test_refusals(api, route, fields, code, words):
    problem = api.refused(route, **FIELDS | fields)
    assert problem["code"] == code
    assert words in problem["detail"]


def test_the_pages_keep_names_as_text(api):
    fields = FIELDS | {"prices": dated(PRICES.rename(columns={"A": "<script>"}))}
    fields["holdings"] = {"asset": ["<script>", "B"], "value": [1, 2]}
    page = api.send(f"{ATTRIBUTION}?format=html", **fields, **MARCH).text
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    page = api.send(f"{BACKTEST}?format=html", **fields).text
    assert f"The light is {api.ok(BACKTEST, **fields)['summary']['traffic_light']}" in page


def with_gaps():
    """B is listed late, and A is suspended for a week."""
    gapped = PRICES.copy()
    gapped.loc[gapped.index[:300], "B"] = np.nan
    gapped.loc[gapped.index[400:405], "A"] = np.nan
    return gapped


@pytest.mark.parametrize(
    ("fields", "days"),
    [
        ({}, (75, 152, 349)),
        ({"window": 120, "intercept": False, "risk_free_rate": 0.05, "half_life": 60}, (75, 160)),
        ({"proxies": {"B": "C"}}, (1, 60, 75)),
        ({"holdings": b"Ticker,Shares\nA,3\nB,-2\n"}, (75, 349)),
    ],
)
def test_gaps_are_filled_as_on_the_evening_before(api, fields, days):
    fields = fields | {"prices": dated(with_gaps())}
    tested = days_of(api, **fields)
    for at in [min(at, len(tested) - 1) for at in days]:
        risk = api.ok(RISK, **FIELDS | fields, as_of=tested.index[at - 1])["risk"]
        assert_allclose(*([each["value_at_risk"], each["expected_shortfall"]] for each in (tested.iloc[at], risk)))


@pytest.mark.parametrize("holdings", [BOOK, b"Ticker,Shares\nA,3\nB,-2\n"])
def test_a_stock_earns_nothing_before_it_is_listed(api, holdings):
    fields = {"prices": dated(with_gaps()), "holdings": holdings}
    without = {"asset": ["C", "A"], "value": [250, 400]} if holdings is BOOK else b"Ticker,Shares\nA,3\n"
    pd.testing.assert_frame_equal(days_of(api, **fields)[:45], days_of(api, **fields | {"holdings": without})[:45])


@pytest.mark.parametrize("assets", [2, 30])
def test_later_returns_change_no_earlier_day(api, assets):
    random = np.random.default_rng(0)
    market = random.normal(0, 0.01, (600, 1))
    moves = market + random.normal(0, 0.01, (600, assets))
    moves[random.random(moves.shape) < 0.05] = np.nan
    returns = pd.DataFrame(moves).add_prefix("S").assign(M=market)
    changed = returns.copy()
    changed.iloc[400:, :-1] *= 3
    fields = {"market": "M", "holdings": {"asset": list(returns.columns[:-1]), "value": [100] * assets}}
    one, other = (api.ok(BACKTEST, returns=each.to_parquet(), **fields)["days"] for each in (returns, changed))
    assert one[:150] == other[:150]
    assert one[151] != other[151]
    assert_allclose(
        one[0]["value_at_risk"], api.ok(RISK, returns=returns[:250].to_parquet(), **fields)["risk"]["value_at_risk"]
    )


def test_a_proxy_keeps_the_risk_of_its_holdings_currency_and_passes_strict(api):
    fields = FIELDS | YEN | {"strict": True}
    direct = api.ok(RISK, **fields | {"holdings": b"Ticker,Currency,Value\nA,JPY,9000\n"})
    proxied = api.ok(RISK, **fields | {"holdings": b"Ticker,Currency,Value\nNEW,JPY,9000\n"}, proxies={"NEW": "A"})
    assert proxied["risk"] == pytest.approx(direct["risk"])


def test_a_count_needs_a_price_in_the_window(api):
    delisted = PRICES.copy()
    delisted.loc[delisted.index[50:], "B"] = np.nan
    fields = {"prices": dated(delisted), "holdings": b"Ticker,Shares\nA,3\nB,2\n", "proxies": {"B": "C"}}
    assert api.refused(RISK, **FIELDS | fields)["code"] == "price_missing"


def test_a_negative_count_makes_an_unsigned_value_short(api):
    answer = api.ok(RISK, **FIELDS | {"holdings": b"Ticker,Shares,Market Value\nA,3,30\nB,-2,20\nC,-1,-10\n"})
    assert [row["value"] for row in answer["holdings"]] == [30, -20, -10]


def test_a_benchmark_with_no_currency_is_named_in_a_foreign_book(api):
    fields = FIELDS | YEN | {"holdings": b"Ticker,Currency,Value\nA,JPY,9000\n"}
    assert list(codes(api.ok(RISK, **fields, benchmark=b"Ticker,Weight\nB,1\n"))) == ["currency_assumed"]
    assert not codes(api.ok(RISK, **fields, benchmark=b"Ticker,Weight\nA,1\n"))
    assert not codes(api.ok(RISK, **fields, benchmark=b"Ticker,Currency,Weight\nB,USD,1\n"))
