"""Penalised fits against scikit-learn, and against their own optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.preprocessing import StandardScaler

from betaline.engine.solvers import penalized
from tests.engine.samples import correlated, design
from tests.engine.support import figures, fitted


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("family", "target"), [("ridge", "amount"), ("logistic", "event"), ("softmax", "kind"), ("poisson", "count")]
)
def test_l2_penalty(data, family, target, standardize):
    data["b"] /= 1e4
    penalty, total = 0.07, data.w.sum()
    reference = {
        "amount": Ridge(penalty * total),
        "count": PoissonRegressor(alpha=penalty, solver="newton-cholesky", tol=1e-12),
    }.get(target, LogisticRegression(C=1 / (penalty * total), solver="newton-cholesky", tol=1e-12))
    scaler = StandardScaler(with_std=standardize).fit(design(data)[:, 1:], sample_weight=data.w)
    reference.fit(scaler.transform(design(data)[:, 1:]), data[target], sample_weight=data.w)
    model = fitted(family, f"{target} ~ a + b + g", data, penalty=penalty, standardize=standardize, weights="w")
    slopes = np.atleast_2d(reference.coef_) / (scaler.scale_ if standardize else 1)
    expected = np.column_stack([reference.intercept_ - slopes @ scaler.mean_, slopes])
    assert_allclose(figures(model), expected.ravel(), rtol=1e-6)
    assert np.isnan(figures(model, "p_value")).all()
    assert np.isnan(model.estimate.statistics.get("aic", np.nan))


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize("l1_ratio", [0, 0.6, 1])
@pytest.mark.parametrize("family", ["logistic", "softmax", "poisson", "elastic_net"])
def test_penalised_fits_meet_their_optimality_conditions(monkeypatch, family, l1_ratio, solver):
    if solver == "lbfgs":
        monkeypatch.setattr(penalized, "LARGEST_HESSIAN", 0)
    x, signal, table, random = correlated(200)
    noisy = signal + random.logistic(size=200)
    y = {
        "logistic": noisy > 0,
        "softmax": np.digitize(noisy, [-1, 1]),
        "poisson": random.poisson(np.exp(signal / 2)),
    }.get(family, noisy)
    model = fitted(family, "y ~ .", table.assign(y=y), penalty=0.03, l1_ratio=l1_ratio)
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
