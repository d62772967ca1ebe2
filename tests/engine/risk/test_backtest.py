"""The tail figures against their formulas written out, and the backtest against markets whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from betaline.engine.risk.backtest import backtest, independence, kupiec, traffic_light
from betaline.engine.risk.tails import filtered_tail, historical_tail, normal_tail


def filtered_by_the_formula(profits, level=0.99, decay=0.94):
    variances = [np.mean(profits**2)]
    for profit in profits:
        variances.append(decay * variances[-1] + (1 - decay) * profit**2)
    z = -profits / np.sqrt(variances[:-1])
    quantile = np.quantile(z, level, method="weibull")
    return np.array([quantile, z[z >= quantile].mean()]) * np.sqrt(variances[-1])


def test_the_normal_tail_is_the_integral():
    tail = normal_tail(3, 0.975)
    normal = stats.norm(scale=3)
    assert_allclose(tail.value_at_risk, normal.ppf(0.975))
    assert_allclose(tail.expected_shortfall, normal.expect(lb=normal.ppf(0.975), conditional=True))


def test_a_loss_at_the_quantile_counts_in_the_shortfall():
    for percent in range(50, 100):
        tail = historical_tail(np.arange(99.0, 0, -1)[None], percent / 100)
        assert (tail.value_at_risk, tail.expected_shortfall) == (percent, (percent + 99) / 2)


@pytest.mark.parametrize(("level", "decay"), [(0.99, 0.94), (0.975, 0.97), (0.5, 1)])
def test_filtered_histories_of_unlike_lengths(level, decay):
    profits = np.random.default_rng(0).standard_t(4, (3, 300))
    profits[1, :120] = np.nan
    tail = filtered_tail(profits, level, decay).tail
    expected = [filtered_by_the_formula(row[~np.isnan(row)], level, decay) for row in profits]
    assert_allclose(np.transpose([tail.value_at_risk, tail.expected_shortfall]), expected)


def test_each_day_has_its_own_book_and_only_earlier_returns():
    random = np.random.default_rng(1)
    returns, books = random.standard_t(4, (3, 900)), random.normal(size=(4, 3))
    positions = np.arange(250, 900)
    held = (positions - 250) // 200
    tested = backtest(returns, positions, books, held, 500, 0.99, 0.94)
    for at in range(0, len(positions), 7):
        profits = books[held[at]] @ returns[:, max(positions[at] - 500, 0) : positions[at] + 1]
        assert_allclose(tested.profits[at], profits[-1])
        assert_allclose(
            [tested.value_at_risk[at], tested.expected_shortfall[at]], filtered_by_the_formula(profits[:-1])
        )


def test_the_zones_are_basels():
    lights = [traffic_light(np.arange(250) < count, 0.99) for count in range(12)]
    assert lights == ["green"] * 5 + ["yellow"] * 5 + ["red"] * 2
    assert traffic_light(np.zeros(3, bool), 0.99) == "green"


def test_the_likelihood_ratios():
    exceptions = np.random.default_rng(2).random(1000) < 0.03
    exceptions[500:503] = True
    count = exceptions.sum()
    ratio = 2 * (stats.binom.logpmf(count, 1000, count / 1000) - stats.binom.logpmf(count, 1000, 0.01))
    assert_allclose([*vars(kupiec(exceptions, 0.99)).values()][1:], [ratio, stats.chi2.sf(ratio, 1)])
    pairs = stats.contingency.crosstab(exceptions[:-1], exceptions[1:]).count
    expected = stats.chi2_contingency(pairs, correction=False, lambda_="log-likelihood")
    assert_allclose([*vars(independence(exceptions)).values()][1:], expected[:2])
    for days in (np.zeros(1, bool), np.zeros(9, bool), np.ones(9, bool)):
        assert (independence(days).statistic, np.isfinite(kupiec(days, 0.99).statistic)) == (0, True)
