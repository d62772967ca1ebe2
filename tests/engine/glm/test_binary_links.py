"""Every link of a probability, against statsmodels and far into the tails; and the quasi-binomial."""

import numpy as np
import pytest
import scipy
import statsmodels.api as sm
from numpy.testing import assert_allclose

from betaline.engine.families.logistic import LINK
from betaline.engine.glm.distributions.binomial import Binomial
from betaline.engine.glm.links import links
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError

every_link = pytest.mark.parametrize("link", LINK.choices)
DISTRIBUTIONS = {"logit": scipy.stats.logistic, "probit": scipy.stats.norm, "cloglog": scipy.stats.gumbel_l}


def statsmodels_binomial(link):
    known = sm.families.links
    return sm.families.Binomial({"logit": known.Logit, "probit": known.Probit, "cloglog": known.CLogLog}[link]())


@every_link
def test_a_fit_and_its_intervals_equal_statsmodels(link):
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    y = (random.random(300) < DISTRIBUTIONS[link].cdf(0.8 * x - 0.4)).astype(int)
    expected = sm.GLM(y, sm.add_constant(x), statsmodels_binomial(link)).fit(tol=1e-14)

    model = fit("y ~ x", {"y": y, "x": x}, Method.of("logistic", link=link))
    found = predict(model, {"x": x}, PredictionOptions(interval="confidence"))

    assert_allclose(model.coefficients[0], expected.params, rtol=1e-7)
    assert_allclose(model.estimate.std_errors[0], expected.bse, rtol=1e-7)
    assert_allclose(model.estimate.statistics["aic"], expected.aic)
    assert_allclose(np.c_[found.lower, found.upper], expected.get_prediction().conf_int(), rtol=1e-6)
    assert model.predictor.gives_ratios == (link == "logit")


@every_link
def test_the_tails_are_not_clamped(link):
    eta = np.array([-600.0, -45, -30, -3, -0.1, 0.1, 3, 6])
    assert_allclose(links()[link].log_inverse(eta), DISTRIBUTIONS[link].logcdf(eta), rtol=1e-12)
    assert_allclose(links()[link].log_complement(eta), DISTRIBUTIONS[link].logsf(eta), rtol=1e-12)


@every_link
@pytest.mark.parametrize("distant", [(60, 0), (-60, 1)])
def test_a_distant_row_on_the_wrong_side_keeps_its_pull(link, distant):
    x = np.array([-1, -1, 1, 1, distant[0]], dtype=float)
    y = np.array([0, 1, 1, 0, distant[1]])
    w = np.array([9000, 1000, 9000, 1000, 1.0])

    def loss(b):
        eta = b[0] + b[1] * x
        return -w @ np.where(y, DISTRIBUTIONS[link].logcdf(eta), DISTRIBUTIONS[link].logsf(eta))

    best = scipy.optimize.minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-9})
    model = fit("y ~ x", {"y": y, "x": x, "w": w}, Method.of("logistic", link=link, weights="w"))

    assert_allclose(model.coefficients[0], best.x, atol=1e-6)
    assert_allclose(model.estimate.statistics["deviance"], 2 * best.fun)


@every_link
@np.errstate(all="ignore")
def test_a_row_that_is_right_beyond_all_doubt_adds_nothing(link):
    terms = Binomial().glm(links()[link]).terms(np.array([[-900.0, 900.0]]), np.array([0.0, 1.0]))
    assert not np.concatenate([terms.loss, terms.gradient[0], terms.curvature]).any()


@every_link
def test_complete_separation_is_named(link):
    model = fit("y ~ x", {"y": [0, 0, 0, 1, 1, 1], "x": [1, 2, 3, 4, 5, 6]}, Method.of("logistic", link=link))
    assert [notice.code for notice in model.notices] == ["separation"]
    assert np.isnan(model.estimate.std_errors).all()


def test_the_quasi_binomial_scales_the_errors_and_has_no_likelihood():
    random = np.random.default_rng(1)
    x = random.normal(size=80)
    trials = random.integers(5, 40, 80).astype(float)
    shares = random.binomial(trials.astype(int), scipy.special.expit(x + random.normal(size=80))) / trials
    reference = sm.GLM(shares, sm.add_constant(x), sm.families.Binomial(), var_weights=trials).fit(tol=1e-14)
    dispersion = reference.pearson_chi2 / 78

    method = Method.of("logistic", weights="n", dispersion="estimated")
    estimate = fit("y ~ x", {"y": shares, "x": x, "n": trials}, method).estimate

    assert_allclose(estimate.statistics["dispersion"], dispersion)
    assert_allclose(estimate.std_errors[0], reference.bse * np.sqrt(dispersion))
    assert estimate.degrees_of_freedom == 78
    assert np.isnan(estimate.statistics["aic"])


@pytest.mark.parametrize(
    "options",
    [
        {"link": "cloglog", "multiclass": "ovr"},
        {"link": "log"},
        {"dispersion": "estimated", "select": "aic"},
        {"dispersion": "estimated", "multiclass": "ovr"},
    ],
)
def test_options_that_contradict_each_other_are_refused(options):
    with pytest.raises(InvalidInputError, match=next(iter(options))):
        Method.of("logistic", **options)


@every_link
@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize(("rows", "rare"), [(60, 1), (60, 8), (30_000, 1)])
def test_a_level_of_one_outcome_is_separated_however_rare(link, outcome, rows, rare):
    random = np.random.default_rng(2)
    x = random.normal(size=(2, rows))
    y = (random.random(rows) < DISTRIBUTIONS[link].cdf(x[0])).astype(int)
    y[:rare] = outcome
    columns = {"y": y, "a": x[0], "b": x[1], "rare": (np.arange(rows) < rare).astype(float)}
    without = fit(
        "y ~ a + b", {name: values[rare:] for name, values in columns.items()}, Method.of("logistic", link=link)
    )

    model = fit("y ~ a + b + rare", columns, Method.of("logistic", link=link))

    assert [notice.code for notice in model.notices] == ["separation"]
    assert_allclose(model.estimate.std_errors[0], [*without.estimate.std_errors[0], np.nan], rtol=1e-4)
