"""JSON records for a logistic model of 20 inputs: against ONNX Runtime, with each option, and in this process.

A server has one core and wrk another. A rate counts the requests in each second of the server's processor time, which
is its rate on a core of its own, even if the machine is busy.
"""

import json
import os
import re
import shutil
import sys
import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.linear_model import LogisticRegression

import betaline
from benchmarks.harness import arrow_bytes, correlated_columns, named, report, serving
from benchmarks.serving import INFER, JSON, ON_ONE_CORE, PREDICT, peer_app, wrk

SCALE = {"base": 600, "odds": 50, "double": 20}


def processor_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def rate(server, path, body, folder, seconds=1):
    """The better of two runs."""

    def once():
        before = processor_seconds(server)
        output = wrk(server, path, body, folder, connections=16 if len(body) < 10_000 else 2, seconds=seconds)
        return int(re.search(r"(\d+) requests in", output)[1]) / (processor_seconds(server) - before)

    return max(once(), once())


def answer(server, path, body):
    return json.loads(server.request("POST", path, body, JSON)[0])


def against_onnx(server, peer, x, records, folder):
    """Returns our rate for one record. ONNX's linear classifier works in float32, hence the tolerance."""
    graph = convert_sklearn(peer, initial_types=[("x", FloatTensorType([None, x.shape[1]]))], options={"zipmap": False})
    (folder / "model.onnx").write_bytes(graph.SerializeToString())
    rates = {}
    with peer_app("onnx_app", folder) as other:
        for count in (1, 100, 1000):
            body = orjson.dumps({"data": records[:count]})
            ours, theirs = answer(server, PREDICT, body), answer(other, "/predict", body)
            np.testing.assert_allclose(ours["probabilities"], peer.predict_proba(x[:count]), rtol=1e-7)
            np.testing.assert_allclose(ours["probabilities"], theirs["probabilities"], atol=1e-5)
            assert ours["predictions"] == theirs["predictions"]
            rates[count], its = rate(server, PREDICT, body, folder, 2), rate(other, "/predict", body, folder, 2)
            work, against = f"{count:,} JSON record(s)", f"FastAPI and ONNX Runtime: {its:,.0f}"
            report(work, f"{rates[count]:,.0f} requests/s", against, f"{rates[count] / its:.2f}× as fast")
    return rates[1]


def with_options(server, peer, record, plain, folder):
    far = record | {"x3": 1e3}
    explained = {"interval": "confidence", "points": SCALE, "include": ["reasons"]}
    matrix = {"name": "x", "shape": [1, len(record)], "datatype": "FP64", "data": list(record.values())}
    columns = [{"name": name, "shape": [1], "datatype": "FP64", "data": [cell]} for name, cell in record.items()]
    for work, row, fields in [
        ("a threshold", record, {"threshold": 0.3}),
        ("an id", record | {"key": "a-17"}, {"id": "key"}),
        ("an interval", record, {"interval": "confidence"}),
        ("contributions", record, {"include": ["contributions"]}),
        ("an interval, points and reasons", record, explained),
        ("the warning `extrapolation`", far, {}),
        ("the warning `invalid_rows`", record | {"x3": None}, {"on_invalid": "null"}),
        ("a matrix over `/v2`", record, {"inputs": [matrix]}),
        ("a tensor for each input over `/v2`", record, {"inputs": columns}),
    ]:
        path, body = (
            (INFER, orjson.dumps(fields)) if "inputs" in fields else (PREDICT, orjson.dumps({"data": [row]} | fields))
        )
        given = answer(server, path, body)
        probabilities = given["outputs"][1]["data"] if path == INFER else given["probabilities"][0]
        if None in row.values():
            assert probabilities is None
        else:
            np.testing.assert_allclose(
                probabilities, peer.predict_proba([[row[name] for name in record]])[0], atol=1e-7
            )
        assert bool(given.get("warnings")) == ("warning" in work), given
        ours = rate(server, path, body, folder)
        report(
            f"One row with {work}", f"{ours:,.0f} requests/s", f"plain: {plain:,.0f}", f"{ours / plain:.2f}× the rate"
        )


def in_process(model, peer, record):
    """The peer is given an array, which is its quickest input."""
    row = np.array([list(record.values())])
    np.testing.assert_allclose(model.predict(record).probabilities, peer.predict_proba(row), rtol=1e-7)
    ours, theirs = (
        1e6 * min(timeit.repeat(work, timer=time.process_time, number=500, repeat=7)) / 500
        for work in (lambda: model.predict(record).probabilities, lambda: peer.predict_proba(row))
    )
    work = "`load().predict` of one record"
    report(work, f"{ours:.0f} µs", f"scikit-learn: {theirs:.0f} µs", f"{theirs / ours:.2f}× as fast")


def run():
    if shutil.which("wrk") is None:
        sys.exit("The records suite needs wrk on PATH.")
    x, signal, random = correlated_columns(10_000, 20)
    y = (signal + random.logistic(size=len(x)) > 0).astype(int)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(x, y)
    records = [dict(zip(named(x[:1]), row, strict=True)) for row in x[:1000].tolist()]
    with TemporaryDirectory() as folder, serving(ON_ONE_CORE) as server:
        server.fit(arrow_bytes(named(x) | {"y": y}), family="logistic")
        plain = against_onnx(server, peer, x, records, Path(folder))
        with_options(server, peer, records[0], plain, Path(folder))
        model = betaline.load(server.request("GET", "/v1/models/m/export")[0])
    in_process(model, peer, records[0])
