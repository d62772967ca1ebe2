"""What every distribution must supply, under each link that a family gives it."""

import numpy as np
from numpy.testing import assert_allclose

from betaline.engine.glm.distributions import CountDistribution, Glm
from tests.engine.conformance.calculus import density, integral, midpoints, moments, slope
from tests.engine.conformance.cases import CASES, distinct, each, glm_key

SIGNALS = np.linspace(-1, 1, 7)
DISTRIBUTIONS = distinct(CASES, lambda case: repr(case.glm.distribution))

each_distribution = each(DISTRIBUTIONS)
each_glm = each(distinct(CASES, glm_key))


def targets(case):
    """One for each signal. They hold 0 and 1, where the distribution allows those."""
    y = case.means(np.roll(SIGNALS, 3))
    edges = np.array([0.0, 1.0])
    y[:2] = np.where(case.glm.distribution.rejects(edges), y[:2], edges)
    return y


def quantiles(case, mean, count=2000):
    return case.glm.distribution.quantile(midpoints(count), np.full(count, mean), case.dispersion)


@each_distribution
def test_the_slope_of_the_variance_matches_differences(case):
    distribution, means = case.glm.distribution, case.means(SIGNALS)
    assert_allclose(distribution.variance_slope(means), slope(distribution.variance, means), rtol=1e-7, atol=1e-9)


@each_distribution
def test_the_unit_deviance_is_the_integral_that_the_variance_defines(case):
    distribution, means, y = case.glm.distribution, case.means(SIGNALS), targets(case)

    def integrand(t):
        return np.divide(y - t, distribution.variance(t), out=np.zeros_like(t), where=t != y)

    expected = 2 * integral(integrand, means, y)
    assert_allclose(distribution.unit_deviance(y, means), expected, rtol=1e-6, err_msg="`unit_deviance`")
    assert_allclose(distribution.unit_deviance(means, means), 0, atol=1e-12)


@each_distribution
def test_the_quantiles_have_the_mean_and_the_variance(case):
    distribution = case.glm.distribution
    for mean in case.means(np.array([-1.0, 1.0])):
        values = quantiles(case, mean)
        assert (np.diff(values) >= 0).all()
        assert not distribution.rejects(values).any(), "`quantile` gives targets that `rejects` refuses"
        found = moments(
            lambda shares, at=mean: distribution.quantile(shares, np.full_like(shares, at), case.dispersion)
        )
        assert_allclose(found[0], mean, rtol=2e-3, err_msg="the mean of `quantile`")
        variance = case.dispersion * distribution.variance(np.array([mean]))[0]
        assert_allclose(found[1], variance, rtol=0.01, err_msg="the variance of `quantile`")


@each(case for case in DISTRIBUTIONS if case.glm.distribution.has_likelihood)
def test_the_log_density_is_that_of_the_quantiles(case):
    distribution, means = case.glm.distribution, case.means(SIGNALS)
    y = distribution.quantile(midpoints(len(means))[::-1], means, case.dispersion)
    expected = density(lambda probability: distribution.quantile(probability, means, case.dispersion), y)
    assert_allclose(distribution.log_density(y, means, case.dispersion), np.log(expected), atol=1e-5)


@each_distribution
def test_targets_beyond_the_range_of_the_mean_are_rejected(case):
    low, high = case.glm.distribution.mean_range
    beyond = np.array([bound for bound in (low - 0.5, high + 0.5) if np.isfinite(bound)])
    assert case.glm.distribution.rejects(beyond).all()
    assert not case.glm.distribution.rejects(case.means(SIGNALS)).any()


@each_distribution
def test_the_mode_is_where_the_quantiles_crowd_or_is_not_given(case):
    mean = case.means(np.array([0.6]))  # one at which no two counts tie
    mode = case.glm.distribution.mode(mean, case.dispersion)[0]
    values = quantiles(case, mean[0])
    spans = values[100:] - values[:-100]
    levels, counts = np.unique(values, return_counts=True)
    likeliest = levels[counts.argmax()] if counts.max() > 1 else values[spans.argmin() + 50]
    assert np.isnan(mode) or abs(mode - likeliest) < 0.02 * values.std()


@each(case for case in DISTRIBUTIONS if isinstance(case.glm.distribution, CountDistribution))
def test_the_probabilities_of_counts_agree_with_the_quantiles(case):
    mean = case.means(np.array([0.3]))
    counts = np.arange(12.0)
    shares = (quantiles(case, mean[0]) == counts[:, None]).mean(axis=1)
    assert_allclose(case.glm.distribution.probability(counts, mean, case.dispersion), shares, atol=1e-3)


@each_glm
def test_the_loss_has_the_derivatives_that_it_states(case):
    glm, y = case.glm, targets(case)
    eta = glm.link.apply(case.means(SIGNALS))[None]
    terms = glm.terms(eta, y)
    assert_allclose(terms.gradient[0], slope(lambda at: glm.terms(at, y).loss, eta), rtol=1e-6, atol=1e-9)
    assert_allclose(glm.rough_gradient(eta, y), terms.gradient, rtol=1e-10)
    curvature = slope(lambda at: glm.terms(at, y).gradient[0], eta)
    assert_allclose(terms.curvature, np.maximum(curvature, 0), rtol=1e-6, atol=1e-9)


@each_glm
def test_a_quicker_glm_equals_the_general_one(case):
    glm, y = case.glm, targets(case)
    general = Glm(glm.distribution, glm.link)
    eta = glm.link.apply(case.means(SIGNALS))[None]
    assert_allclose(glm.terms(eta, y).gradient, general.terms(eta, y).gradient, rtol=1e-10)
    assert_allclose(glm.deviance(eta, y), general.deviance(eta, y), rtol=1e-10)
    assert_allclose(glm.variance(eta[0]), general.variance(eta[0]), rtol=1e-10)
    assert_allclose(glm.information(eta[0]), general.information(eta[0]), rtol=1e-10)
    assert_allclose(glm.fisher.terms(eta, y).curvature, general.information(eta[0]), rtol=1e-10)
