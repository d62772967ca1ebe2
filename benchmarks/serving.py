"""Predictions of a logistic model of 20 features: one worker on one core, and wrk on another.

MLServer pins old versions of our dependencies, so it gets a virtual environment of its own.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import orjson
import pyarrow as pa
from sklearn.linear_model import LogisticRegression

from benchmarks import formulas
from benchmarks.harness import ARROW, arrow_bytes, correlated_columns, free_port, listening, named, report, serving

JSON, PREDICT = "application/json", "/v1/models/m/predict"
INFER = "/v2/models/m/infer"
ON_ONE_CORE = ("taskset", "-c", "0")
PEERS = Path(sys.prefix) / "peers"


def wrk(server, path, body, folder, content_type=JSON, accept=JSON, connections=16, seconds=3):
    """What wrk prints after posting this body for so long."""
    (folder / "body").write_bytes(body)
    script = f'wrk.method = "POST"\nwrk.body = io.open("{folder}/body", "rb"):read("*a")\n'
    (folder / "post.lua").write_text(
        script + f'wrk.headers["Content-Type"] = "{content_type}"\nwrk.headers["Accept"] = "{accept}"\n'
    )
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "-s", folder / "post.lua"]
    command = ["taskset", "-c", "1", "wrk", *options, f"http://127.0.0.1:{server.port}{path}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in output, output
    return output


def rate(*arguments, **options):
    """Requests a second: the better of two runs."""
    return max(float(re.search(r"Requests/sec:\s*([0-9.]+)", wrk(*arguments, **options))[1]) for _ in range(2))


def peer_app(name, folder):
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        f"benchmarks.{name}:app",
        "--app-dir",
        str(Path.cwd()),
        "--no-access-log",
    ]
    return listening([*ON_ONE_CORE, *command, "--host", "127.0.0.1", "--port", str(port)], port, "/docs", cwd=folder)


@contextmanager
def mlserver(folder):
    if not (PEERS / "bin/mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        packages = ["mlserver", "mlserver-sklearn", f"scikit-learn=={version('scikit-learn')}"]
        subprocess.run([PEERS / "bin/pip", "install", "--quiet", *packages], check=True)
    ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
    (folder / "settings.json").write_text(
        json.dumps({"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports})
    )
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "./model.joblib"}}
    (folder / "model-settings.json").write_text(json.dumps(model))
    with listening(
        [*ON_ONE_CORE, PEERS / "bin/mlserver", "start", "."], ports["http_port"], "/v2/models/m/ready", cwd=folder
    ) as server:
        yield server


def tensor(x):
    matrix = {"name": "x", "shape": x.shape, "datatype": "FP64", "data": x.ravel().tolist()}
    return orjson.dumps({"inputs": [matrix], "outputs": [{"name": "predict_proba"}]})


def json_columns(columns, **fields):
    return orjson.dumps({"data": columns, **fields}, option=orjson.OPT_SERIALIZE_NUMPY)


def throughput(x, y, folder):
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(x, y)
    joblib.dump(peer, folder / "model.joblib")
    expected = peer.predict_proba(x[:1])

    def checked(server, path, body, read):
        np.testing.assert_allclose(
            np.ravel(read(json.loads(server.request("POST", path, body, JSON)[0])))[:2], expected[0], rtol=1e-7
        )
        return rate(server, path, body, folder, connections=16 if len(body) < 10_000 else 2)

    with serving(ON_ONE_CORE) as server:
        server.fit(arrow_bytes(named(x) | {"y": y}), family="logistic")
        row = json_columns([{name: values[0] for name, values in named(x[:1]).items()}])
        one, many = (
            checked(server, PREDICT, body, lambda answer: answer["probabilities"])
            for body in (row, json_columns(named(x)))
        )
        arrow = rate(server, PREDICT, arrow_bytes(named(x)), folder, ARROW, ARROW, connections=2)
    with peer_app("plain_app", folder) as server:
        plain = checked(server, "/predict", json_columns(x[:1]), lambda answer: answer["probabilities"])
    with mlserver(folder) as server:
        its_one, its_many = (
            checked(server, INFER, tensor(rows), lambda answer: answer["outputs"][0]["data"]) for rows in (x[:1], x)
        )
    for work, ours, name, theirs in [
        ("One row, 16 connections", one, "FastAPI and scikit-learn", plain),
        ("One row, 16 connections", one, "MLServer", its_one),
        ("10,000 rows, JSON columns", many, "MLServer", its_many),
        ("10,000 rows, Arrow in and out", arrow, "MLServer, JSON", its_many),
    ]:
        report(work, f"{ours:,.0f} requests/s", f"{name}: {theirs:,.0f}", f"{ours / theirs:.1f}× as fast")
    return row


def one_row(server, path, row, folder, expected=None):
    body = json_columns([row])
    answer = json.loads(server.request("POST", path, body, JSON)[0])
    assert not answer["warnings"], answer
    if expected is not None:
        np.testing.assert_allclose(answer["probabilities"][0], expected, rtol=1e-6)
    return rate(server, path, body, folder)


def transforms(x, y, folder):
    """The same 20 inputs, with and without a log, a hinge and two interactions."""
    columns = named(x) | {"x0": np.exp(x[:, 0])}
    others = " + ".join(list(columns)[1:])
    formula = f"y ~ log(x0) + {others} + hinge(x1, {np.median(x[:, 1]):.4f}) + x2:x3 + x4:x5"
    body = arrow_bytes(columns | {"y": y})
    row = {name: values[0] for name, values in columns.items()}
    with serving(ON_ONE_CORE) as server:
        server.fit(body, family="logistic")
        server.request("POST", "/v1/models", body, name="t", family="logistic", formula=formula)
        plain, ours = (one_row(server, f"/v1/models/{name}/predict", row, folder) for name in "mt")
    work = "One row, with transforms and interactions"
    report(work, f"{ours:,.0f} requests/s", f"main effects: {plain:,.0f}", f"{ours / plain:.2f}× the rate")


def scorecard(folder):
    """Splines, imputation and lumping, for a row that has a gap."""
    table = formulas.raw_rows(20_000)
    inputs = table.drop(columns="y").astype(dict.fromkeys(formulas.CATEGORIES, object))
    peer = formulas.pipeline(len(table)).fit(inputs, table.y)
    joblib.dump(peer, folder / "model.joblib")
    chosen = inputs[inputs.m0.isna()][:1]
    expected = peer.predict_proba(chosen)[0]
    row = pa.Table.from_pandas(chosen, preserve_index=False).to_pylist()[0]
    with serving(ON_ONE_CORE) as server:
        formulas.request(server, table)()
        ours = one_row(server, PREDICT, row, folder, expected)
    cells = [
        {"name": name, "shape": [1], "datatype": "FP64", "data": [value]}
        | ({"datatype": "BYTES", "parameters": {"content_type": "str"}} if isinstance(value, str) else {})
        for name, value in row.items()
    ]
    body = orjson.dumps({"inputs": cells, "parameters": {"content_type": "pd"}, "outputs": [{"name": "predict_proba"}]})
    with mlserver(folder) as server:
        answer = json.loads(server.request("POST", INFER, body, JSON)[0])
        np.testing.assert_allclose(answer["outputs"][0]["data"], expected, rtol=1e-7)
        theirs = rate(server, INFER, body, folder)
    work = "One row, with splines, imputation and lumping"
    report(work, f"{ours:,.0f} requests/s", f"MLServer: {theirs:,.0f}", f"{ours / theirs:.1f}× as fast")


def latency_under_load(x, y, row):
    large, signal, random = correlated_columns(500_000, 50)
    columns = named(large) | {"y": (signal + random.logistic(size=len(large)) > 0).astype(int)}
    upload = json_columns({name: values[:105_000] for name, values in columns.items()})
    with serving(ON_ONE_CORE) as server, ThreadPoolExecutor(1) as pool:
        server.fit(arrow_bytes(named(x) | {"y": y}), family="logistic")
        for work, body, kind in (
            ("a fit of 500,000 × 50", arrow_bytes(columns), ARROW),
            (f"a JSON fit of {len(upload) / 1e6:.0f} MB", upload, JSON),
        ):
            times = []
            for _ in range(3):
                busy = pool.submit(
                    server.fit, body, name="large", family="logistic", keep_data="true", content_type=kind
                )
                while not busy.done():
                    started = time.perf_counter()
                    server.request("POST", PREDICT, row, JSON)
                    times.append(1000 * (time.perf_counter() - started))
                    time.sleep(0.005)
                busy.result()
            report(f"One row during {work}", f"p99 {np.percentile(times, 99):.0f} ms, worst {max(times):.0f} ms")


def run():
    if shutil.which("wrk") is None:
        sys.exit("The serving suite needs wrk on PATH.")
    x, signal, random = correlated_columns(10_000, 20)
    y = (signal + random.logistic(size=len(x)) > 0).astype(int)
    with TemporaryDirectory() as folder:
        row = throughput(x, y, Path(folder))
        transforms(x, y, Path(folder))
        scorecard(Path(folder))
    latency_under_load(x, y, row)
