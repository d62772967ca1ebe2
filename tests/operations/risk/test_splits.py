"""Splits that are declared, splits that are suspected, and warnings that `strict` lets pass."""

import numpy as np
import pandas as pd
import pytest

from tests.operations.risk.markets import BETAS, LONG, betas, dated, prices
from tests.support import codes, new_name

DAY = "2023-10-10"


def split(ratio, columns=("A",), day=DAY):
    table = prices()
    table.loc[table.index < day, list(columns)] *= ratio
    return table


def declared(ratio, asset="A", date=DAY):
    return [{"asset": asset, "date": date, "ratio": ratio}]


@pytest.mark.parametrize("options", [{}, {"frequency": "weekly"}, {"as_of": "2023-09-01"}])
def test_declared_splits_give_the_figures_of_adjusted_prices(api, options):
    expected, clean = betas(api, prices=dated(prices()), window="all", **options)
    table = split(4)
    table.loc[:"2023-03-03", ["A", "M"]] *= 0.1
    splits = declared(4, "a") + declared(0.1, "A", "2023-03-04") + declared(0.1, "M", "2023-03-06") + declared(2, "Z")
    for fields in ({"prices": dated(table)}, {"prices": dated(table).melt("date", var_name="ticker"), **LONG}):
        found, answer = betas(api, window="all", splits=splits, **fields, **options)
        pd.testing.assert_frame_equal(found, expected)
        assert (answer["warnings"], answer["conventions"]["splits"]) == (clean["warnings"], 3)


@pytest.mark.parametrize("ratio", [5 / 4, 4 / 3, 3 / 2, 4 / 5, 2])
def test_a_small_split_is_named_until_it_is_explained(api, ratio):
    fields = {"prices": dated(split(ratio)), "window": "all"}
    found, answer = betas(api, **fields)
    assert f"'A' ({DAY})" in answer["warnings"][0]["message"]
    assert codes(betas(api, **fields, splits=declared(ratio))[1]) == []
    real, answer = betas(api, **fields, splits=declared(1))
    assert (codes(answer), list(real.beta)) == ([], list(found.beta))
    for elsewhere in (declared(1, "B"), declared(1, date="2023-10-11"), declared(1, date="2020-01-01")):
        assert codes(betas(api, **fields, splits=elsewhere)[1]) == ["price_jump"]


def test_a_crash_and_a_wild_stock_are_not_splits(api):
    crash = betas(api, prices=dated(split(5 / 4, "ABCM")), window="all")[1]
    assert not any("'A'" in warning["message"] for warning in crash["warnings"])
    wild = split(5 / 4)
    wild["A"] *= np.exp(np.random.default_rng(0).normal(0, 0.06, len(wild)).cumsum())
    assert codes(betas(api, prices=dated(wild), window="all")[1]) == []
    troubled = split(5 / 4)
    troubled.loc["2023-09-20":"2023-10-06", "A"] *= np.resize([1.05, 0.95], 13)
    assert codes(betas(api, prices=dated(troubled), window="all")[1]) == []


def test_only_moves_within_the_windows_are_named(api):
    fields = {"prices": dated(split(2)), "window": 150}
    assert codes(betas(api, **fields)[1]) == []
    assert codes(betas(api, **fields, anchor="end")[1]) == ["price_jump"]
    assert codes(betas(api, **fields | {"window": 50}, as_of="latest")[1]) == []


def test_strict_lets_allowed_warnings_pass(api):
    fields = {"prices": dated(split(2)), "market": "M", "window": "all", "strict": True}
    problem = api.refused(BETAS, **fields, allow=["price_jump"])
    assert [error["message"].partition(":")[0] for error in problem["errors"]] == ["risk_free_assumed"]
    assert len(api.ok(BETAS, **fields, allow=["price_jump", "risk_free_assumed"])["warnings"]) == 2


@pytest.mark.parametrize(
    ("row", "code"),
    [
        (declared(-2), "invalid_ratio"),
        (declared(0), "invalid_ratio"),
        (declared(None), "missing_value"),
        (declared(2, date=None), "missing_value"),
        (declared(3, "b"), "duplicate_dates"),
    ],
)
def test_a_bad_split_is_refused_by_its_row(api, row, code):
    problem = api.refused(BETAS, prices=dated(prices()), market="M", splits=declared(2, "B") + row)
    assert (problem["code"], problem["errors"][0]["field"], problem["errors"][0]["row"]) == (code, "splits", 2)


def test_a_fit_and_a_refit_take_allow_too(api):
    name = new_name()
    fields = {"data": prices().reset_index(drop=True), "strict": True}
    fit = fields | {"name": name, "family": "tls", "formula": "A ~ B"}
    for route, request in (("/v1/models", fit), (f"/v1/models/{name}/refit", fields)):
        assert api.refused(route, **request, allow=["price_jump"])["code"] == "strict_warnings"
        assert codes(api.send(route, **request, allow=["depends_on_units"]).json()) == ["depends_on_units"]
