"""Values that are not what they seem: excess returns, missing-value codes and typos."""

import pandas as pd
import pytest

from tests.operations.risk.markets import BETAS, LONG, betas, dated, returns, slope
from tests.support import codes


def said(answer, code):
    return answer["warnings"][codes(answer).index(code)]["message"]


@pytest.mark.parametrize(
    ("name", "declared", "is_excess"),
    [
        *((name, None, True) for name in ("Mkt-RF", "mktrf", "Mkt.RF", "MKT_RF", "Rm - Rf")),
        *[("Mkt-RF", False, False), ("M", True, True), ("M", None, False), ("Mkt", None, False)],
    ],
)
def test_an_excess_market_is_not_reduced_again(api, name, declared, is_excess):
    table = returns()[["A", "M"]].rename(columns={"M": name}).assign(RF=0.002)
    expected = slope(table.A - 0.002, table[name] - (0 if is_excess else 0.002))
    options = {"market": name, "market_excess": declared, "risk_free_column": "RF", "risk_free_unit": "period"}
    for fields in (
        {"returns": dated(table)},
        {"returns": dated(table).melt("date", var_name="ticker"), **LONG},
        {"returns": dated(table.A), "market_returns": dated(table[[name, "RF"]])},
    ):
        found, answer = betas(api, window="all", **fields, **options)
        assert (found.beta[0], answer["conventions"]["market_excess"]) == (pytest.approx(expected), is_excess)
    assert betas(api, returns=dated(table), window="all", assets=[name], **options)[0].beta[0] == pytest.approx(1)


@pytest.mark.parametrize("column", ["A", "M"])
@pytest.mark.parametrize(
    ("value", "options", "is_missing"),
    [
        (-1.5, {"return_type": "simple"}, True),
        (-1, {"return_type": "simple"}, False),
        (-1.5, {"return_type": "log"}, False),
        (-1.5, {}, False),
        (-66, {}, True),
        (-77, {"return_type": "log"}, True),
        (-88, {"return_type": "simple"}, True),
        (-99, {"return_type": "log"}, True),
        (-0.99, {"return_type": "simple", "returns_unit": "percent"}, False),
        (-1.5, {"return_type": "simple", "returns_unit": "percent"}, True),
    ],
)
def test_impossible_returns_are_missing(api, column, value, options, is_missing):
    table = returns()
    table.loc["2023-01-10", column] = value
    found, answer = betas(
        api, returns=dated(table * (100 if "returns_unit" in options else 1)), window="all", **options
    )
    kept = table.drop("2023-01-10") if is_missing else table
    assert (found.beta[0], found.n[0]) == pytest.approx((slope(kept.A, kept.M), len(kept)))
    assert ("invalid_return" in codes(answer)) == is_missing
    assert not is_missing or f"'{column}' (2023-01-10)" in said(answer, "invalid_return")


@pytest.mark.parametrize("is_long", [False, True])
def test_an_unreadable_cell_of_each_kind_is_quoted(api, is_long):
    table = returns().astype(object)
    table = table.assign(**{f"copy{number}": table.A for number in range(8)}, D=table.B)
    table.iloc[:30, 4:12] = "halted"
    table.iloc[40:70, 0] = [f"{number} est" for number in range(30)]
    table.iloc[[80, 90], [0, -1]] = [["oops", "halted"], ["oops", "#VALUE!"]]
    source = dated(table).melt("date", var_name="ticker") if is_long else dated(table)
    fields = {"returns": source.to_csv(index=False).encode(), **(LONG if is_long else {})}
    found, answer = betas(api, window="all", **fields)
    message = said(answer, "unreadable_asset")
    assert found.asset[found.status == "ok"].tolist() == ["B", "C"]
    assert [message.count(text) for text in ("'halted'", " est'", "'oops'", "'#VALUE!'")] == [1, 1, 1, 1]
    assert codes(betas(api, assets=["B"], **fields)[1]) == []
    assert "'0 est'" in api.refused(BETAS, market="A", **fields)["detail"]


@pytest.mark.parametrize("frequency", ["B", "ME"])
def test_percentages_with_no_unit_are_refused(api, frequency):
    table = returns().set_axis(pd.date_range("2000-01-03", periods=300, freq=frequency))
    for fields, source in (
        ({"returns": dated(100 * table), "market": "M"}, "`returns`"),
        ({"returns": dated(100 * table.A), "market_returns": dated(table.M)}, "`returns`"),
        ({"returns": dated(table.A), "market_returns": dated(100 * table.M)}, "`market_returns`"),
    ):
        problem = api.refused(BETAS, **fields)
        assert (problem["errors"][0]["field"], source in problem["detail"]) == ("returns_unit", True)
        api.ok(BETAS, **fields, returns_unit="decimal")
    signed = dated(table.map("{:.4%}".format)).to_csv(index=False).encode()
    for fields in ({"returns": dated(100 * table), "returns_unit": "percent"}, {"returns": signed}):
        assert betas(api, window="all", **fields)[0].beta[0] == pytest.approx(slope(table.A, table.M), rel=1e-3)
    assert codes(betas(api, returns=dated(5 * table), return_type="log")[1]) == []
