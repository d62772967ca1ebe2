"""The overdispersion test holds its level however small the expected counts, and no option hides what it finds."""

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
import statsmodels.formula.api as smf

from betaline.engine.diagnostics.overdispersion import overdispersion
from betaline.engine.fitting.overdispersion import score_sums, score_test
from tests.engine.diagnostics.sound_models import sound_rows
from tests.engine.diagnostics.support import (
    findings,
    findings_of,
    sample_of,
)

RUNS = 2000


LEVELS = np.array([0.05, 0.01, 0.003])


EXPOSURES = {
    "tiny": lambda random: random.uniform(0.001, 0.02, 1000),
    "short_among_whole_years": lambda random: 0.1 * np.minimum(random.lognormal(-2, 2.5, 1000), 1),
    "about_one": lambda random: random.uniform(0.5, 2, 100),
    "every_size": lambda random: random.lognormal(0, 3, 50),
}


def rejections(p_values):
    return (np.array(p_values)[:, None] < LEVELS).mean(axis=0)


def holds_its_level(p_values):
    return (rejections(p_values) <= LEVELS + 3 * np.sqrt(LEVELS / len(p_values))).all()


def p_values_of(counts, exposures):
    """Of the score test and of Pearson's χ², for the fit of one rate."""
    means = exposures * counts.sum() / exposures.sum()
    pearson = scipy.special.chdtrc(len(means) - 1, np.sum((counts - means) ** 2 / np.maximum(means, 1e-300)))
    return score_test(score_sums(counts - means, means, exposures / exposures.sum()))[0], pearson


@pytest.mark.parametrize("kind", EXPOSURES)
def test_level_for_counts(kind):
    random = np.random.default_rng(0)
    exposures = EXPOSURES[kind](random)
    score, pearson = np.transpose([p_values_of(random.poisson(exposures), exposures) for _ in range(RUNS)])
    print(kind, rejections(score), rejections(pearson))
    assert holds_its_level(score)
    assert holds_its_level(pearson) == (kind == "about_one")
    assert kind == "tiny" or rejections(score)[0] > 0.02


@pytest.mark.parametrize("chance", [0.002, 0.5, 0.99])
def test_level_for_proportions(chance):
    random = np.random.default_rng(0)
    trials = random.integers(1, 20, 300)
    p_values = []
    for successes in random.binomial(trials, chance, (RUNS, len(trials))):
        share = successes.sum() / trials.sum()
        variances = trials * share * (1 - share)
        leverage = trials / trials.sum()
        sums = score_sums(successes - trials * share, variances, leverage, trials, 1 - 2 * share)
        p_values.append(score_test(sums)[0])
    assert holds_its_level(p_values)


def test_power_with_short_exposures():
    random = np.random.default_rng(0)
    exposures = random.uniform(0.001, 0.4, 2000)
    draws = random.poisson(exposures * random.exponential(size=(200, len(exposures))))
    assert rejections([p_values_of(counts, exposures)[0] for counts in draws])[0] > 0.95


def test_the_statistic_is_pearsons(data):
    fit = smf.glm("count ~ a + g", data, family=sm.families.Poisson(), offset=data["shift"]).fit(tol=1e-13)
    test = overdispersion(sample_of("poisson", "count ~ a + g", data, offset="shift"))
    assert test.statistic == pytest.approx(fit.pearson_chi2)


@pytest.mark.parametrize("spread", [0, 0.6])
def test_overdispersion_of_proportions(data, spread):
    random, trials = np.random.default_rng(9), data.k * 20
    chances = 1 / (1 + np.exp(2 - 0.4 * data.a + spread * random.normal(size=len(data))))
    table = data.assign(n=trials, share=random.binomial(trials, chances) / trials)
    sample = sample_of("logistic", "share ~ a", table, weights="n")
    fit = smf.glm("share ~ a", table, family=sm.families.Binomial(), var_weights=trials).fit(tol=1e-13)
    test = overdispersion(sample)
    assert (test.statistic, test.df) == pytest.approx((fit.pearson_chi2, fit.df_resid))
    assert list(findings_of(sample)) == ["overdispersion"] * (spread > 0)


def test_large_counts_keep_the_chi_squared_p_value(data):
    table = data.assign(y=np.random.default_rng(0).poisson(40, len(data)))
    test = overdispersion(sample_of("poisson", "y ~ a", table))
    assert test.p_value == pytest.approx(scipy.special.chdtrc(test.df, test.statistic))


@pytest.mark.parametrize("options", [{"covariance": "hc0"}, {"covariance": "hac"}, {"penalty": 0.1}, {"penalty": "cv"}])
def test_no_option_hides_it(data, options):
    table = data.assign(y=data["count"] * 5)
    plain, sample = (sample_of("poisson", "y ~ a + b", table, dispersion="fixed", **each) for each in ({}, options))
    message = findings_of(sample)["overdispersion"]
    assert "Prediction intervals" in message
    assert "covariance=" not in message
    assert vars(overdispersion(sample)) == pytest.approx(vars(overdispersion(plain)))


def test_shrinkage_is_no_overdispersion(data):
    table = data.assign(y=np.random.default_rng(0).poisson(np.exp(data.a / 2)))
    assert "overdispersion" not in findings("poisson", table, "y ~ a", penalty=50)


def test_level_for_a_negative_binomial_of_given_theta():
    samples = (
        sample_of("negative_binomial", "y ~ a + b", sound_rows("given_theta", 200, seed), theta=2)
        for seed in range(150)
    )
    assert holds_its_level([overdispersion(sample).p_value for sample in samples])


def test_an_estimated_theta_leaves_nothing_to_test():
    assert "estimated" in overdispersion(sample_of("negative_binomial", "y ~ a", sound_rows("given_theta", 200, 0)))
