"""The further families, each against a reference or its own optimality conditions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import ElasticNet, LinearRegression, QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from betaline.engine.solvers import penalized
from tests.support import codes, figures, path_of, terms


def correlated(rows=120, width=15, seed=0):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(rows, width)) + random.normal(size=(rows, 1))) * np.geomspace(0.1, 10, width) + 3
    signal = (x[:, :3] - 3) @ [8, -5, 2]
    return x, signal, pd.DataFrame(x).add_prefix("x"), random


@pytest.mark.parametrize("rows", [120, 10])
@pytest.mark.parametrize(("family", "l1_ratio"), [("lasso", 1), ("elastic_net", 0.5)])
def test_lasso_and_elastic_net(api, family, l1_ratio, rows):
    x, signal, table, random = correlated(rows)
    y = signal + random.normal(size=rows)
    found = figures(api.fit(family, "y ~ .", table.assign(y=y), penalty=0.1))[1:]
    reference = ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-14, max_iter=10**6).fit(StandardScaler().fit_transform(x), y)
    assert_allclose(found * x.std(axis=0), reference.coef_, rtol=1e-7)
    assert 0 < (found == 0).sum() < 15


def test_a_cross_validated_lasso_returns_its_curve(api):
    _, signal, table, random = correlated(400)
    model = api.fit("lasso", "y ~ .", table.assign(y=signal + random.normal(size=400)))
    curve = pd.DataFrame(model["cross_validation"])
    assert model["options"]["penalty"] == curve.penalty[curve.mean_deviance.idxmin()]
    assert curve.mean_deviance.min() == pytest.approx(1, abs=0.2)
    assert figures(model)[1:4].all()


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize("l1_ratio", [0, 0.6, 1])
@pytest.mark.parametrize("family", ["logistic", "softmax", "poisson", "elastic_net"])
def test_penalised_fits_meet_their_optimality_conditions(api, monkeypatch, family, l1_ratio, solver):
    if solver == "lbfgs":
        monkeypatch.setattr(penalized, "LARGEST_HESSIAN", 0)
    x, signal, table, random = correlated(200)
    noisy = signal + random.logistic(size=200)
    y = {
        "logistic": noisy > 0,
        "softmax": np.digitize(noisy, [-1, 1]),
        "poisson": random.poisson(np.exp(signal / 2)),
    }.get(family, noisy)
    model = api.fit(family, "y ~ .", table.assign(y=y), penalty=0.03, l1_ratio=l1_ratio)
    coefficients = figures(model).reshape(-1, 16)
    eta = coefficients[:, :1] + coefficients[:, 1:] @ x.T
    errors = (
        softmax(eta, axis=0) - np.eye(3)[y].T
        if family == "softmax"
        else {"logistic": expit, "poisson": np.exp}.get(family, np.array)(eta) - y
    )
    scaled = coefficients[:, 1:] * x.std(axis=0)
    gradient = errors @ StandardScaler().fit_transform(x) / 200 + 0.03 * (1 - l1_ratio) * scaled
    tolerance = 1e-9 if solver == "newton" else 1e-5
    assert_allclose(errors.mean(axis=1), 0, atol=tolerance)
    assert_allclose(gradient[scaled != 0], -0.03 * l1_ratio * np.sign(scaled[scaled != 0]), atol=tolerance)
    assert (np.abs(gradient[scaled == 0]) <= 0.03 * l1_ratio + tolerance).all()
    assert l1_ratio < 1 or (scaled == 0).any()


def with_outliers():
    x, signal, table, random = correlated(width=3)
    y = signal + random.standard_t(2, 120)
    return x, y, table.assign(y=y)


@pytest.mark.parametrize("threshold", [1.345, 2.0])
def test_huber(api, threshold):
    x, y, table = with_outliers()
    model = api.fit("huber", "y ~ .", table, huber_threshold=threshold)
    reference = sm.RLM(y, sm.add_constant(x), sm.robust.norms.HuberT(threshold)).fit(conv="coefs", tol=1e-12)
    # statsmodels does not round the normal's quartile to 0.6745, as MASS does.
    assert_allclose(figures(model), reference.params, rtol=1e-5)
    assert_allclose(figures(model, "std_error"), reference.bse, rtol=1e-4)


def test_huber_with_a_zero_scale(api):
    model = api.fit("huber", "y ~ x", {"x": list(range(9)), "y": [1, 3, 5, 7, 50, 11, 13, 15, 17]})
    assert_allclose(figures(model), [1, 2])
    assert (codes(model), model["coefficients"][1]["std_error"]) == (["zero_scale"], None)


def test_least_absolute_deviations(api):
    x, y, table = with_outliers()
    weights = np.linspace(0.5, 2, 120)
    reference = QuantileRegressor(alpha=0).fit(x, y, weights)
    assert_allclose(
        figures(api.fit("lad", "y ~ .", table.assign(w=weights), weights="w")),
        [reference.intercept_, *reference.coef_],
        rtol=1e-7,
    )


def test_total_least_squares(api):
    x, y, table = with_outliers()
    model, normal = api.fit("tls", "y ~ .", table), PCA(svd_solver="full").fit(np.c_[x, y]).components_[-1]
    slopes = -normal[:-1] / normal[-1]
    assert_allclose(figures(model), [y.mean() - x.mean(axis=0) @ slopes, *slopes])
    assert codes(model) == ["depends_on_units"]


def test_principal_component_regression(api):
    x, signal, table, _ = correlated()
    model = api.fit("pcr", "y ~ .", table.assign(y=signal), components=4)
    reference = make_pipeline(StandardScaler(), PCA(4), LinearRegression()).fit(x, signal)
    assert_allclose(api.predict(model, table)["predictions"], reference.predict(x))
    assert api.fit_refused("pcr", "y ~ .", table.assign(y=signal), components=16)["errors"][0]["field"] == "components"


@pytest.mark.parametrize("target", ["event", "kind"])
def test_linear_discriminant(api, data, target):
    x, classes = data[["a", "w"]].to_numpy(), data[target].nunique()
    reference = LinearDiscriminantAnalysis("lsqr").fit(x, data[target])
    precision = np.linalg.inv(reference.covariance_ * 300 / (300 - classes))
    distances = [np.einsum("ij,jk,ik->i", x - mean, precision, x - mean) for mean in reference.means_]
    expected = softmax(np.log(reference.priors_) - np.transpose(distances) / 2, axis=1)
    assert_allclose(api.predict(api.fit("lda", f"{target} ~ a + w", data), data)["probabilities"], expected)


@pytest.mark.parametrize("cuts", [[5], [4, 6]])
def test_a_perceptron_separates_what_can_be(api, data, cuts):
    data = data[np.abs(data.a.to_numpy()[:, None] - cuts).min(axis=1) > 0.2]
    data = data.assign(y=np.digitize(data.a, cuts))
    model = api.fit("perceptron", "y ~ a + b", data)
    answer = api.predict(model, data)
    assert (answer["predictions"], codes(model), "probabilities" in answer) == (data.y.tolist(), [], False)
    assert model["coefficients"] == api.fit("perceptron", "y ~ a + b", data)["coefficients"]


def test_a_perceptron_warns_of_overlap(api, data):
    assert codes(api.fit("perceptron", "event ~ a + b", data[:40])) == ["not_separable"]


def test_a_network_learns_what_no_line_can(api):
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    table = pd.DataFrame({"a": a * 1000 + 5000, "b": b, "side": a * b > 0, "height": 50 + 10 * np.sin(3 * a)})
    for target, metric in (("side", "accuracy"), ("height", "r_squared")):
        model = api.fit("mlp", f"{target} ~ a + b", table[:300], hidden_units=8, penalty=1e-5)
        assert api.ok(f"{path_of(model)}/evaluation", data=table[300:])["metrics"][metric] > 0.93
        assert model["coefficients"] == []


@pytest.mark.parametrize(("family", "options"), [("softmax", {"penalty": 0.001}), ("mlp", {})])
def test_handwritten_digits(api, family, options):
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    model = api.fit(family, "C(target) ~ .", digits[:1350], **options)
    assert api.ok(f"{path_of(model)}/evaluation", data=digits[1350:])["metrics"]["accuracy"] >= 0.95


def test_one_against_the_rest(api, data):
    model = api.fit("logistic", "kind ~ a", data, multiclass="ovr")
    fits = [sm.Logit(data.kind == name, sm.add_constant(data.a)).fit(disp=False) for name in model["classes"]]
    assert_allclose(figures(model), np.concatenate([fit.params for fit in fits]))
    chances = np.transpose([fit.predict() for fit in fits])
    assert_allclose(api.predict(model, data)["probabilities"], chances / chances.sum(axis=1, keepdims=True))
    assert "ovr" in api.fit_refused("logistic", "kind ~ a", data)["detail"]


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event")])
def test_stepwise_ends_where_no_move_helps(api, data, family, target, criterion):
    candidates = ["a", "b", "g", "w", "years", "shift"]
    model = api.fit(family, f"{target} ~ {' + '.join(candidates)}", data, select=criterion)
    chosen = set(model["formula"].split(" ~ ")[1].split(" + "))
    assert model["steps"][-1]["criterion"] == pytest.approx(model["statistics"][criterion])
    assert {"a", "b"} <= chosen < set(candidates)
    assert codes(model) == ["after_selection"]
    for term in candidates:
        neighbour = api.fit(family, f"{target} ~ {' + '.join(chosen ^ {term})}", data)
        assert neighbour["statistics"][criterion] > model["statistics"][criterion]


def test_stepwise_keeps_main_effects_under_an_interaction(api, data):
    table = data.assign(y=data.w * data["shift"] * 50 + data.a)
    assert terms(api.fit("ols", "y ~ w * shift + years", table, select="bic")) == ["Intercept", "w", "shift", "w:shift"]


@pytest.mark.parametrize(
    ("family", "option"),
    [
        ("lasso", {"l1_ratio": 0.5}),
        ("lad", {"covariance": "hc0"}),
        ("tls", {"weights": "w"}),
        ("ols", {"components": 2}),
        ("ridge", {"select": "aic"}),
    ],
)
def test_an_option_of_another_family_is_refused_by_name(api, data, family, option):
    assert api.fit_refused(family, "amount ~ a", data, **option)["errors"][0]["field"] == next(iter(option))
