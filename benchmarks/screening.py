"""Screening beside a logistic fit of the same dataset, and monotone() beside optbinning if that is installed."""

import json
import time
from importlib.util import find_spec

import numpy as np

from benchmarks.harness import arrow_bytes, compare, named, report, serving

WIDTH = 200
PART_ROWS = 100_000


def rows(count, width, seed):
    """A quarter of the columns are whole numbers, and a quarter are skewed amounts in cents."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((width, count)).T
    event = x @ np.linspace(-1, 1, width) / (width / 3) ** 0.5 + random.logistic(size=count) > 2
    x[:, ::4] = np.round(10 * x[:, ::4])
    x[:, 1::4] = np.round(np.exp(x[:, 1::4]), 2)
    return named(x) | {"event": event.astype(np.int8)}


def seconds(work):
    """The quicker of two runs."""
    times = []
    for _ in range(2):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def posting(server, path, **fields):
    return lambda: server.request("POST", path, json.dumps(fields), content_type="application/json")


def against_optbinning(server, count=1_000_000, width=8):
    from optbinning import BinningProcess
    from sklearn.linear_model import LogisticRegression

    columns = rows(count, width, 0)
    server.request("PUT", "/v1/datasets/narrow", arrow_bytes(columns))
    event = columns.pop("event")
    x = np.column_stack(list(columns.values()))
    formula = "event ~ " + " + ".join(f"woe(monotone({name}))" for name in columns)
    trends = {name: {"monotonic_trend": "auto_asc_desc"} for name in columns}

    def peer():
        binning = BinningProcess(list(columns), min_bin_size=0.05, binning_fit_params=trends)
        LogisticRegression().fit(binning.fit_transform(x, event), event)

    ours = seconds(posting(server, "/v1/models", name="card", family="logistic", formula=formula, data="narrow"))
    compare(f"A scorecard of monotone bands, {count:,} × {width}", ours, "optbinning", seconds(peer))


def run(parts=10):
    with serving() as server:
        for number in range(1, parts + 1):
            server.request("PUT", f"/v1/datasets/wide/parts/{number}", arrow_bytes(rows(PART_ROWS, WIDTH, number)))
        fields = {"data": "wide", "target": "event"}
        fitting = seconds(posting(server, "/v1/models", name="wide", family="logistic", keep_data=False, **fields))
        screening = seconds(posting(server, "/v1/screening", **fields))
        ratio = f"{screening / fitting:.2f}× the time, where the target is at most 3"
        report(f"Screening, {parts * PART_ROWS:,} × {WIDTH}", f"{screening:.1f} s", f"one fit: {fitting:.1f} s", ratio)
        if find_spec("optbinning"):
            against_optbinning(server)
