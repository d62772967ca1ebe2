"""Gamma and Tweedie regression: against statsmodels, from poor starts, and at the edges of their ranges."""

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import TweedieRegressor

from betaline.engine.glm.distributions.tweedie import Tweedie
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError

pytestmark = pytest.mark.filterwarnings("ignore:The InversePower link")

METHODS = {
    "gamma": {"family": "gamma"},
    "inverse": {"family": "gamma", "link": "inverse"},
    "tweedie": {"family": "tweedie", "power": 1.6},
}
REFERENCES = {
    "gamma": lambda: sm.families.Gamma(sm.families.links.Log()),
    "inverse": sm.families.Gamma,
    "tweedie": lambda: sm.families.Tweedie(var_power=1.6),
}
every_kind = pytest.mark.parametrize("kind", METHODS)


def compound_poisson(random, mean, dispersion, power):
    claims = random.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    return random.gamma(claims * (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1))


def amounts(kind, rows=400, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 2, rows)
    w = random.integers(1, 5, rows).astype(float)
    mean = 1 / (0.2 + 0.3 * x) if kind == "inverse" else np.exp(1 - 0.7 * x)
    y = compound_poisson(random, mean, 3 / w, 1.6) if kind == "tweedie" else random.gamma(2 * w, mean / (2 * w))
    return {"y": y, "x": x, "w": w, "o": random.uniform(0, 0.1, rows), "noise": random.normal(size=rows)}


def codes(model):
    return [notice.code for notice in model.notices]


def relative_score(model, rows, power):
    """Σ x (y − μ) μ¹⁻ᵖ, which a log link's maximum makes 0, beside the size of its terms."""
    mean = predict(model, rows).values
    x = np.stack([np.ones(len(mean)), rows["x"]])
    return np.abs(x @ ((rows["y"] - mean) * mean ** (1 - power))) / (np.abs(x) @ mean ** (2 - power))


@every_kind
def test_a_weighted_fit_with_an_offset_equals_statsmodels(kind):
    rows = amounts(kind)
    design = sm.add_constant(rows["x"])
    reference = sm.GLM(rows["y"], design, REFERENCES[kind](), offset=rows["o"], var_weights=rows["w"])
    expected = reference.fit(tol=1e-13, tol_criterion="params", use_t=True)

    model = fit("y ~ x", rows, Method.of(**METHODS[kind], weights="w", offset="o"))
    statistics = model.estimate.statistics

    assert_allclose(model.coefficients[0], expected.params, rtol=1e-8)
    assert_allclose(model.estimate.std_errors[0], expected.bse, rtol=1e-7)
    assert_allclose([statistics["deviance"], statistics["dispersion"]], [expected.deviance, expected.scale])
    assert_allclose(statistics["null_deviance"], expected.null_deviance, rtol=1e-6)
    assert model.estimate.degrees_of_freedom == 398
    assert not model.notices


def test_the_gamma_likelihood_is_at_the_deviance_over_the_weights():
    rows = amounts("gamma")
    model = fit("y ~ x", rows, Method.of("gamma", weights="w"))
    dispersion = model.estimate.statistics["deviance"] / rows["w"].sum()
    densities = scipy.stats.gamma.logpdf(rows["y"], 1 / dispersion, scale=predict(model, rows).values * dispersion)
    assert_allclose(model.estimate.statistics["aic"], 6 - 2 * rows["w"] @ densities)


@pytest.mark.parametrize(("kind", "power"), [("gamma", 2), ("tweedie", 1.6)])
def test_a_ridge_equals_scikit_learn(kind, power):
    rows = amounts(kind)
    expected = TweedieRegressor(power=power, alpha=0.3, solver="newton-cholesky", tol=1e-12)
    expected.fit(np.c_[rows["x"], rows["noise"]], rows["y"], rows["w"])
    model = fit("y ~ x + noise", rows, Method.of(**METHODS[kind], weights="w", penalty=0.3, standardize=False))
    assert_allclose(model.coefficients[0], [expected.intercept_, *expected.coef_], rtol=1e-6)


