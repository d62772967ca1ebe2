"""However a table is laid out, the calendar is the market's."""

import numpy as np
import pandas as pd
import pytest

from tests.operations.risk.markets import HOLIDAYS, LONG, betas, changes, dated, every_day, prices, returns, slope


def long_form(table):
    return dated(table).melt("date", var_name="ticker").dropna()


def figures(found, asset="A"):
    return found[found.asset == asset].reset_index(drop=True).to_dict("list")


@pytest.mark.parametrize("frequency", [None, "weekly", "monthly"])
@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_a_foreign_series_changes_no_domestic_beta(api, kind, frequency):
    whole = prices() if kind == "prices" else returns()
    domestic = whole[["A", "M"]].drop(HOLIDAYS).assign(rf=1e-4)
    mixed = domestic.reindex(whole.index).assign(F=whole.B)
    options = {"window": 5, "frequency": frequency, "return_type": "log"}
    options |= {"risk_free_column": "rf", "risk_free_unit": "period"}
    alone = figures(betas(api, **{kind: dated(domestic)}, **options)[0])
    assert set(alone["n"]) == {5}
    for fields in (
        {kind: dated(mixed)},
        {kind: api.upload(dated(mixed).to_csv(index=False).encode())},
        {kind: long_form(mixed), **LONG},
    ):
        found = figures(betas(api, **fields, **options)[0])
        assert (found["end"], found["beta"]) == (alone["end"], pytest.approx(alone["beta"]))


def test_in_long_form_no_row_is_a_closed_day_and_a_blank_is_a_missing_return(api):
    table = every_day()
    weekdays = table[table.index.day_of_week < 5].drop(HOLIDAYS[0])
    expected = changes(weekdays, "log")
    asset = changes(table.A, "log")
    long = long_form(pd.concat([asset, expected.M], axis=1, sort=True))
    long.loc[(long.date == "2023-02-01") & (long.ticker == "M"), "value"] = np.nan
    found, answer = betas(api, returns=long, window="all", return_type="log", **LONG)
    assert found.beta[0] == pytest.approx(slope(expected.A.drop("2023-02-01"), expected.M))
    assert (found.n[0], answer["conventions"]["returns_compounded"]) == (len(expected) - 1, len(asset) - len(expected))
