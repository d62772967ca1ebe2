"""The core families against the faster of glum and scikit-learn, with statsmodels beside them.

Our times include the inference, which only statsmodels' do too. Each peer is timed on both memory layouts.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from benchmarks.harness import (
    arrow_bytes,
    best_time,
    compare,
    compare_memory,
    correlated_columns,
    estimates,
    named,
    serving,
)

NEWTON = {"solver": "newton-cholesky", "tol": 1e-8}


def glum(family, alpha=0, **options):
    return GeneralizedLinearRegressor(family=family, alpha=alpha, l1_ratio=0, gradient_tol=1e-8, **options)


def flattened(peer):
    rows = np.column_stack([np.atleast_1d(peer.intercept_), np.atleast_2d(peer.coef_)])
    return (rows[1:] - rows[0] if len(rows) > 1 else rows).ravel()


def race(server, work, x, y, peers, statsmodels=None, **fields):
    """Returns our time for the whole request, and the fastest peer."""
    body, layouts = arrow_bytes(named(x) | {"y": y}), (x, np.asfortranarray(x))
    runs = [best_time(partial(server.fit, body, **fields), 1) for _ in range(9)]
    ours, times = estimates(runs[0][1][0]), {}
    for name, peer in peers.items():
        times[name] = min(best_time(partial(peer.fit, layout, y), 4)[0] for layout in layouts)
        np.testing.assert_allclose(ours, flattened(peer), rtol=1e-5, atol=1e-7)
    fastest = min(times, key=times.get)
    beside = (
        f" (statsmodels {best_time(partial(statsmodels, y, sm.add_constant(x)), 1)[0]:.1f} s)" if statsmodels else ""
    )
    compare(work + beside, min(seconds for _, (_, seconds) in runs), fastest, times[fastest])
    return min(seconds for seconds, _ in runs), fastest, times[fastest]


def dense(server):
    x, signal, random = correlated_columns(500_000, 50)
    amounts, size = signal + random.standard_normal(len(x)), "500,000 × 50"
    peers = {"scikit-learn": Ridge(0, solver="cholesky"), "glum": glum("normal")}
    race(server, f"OLS, {size}", x, amounts, peers, lambda y, x: sm.OLS(y, x).fit().bse, family="ols")
    peers = {"scikit-learn": Ridge(0.01 * len(x), solver="cholesky"), "glum": glum("normal", 0.01)}
    race(server, f"Ridge, {size}", x, amounts, peers, family="ridge", penalty=0.01, standardize="false")
    events = (signal + random.logistic(size=len(x)) > 0).astype(int)
    peers = {"scikit-learn": LogisticRegression(C=np.inf, **NEWTON), "glum": glum("binomial")}
    whole = race(
        server,
        f"Logistic, {size}",
        x,
        events,
        peers,
        lambda y, x: sm.Logit(y, x).fit(disp=False).bse,
        family="logistic",
    )
    compare("The whole logistic request: upload, fit and store", *whole)
    counts = random.poisson(np.exp(0.5 * signal))
    peers = {"scikit-learn": PoissonRegressor(alpha=0, **NEWTON), "glum": glum("poisson")}
    race(
        server,
        f"Poisson, {size}",
        x,
        counts,
        peers,
        lambda y, x: sm.Poisson(y, x).fit(disp=False).bse,
        family="poisson",
    )
    x = x[:100_000]
    classes = (
        (x - x.mean(axis=0)) / x.std(axis=0) @ random.normal(0, 0.15, (50, 5)) + random.gumbel(size=(len(x), 5))
    ).argmax(axis=1)
    peers = {"scikit-learn": LogisticRegression(C=np.inf, **NEWTON)}
    race(
        server,
        "Softmax, 100,000 × 50, 5 classes",
        x,
        classes,
        peers,
        lambda y, x: sm.MNLogit(y, x).fit(disp=False).bse,
        family="softmax",
    )


def categorical(server):
    x, signal, random = correlated_columns(500_000, 10)
    codes = random.integers(50, size=(5, len(x)))
    y = (signal + random.normal(0, 0.3, 50)[codes].sum(axis=0) + random.logistic(size=len(x)) > 0).astype(int)
    levels = [f"level {number:02}" for number in range(50)]
    frame = pd.DataFrame(named(x) | {f"g{at}": pd.Categorical.from_codes(row, levels) for at, row in enumerate(codes)})
    peer_seconds, peer = best_time(lambda: glum("binomial", drop_first=True).fit(frame, y))
    runs = [server.fit(arrow_bytes(frame.assign(y=y)), family="logistic") for _ in range(3)]
    np.testing.assert_allclose(estimates(runs[0][0]), flattened(peer), rtol=1e-5, atol=1e-7)
    compare(
        "Logistic, 500,000 rows, 10 numbers and 5 × 50 levels",
        min(seconds for _, seconds in runs),
        "glum",
        peer_seconds,
    )


def scaling():
    for rows in (500_000, 5_000_000):
        x, signal, random = correlated_columns(rows, 50)
        body = arrow_bytes(named(x) | {"y": (signal + random.logistic(size=rows) > 0).astype(int)})
        del x
        with serving() as server:
            seconds = min(server.fit(body, family="logistic")[1] for _ in range(2))
            compare_memory(
                f"Logistic, {rows:,} × 50 (fit {seconds:.2f} s)", server.memory(), "the Arrow body", len(body)
            )


def run():
    with warnings.catch_warnings(action="ignore"), serving() as server:
        dense(server)
        categorical(server)
    scaling()