@every_kind
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_cross_validation_keeps_the_signal(kind, l1_ratio):
    rows = amounts(kind)
    plain = fit("y ~ x + noise", rows, Method.of(**METHODS[kind]))
    tuned = fit("y ~ x + noise", rows, Method.of(**METHODS[kind], penalty="cv", l1_ratio=l1_ratio))
    assert not tuned.notices
    assert 0.7 < tuned.coefficients[0, 1] / plain.coefficients[0, 1] <= 1


@pytest.mark.parametrize("link", ["log", "inverse"])
def test_selection_reports_the_criterion_of_the_model_that_it_ends_at(link):
    rows = amounts("gamma")
    chosen = fit("y ~ x + noise", rows, Method.of("gamma", link=link, select="bic"))
    assert chosen.encoding.names == ["Intercept", "x"]
    assert_allclose(chosen.steps[-1].criterion, chosen.estimate.statistics["bic"])


@every_kind
@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + C(w)"])
def test_the_unit_of_the_target_changes_nothing(kind, unit, formula):
    rows = amounts(kind)
    wanted = PredictionOptions(interval="prediction")
    plain = predict(fit(formula, rows, Method.of(**METHODS[kind])), rows, wanted)
    model = fit(formula, rows | {"y": rows["y"] * unit}, Method.of(**METHODS[kind]))
    scaled = predict(model, rows, wanted)
    assert not model.notices
    assert_allclose([scaled.values / unit, scaled.upper / unit], [plain.values, plain.upper], rtol=1e-7)


@pytest.mark.parametrize(("kind", "power"), [("gamma", 2), ("tweedie", 1.6)])
def test_targets_over_eight_orders_of_magnitude_converge(kind, power):
    random = np.random.default_rng(1)
    x = random.uniform(-4, 4, 500)
    rows = {"x": x, "y": random.gamma(0.5, 2 * 10**x)}
    model = fit("y ~ x", rows, Method.of(**METHODS[kind]))
    assert not model.notices
    assert (relative_score(model, rows, power) < 1e-10).all()


def test_a_tweedie_of_nearly_all_zeros_converges():
    random = np.random.default_rng(2)
    x = random.normal(size=20_000)
    rows = {"x": x, "y": compound_poisson(random, np.exp(4 + x), 1900, 1.5)}
    model = fit("y ~ x", rows, Method.of("tweedie"))
    assert (rows["y"] == 0).mean() > 0.99
    assert not model.notices
    assert (relative_score(model, rows, 1.5) < 1e-10).all()


@pytest.mark.parametrize("power", [1.05, 1.5, 1.97])
def test_a_level_without_amounts_is_separated(power):
    rows = {"g": list("aaabbbccc"), "y": [0, 200, 400, 0, 0, 0, 50, 0, 70]}
    model = fit("y ~ g", rows, Method.of("tweedie", power=power))
    assert codes(model) == ["separation"]
    assert model.estimate.unbounded.tolist() == [False, True, False]
    assert_allclose(model.coefficients[0, [0, 2]], np.log([200, 0.2]))


def test_a_step_that_would_make_a_mean_negative_is_shortened():
    x = np.arange(8.0)
    y = np.array([1, 1.2, 0.9, 1.1, 1, 1.3, 4, 500])
    design = np.stack([np.ones(8), x])
    first_step = np.linalg.lstsq(design.T, (y.mean() - y) / y.mean() ** 2)[0]
    assert (1 / y.mean() + first_step @ design).min() < 0

    model = fit("y ~ x", {"x": x, "y": y}, Method.of("gamma", link="inverse"))

    assert not model.notices
    assert_allclose(design @ predict(model, {"x": x}).values, design @ y)


def test_an_inverse_link_starts_from_valid_means_whatever_the_offset():
    rows = amounts("inverse")
    rows["o"] = -3 * rows["x"]
    plain = fit("y ~ x", rows, Method.of("gamma", link="inverse"))
    moved = fit("y ~ x", rows, Method.of("gamma", link="inverse", offset="o"))
    assert_allclose(moved.coefficients, plain.coefficients + np.array([0, 3]))


def test_an_inverse_link_that_has_no_valid_means_says_so():
    with pytest.raises(InvalidInputError, match="positive mean"):
        fit("y ~ 0 + x", {"x": [-1, 1, 2], "y": [1, 2, 3]}, Method.of("gamma", link="inverse"))


