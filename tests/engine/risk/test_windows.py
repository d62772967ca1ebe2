import pytest
from numpy.testing import assert_allclose

from tests.engine.risk.support import betas
from tests.operations.risk.markets import returns, slope


@pytest.mark.parametrize(("window", "step", "months"), [("month", None, 1), ("year", "month", 12)])
def test_calendar_windows(window, step, months):
    table = returns(days=320)
    found, _ = betas(returns=table[["B", "M"]], window=window, step=step)
    month = table.index.to_period("M")
    spans = [
        (month >= first) & (month < first + months) for first in month.unique()[: len(month.unique()) - months + 1]
    ]
    assert_allclose(found.beta, [slope(table.B[span], table.M[span]) for span in spans])


def test_a_count_window_can_end_at_each_month_end():
    table = returns(days=64)
    found, _ = betas(returns=table[["B", "M"]], window=30, step="month")
    assert (found.end.tolist(), set(found.n)) == (["2023-02-28", "2023-03-31"], {30})


def test_a_calendar_window_cut_short_has_too_few_observations():
    found, _ = betas(returns=returns(days=270)[["A", "M"]], window="year")
    assert found.status.tolist() == ["ok", "too_few_observations"]
