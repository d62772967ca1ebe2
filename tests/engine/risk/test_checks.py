import numpy as np
import pandas as pd
import pytest

from betaline.errors import InvalidInputError
from tests.engine.risk.support import betas, codes, loadings, said
from tests.operations.risk.markets import prices, returns


def test_suspect_data_is_named():
    table = prices()
    table.iloc[20, 0] = 0
    table.iloc[100:110, 1] = table.iloc[100, 1]
    table.iloc[200:, 2] /= 2
    found, result = betas(prices=table, window="all")
    assert "'A' (2023-01-31)" in said(result, "invalid_price")
    assert "'B'" in said(result, "stale_prices")
    assert "'C' (2023-10-10)" in said(result, "price_jump")
    assert found.n.tolist() == [297, 299, 299]
    assert codes(betas(returns=returns().assign(M=returns().M * 100))[1]) == ["scale_mismatch"]


def test_warnings_stay_short_for_many_assets():
    table = prices(days=30)
    many = pd.DataFrame(-np.ones((30, 2000)), table.index).add_prefix("asset").assign(M=table.M)
    assert len(str(betas(prices=many)[1].notices)) < 1000


def test_each_jump_is_named_up_to_a_bound():
    table = prices()
    table.loc["2023-03-01":, "A"] /= 2
    table.loc["2023-06-01":, "A"] /= 3
    table.loc["2023-09-01":, "M"] *= 10
    message = said(betas(prices=table)[1], "price_jump")
    assert all(place in message for place in ("'A' (2023-03-01) by -5", "'A' (2023-06-01) by -6", "'M' (2023-09-01)"))
    message = said(betas(returns=returns().A, market_prices=table.M)[1], "price_jump")
    assert "'M' (2023-09-01)" in message
    table["B"] *= np.resize([1, 2], len(table))
    message = said(betas(prices=table, window="all")[1], "price_jump")
    assert (message.count(" by "), "'M' (2023-09-01)" in message, "and 282 more" in message) == (20, True, True)


def test_impossible_returns_are_missing_in_loadings_and_before_resampling():
    table = returns()
    table.loc["2023-03-10", "A"] = -1.2
    table.loc["2023-06-09", "B"] = -99
    for frequency in (None, "monthly"):
        found, result = loadings(table[["M", "B"]], returns=table.A, frequency=frequency)
        assert found["M"].n[0] == result.conventions["returns"] - 2
        assert said(result, "invalid_return").startswith("2 return(s)")


def test_returns_that_are_sent_as_prices_are_refused():
    with pytest.raises(InvalidInputError, match="seems to hold returns"):
        betas(prices=returns())
