"""Credibility for 10,000 levels on 1,000,000 rows, against the same fit without it: whole requests from a dataset."""

import json
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.harness import arrow_bytes, best_time, correlated_columns, named, report, serving

ROWS, LEVELS, WIDTH = 1_000_000, 10_000, 10
DEVIATION = 0.4
TARGETS = {"ols": "amount", "poisson": "claims", "logistic": "event", "gamma": "cost"}


def table():
    """The levels' sizes are lognormal, as those of postcodes are."""
    x, signal, random = correlated_columns(ROWS, WIDTH)
    sizes = random.lognormal(0, 0.7, LEVELS)
    levels = random.choice(LEVELS, ROWS, p=sizes / sizes.sum())
    score = signal / 2 + random.normal(0, DEVIATION, LEVELS)[levels]
    return named(x) | {
        "g": levels,
        "amount": score + random.standard_normal(ROWS),
        "claims": random.poisson(np.exp(score - 1)),
        "event": (random.random(ROWS) < expit(score)).astype(np.int8),
        "cost": np.exp(score) * random.gamma(2, 0.5, ROWS),
    }


def fit(server, family, extra=""):
    formula = f"{TARGETS[family]} ~ {' + '.join(f'x{at}' for at in range(WIDTH))}{extra}"
    request = json.dumps({"name": "m", "family": family, "formula": formula, "data": "rows"})
    return json.loads(server.request("POST", "/v1/models", request, content_type="application/json")[0])


def run():
    with serving() as server:
        server.request("PUT", "/v1/datasets/rows", arrow_bytes(table()))
        for family in TARGETS:
            plain, _ = best_time(partial(fit, server, family))
            seconds, model = best_time(partial(fit, server, family, " + (1 | g)"))
            assert model["converged"]
            np.testing.assert_allclose(model["learnt"]["(1 | g)"]["std_dev"], DEVIATION, rtol=0.03)
            work = f"Credibility, {family}, {LEVELS:,} levels on {ROWS:,} × {WIDTH}"
            report(work, f"{seconds:.3f} s", f"without it: {plain:.3f} s", f"{seconds / plain:.1f}× as long")
