"""Evaluation by group, comparison and drift over a stored dataset, beside the job that scores it."""

import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import MIB, arrow_bytes, named, report, serving

PART_ROWS = 1_000_000
PARTS = 10
TRAINING_ROWS = 200_000
WIDTH = 10
INPUTS = " + ".join(f"x{at}" for at in range(WIDTH))
FITS = {
    "logistic": {"formula": f"event ~ region + {INPUTS}"},
    "poisson": {"formula": f"claims ~ region + {INPUTS}", "exposure": "years"},
}


def rows(count, seed):
    random = np.random.default_rng(seed)
    x = random.standard_normal((WIDTH, count)).T
    signal = x @ np.linspace(-0.3, 0.3, WIDTH)
    years = random.uniform(0.1, 1, count)
    others = {
        "region": np.array([f"r{at}" for at in range(20)])[random.integers(0, 20, count)],
        "branch": random.integers(0, 500, count),
        "years": years,
        "event": (signal + random.logistic(size=count) > 2).astype(np.int8),
        "claims": random.poisson(years * np.exp(signal - 2)),
    }
    return arrow_bytes(named(x) | others)


def post(server, path, **fields):
    return json.loads(server.request("POST", path, json.dumps(fields), content_type="application/json")[0])


def score(server, family):
    job = post(server, f"/v1/models/{family}/score", data="all", output="scores")
    while job["state"] in ("queued", "running"):
        time.sleep(0.05)
        job = json.loads(server.request("GET", f"/v1/jobs/{job['id']}")[0])
    assert job["state"] == "succeeded", job


def requests_for(family):
    model = f"/v1/models/{family}"
    return {
        "Evaluation by 500 groups": lambda server: post(server, f"{model}/evaluation", data="all", by="branch"),
        "Comparison": lambda server: post(
            server, "/v1/comparisons", data="all", models=[f"{family}@1", family], include_training=True
        ),
        "Drift from the training rows": lambda server: post(server, f"{model}/drift", data="all"),
        "Drift from a baseline as large": lambda server: post(server, f"{model}/drift", data="all", baseline="all"),
    }


def processor_seconds(server):
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(store, work):
    """On a fresh server: the seconds that pass, those of the processors, and the peak memory."""
    with serving(store=store) as server:
        spent = processor_seconds(server)
        started = time.perf_counter()
        work(server)
        return time.perf_counter() - started, processor_seconds(server) - spent, server.memory()


def run(parts=PARTS):
    with TemporaryDirectory() as store:
        with serving(store=store) as server:
            for number in range(1, parts + 1):
                server.request("PUT", f"/v1/datasets/all/parts/{number}", rows(PART_ROWS, number))
            server.request("PUT", "/v1/datasets/training", rows(TRAINING_ROWS, 0))
            for family, fields in FITS.items():
                for formula in (fields["formula"].removesuffix(f" + x{WIDTH - 1}"), fields["formula"]):
                    post(
                        server,
                        "/v1/models",
                        name=family,
                        family=family,
                        data="training",
                        **fields | {"formula": formula},
                    )
        for family in FITS:
            scoring, scoring_spent, _ = measure(store, lambda server, family=family: score(server, family))
            for name, work in requests_for(family).items():
                seconds, spent, peak = measure(store, work)
                report(
                    f"{name}, {family}, {parts * PART_ROWS:,} × {WIDTH + 1}",
                    f"{seconds:.1f} s, peak {peak / MIB:.0f} MiB",
                    f"scoring: {scoring:.1f} s",
                    f"{seconds / scoring:.2f}× the time, {spent / scoring_spent:.2f}× the processor time",
                )
