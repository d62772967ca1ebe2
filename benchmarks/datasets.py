"""A stored universe of 3,000 assets over ten years: betas from it, and a year of days added one by one."""

import json
from functools import partial
from statistics import median

import numpy as np
import pyarrow as pa

from benchmarks.harness import arrow_bytes, best_time, report, serving

ASSETS, DAYS, ADDED = 3000, 2520, 250
NAMES = ["M", *(f"A{at}" for at in range(ASSETS))]
BETAS = {"market": "M", "window": 252, "step": 21, "risk_free_rate": 0}


def wide(dates, returns):
    return arrow_bytes({"date": dates} | dict(zip(NAMES, returns, strict=True)))


def long(dates, returns):
    assets = pa.array(NAMES).take(np.tile(np.arange(len(NAMES)), len(dates)))
    return arrow_bytes({"date": np.repeat(dates, len(NAMES)), "asset": assets, "value": returns.T.ravel()})


def beside(work, seconds, what, other_seconds):
    report(work, f"{seconds:.3f} s", f"{what}: {other_seconds:.3f} s", f"{seconds / other_seconds:.2f}× the time")


def measure(server, table, key, fields, dates, returns):
    def put(name, body):
        return best_time(partial(server.request, "PUT", f"/v1/datasets/{name}", body), 2)[0]

    def betas(name):
        body = json.dumps(fields | {"returns": name})
        return best_time(partial(server.request, "POST", "/v1/capm/betas", body, "application/json", format="arrow"))

    shape = table.__name__
    history = table(dates[:DAYS], returns[:, :DAYS])
    upload_seconds = put("growing", history)
    sent = partial(server.request, "POST", "/v1/capm/betas", history, body="returns", format="arrow", **fields)
    beside(f"Betas from a {shape} dataset", betas("growing")[0], "an Arrow upload", best_time(sent)[0])
    days = [table(dates[at : at + 1], returns[:, at : at + 1]) for at in range(DAYS, DAYS + ADDED)]
    times = [
        best_time(partial(server.request, "POST", "/v1/datasets/growing/rows", day, key=key), 1)[0] for day in days
    ]
    beside(f"Add a day to the {shape} dataset", median(times[:10]), "a full upload", upload_seconds)
    beside(f"The same, after {ADDED} days", median(times[-10:]), "at first", median(times[:10]))
    put("whole", table(dates, returns))
    grown_seconds, (grown, _) = betas("growing")
    whole_seconds, (whole, _) = betas("whole")
    assert pa.ipc.open_stream(grown).read_all()["beta"] == pa.ipc.open_stream(whole).read_all()["beta"]
    beside(f"Betas from the {shape} dataset after those days", grown_seconds, "uploaded whole", whole_seconds)


def run():
    random = np.random.default_rng(0)
    market = random.normal(0, 0.01, DAYS + ADDED)
    noise = random.normal(0, 0.015, (ASSETS, DAYS + ADDED))
    returns = np.vstack([market, random.uniform(0.3, 1.8, (ASSETS, 1)) * market + noise])
    dates = np.busday_offset("2015-01-02", np.arange(DAYS + ADDED))
    with serving() as server:
        measure(server, wide, "date", BETAS, dates, returns)
    with serving() as server:
        measure(server, long, "date,asset", BETAS | {"asset_column": "asset", "value_column": "value"}, dates, returns)
