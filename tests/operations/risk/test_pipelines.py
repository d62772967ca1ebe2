"""What a scheduled run leans on, for every risk route: jobs, `strict`, keys, and results that describe themselves."""

import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.operations.risk.markets import BETAS, LOADINGS, betas, dated, returns
from tests.support import new_name, problem_of

PORTFOLIO, PREMIA = "/v1/portfolios/risk", "/v1/factors/premia"
BACKTEST, ATTRIBUTION = "/v1/portfolios/backtest", "/v1/portfolios/attribution"
ASSETS = {"returns": dated(returns()), "window": 150}
FACTORS = {"factors": dated(returns()[["M"]]), "factors_unit": "decimal", "assets": ["A", "B", "C"]}
BOOK = ASSETS | {"market": "M", "holdings": {"asset": ["A", "B"], "value": [2, -1]}}
REQUESTS = {
    BETAS: ASSETS | {"market": "M"},
    LOADINGS: ASSETS | FACTORS,
    PORTFOLIO: BOOK,
    BACKTEST: BOOK,
    ATTRIBUTION: BOOK | {"start": "2024-01-02"},
    PREMIA: ASSETS | FACTORS,
}
MAIN = {BETAS: "betas", LOADINGS: "loadings", PORTFOLIO: "holdings", PREMIA: "premia"}
MAIN |= {BACKTEST: "days", ATTRIBUTION: "holdings"}
each_route = pytest.mark.parametrize("route", REQUESTS)


def result_of(api, accepted, **query):
    api.finished(accepted)
    return api.client.get(accepted.headers["location"] + "/result", params=query)


def test_tests_are_added_as_the_last_columns(api):
    table = returns()
    plain, _ = betas(api, returns=dated(table), window="all", intercept=True)
    found, _ = betas(api, returns=dated(table), window="all", intercept=True, include=["tests"])
    added = ["statistic", "p_value", "alpha_std_error", "alpha_p_value"]
    assert list(found) == [*plain, *added]
    fit = sm.OLS(table.A, sm.add_constant(table.M)).fit()
    assert_allclose(found.loc[0, added].astype(float), [fit.tvalues.M, fit.pvalues.M, fit.bse.const, fit.pvalues.const])
    assert betas(api, returns=dated(table), include=["tests"])[0].alpha_p_value.isna().all()
    loadings = api.ok(LOADINGS, returns=dated(table), **FACTORS, risk_free_rate=0, include=["tests"])["loadings"]
    assert_allclose(
        [[row["statistic"], row["p_value"]] for row in loadings[:2]], pd.concat([fit.tvalues, fit.pvalues], axis=1)
    )


@pytest.mark.parametrize("is_long", [False, True])
def test_a_past_night_is_not_changed_by_later_typos_repeats_or_listings(api, is_long):
    known = dated(returns())[:200]
    later = dated(returns())[200:].astype({"A": object})
    later.iloc[5, 0] = "oops"
    later = pd.concat([later, later[-1:]])
    fields = {"market": "M", "as_of": known.date.iloc[-1], "risk_free_rate": 0}
    if is_long:
        known, later = (table.melt("date", var_name="ticker") for table in (known, later.assign(NEW=0.01)))
        fields["asset_column"] = "ticker"
    then, now = (
        api.ok(BETAS, returns=table.to_csv(index=False).encode(), **fields)
        for table in (known, pd.concat([known, later]))
    )
    assert (now["betas"], now["warnings"]) == (then["betas"], [])


def test_premia_on_a_market_are_those_on_its_excess_return(api):
    on_market = api.ok(PREMIA, returns=dated(returns()), market="M", risk_free_rate=0.252)
    excess = FACTORS | {"factors": dated((returns()[["M"]] - 0.001).rename(columns={"M": "market"}))}
    on_factor = api.ok(PREMIA, returns=dated(returns()), **excess, risk_free_rate=0.252)
    for key in ("premia", "tests"):
        pd.testing.assert_frame_equal(pd.DataFrame(on_market[key]), pd.DataFrame(on_factor[key]))
    assert [row["factor"] for row in on_market["premia"]] == ["alpha", "market"]
    short = api.ok(PREMIA, returns=dated(returns()), market="M", window=4)
    assert short["tests"] == [{"name": "grs", "statistic": None, "p_value": None}]


@each_route
def test_a_job_gives_the_same_answer_and_binary_results_describe_themselves(api, route):
    answer = api.ok(route, **REQUESTS[route])
    job = api.start_job(route, **REQUESTS[route])
    assert result_of(api, job).json() == answer
    readers = {
        "arrow": lambda content: pa.ipc.open_stream(content).read_all(),
        "parquet": lambda content: pq.read_table(io.BytesIO(content)),
    }
    for name, read in readers.items():
        for response in (api.send(f"{route}?format={name}", **REQUESTS[route]), result_of(api, job, format=name)):
            table = read(response.content)
            assert table.num_rows == len(answer[MAIN[route]])
            for key in ("conventions", "warnings"):
                assert json.loads(table.schema.metadata[key.encode()]) == answer[key]


@each_route
def test_strict_turns_warnings_into_a_refusal(api, route):
    problem = api.refused(route, **REQUESTS[route], strict=True)
    assert problem["code"] == "strict_warnings"
    assert problem["errors"][0]["message"].startswith("risk_free_assumed: ")
    assert api.ok(route, **REQUESTS[route], strict=True, risk_free_rate=0)["warnings"] == []


@each_route
def test_a_key_holds_for_one_request_however_it_travels(api, route):
    fields = REQUESTS[route] | {"headers": {"Idempotency-Key": new_name()}}
    first = api.send(route, **fields)
    again = api.send(route, **fields | {"returns": ASSETS["returns"].to_parquet(index=False)})
    assert [each.headers.get("idempotent-replayed") for each in (first, again)] == [None, "true"]
    assert again.json()[MAIN[route]] == first.json()[MAIN[route]]
    assert result_of(api, api.start_job(route, **fields)).json() == first.json()
    for change in ({"window": 140}, {"returns": dated(returns(seed=1))}):
        assert api.refused(route, 409, **fields | change)["code"] == "idempotency_key_reused"
    problem_of(result_of(api, api.start_job(route, **fields | {"window": 140})), 409)


def test_a_refused_request_does_not_use_up_its_key(api):
    fields = REQUESTS[BETAS] | {"headers": {"Idempotency-Key": new_name()}}
    api.refused(BETAS, **fields, strict=True)
    assert "idempotent-replayed" not in api.send(BETAS, **fields, risk_free_rate=0).headers


def test_a_calendar_window_that_has_just_begun_is_explained(api):
    table = dated(returns())
    day = next(day for day in table["date"][60:] if day[-2:] in ("01", "02", "03"))
    refused = api.client.post(
        BETAS, json={"returns": table.to_dict("list"), "market": "M", "window": "month", "as_of": day}
    )
    assert "the month to date" in refused.json()["detail"]
