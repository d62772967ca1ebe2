"""Tables with several columns of dates."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.operations.risk.markets import BETAS, LOADINGS, betas, dated, prices, returns
from tests.support import codes


def pasted(series, headings, date_format="%Y-%m-%d"):
    blocks = [
        pd.DataFrame({heading: each.index.strftime(date_format), each.name: each.to_numpy()})
        for each, heading in zip(series, headings, strict=True)
    ]
    return pd.concat(blocks, axis=1)


def csv(frame):
    return frame.to_csv(index=False).encode()


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%Y%m%d"])
@pytest.mark.parametrize(
    "headings", [["Date"] * 3, ["Date A", "Date B", "Date M"], ["date", "date_b", "M_date"], ["", "", ""]]
)
def test_each_series_takes_the_dates_at_its_left(api, headings, date_format):
    table = prices()
    series = [table.A[20:], table.B[:-30][::-1], table.M[3:]]
    expected, _ = betas(api, prices=dated(pd.concat(series, axis=1, sort=True)), window="all")
    file = csv(pasted(series, headings, date_format))
    for source in (file, api.upload(file)):
        found, answer = betas(api, prices=source, window="all")
        assert (found.asset.tolist(), found.n.tolist()) == (["A", "B"], expected.n.tolist())
        assert_allclose(found.beta, expected.beta)
        assert (list(answer["conventions"]["date_columns"]), codes(answer)) == (["A", "B", "M"], [])


def test_a_workbook_with_blank_columns_between_the_series(api):
    table = returns()
    sheet = pasted([table.A[5:], table.M], ["Date", "Date"])
    sheet.insert(2, "", None)
    sheet.to_excel(file := io.BytesIO(), index=False)
    found, _ = betas(api, returns=file.getvalue(), date_column="Date", window="all")
    assert found.beta.tolist() == pytest.approx([betas(api, returns=dated(table[5:]), window="all")[0].beta[0]])


@pytest.mark.parametrize("spacing", ["B", "ME"])
def test_factors_markets_and_rates_may_lie_side_by_side(api, spacing):
    table = returns(days=60).set_axis(pd.date_range("2020-01-31", periods=60, freq=spacing))
    table["RF"] = table.C.abs() / 100
    side = csv(pasted([table.M, table.B[4:].shift(-2 * (spacing == "ME"), freq="D"), table.RF[::-1]], ["Date"] * 3))
    whole = dated(table[["M", "B", "RF"]].assign(B=table.B[4:]))
    found, expected = (
        api.ok(LOADINGS, returns=dated(table.A), factors=each, factors_unit="decimal")["loadings"]
        for each in (side, whole)
    )
    assert found == [pytest.approx(row) for row in expected]
    options = {"returns": dated(table.A), "market": "M", "risk_free_column": "RF", "risk_free_unit": "period"}
    expected = betas(api, market_returns=whole, **options)[0].beta
    assert_allclose(betas(api, market_returns=side, **options)[0].beta, expected)
    assert_allclose(betas(api, market_returns=side, risk_free=side, **options)[0].beta, expected)
    assert api.refused(BETAS, returns=dated(table.A), market_returns=side)["code"] == "ambiguous_column"


def test_a_value_with_no_date_at_its_left_is_refused(api):
    table = returns()
    sheet = pasted([table.A, table.M], ["Date A", "Date M"])
    sheet.loc[7, "Date M"] = None
    fault = api.refused(BETAS, returns=sheet, market="M")["errors"][0]
    assert (fault["column"], fault["row"]) == ("Date M", 8)


@pytest.mark.parametrize("order", ["date paid A M", "date A M paid", "A date M paid", "date A listed M"])
def test_any_other_choice_among_date_columns_is_flagged(api, order):
    table = dated(returns())
    table = table.assign(paid=table.date.shift(-2), listed="2001-05-14")[order.split()]
    found, answer = betas(api, returns=table, assets=["A"])
    assert_allclose(found.beta, betas(api, returns=dated(returns()), assets=["A"])[0].beta)
    assert codes(answer) == ["date_column_assumed"]
    assert codes(betas(api, returns=table, assets=["A"], date_column="date")[1]) == []


def test_long_form_with_two_date_columns_is_flagged(api):
    long = dated(returns()).melt("date", var_name="ticker").assign(loaded=lambda table: table.date, volume=5)
    assert codes(betas(api, returns=long, asset_column="ticker", value_column="value")[1]) == ["date_column_assumed"]
