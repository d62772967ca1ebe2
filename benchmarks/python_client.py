"""The Python client and the command line, each against the least that a caller could do instead."""

import io
import json
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import httpx
import numpy as np
import pandas as pd
import statsmodels.api as sm
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import betaline
from benchmarks.harness import best_time, compare, correlated_columns, named, report, serving

# A script that does what `betaline predict` does, with httpx alone.
BARE_COMMAND = "import httpx, sys; print(httpx.post(sys.argv[1], files={'data': open(sys.argv[2], 'rb')}).text)"


def in_turn(works, rounds):
    """The median seconds of each. They take turns, so that a change in the machine's load falls on all alike."""
    times = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            started = perf_counter()
            work()
            taken.append(perf_counter() - started)
    return list(map(median, times))


def compare_time(work, seconds, peer, peer_seconds):
    ratio = f"{seconds / peer_seconds:.2f}× the time"
    report(work, f"{1000 * seconds:.2f} ms", f"{peer}: {1000 * peer_seconds:.2f} ms", ratio)


def events(rows, width):
    x, signal, random = correlated_columns(rows, width)
    return x, (signal + random.logistic(size=rows) > 0).astype(int)


def one_row(client):
    x, y = events(2000, 20)
    client.fit("small", "logistic", named(x) | {"y": y}, target="y")
    frame = pd.DataFrame(named(x.mean(axis=0, keepdims=True)))
    records = frame.to_dict("records")
    with httpx.Client(base_url=client.url, trust_env=False) as http:
        works = [
            lambda: http.post("/v1/models/small/predict", json={"data": records}).json()["probabilities"],
            lambda: client.predict("small", records).probabilities,
            lambda: client.predict("small", frame).probabilities,
        ]
        assert works[0]() == works[1]() == works[2]()
        bare, of_record, of_frame = in_turn(works, 1000)
    compare_time("`client.predict` of one record", of_record, "bare httpx", bare)
    compare_time("`client.predict` of a frame of one row", of_frame, "bare httpx", bare)
    return frame


def command(client, frame):
    def output(*arguments):
        return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout

    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "row.csv"), index=False)
        ours = partial(output, "-m", "betaline", "predict", "small", path, "--url", client.url)
        bare = partial(output, "-c", BARE_COMMAND, f"{client.url}/v1/models/small/predict", path)
        assert json.loads(ours("--json")) == json.loads(bare())
        seconds, bare_seconds = in_turn([ours, bare], 7)
    compare_time("`betaline predict` of one row", seconds, "a script with bare httpx", bare_seconds)


def small_fit(client):
    x, y = events(200, 3)
    frame = pd.DataFrame(named(x) | {"y": y})
    body = {"name": "tiny", "family": "logistic", "target": "y", "data": frame.to_dict("list")}
    with httpx.Client(base_url=client.url, trust_env=False) as http:
        works = [
            lambda: client.fit("tiny", "logistic", frame, target="y").to_dict()["coefficients"],
            lambda: http.post("/v1/models", json=body).json()["coefficients"],
        ]
        assert works[0]() == works[1]()
        seconds, bare = in_turn(works, 30)
    compare_time("`client.fit` of 200 × 3", seconds, "bare httpx", bare)


def small_report(client):
    """The peer draws as many charts as the report holds, though simpler ones, and computes no diagnostics."""
    x, signal, random = correlated_columns(200, 3)
    y = signal + random.standard_normal(len(x))
    model = client.fit("reported", "ols", named(x) | {"y": y}, target="y")
    charts = client.report(model).text.count("data:image/svg+xml")

    def by_hand():
        fitted = sm.OLS(y, sm.add_constant(x)).fit()
        fitted.summary().as_html()
        for _ in range(charts):
            axes = Figure(figsize=(4.6, 3.2), layout="constrained").subplots()
            axes.plot(fitted.fittedvalues, fitted.resid, "o")
            axes.set(xlabel="fitted", ylabel="residual")
            axes.figure.savefig(io.BytesIO(), format="svg")
        return fitted.params

    np.testing.assert_allclose([row.estimate for row in model.coefficients], by_hand())
    seconds, peer_seconds = in_turn([partial(client.report, model), by_hand], 5)
    compare(f"A small model's report, with {charts} charts", seconds, "statsmodels and matplotlib", peer_seconds)


def large_fit(client):
    x, y = events(500_000, 50)
    frame = pd.DataFrame(named(x) | {"y": y})
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
    peer_seconds = min(best_time(partial(peer.fit, layout, y), 2)[0] for layout in (x, np.asfortranarray(x)))
    times = []
    for _ in range(5):
        seconds, model = best_time(lambda: client.fit("large", "logistic", frame, target="y"), 1)
        estimates = [row.estimate for row in model.coefficients]
        np.testing.assert_allclose(estimates, [*peer.intercept_, *peer.coef_[0]], rtol=1e-5, atol=1e-7)
        client.delete_model("large", all=True)  # so that no run finds its rows already stored
        times.append(seconds)
    compare("Logistic, `client.fit` of a frame of 500,000 × 50", min(times), "scikit-learn", peer_seconds)


def run():
    with (
        serving() as server,
        betaline.Client(f"http://127.0.0.1:{server.port}", progress=False) as client,
        warnings.catch_warnings(action="ignore", category=betaline.ServiceWarning),
    ):
        command(client, one_row(client))
        small_fit(client)
        small_report(client)
        large_fit(client)
