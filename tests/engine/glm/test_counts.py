"""The negative binomial and the quasi-Poisson."""

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from betaline.engine.data.source import Targets
from betaline.engine.glm import counts
from betaline.engine.glm.distributions.negative_binomial import theta_derivatives
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError

NEGATIVE_BINOMIAL = Method.of("negative_binomial", exposure="years")
QUASI_POISSON = Method.of("poisson", exposure="years", dispersion="estimated")


def claims(rows=500, seed=0, theta=lambda mean: 1.5):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    years = random.uniform(0.5, 2, rows)
    mean = years * np.exp(1.8 + 0.5 * x)
    y = random.poisson(random.gamma(theta(mean), mean / theta(mean)))
    return {"y": y, "x": x, "years": years, "noise": random.normal(size=rows), "w": random.integers(1, 4, rows)}


def log_likelihood(y, mean, theta):
    return scipy.stats.nbinom.logpmf(y, theta, theta / (theta + mean)).sum()


def likeliest_theta(y, mean):
    found = scipy.optimize.minimize_scalar(lambda place: -log_likelihood(y, mean, np.exp(place)), bracket=(-1, 1))
    return np.exp(found.x)


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_theta_and_the_coefficients_maximise_the_likelihood_together():
    rows = claims()
    design = sm.add_constant(rows["x"])
    joint = sm.NegativeBinomial(rows["y"], design, exposure=rows["years"])
    joint = joint.fit([1.8, 0.5, 0.7], method="newton", disp=False)
    at_theta = sm.GLM(rows["y"], design, sm.families.NegativeBinomial(alpha=joint.params[2]), exposure=rows["years"])
    at_theta = at_theta.fit(tol=1e-13)

    model = fit("y ~ x", rows, NEGATIVE_BINOMIAL)
    statistics = model.estimate.statistics

    assert_allclose([*model.coefficients[0], 1 / statistics["theta"]], joint.params)
    assert_allclose(model.estimate.std_errors[0], at_theta.bse, rtol=1e-6)
    assert_allclose([statistics["aic"], statistics["deviance"]], [joint.aic, at_theta.deviance])
    assert not model.notices


def test_a_given_theta_is_no_parameter():
    rows = claims()
    expected = sm.GLM(rows["y"], sm.add_constant(rows["x"]), sm.families.NegativeBinomial(alpha=0.25)).fit(tol=1e-13)
    model = fit("y ~ x", rows, Method.of("negative_binomial", theta=4.0))
    assert_allclose(model.coefficients[0], expected.params)
    assert_allclose(model.estimate.statistics["aic"], expected.aic)


def test_weights_count_as_repeated_rows():
    rows = claims()
    weighted = fit("y ~ x", rows, Method.of("negative_binomial", weights="w")).estimate
    copies = {name: np.repeat(values, rows["w"]) for name, values in rows.items()}
    repeated = fit("y ~ x", copies, Method.of("negative_binomial")).estimate
    assert_allclose(weighted.statistics["theta"], repeated.statistics["theta"])
    assert_allclose(weighted.std_errors, repeated.std_errors)


def test_counts_without_overdispersion_get_the_poissons_answer():
    rows = {"x": np.arange(40) % 4, "y": np.arange(40) % 4 + np.arange(40) % 3}
    model = fit("y ~ x", rows, Method.of("negative_binomial"))
    poisson = fit("y ~ x", rows, Method.of("poisson"))
    wanted = PredictionOptions(interval="prediction", counts=[0, 3])

    assert codes(model) == ["no_overdispersion"]
    assert model.estimate.statistics["theta"] == np.inf
    assert_allclose(model.coefficients, poisson.coefficients)
    assert_allclose(model.estimate.std_errors, poisson.estimate.std_errors)
    assert_allclose(model.estimate.statistics["aic"], poisson.estimate.statistics["aic"] + 2)
    assert_array_equal(predict(model, rows, wanted).upper, predict(poisson, rows, wanted).upper)
    assert_allclose(*(predict(each, rows, wanted).count_probabilities for each in (model, poisson)))


def test_one_large_count_that_fits_does_not_hide_the_overdispersion_of_the_rest():
    y = np.append(claims(200)["y"], 1_000_000)
    model = fit("y ~ g", {"y": y, "g": ["a"] * 200 + ["b"]}, Method.of("negative_binomial"))
    means = np.append(np.full(200, y[:200].mean()), 1e6)
    assert_allclose(model.estimate.statistics["theta"], likeliest_theta(y, means), rtol=1e-5)


@pytest.mark.parametrize(("theta", "mean"), [(0.02, 3), (0.5, 1e7), (1e5, 1e6), (300, 40)])
def test_theta_is_found_at_any_size(theta, mean):
    random = np.random.default_rng(3)
    y = random.poisson(random.gamma(theta, mean / theta, 3000))
    model = fit("y ~ 1", {"y": y}, Method.of("negative_binomial"))
    assert not model.notices
    assert_allclose(model.estimate.statistics["theta"], likeliest_theta(y, y.mean()), rtol=1e-3)


