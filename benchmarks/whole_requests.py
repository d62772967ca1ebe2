"""Fits of 500,000 × 50 as a caller sees them: sent by curl, with default settings, and timed to the end of the answer.

The peer is the faster of glum and scikit-learn, fitting arrays in process on the better of two memory layouts.
"""

import json
import re
import subprocess
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from benchmarks.fitting import NEWTON, flattened, glum
from benchmarks.harness import (
    ARROW,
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

RUNS = 5


@dataclass(frozen=True)
class Timed:
    seconds: float
    parts: dict[str, float]  # of Server-Timing, in seconds
    model: dict

    @property
    def account(self):
        return ", ".join(f"{name} {seconds:.3f}" for name, seconds in self.parts.items() if seconds >= 0.002)


@dataclass(frozen=True)
class Peer:
    name: str
    seconds: float
    coefficients: np.ndarray


def curl_fit(server, query, *arguments):
    url = f"http://127.0.0.1:{server.port}/v1/models?name=m&target=y&{query}"
    figures = "\n%{time_total}\n%header{server-timing}"
    command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", "-X", "POST", "-w", figures, *arguments, url]
    answer, seconds, timing = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")
    server.request("DELETE", "/v1/models/m", all="true")  # so that the disk does not fill
    parts = {name: float(time) / 1000 for name, time in re.findall(r"(\w+);dur=([0-9.]+)", timing)}
    return Timed(float(seconds), parts, json.loads(answer))


def as_body(path, content_type):
    return "-H", f"Content-Type: {content_type}", "-T", path


def fastest_peer(x, y, peers):
    layouts = (x, np.asfortranarray(x))
    times = {
        name: min(best_time(partial(peer.fit, layout, y), 2)[0] for layout in layouts) for name, peer in peers.items()
    }
    name = min(times, key=times.get)
    return Peer(name, times[name], flattened(peers[name]))


def race(work, peer, request, runs=RUNS):
    """Returns every run."""
    results = [request() for _ in range(runs)]
    best = min(results, key=lambda result: result.seconds)
    np.testing.assert_allclose(estimates(best.model), peer.coefficients, rtol=1e-5, atol=1e-7)
    compare(f"{work} ({best.account})", best.seconds, peer.name, peer.seconds)
    return results


def from_dataset(server, family, body, peer, options=""):
    server.request("PUT", "/v1/datasets/d", body)
    request = partial(curl_fit, server, f"family={family.lower()}&data=d{options}")
    runs = race(f"{family}, from a stored dataset", peer, request)
    compare_fits(family, runs, peer)


def from_arrow(server, family, body, peer, folder, options=""):
    (path := folder / "rows.arrow").write_bytes(body)
    query = f"family={family.lower()}{options}"
    sent = as_body(path, ARROW)
    race(f"{family}, the whole Arrow request", peer, partial(curl_fit, server, query, *sent))
    runs = race(f"{family}, with `keep_data=false`", peer, partial(curl_fit, server, f"{query}&keep_data=false", *sent))
    compare_fits(family, runs, peer)


def compare_fits(family, runs, peer):
    compare(f"{family}, the `fit` part of that", min(run.parts["fit"] for run in runs), peer.name, peer.seconds)


def from_csv(columns, peer, folder):
    """A server of its own, so that the peak of memory is this request's."""
    pyarrow.csv.write_csv(pa.table(columns), path := folder / "rows.csv")
    reading, _ = best_time(partial(pd.read_csv, path), 2)
    peer = Peer(f"`pandas.read_csv` and {peer.name}", reading + peer.seconds, peer.coefficients)
    with serving() as server:
        in_form = partial(curl_fit, server, "family=logistic", "-F", f"data=@{path}")
        in_form()
        compare_memory("Logistic, from CSV in a form", server.added_memory, "the file", path.stat().st_size)
        form = min(run.seconds for run in race("Logistic, from CSV in a form", peer, in_form, 3))
        body = min(curl_fit(server, "family=logistic", *as_body(path, "text/csv")).seconds for _ in range(3))
    report("The same form, against a bare body", f"{form:.3f} s", f"{body:.3f} s", f"{form / body:.2f}× the time")


def by_both_doors(family, x, y, peers, options=""):
    """Returns the faster peer."""
    with warnings.catch_warnings(action="ignore"):
        peer = fastest_peer(x, y, peers)
    body = arrow_bytes(named(x) | {"y": y})
    with TemporaryDirectory() as scratch, serving() as server:
        from_arrow(server, family, body, peer, Path(scratch), options)
        from_dataset(server, family, body, peer, options)
    return peer


def logistic(*, as_csv=False):
    x, signal, random = correlated_columns(500_000, 50)
    events = (signal + random.logistic(size=len(x)) > 0).astype(int)
    peers = {"scikit-learn": LogisticRegression(C=np.inf, **NEWTON), "glum": glum("binomial")}
    peer = by_both_doors("Logistic", x, events, peers)
    if as_csv:
        with TemporaryDirectory() as scratch:
            from_csv(named(x) | {"y": events}, peer, Path(scratch))


def poisson():
    x, signal, random = correlated_columns(500_000, 50)
    peers = {"scikit-learn": PoissonRegressor(alpha=0, **NEWTON), "glum": glum("poisson")}
    by_both_doors("Poisson", x, random.poisson(np.exp(0.5 * signal)), peers)


def least_squares():
    x, signal, random = correlated_columns(500_000, 50)
    amounts = signal + random.standard_normal(len(x))
    by_both_doors("OLS", x, amounts, {"scikit-learn": Ridge(0, solver="cholesky"), "glum": glum("normal")})
    peers = {"scikit-learn": Ridge(0.01 * len(x), solver="cholesky"), "glum": glum("normal", 0.01)}
    by_both_doors("Ridge", x, amounts, peers, "&penalty=0.01&standardize=false")


def run():
    logistic(as_csv=True)
    poisson()
    least_squares()
