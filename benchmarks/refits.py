"""Work that fits a model many times over: drop-one tests, effects, score tests and cross-validation."""

import json
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressorCV
from scipy.special import expit
from sklearn.metrics import log_loss

from benchmarks.fitting import flattened, glum
from benchmarks.harness import arrow_bytes, best_time, compare, correlated_columns, estimates, named, report, serving
from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import Frame


def in_multiples(work, seconds, what, base):
    report(work, f"{seconds:.3f} s", f"{what}: {base:.3f} s", f"{seconds / base:.2f}× the time")


def diagnostics(server):
    x, signal, random = correlated_columns(500_000, 50)
    y = (signal + random.logistic(size=len(x)) > 0).astype(int)
    body = arrow_bytes(named(x) | {"y": y})
    fit = min(server.fit(body, family="logistic")[1] for _ in range(3))
    server.fit(body, family="logistic", keep_data="true")
    whole, smaller = glum("binomial").fit(x, y), glum("binomial").fit(x[:, 1:], y)
    chances = whole.predict(x)

    seconds, (content, _) = best_time(partial(server.request, "GET", "/v1/models/m/diagnostics"))
    gain = 2 * len(y) * (log_loss(y, smaller.predict(x[:, 1:])) - log_loss(y, chances))
    np.testing.assert_allclose(json.loads(content)["terms"][0]["statistic"], gain, rtol=1e-6)
    in_multiples("Logistic diagnostics, 500,000 × 50", seconds, "its `fit`", fit)

    seconds, (content, _) = best_time(partial(server.request, "GET", "/v1/models/m/effects"))
    effects = [row["estimate"] for row in json.loads(content)["effects"]]
    np.testing.assert_allclose(effects, whole.coef_ * np.mean(chances * (1 - chances)), rtol=1e-5)
    in_multiples("Logistic effects, 500,000 × 50", seconds, "its `fit`", fit)


def score_tests(server):
    """A `penalty` too small to matter gives the same fit with no tests."""
    random = np.random.default_rng(0)
    codes = random.integers(12, size=(8, 200_000))
    y = (random.random(codes.shape[1]) < expit(random.normal(0, 0.4, 12)[codes].sum(axis=0) - 1)).astype(int)
    levels = [f"level {number:02}" for number in range(12)]
    body = arrow_bytes({f"g{at}": pd.Categorical.from_codes(row, levels) for at, row in enumerate(codes)} | {"y": y})
    fields = {"family": "logistic", "formula": "y ~ " + " + ".join(f"woe(g{at})" for at in range(8)), "target": ""}
    tested = [server.fit(body, **fields) for _ in range(5)]
    untested = min(server.fit(body, **fields, penalty=1e-12)[1] for _ in range(5))

    def evidence(groups):
        return np.log(np.bincount(groups, 1 - y) / np.bincount(groups, y) * y.sum() / (1 - y).sum())[groups]

    chances = sm.Logit(y, sm.add_constant(np.column_stack(list(map(evidence, codes[1:]))))).fit(disp=False).predict()
    statistic = np.sum(np.bincount(codes[0], y - chances) ** 2 / np.bincount(codes[0], chances * (1 - chances)))
    np.testing.assert_allclose(tested[0][0]["coefficients"][1]["statistic"], statistic, rtol=1e-7)
    seconds = min(seconds for _, seconds in tested)
    in_multiples("Logistic with 8 `woe` terms, 200,000 rows", seconds, "without their score tests", untested)


def cross_validation(server):
    """glum is given the same folds, and only the penalties that Betaline tried."""
    random = np.random.default_rng(0)
    x, codes = random.standard_normal((9000, 3)), random.permutation(9000) % 1000
    y = random.poisson(np.exp(random.normal(0, 0.4, 1000)[codes] + 0.2 * x.sum(axis=1)))
    levels = [f"level {number:03}" for number in range(1000)]
    frame = pd.DataFrame(named(x) | {"g": pd.Categorical.from_codes(codes, levels)})
    fields = {"family": "poisson", "penalty": "cv", "standardize": "false", "folds": 5, "seed": 0}
    seconds, (model, _) = best_time(partial(server.fit, arrow_bytes(frame.assign(y=y)), **fields))
    groups = Folds(5, 0).assign(y, Frame(len(y)), slice(None))
    peer = GeneralizedLinearRegressorCV(
        family="poisson",
        l1_ratio=0,
        alphas=[row["penalty"] for row in model["cross_validation"]],
        cv=[(np.flatnonzero(groups != fold), np.flatnonzero(groups == fold)) for fold in range(5)],
        drop_first=True,
        gradient_tol=1e-8,
    )
    peer_seconds, _ = best_time(partial(peer.fit, frame, y), 1)
    np.testing.assert_allclose(estimates(model), flattened(peer), rtol=1e-5, atol=1e-6)
    compare("A cross-validated Poisson ridge, 9,000 rows and 1,000 levels", seconds, "glum's path", peer_seconds)


def run():
    with warnings.catch_warnings(action="ignore"), serving() as server:
        cross_validation(server)
        score_tests(server)
        diagnostics(server)