def test_a_prediction_beyond_the_inverse_link_is_invalid():
    model = fit("y ~ x", amounts("inverse"), Method.of("gamma", link="inverse"))
    with pytest.raises(InvalidInputError, match="no valid mean"):
        predict(model, {"x": [1, -5]})
    found = predict(model, {"x": [1, -5]}, PredictionOptions(on_invalid="null", interval="confidence"))
    assert found.lower[0] < found.values[0] < found.upper[0]
    assert np.isnan([found.values[1], found.lower[1], found.upper[1]]).all()


@pytest.mark.parametrize(("family", "value"), [("gamma", 0), ("gamma", -1), ("tweedie", -1)])
def test_an_impossible_target_is_named_by_row_and_column(family, value):
    with pytest.raises(InvalidInputError) as raised:
        fit("cost ~ 1", {"cost": [3, 1, value, 2]}, Method.of(family))
    assert [(fault.row, fault.column) for fault in raised.value.faults] == [(3, "cost")]


def test_a_tweedie_of_zeros_alone_is_refused():
    with pytest.raises(InvalidInputError, match="Every target is 0"):
        fit("y ~ 1", {"y": [0, 0, 0]}, Method.of("tweedie"))


@pytest.mark.parametrize("family", ["gamma", "tweedie"])
def test_an_exact_fit_is_warned_of(family):
    x = np.arange(6.0)
    assert codes(fit("y ~ x", {"x": x, "y": 3**x}, Method.of(family))) == ["perfect_fit"]
    assert codes(fit("y ~ x", {"x": x, "y": np.full(6, 0.1)}, Method.of(family))) == ["perfect_fit"]
    assert codes(fit("y ~ x", {"x": [1, 2], "y": [3, 5]}, Method.of(family))) == ["no_residual_df"]


@pytest.mark.parametrize(
    "method",
    [
        {"family": "gamma", "link": "inverse", "exposure": "years"},
        {"family": "gamma", "link": "logit"},
        {"family": "gamma", "dispersion": "fixed"},
        {"family": "tweedie", "select": "aic"},
    ],
)
def test_what_has_no_meaning_is_refused(method):
    with pytest.raises(InvalidInputError, match=list(method)[-1]):
        Method.of(**method)


@pytest.mark.parametrize("power", [1.02, 1.5, 1.95])
@pytest.mark.parametrize("rate", [0.2, 3, 40, 99, 101, 3000])
def test_tweedie_quantiles_invert_the_whole_series(power, rate):
    shares = np.array([0.025, 0.5, 0.9, 0.999])
    dispersion = 7 ** (2 - power) / (rate * (2 - power))
    quantiles = Tweedie(power=power).quantile(shares, np.full(4, 7.0), dispersion)

    claims = np.arange(1, 5000)[:, None]
    sums = scipy.stats.gamma(claims * (2 - power) / (power - 1), scale=dispersion * (power - 1) * 7 ** (power - 1))
    reached = np.exp(-rate) + (scipy.stats.poisson.pmf(claims, rate) * sums.cdf(quantiles)).sum(axis=0)
    assert_allclose(reached, np.maximum(shares, np.exp(-rate)), atol=1e-8 if rate < 100 else 2e-4)


@every_kind
def test_prediction_intervals_cover_as_they_claim(kind):
    covered = []
    for seed in range(10):
        model = fit("y ~ x", amounts(kind, seed=seed), Method.of(**METHODS[kind], weights="w"))
        new = amounts(kind, rows=1000, seed=100 + seed)
        found = predict(model, new, PredictionOptions(interval="prediction"))
        covered.append((found.lower <= new["y"]) & (new["y"] <= found.upper))
    assert 0.94 < np.mean(covered) < 0.96


@every_kind
def test_a_start_from_a_sample_ends_at_the_same_fit(kind):
    rows = amounts(kind, rows=20_000)
    design = np.column_stack([np.ones(20_000), rows["x"], rows["noise"], rows["o"]])
    expected = sm.GLM(rows["y"], design, REFERENCES[kind]()).fit(tol=1e-12, tol_criterion="params")
    model = fit("y ~ x + noise + o", rows, Method.of(**METHODS[kind]))
    assert_allclose(model.coefficients[0], expected.params, rtol=1e-7, atol=1e-9)
    assert_allclose(model.estimate.std_errors[0], expected.bse, rtol=1e-7)
