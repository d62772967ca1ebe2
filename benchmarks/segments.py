"""A fit for each of 20,000 groups of 100 rows, against one pooled fit: whole requests from a dataset."""

import json
from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy.special import expit

from benchmarks.harness import arrow_bytes, best_time, correlated_columns, named, report, serving

GROUPS, ROWS_EACH, WIDTH = 20_000, 100, 10
TARGETS = {"ols": "amount", "logistic": "event"}
COLUMNS = [f"x{at}" for at in range(WIDTH)]


def table():
    """`sorted` keeps each group's rows together, and `mixed` scatters them."""
    rows = GROUPS * ROWS_EACH
    x, signal, random = correlated_columns(rows, WIDTH)
    groups = np.arange(rows) // ROWS_EACH
    return named(x) | {
        "sorted": groups,
        "mixed": random.permutation(groups),
        "amount": signal + random.standard_normal(rows),
        "event": (random.random(rows) < expit(signal / 2)).astype(np.int8),
    }


def fit(server, family, by=None):
    formula = f"{TARGETS[family]} ~ {' + '.join(COLUMNS)}"
    request = json.dumps({"name": "m", "family": family, "formula": formula, "data": "rows", "by": by})
    return json.loads(server.request("POST", "/v1/models", request, content_type="application/json")[0])


def check_first_group(model, columns, family, by):
    rows = columns[by] == 0
    design = sm.add_constant(np.column_stack([columns[name][rows] for name in COLUMNS]))
    target = columns[TARGETS[family]][rows]
    alone = sm.OLS(target, design).fit() if family == "ols" else sm.Logit(target, design).fit(disp=0, tol=1e-12)
    found = [(each["estimate"], each["std_error"]) for each in model["coefficients"][: WIDTH + 1]]
    np.testing.assert_allclose(found, np.column_stack([alone.params, alone.bse]), rtol=1e-6)
    assert model["group_count"] == GROUPS


def run():
    columns = table()
    with serving() as server:
        server.request("PUT", "/v1/datasets/rows", arrow_bytes(columns))
        for family in TARGETS:
            pooled, _ = best_time(partial(fit, server, family))
            for by in ("sorted", "mixed"):
                seconds, model = best_time(partial(fit, server, family, by))
                check_first_group(model, columns, family, by)
                work = f"A fit for each group, {family}, {GROUPS:,} {by} groups of {ROWS_EACH} × {WIDTH}"
                report(work, f"{seconds:.3f} s", f"pooled: {pooled:.3f} s", f"{seconds / pooled:.1f}× as long")
