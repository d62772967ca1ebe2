"""Penalised and quantile fits. Ours must reach an objective as low as its peer's before its time counts."""

import warnings

import numpy as np
import statsmodels.api as sm
from scipy.special import log_expit, log_softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import MIB, arrow_bytes, best_time, compare, correlated_columns, estimates, named, serving


def timed_request(body, **fields):
    with serving() as server:
        seconds, (model, _) = best_time(lambda: server.fit(body, **fields), 2)
        return seconds, model, f"{server.memory() / MIB:.0f} MiB"


def lasso():
    x, _, random = correlated_columns(100_000, 200)
    y = StandardScaler().fit_transform(x[:, ::10]) @ random.normal(0, 0.3, 20) + random.standard_normal(len(x))
    peer_seconds, peer = best_time(lambda: LassoCV(cv=5, eps=1e-4).fit(StandardScaler().fit_transform(x), y), 2)
    body = arrow_bytes(named(x) | {"y": y})
    seconds, _, memory = timed_request(body, family="lasso")
    ours = estimates(timed_request(body, family="lasso", penalty=peer.alpha_)[1])

    def objective(fitted, scaled):
        return np.mean((y - fitted) ** 2) / 2 + peer.alpha_ * np.abs(scaled).sum()

    theirs = objective(peer.predict(StandardScaler().fit_transform(x)), peer.coef_)
    assert objective(ours[0] + x @ ours[1:], ours[1:] * x.std(axis=0)) <= theirs + 1e-12
    compare(f"Cross-validated lasso, 100,000 × 200: the whole request ({memory})", seconds, "LassoCV", peer_seconds)


def texts():
    random, penalty = np.random.default_rng(0), 1e-4
    chances = 1 / np.arange(10, 20_010)
    drawn = random.choice(20_000, (50_000, 60), p=chances / chances.sum())
    y = random.normal(0, 0.3, 20_000)[drawn].sum(axis=1) + random.logistic(size=50_000) > 0
    documents = [" ".join(row) for row in np.array([f"w{number}" for number in range(20_000)])[drawn].tolist()]
    fields = {"family": "logistic", "target": "", "formula": "y ~ words(text, 5000)", "standardize": "false"}
    seconds, model, memory = timed_request(arrow_bytes({"text": documents, "y": y}), penalty=penalty, **fields)
    # The same vocabulary, since the two break ties between equally common words differently.
    counts = CountVectorizer(vocabulary=[row["term"][5:-1] for row in model["coefficients"][1:]]).transform(documents)
    counting, _ = best_time(lambda: CountVectorizer(max_features=5000).fit_transform(documents), 2)
    fitting, peer = best_time(
        lambda: LogisticRegression(C=1 / (penalty * len(y)), tol=1e-6, max_iter=5000).fit(counts, y), 2
    )

    def objective(intercept, slopes):
        return -log_expit((2 * y - 1) * (intercept + counts @ slopes)).mean() + penalty * slopes @ slopes / 2

    assert objective(estimates(model)[0], estimates(model)[1:]) <= objective(peer.intercept_, peer.coef_[0]) + 1e-8
    compare(
        f"Penalised logistic, 50,000 texts × 5,000 words: the whole request ({memory})",
        seconds,
        "scikit-learn",
        counting + fitting,
    )


def images():
    random, penalty = np.random.default_rng(0), 1e-3
    y = random.integers(10, size=60_000)
    styles = random.normal(0, 0.45, (10, 40))[y] + random.standard_normal((60_000, 40))
    x = np.clip(styles @ random.normal(0, 12, (40, 784)) + random.normal(0, 30, (60_000, 784)), 0, 255).round()
    seconds, model, memory = timed_request(arrow_bytes(named(x) | {"y": y}), family="softmax", penalty=penalty)
    peer = LogisticRegression(C=1 / (penalty * len(y)), tol=1e-6, max_iter=5000)
    peer_seconds, _ = best_time(lambda: peer.fit(StandardScaler().fit_transform(x), y), 1)

    def objective(scores, scaled):
        return -log_softmax(scores, axis=1)[np.arange(len(y)), y].mean() + penalty * np.square(scaled).sum() / 2

    ours = estimates(model).reshape(10, -1)
    theirs = objective(peer.decision_function(StandardScaler().fit_transform(x)), peer.coef_)
    assert objective(ours[:, 0] + x @ ours[:, 1:].T, ours[:, 1:] * x.std(axis=0)) <= theirs + 1e-8
    compare(
        f"Penalised softmax, 60,000 × 784, 10 classes: the whole request ({memory})",
        seconds,
        "scikit-learn",
        peer_seconds,
    )


def median():
    x, signal, random = correlated_columns(100_000, 20)
    y = signal + random.standard_t(4, len(x))
    design = sm.add_constant(x)
    seconds, model, memory = timed_request(arrow_bytes(named(x) | {"y": y}), family="quantile")
    peer_seconds, peer = best_time(lambda: sm.QuantReg(y, design).fit(0.5), 2)
    assert np.abs(y - design @ estimates(model)).mean() <= np.abs(peer.resid).mean() + 1e-12
    work = f"Median regression with its errors, 100,000 × 20: the whole request ({memory})"
    compare(work, seconds, "statsmodels", peer_seconds)


def run():
    with warnings.catch_warnings(action="ignore"):
        lasso()
        texts()
        images()
        median()
