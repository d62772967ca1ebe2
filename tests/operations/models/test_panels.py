"""Lags, Newey-West errors and tests of residuals follow `time` within each series of a `panel`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.support import arrow_stream, assert_same, codes, figures, new_name, path_of, terms

BY_FIRM = {"time": "year", "panel": "firm"}
DOUBLING = [1, 2, 4, 8, 16, 32]


def firms(count=12, years=10, persistence=0.6, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, years))
    y = x + random.normal(size=x.shape)
    for year in range(1, years):
        y[:, year] += persistence * y[:, year - 1]
    names = np.repeat([f"f{number}" for number in range(count)], years)
    return pd.DataFrame(
        {"firm": names, "year": np.tile(2001 + np.arange(years), count), "x": x.ravel(), "y": y.ravel()}
    )


def with_lag(table, lag=1):
    earlier = table[["firm", "year", "y"]].assign(year=table.year + lag).rename(columns={"y": "before"})
    return table.merge(earlier, how="left")


def shuffled(table):
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


def csv(table):
    return table.to_csv(index=False).encode()


@pytest.fixture(scope="module")
def gappy():
    return shuffled(firms().drop([3, 24, 25, 50]))


@pytest.fixture(scope="module")
def model(api, gappy):
    return api.fit("ols", "y ~ lag(y) + .", gappy, **BY_FIRM)


@pytest.mark.parametrize(("term", "lag"), [("lag(y, 1)", 1), ("lag(y, 2)", 2)])
def test_a_lag_is_the_same_firms_value_so_many_years_before(api, gappy, term, lag):
    found = api.fit("ols", f"y ~ {term} + x", gappy, panel=["firm"])
    reference = smf.ols("y ~ before + x", with_lag(gappy, lag)).fit()
    assert_allclose(figures(found), reference.params)
    assert (found["rows"]["used"], found["options"]["time"]) == (reference.nobs, "year")


def test_a_lag_of_a_lag_needs_the_period_between(api, gappy):
    both = with_lag(with_lag(gappy).rename(columns={"before": "between"}), 2).dropna()
    found = api.fit("ols", "y ~ lag(lag(y))", gappy, **BY_FIRM)
    assert_allclose(figures(found), smf.ols("y ~ before", both).fit().params)


def test_predictions_keep_the_callers_order_and_survive_an_export(api, model, gappy):
    assert terms(model) == ["Intercept", "lag(y)", "x"]
    table = with_lag(gappy)
    expected = smf.ols("y ~ before + x", table).fit().predict(table)
    copy = api.client.post("/v1/models/import", json=api.get(f"{path_of(model)}/export") | {"name": new_name()}).json()
    for each in (model, copy):
        assert_allclose(np.array(api.predict(each, gappy)["predictions"], dtype=float), expected)


def test_each_series_is_forecast_as_it_would_be_alone(api, model):
    future = firms(3, 5)
    future["y"] = future.y.where(future.year < 2003)
    mixed = shuffled(future)
    together = mixed.assign(found=api.predict(model, mixed)["predictions"]).sort_values(["firm", "year"])
    alone = [api.predict(model, rows[["x", "y"]])["predictions"] for _, rows in future.groupby("firm")]
    assert_allclose(together.found, np.array(alone, dtype=float).ravel())
    without_years = api.predict(model, future.sort_values("year").drop(columns="year"))["predictions"]
    assert_allclose(np.array(without_years, dtype=float), future.assign(p=together.found.values).sort_values("year").p)
    assert api.refused(f"{path_of(model)}/predict", data=future.drop(columns="firm"))["code"] == "repeated_time"


@pytest.mark.parametrize("route", ["evaluation", "evaluation?folds=3", "effects", "diagnostics"])
def test_no_judgement_depends_on_the_order_of_the_rows(api, model, gappy, route):
    other = api.fit("ols", "y ~ lag(y) + x", api.upload(csv(gappy.sort_values(["year", "firm"]))), **BY_FIRM)
    found, expected = (api.client.get(f"{path_of(each)}/{route}").json() for each in (model, other))
    key = {"effects": "effects", "diagnostics": "tests"}.get(route, "metrics")
    assert_allclose(*(pd.json_normalize(each[key]).select_dtypes("number") for each in (found, expected)), rtol=1e-6)


def test_drift_and_a_refit_follow_the_models_ordering(api, model, gappy):
    drift = api.ok(f"{path_of(model)}/drift", data=gappy[::-1])
    assert drift["rows"]["used"] == model["rows"]["used"]
    assert_allclose(figures(api.ok(f"{path_of(model)}/refit", data=gappy[::-1])), figures(model))


@pytest.mark.parametrize(
    "times",
    [
        [f"2024-01-{day:02}" for day in (4, 5, 8, 9, 10, 11)],
        [f"{day}/01/2024" for day in (9, 10, 11, 12, 15, 16)],
        [f"01/{month:02}/2024" for month in range(1, 7)],
        [f"2024-01-02 {hour}" for hour in ("9:30 AM", "11:00 AM", "12:15 PM", "1:00 PM", "3:00 PM", "11:00 PM")],
        [f"2024-10-27T{time}" for time in ("01:30+02:00", "02:00+02:00", "02:30+02:00", "02:00+01:00")],
        ["2023Q3", "2023Q4", "2024Q1", "2024Q2"],
        ["2020-W52", "2020-W53", "2021-W01", "2021-W02"],
        ["Nov 2023", "Dec 2023", "Jan 2024", "Feb 2024"],
        [20231229, 20240102, 20240103, 20240104],
        [1998, 1999, 2000, 2001],
    ],
)
def test_the_only_column_of_dates_or_years_orders_the_rows(api, times):
    found = api.fit("ols", "y ~ lag(y)", csv(shuffled(pd.DataFrame({"date": times, "y": DOUBLING[: len(times)]}))))
    assert (figures(found)[1], found["options"]["time"]) == (pytest.approx(2), "date")
    assert api.get(f"{path_of(found)}/evaluation")["metrics"]["mae"] == pytest.approx(0, abs=1e-9)


def test_timestamps_order_the_rows(api):
    table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=6, freq="h", tz="Asia/Tokyo"), "y": DOUBLING})
    assert figures(api.fit("ols", "y ~ lag(y)", table[::-1].to_parquet(index=False)))[1] == pytest.approx(2)


@pytest.mark.parametrize(
    ("formula", "dropped", "fields"),
    [
        ("y ~ lag(y)", [], {}),
        ("y ~ lag(y) + firm", ["year"], {}),
        ("y ~ lag(y)", ["year"], {"covariance": "cluster", "cluster": "firm"}),
    ],
)
def test_signs_of_a_panel_are_refused_unless_there_is_said_to_be_one_series(api, formula, dropped, fields):
    table = firms().drop(columns=dropped)
    assert api.fit_refused("ols", formula, table, **fields)["errors"][0]["field"] == "panel"
    assert api.fit("ols", formula, csv(table), panel=[], **fields)["rows"]["used"] == len(table) - 1
    assert api.fit("ols", formula, table, panel="firm", **fields)["rows"]["used"] == len(table) - 12


@pytest.mark.parametrize("fields", [{"formula": "y ~ lag(y)"}, {"formula": "y ~ x", "covariance": "hac"}])
def test_a_repeated_time_is_refused(api, fields):
    problem = api.fit_refused("ols", data=firms().iloc[[*range(30), 4]], **fields, **BY_FIRM)
    assert (problem["code"], problem["errors"][0]["row"]) == ("repeated_time", 31)


def test_a_row_without_a_time_is_left_out(api):
    table = firms()
    found = api.fit("ols", "y ~ lag(y)", table.assign(year=table.year.where(table.index != 5)), **BY_FIRM)
    assert_allclose(figures(found), figures(api.fit("ols", "y ~ lag(y)", table.drop(5), **BY_FIRM)))
    assert codes(found) == ["rows_dropped", "series_gaps"]


def test_an_unnamed_index_of_dates_orders_later_rows_under_any_name(api):
    table = pd.DataFrame({"y": DOUBLING}, pd.date_range("2024-01-01", periods=6))[::-1]
    found = api.fit("ols", "y ~ lag(y)", table.to_parquet())
    named = csv(table.reset_index(names="date"))
    assert api.predict(found, named)["predictions"] == pytest.approx([32, 16, 8, 4, 2, None])
    assert figures(api.ok(f"{path_of(found)}/refit", data=named))[1] == pytest.approx(2)


def test_kept_rows_can_be_filtered_and_grouped_by_their_time(api, model, gappy):
    assert api.get(f"{path_of(model)}/evaluation", where="year == 2010")["rows"]["used"] == 12
    dated = api.fit("ols", "y ~ lag(y)", gappy.assign(year=gappy.year.astype(str) + "-06-30"), **BY_FIRM)
    assert "2010-06-30" in str(api.get(f"{path_of(dated)}/evaluation", by="year")["groups"])


def test_years_may_come_as_a_category(api):
    table = pd.DataFrame({"year": pd.Categorical(range(1, 7)), "y": DOUBLING})[::-1]
    assert figures(api.fit("ols", "y ~ lag(y)", arrow_stream(table)))[1] == pytest.approx(2)


def test_autocorrelations_follow_the_dates(api):
    table = firms(1, 60)
    found, expected = (
        api.ok("/v1/autocorrelations", data=rows, column="y") for rows in (shuffled(table), table[["y"]])
    )
    assert_same(found["autocorrelations"], expected["autocorrelations"])
    assert api.refused("/v1/autocorrelations", data=firms(), column="y")["code"] == "repeated_time"


def test_autocorrelations_keep_the_order_of_rows_whose_time_is_coarse(api):
    table = firms(1, 60).assign(year=np.tile(np.repeat([2001, 2002, 2003], 10), 2))
    found, expected = (api.ok("/v1/autocorrelations", data=rows, column="y") for rows in (table, table[["y"]]))
    assert_same(found["autocorrelations"], expected["autocorrelations"])


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        (firms(), {"formula": "y ~ x", "covariance": "hac"}),
        (firms(1, 60).iloc[[0, *range(60)]], {"formula": "y ~ x", "covariance": "hac"}),
        (firms(1, 60).replace({"year": {2005: None}}), {"formula": "y ~ x", "covariance": "hac"}),
        (firms(3, 40).eval("year = year // 2 + 999"), {"formula": "y ~ x", "covariance": "hac", "panel": "firm"}),
        (firms(1, 60).eval("year = year // 4 + 1500"), {"formula": "y ~ lag(y)", "panel": []}),
    ],
)
def test_rows_that_their_times_cannot_order_must_not_be_shuffled(api, table, fields):
    undated = api.fit("ols", data=table.drop(columns="year"), **fields)
    assert_allclose(figures(api.fit("ols", data=table, **fields), "std_error"), figures(undated, "std_error"))
    assert api.fit_refused("ols", data=shuffled(table), **fields)["code"] == "time_needed"


def test_two_columns_of_dates_need_a_choice_unless_the_rows_follow_one(api):
    days = pd.date_range("2024-01-01", periods=6).astype(str)
    table = pd.DataFrame({"traded": days, "settled": days, "y": DOUBLING})
    assert figures(api.fit("ols", "y ~ lag(y)", table))[1] == pytest.approx(2)
    assert api.fit_refused("ols", "y ~ lag(y)", table[::-1])["errors"][0]["field"] == "time"


def test_newey_west_errors_pair_only_nearby_years_of_one_firm(api, gappy):
    found = api.fit("ols", "y ~ x", gappy, covariance="hac", hac_lags=3, **BY_FIRM)
    fit = smf.ols("y ~ x", gappy).fit()
    scores = fit.model.exog * fit.resid.to_numpy()[:, None]
    firm, year = gappy.firm.to_numpy(), gappy.year.to_numpy()
    kernel = (firm[:, None] == firm) * np.maximum(1 - np.abs(year[:, None] - year) / 4, 0)
    bread = fit.normalized_cov_params.to_numpy()
    assert_allclose(figures(found, "std_error"), np.sqrt(np.diag(bread @ scores.T @ kernel @ scores @ bread)))


def test_one_dated_series_has_the_errors_and_tests_of_its_sorted_rows(api):
    table = firms(1, 120)
    expected = api.fit("ols", "y ~ x", table[["x", "y"]], covariance="hac")
    found = api.fit("ols", "y ~ x", shuffled(table), covariance="hac")
    assert_allclose(figures(found, "std_error"), figures(expected, "std_error"))
    assert_same(*(api.get(f"{path_of(each)}/diagnostics")["tests"] for each in (found, expected)))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + firm"])
@pytest.mark.parametrize("persistence", [0, 0.7])
def test_autocorrelation_is_looked_for_within_each_firm(api, formula, persistence):
    found = api.fit("ols", formula, shuffled(firms(60, 6, persistence)), **BY_FIRM)
    tests = {test["name"]: test for test in api.get(f"{path_of(found)}/diagnostics")["tests"]}
    assert (tests["ljung_box"]["p_value"] < 0.01) == (persistence > 0)
