"""The core families against the faster of glum and scikit-learn, with statsmodels beside them.

Our times include the inference, which only statsmodels' do too. Each peer is timed on both memory layouts.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor, NegativeBinomialDistribution, TweedieDistribution
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor

from benchmarks.harness import (
    arrow_bytes,
    best_time,
    compare,
    compare_memory,
    correlated_columns,
    estimates,
    named,
    report,
    serving,
)

NEWTON = {"solver": "newton-cholesky", "tol": 1e-8}


def glum(family, alpha=0, **options):
    return GeneralizedLinearRegressor(family=family, alpha=alpha, l1_ratio=0, gradient_tol=1e-8, **options)


def flattened(peer):
    rows = np.column_stack([np.atleast_1d(peer.intercept_), np.atleast_2d(peer.coef_)])
    return (rows[1:] - rows[0] if len(rows) > 1 else rows).ravel()


def race(server, work, x, y, peers, statsmodels=None, **fields):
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


def dense(server):
    x, signal, random = correlated_columns(500_000, 50)
    amounts, size = signal + random.standard_normal(len(x)), "500,000 × 50"
    peers = {"scikit-learn": Ridge(0, solver="cholesky"), "glum": glum("normal")}
    race(server, f"OLS, {size}", x, amounts, peers, lambda y, x: sm.OLS(y, x).fit().bse, family="ols")
    peers = {"scikit-learn": Ridge(0.01 * len(x), solver="cholesky"), "glum": glum("normal", 0.01)}
    race(server, f"Ridge, {size}", x, amounts, peers, family="ridge", penalty=0.01, standardize="false")
    events = (signal + random.logistic(size=len(x)) > 0).astype(int)
    peers = {"scikit-learn": LogisticRegression(C=np.inf, **NEWTON), "glum": glum("binomial")}
    race(
        server,
        f"Logistic, {size}",
        x,
        events,
        peers,
        lambda y, x: sm.Logit(y, x).fit(disp=False).bse,
        family="logistic",
    )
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


def insurance():
    """Each family on a server of its own, so that the peak of memory is its own."""
    x, signal, random = correlated_columns(500_000, 50)
    mean = np.exp(0.5 * signal)
    races = {
        "Gamma": (
            random.gamma(2, mean / 2),
            {"scikit-learn": GammaRegressor(alpha=0, **NEWTON), "glum": glum("gamma")},
            {"family": "gamma"},
        ),
        "Tweedie": (
            random.gamma(random.poisson(np.sqrt(mean)), np.sqrt(mean)),
            {"scikit-learn": TweedieRegressor(power=1.5, alpha=0, **NEWTON), "glum": glum(TweedieDistribution(1.5))},
            {"family": "tweedie", "power": 1.5},
        ),
        "Negative binomial at a given θ": (
            random.poisson(random.gamma(2, mean / 2)),
            {"glum": glum(NegativeBinomialDistribution(0.5))},  # its parameter is 1 / θ
            {"family": "negative_binomial", "theta": 2},
        ),
    }
    for work, (y, peers, fields) in races.items():
        with warnings.catch_warnings(action="ignore"), serving() as server:
            race(server, f"{work}, 500,000 × 50", x, y, peers, **fields)
            compare_memory(f"{work}, 500,000 × 50", server.memory(), "the Arrow body", x.nbytes + y.nbytes)


def clustering():
    x, signal, random = correlated_columns(500_000, 50)
    firms = random.integers(10_000, size=len(x))
    y = signal + random.standard_normal(10_000)[firms] + random.standard_normal(len(x))
    body = arrow_bytes(named(x) | {"y": y, "firm": firms})
    plain = {"family": "ols", "features": ",".join(named(x))}
    clustered = plain | {"covariance": "cluster", "cluster": "firm"}
    with serving() as server:
        _, plain_fit, plain_request = quickest(server, body, plain)
        model, fit, request = quickest(server, body, clustered)
        memory = server.memory()
    peer = sm.OLS(y, sm.add_constant(x))
    peer_seconds, expected = best_time(lambda: peer.fit(cov_type="cluster", cov_kwds={"groups": firms}).bse, 1)
    np.testing.assert_allclose([row["std_error"] for row in model["coefficients"]], expected, rtol=1e-6)
    work = "OLS clustered by 10,000 groups, 500,000 × 50"
    compare_to_plain(f"{work} (statsmodels {peer_seconds:.1f} s)", fit, plain_fit)
    compare_to_plain("The whole clustered request", request, plain_request)
    compare_memory(work, memory, "the Arrow body", len(body))


def quickest(server, body, fields):
    """The model, and the least seconds of its fit and of the whole request."""
    runs = [best_time(partial(server.fit, body, **fields), 1) for _ in range(7)]
    return runs[0][1][0], min(seconds for _, (_, seconds) in runs), min(seconds for seconds, _ in runs)


def compare_to_plain(work, seconds, plain):
    report(work, f"{seconds:.3f} s", f"without clusters: {plain:.3f} s", f"{seconds / plain:.2f}× the time")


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
    insurance()
    clustering()
    scaling()