def test_the_score_keeps_its_digits_as_theta_grows():
    y = np.array([0.0, 1, 7, 2])
    mean = np.array([1.0, 2, 3, 2.5])
    limit = ((y - mean) ** 2 - y).sum() / 2
    assert_allclose(theta_derivatives(1e8, Targets(y, None, None), mean), [-limit / 1e16, 2 * limit / 1e24], rtol=1e-6)


def test_a_level_of_zeros_is_separated_and_leaves_theta_alone():
    y = claims(100)["y"]
    alone = fit("y ~ 1", {"y": y}, Method.of("negative_binomial"))
    model = fit("y ~ g", {"y": [*y, 0, 0, 0], "g": ["a"] * 100 + ["b"] * 3}, Method.of("negative_binomial"))
    assert codes(model) == ["separation"]
    assert_allclose(model.estimate.statistics["theta"], alone.estimate.statistics["theta"], rtol=1e-6)


@pytest.mark.parametrize("options", [{"penalty": 0.2}, {"penalty": "cv", "l1_ratio": 1}])
def test_under_a_penalty_theta_is_the_likeliest_at_the_fitted_means(options):
    rows = claims()
    model = fit("y ~ x + noise", rows, Method.of("negative_binomial", **options))
    theta = model.estimate.statistics["theta"]
    given = options | {"penalty": model.estimate.penalty, "theta": theta}

    assert not model.notices
    assert (model.estimate.curve is not None) == (options["penalty"] == "cv")
    assert_allclose(theta, likeliest_theta(rows["y"], predict(model, rows).values), rtol=1e-5)
    assert_allclose(
        model.coefficients, fit("y ~ x + noise", rows, Method.of("negative_binomial", **given)).coefficients
    )


def test_selection_estimates_theta_afresh_for_each_model():
    rows = claims()
    chosen = fit("y ~ x + noise", rows, Method.of("negative_binomial", select="bic"))
    expected = [fit(formula, rows, Method.of("negative_binomial")) for formula in ("y ~ x + noise", "y ~ x")]
    assert_allclose([step.criterion for step in chosen.steps], [each.estimate.statistics["bic"] for each in expected])


def test_fractions_have_no_likelihood_to_select_by():
    rows = claims() | {"y": claims()["y"] + 0.5}
    assert codes(fit("y ~ x", rows, NEGATIVE_BINOMIAL)) == ["non_integer_counts"]
    with pytest.raises(InvalidInputError, match="likelihood"):
        fit("y ~ x", rows, Method.of("negative_binomial", select="aic"))


def test_the_quasi_poisson_equals_statsmodels():
    rows = claims()
    reference = sm.GLM(rows["y"], sm.add_constant(rows["x"]), sm.families.Poisson(), exposure=rows["years"])
    expected = reference.fit(scale="X2", tol=1e-13)
    model = fit("y ~ x", rows, QUASI_POISSON)
    assert_allclose(model.estimate.std_errors[0], expected.bse)
    assert np.isnan(model.estimate.statistics["aic"])
    assert not model.notices


def test_the_unit_of_a_quasi_poissons_weights_changes_no_probability():
    rows = claims()
    heavy = rows | {"w": rows["w"] * 100}
    method = Method.of("poisson", weights="w", dispersion="estimated")
    found = [predict(fit("y ~ x", each, method), each, PredictionOptions(counts=[0, 4])) for each in (rows, heavy)]
    assert_allclose(found[0].count_probabilities, found[1].count_probabilities)


def test_a_poisson_advises_both_remedies():
    (notice,) = fit("y ~ x", claims(), Method.of("poisson")).notices
    assert "negative_binomial" in notice.message
    assert "dispersion=estimated" in notice.message


@pytest.mark.parametrize("excess", [-0.05, 0, 1e-7, 0.3, 2])
def test_counts_have_the_mean_variance_quantiles_and_mode_that_they_claim(excess):
    values = np.arange(800.0)
    mean = np.array([6.5])
    chances = counts.probability(values, mean, excess)
    assert_allclose([chances.sum(), chances @ values, chances @ (values - 6.5) ** 2], [1, 6.5, 6.5 + excess * 6.5**2])
    assert counts.quantile(0.9, mean, excess) == np.searchsorted(chances.cumsum(), 0.9)
    assert counts.mode(mean, excess) == chances.argmax()


@pytest.mark.parametrize(
    ("method", "theta"), [(NEGATIVE_BINOMIAL, lambda mean: 1.5), (QUASI_POISSON, lambda mean: mean / 3)]
)
def test_prediction_intervals_cover_as_they_claim(method, theta):
    covered = []
    for seed in range(10):
        new = claims(1000, 100 + seed, theta)
        found = predict(fit("y ~ x", claims(300, seed, theta), method), new, PredictionOptions(interval="prediction"))
        covered.append((found.lower <= new["y"]) & (new["y"] <= found.upper))
        assert "overdispersion" not in codes(found)
    assert 0.94 < np.mean(covered) < 0.97
