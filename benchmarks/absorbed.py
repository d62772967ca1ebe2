"""Absorbed effects on 2,000,000 × 10, clustered by firm: a request from a dataset, against pyfixest in process."""

import json
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyfixest

from benchmarks.harness import arrow_bytes, best_time, compare, compare_memory, estimates, named, serving

ROWS, WIDTH = 2_000_000, 10


def panel(firms, periods):
    """Each row has a firm and a period at random. The columns go with both effects."""
    random = np.random.default_rng(0)
    firm, period = random.integers(0, firms, ROWS), random.integers(0, periods, ROWS)
    effects = random.normal(0, 0.4, firms)[firm] + random.normal(0, 0.3, periods)[period]
    x = random.standard_normal((ROWS, WIDTH)) + effects[:, None]
    signal = x @ np.linspace(-0.2, 0.2, WIDTH) + effects
    targets = {"amount": signal + random.standard_normal(ROWS), "count": random.poisson(np.exp(signal))}
    return named(x) | {"firm": firm, "period": period} | targets


def race(server, work, columns, family):
    target, peer = {"ols": ("amount", pyfixest.feols), "poisson": ("count", pyfixest.fepois)}[family]
    formula = f"{target} ~ {' + '.join(f'x{at}' for at in range(WIDTH))} | firm + period"
    table = pd.DataFrame(columns)
    with warnings.catch_warnings(action="ignore"):
        fit = partial(peer, formula, table, vcov={"CRV1": "firm"}, copy_data=False, store_data=False)
        peer_seconds, theirs = best_time(fit, 2)
    fields = {
        "name": "m",
        "family": family,
        "formula": formula,
        "data": "d",
        "covariance": "cluster",
        "cluster": "firm",
    }
    seconds, (answer, _) = best_time(
        partial(server.request, "POST", "/v1/models", json.dumps(fields), "application/json")
    )
    model = json.loads(answer)
    np.testing.assert_allclose(estimates(model), theirs.coef(), rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose([row["std_error"] for row in model["coefficients"]], theirs.se(), rtol=1e-4)
    compare(work, seconds, "pyfixest", peer_seconds)


def run():
    for firms, periods, families in ((20_000, 100, ("ols", "poisson")), (50_000, 50_000, ("ols",))):
        columns = panel(firms, periods)
        levels = f"{firms:,} and {periods:,} absorbed levels"
        with serving() as server:
            server.request("PUT", "/v1/datasets/d", arrow_bytes(columns))
            for family in families:
                race(server, f"`{family}` with {levels}", columns, family)
            compare_memory(f"The upload and the fits with {levels}", server.added_memory, "the columns", 8 * ROWS * 13)
