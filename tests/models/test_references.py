"""Each core family against statsmodels or scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.preprocessing import StandardScaler

from tests.support import codes, figures, mixed_data, terms


def design(data):
    return np.column_stack([np.ones(len(data)), data.a, data.b, data.g == "mid", data.g == "top"]).astype(float)


def assert_same_inference(model, reference):
    assert_allclose(figures(model), reference.params, rtol=1e-7)
    assert_allclose(figures(model, "std_error"), reference.bse, rtol=1e-6)
    assert_allclose(figures(model, "p_value"), reference.pvalues, rtol=1e-4)
    assert_allclose(figures(model, "ci_low"), reference.conf_int()[:, 0], rtol=1e-5)
    assert model["statistics"]["log_likelihood"] == pytest.approx(reference.llf)


@pytest.mark.parametrize("rows", [300, 30_000])
def test_weighted_least_squares(api, rows):
    data = mixed_data(rows)
    model = api.fit("ols", "amount ~ a + b + g", data, weights="w")
    reference = sm.WLS(data.amount.to_numpy(), design(data), data.w.to_numpy()).fit()
    assert terms(model) == ["Intercept", "a", "b", "g[mid]", "g[top]"]
    assert_same_inference(model, reference)
    statistics = model["statistics"]
    assert statistics["r_squared"] == pytest.approx(reference.rsquared)
    assert statistics["adj_r_squared"] == pytest.approx(reference.rsquared_adj)
    assert statistics["f_statistic"] == pytest.approx(reference.fvalue)
    assert statistics["aic"] == pytest.approx(reference.aic + 2)  # R counts the variance as a parameter


def test_r_squared_without_an_intercept_is_uncentred_and_flagged(api, data):
    statistics = api.fit("ols", "amount ~ a - 1", data)["statistics"]
    assert statistics["r_squared"] == pytest.approx(sm.OLS(data.amount, data.a).fit().rsquared)
    assert statistics["r_squared_centered"] is False


def test_standardized_coefficients_are_those_of_scaled_columns(api, data):
    scaled = api.fit("ols", "scale(amount) ~ scale(a) + scale(b)", data)
    assert_allclose(figures(api.fit("ols", "amount ~ a + b", data), "standardized")[1:], figures(scaled)[1:])


@pytest.mark.parametrize("rows", [300, 30_000])
def test_logistic_with_an_offset(api, rows):
    data = mixed_data(rows)
    model = api.fit("logistic", "event ~ a + b + g", data, offset="shift", weights="k")
    glm = sm.GLM(data.event.to_numpy(), design(data), sm.families.Binomial(), offset=data["shift"], freq_weights=data.k)
    reference = glm.fit(tol=1e-13)
    assert_same_inference(model, reference)
    assert model["statistics"]["null_deviance"] == pytest.approx(reference.null_deviance)
    assert_allclose(figures(model, "ratio"), np.exp(reference.params), rtol=1e-6)


def test_logistic_on_shares_of_trials(api, data):
    trials = data.k.to_numpy() + 5
    successes = np.random.default_rng(1).binomial(trials, 1 / (1 + np.exp(2 - 0.4 * data.a)))
    model = api.fit("logistic", "share ~ a + b + g", data.assign(share=successes / trials, n=trials), weights="n")
    outcomes = np.column_stack([successes, trials - successes])
    assert_same_inference(model, sm.GLM(outcomes, design(data), sm.families.Binomial()).fit(tol=1e-13))


def test_two_shares_are_not_two_classes(api):
    model = api.fit("logistic", "y ~ g", {"g": ["a", "b"], "y": [0.2, 0.7], "n": [10, 10]}, weights="n")
    assert_allclose(np.cumsum(figures(model)), np.log([2 / 8, 7 / 3]))


@pytest.mark.parametrize("rows", [300, 30_000])
def test_poisson_with_an_exposure(api, rows):
    data = mixed_data(rows)
    model = api.fit("poisson", "count ~ a + b + g", data, exposure="years")
    reference = sm.GLM(data["count"].to_numpy(), design(data), sm.families.Poisson(), exposure=data.years).fit(
        tol=1e-13
    )
    assert_same_inference(model, reference)
    assert model["statistics"]["deviance"] == pytest.approx(reference.deviance)
    assert codes(model) == []


def test_overdispersion_is_flagged(api, data):
    assert codes(api.fit("poisson", "y ~ a", data.assign(y=data["count"] * 5))) == ["overdispersion"]


@pytest.mark.parametrize("rows", [300, 30_000])
def test_softmax(api, rows):
    data = mixed_data(rows)
    model = api.fit("softmax", "kind ~ a + b + g", data)
    reference = sm.MNLogit(data.kind.astype("category").cat.codes.to_numpy(), design(data)).fit(disp=False, tol=1e-12)
    assert [row["class"] for row in model["coefficients"]] == ["bee"] * 5 + ["cat"] * 5
    assert_allclose(figures(model), reference.params.T.ravel(), rtol=1e-6)
    assert_allclose(figures(model, "std_error"), reference.bse.T.ravel(), rtol=1e-5)
    assert model["statistics"]["aic"] == pytest.approx(reference.aic)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("family", "target"), [("ridge", "amount"), ("logistic", "event"), ("softmax", "kind"), ("poisson", "count")]
)
def test_l2_penalty(api, data, family, target, standardize):
    data["b"] /= 1e4
    penalty, total = 0.07, data.w.sum()
    reference = {
        "amount": Ridge(penalty * total),
        "count": PoissonRegressor(alpha=penalty, solver="newton-cholesky", tol=1e-12),
    }.get(target, LogisticRegression(C=1 / (penalty * total), solver="newton-cholesky", tol=1e-12))
    scaler = StandardScaler(with_std=standardize).fit(design(data)[:, 1:], sample_weight=data.w)
    reference.fit(scaler.transform(design(data)[:, 1:]), data[target], sample_weight=data.w)
    model = api.fit(family, f"{target} ~ a + b + g", data, penalty=penalty, standardize=standardize, weights="w")
    slopes = np.atleast_2d(reference.coef_) / (scaler.scale_ if standardize else 1)
    expected = np.column_stack([reference.intercept_ - slopes @ scaler.mean_, slopes])
    assert_allclose(figures(model), expected.ravel(), rtol=1e-6)
    assert np.isnan(figures(model, "p_value")).all()
    assert model["statistics"]["aic"] is None


def test_leave_one_out_curve_equals_refitting(api):
    data = mixed_data(25)
    model = api.fit("ridge", "amount ~ a + b", data, folds=25)
    x, y = design(data)[:, 1:3], data.amount.to_numpy()
    best = min(model["cross_validation"], key=lambda point: point["mean_deviance"])
    errors = []
    for row in range(25):
        scaler = StandardScaler().fit(np.delete(x, row, 0))
        fit = Ridge(best["penalty"] * 24).fit(scaler.transform(np.delete(x, row, 0)), np.delete(y, row))
        errors.append(y[row] - fit.predict(scaler.transform(x[[row]]))[0])
    assert best["mean_deviance"] == pytest.approx(np.mean(np.square(errors)))
    assert model["options"]["penalty"] == best["penalty"]


@pytest.mark.parametrize(("family", "target"), [("logistic", "event"), ("softmax", "kind"), ("poisson", "count")])
def test_cross_validation_is_seeded_and_refits_at_its_choice(api, data, family, target):
    tuned = api.fit(family, f"{target} ~ a + b + g", data, penalty="cv")
    again = api.fit(family, f"{target} ~ a + b + g", data, penalty="cv")
    other = api.fit(family, f"{target} ~ a + b + g", data, penalty="cv", seed=1)
    fixed = api.fit(family, f"{target} ~ a + b + g", data, penalty=tuned["options"]["penalty"])
    assert tuned["cross_validation"] == again["cross_validation"] != other["cross_validation"]
    assert_allclose(figures(tuned), figures(fixed))


def test_many_levels_take_the_sparse_path_to_the_same_answer(api):
    data = mixed_data(2000).assign(city=np.arange(2000) % 20)
    dummies = np.eye(20)[data.city][:, 1:]
    x = np.column_stack([np.ones(2000), data.a, dummies, dummies * data.a.to_numpy()[:, None]])
    reference = sm.GLM(data.event.to_numpy(), x, sm.families.Binomial()).fit(tol=1e-13)
    assert_same_inference(api.fit("logistic", "event ~ a * C(city)", data), reference)
