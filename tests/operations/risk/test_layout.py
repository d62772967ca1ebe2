"""`layout=wide`: the estimates alone, with a column for each asset."""

import io
import re

import pandas as pd
import pytest

from tests.operations.risk.markets import BETAS, LOADINGS, dated, returns
from tests.support import new_name

MARKET = {"returns": dated(returns()), "market": "M", "risk_free_rate": 0, "window": 100, "step": 50}
FACTORS = MARKET | {"factors": dated(returns(seed=3)[["A", "M"]]), "factors_unit": "decimal"}
del FACTORS["market"]


@pytest.mark.parametrize(
    ("options", "figure"),
    [
        ({}, "beta"),
        ({"intercept": True, "half_life": 30}, "beta"),
        ({"covariance": "hac"}, "beta"),
        ({"adjust": "blume"}, "adjusted_beta"),
        ({"adjust": "vasicek"}, "adjusted_beta"),
    ],
)
def test_betas_are_the_long_table_pivoted(api, options, figure):
    long = pd.DataFrame(api.ok(BETAS, **MARKET, **options)["betas"])
    expected = long.pivot(index="end", columns="asset", values=figure).reset_index().to_dict("records")
    assert api.ok(BETAS, **MARKET, **options, layout="wide")["betas"] == expected
    text = api.send(f"{BETAS}?format=csv", **MARKET, **options, layout="wide").text
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text)), pd.DataFrame(expected))


def test_loadings_have_a_row_for_each_factor_too(api):
    long = pd.DataFrame(api.ok(LOADINGS, **FACTORS)["loadings"]).set_index(["end", "factor", "asset"]).loading
    wide = pd.DataFrame(api.ok(LOADINGS, **FACTORS, layout="wide")["loadings"])
    assert list(wide) == ["end", "factor", "A", "B", "C", "M"]
    assert wide.set_index(["end", "factor"]).stack().to_dict() == long.to_dict()


def test_the_report_has_the_errors_that_the_table_leaves_out(api):
    long, wide = (api.send(f"{BETAS}?format=html", **MARKET, layout=layout).text for layout in ("long", "wide"))
    assert re.findall("<table.*?</table>", wide, re.DOTALL) == re.findall("<table.*?</table>", long, re.DOTALL) != []


def test_the_stored_table_stays_long(api):
    name = new_name()
    api.ok(BETAS, **MARKET, layout="wide", output=name)
    assert api.get(f"/v1/datasets/{name}/rows")["rows"] == api.ok(BETAS, **MARKET)["betas"]


def test_what_has_no_place_is_refused(api):
    assert api.refused(BETAS, **MARKET, layout="wide", include=["tests"])["code"] == "option_not_applicable"
    clashing = MARKET | {"returns": MARKET["returns"].rename(columns={"A": "end"})}
    assert api.refused(BETAS, **clashing, layout="wide")["code"] == "duplicate_columns"
