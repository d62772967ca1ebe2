"""A scorecard from raw rows, against scikit-learn's pipeline of the same steps. Our time is the whole request's."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from benchmarks.harness import MIB, arrow_bytes, best_time, compare, report, serving

CURVED = [f"x{number}" for number in range(5)]
WITH_GAPS = [f"m{number}" for number in range(5)]
CATEGORIES = [f"g{number}" for number in range(3)]
RARE_SHARE = 0.01


def raw_rows(rows):
    """A tenth of each column with gaps is missing. Each category has 100 levels, of which about a dozen are common."""
    random = np.random.default_rng(0)
    columns = {name: random.standard_normal(rows) for name in CURVED + WITH_GAPS}
    signal = sum(np.sin(columns[name]) for name in CURVED) / 2 + sum(columns[name] for name in WITH_GAPS) / 4
    for name in WITH_GAPS:
        columns[name][random.uniform(size=rows) < 0.1] = np.nan
    shares = np.arange(1, 101) ** -1.5
    for name in CATEGORIES:
        codes = random.choice(100, rows, p=shares / shares.sum())
        signal += random.normal(0, 0.3, 100)[codes]
        columns[name] = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(100)])
    return pd.DataFrame(columns).assign(y=(signal + random.logistic(size=rows) > 0).astype(int))


def formula(rows):
    terms = [f"bs({name}, df=5)" for name in CURVED] + [f"impute({name})" for name in WITH_GAPS]
    return "y ~ " + " + ".join(terms + [f"lump({name}, {round(RARE_SHARE * rows)})" for name in CATEGORIES])


def pipeline(rows):
    steps = make_column_transformer(
        (SplineTransformer(n_knots=4, knots="quantile", include_bias=False), CURVED),
        (SimpleImputer(strategy="median"), WITH_GAPS),
        (OneHotEncoder(min_frequency=round(RARE_SHARE * rows), drop="first"), CATEGORIES),
    )
    return make_pipeline(steps, LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8))


def request(server, table):
    body = arrow_bytes({name: pa.array(table[name]) for name in table})
    fields = {"name": "m", "family": "logistic", "formula": formula(len(table))}
    return partial(server.request, "POST", "/v1/models", body, **fields)


def run():
    table = raw_rows(500_000)
    with serving() as server:
        seconds, (content, _) = best_time(request(server, table), 5)
    peer = pipeline(len(table))
    peer_seconds, _ = best_time(partial(peer.fit, table, table.y))
    deviance = 2 * log_loss(table.y, peer.predict_proba(table), normalize=False)
    np.testing.assert_allclose(json.loads(content)["statistics"]["deviance"], deviance, rtol=1e-7)
    compare("5 splines, 5 imputations, 3 lumped categories, 500,000 rows", seconds, "scikit-learn", peer_seconds)
    for rows in (500_000, 1_500_000, 5_000_000):
        with serving() as server:
            seconds, _ = best_time(request(server, raw_rows(rows)), 1)
            used = server.added_memory
        each_row = f"{1e6 * seconds / rows:.2f} µs and {used / rows:.0f} bytes a row"
        report(f"The same, {rows:,} rows, first request", f"{seconds:.2f} s, {used / MIB:.0f} MiB", ratio=each_row)
