import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.engine.risk.support import betas, codes, refusal
from tests.operations.risk.markets import changes, prices, slope


def test_series_dated_on_other_days_of_the_period_are_flagged():
    table = prices()
    fridays = table.M.resample("W-FRI").last()
    assert refusal(prices=table.A.resample("W").last(), market_prices=fridays).code == "ambiguous_date"
    assert "dates_unmatched" in codes(betas(prices=table.A.resample("W-WED").last(), market_prices=fridays)[1])


def test_blank_weekends_are_closed_days_and_long_gaps_are_flagged():
    table = prices()
    assert_allclose(betas(prices=table.asfreq("D"))[0].beta, betas(prices=table)[0].beta)
    assert "calendar_gap" in codes(betas(prices=table.drop(table.index[50:90]))[1])


def test_a_row_of_blanks_leaves_a_long_gap_out():
    table = prices()
    table.iloc[50:90] = np.nan
    found, result = betas(prices=table.drop(table.index[51:90]), window="all")
    expected = changes(table, "log")
    assert (found.beta[0], found.n[0], codes(result)) == (pytest.approx(slope(expected.A, expected.M)), 258, [])
