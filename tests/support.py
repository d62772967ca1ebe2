"""A client that speaks in data frames, a real server, and seeded data."""

import io
import json
import os
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.forked import Forked

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
BETALINE = (sys.executable, "-m", "betaline")
LINE = {"x": [1, 2, 3, 4], "y": [2, 4, 6, 9]}
_FRESH_CONNECTIONS = {"connection": "close"}  # so that requests reach every worker
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # or each client would load the certificates, and use none
_numbers = count(1)


def new_name():
    return f"m{next(_numbers)}"


def columns(frame):
    return {name: [None if pd.isna(value) else value for value in frame[name].tolist()] for name in frame}


def arrow_stream(frame, rows=100):
    table, sink = pa.Table.from_pandas(frame), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=rows)
    return sink.getvalue()


class Api:
    """A real server's has its `process` and the file of its `log` too."""

    def __init__(self, client, process=None, log=None):
        self.client, self.process, self.log = client, process, log

    @property
    def store(self):
        return self.client.app.state.runtime.services.store

    def memory(self, kind="VmRSS"):
        """In bytes."""
        return 1024 * int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{kind}:")[1].split()[0])

    def send(self, path, *, verb="POST", headers=None, **fields):
        """Data frames travel as JSON columns. Bytes, and (file name, bytes) pairs in a list, travel as files."""
        files = [(key, (f"{key}.csv", value)) for key, value in fields.items() if isinstance(value, bytes)]
        files += [
            (key, item)
            for key, value in fields.items()
            if isinstance(value, list)
            for item in value
            if type(item) is tuple
        ]
        rest = {key: columns(value) if isinstance(value, pd.DataFrame) else value for key, value in fields.items()}
        if not files:
            return self.client.request(verb, path, json=rest, headers=headers)
        uploaded = {key for key, _ in files}
        form = {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in rest.items()
            if key not in uploaded
        }
        return self.client.request(verb, path, data=form, files=files, headers=headers)

    def ok(self, path, **fields):
        response = self.send(path, **fields)
        assert response.is_success, response.text
        return response.json()

    def get(self, path, **query):
        response = self.client.get(path, params=query)
        assert response.is_success, response.text
        return response.json()

    def refused(self, path, status=422, **fields):
        return problem_of(self.send(path, **fields), status)

    def fit(self, family, formula, data, **fields):
        return self.ok(
            "/v1/models", **{"name": new_name(), "family": family, "formula": formula, "data": data, **fields}
        )

    def fit_refused(self, family, formula, data, **fields):
        return self.refused(
            "/v1/models", **{"name": new_name(), "family": family, "formula": formula, "data": data, **fields}
        )

    def start_job(self, path, headers=(), **fields):
        response = self.send(path, headers={"Prefer": "respond-async", **dict(headers)}, **fields)
        assert response.status_code == 202, response.text
        return response

    def finished(self, accepted):
        return eventually(lambda: (job := self.get(accepted.headers["location"]))["finished_at"] and job)

    def fit_line(self, name, formula="y ~ x", **fields):
        return self.fit("ols", formula, LINE, name=name, **fields)

    def served_by(self, ref):
        return self.ok(f"/v1/models/{ref}/predict", data={"x": [2]})["model"]

    def upload(self, data, part=None, name=None, **fields):
        """Returns the dataset's name."""
        path = f"/v1/datasets/{name or new_name()}" + ("" if part is None else f"/parts/{part}")
        return self.ok(path, verb="PUT", data=data, **fields)["name"]

    def upload_in_parts(self, frame, rows, save=pd.DataFrame.to_parquet):
        name = new_name()
        for start in range(0, len(frame), rows):
            self.upload(save(frame[start : start + rows], index=False), 1 + start // rows, name)
        return name

    def predict(self, model, data, **fields):
        return self.ok(f"{path_of(model)}/predict", data=data, **fields)


def eventually(probe, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def path_of(model):
    return f"/v1/models/{model['name']}@{model['version']}"


def problem_of(response, status=422):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()


def figures(model, key="estimate"):
    return np.array([row[key] for row in model["coefficients"]], dtype=float)


def assert_same(found, expected, at=""):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), at
        for key in expected:
            assert_same(found[key], expected[key], f"{at}.{key}")
    elif isinstance(expected, list):
        for each, wanted in zip(found, expected, strict=True):
            assert_same(each, wanted, at)
    else:
        assert found == (pytest.approx(expected, rel=1e-9, abs=1e-12) if isinstance(expected, float) else expected), at


def assert_same_fit(found, expected):
    assert (terms(found), found["rows"], codes(found)) == (terms(expected), expected["rows"], codes(expected))
    for key in ("estimate", "std_error", "standardized"):
        np.testing.assert_allclose(figures(found, key), figures(expected, key), rtol=1e-9, atol=1e-13)
    statistics = [pd.Series(each["statistics"], dtype=float) for each in (found, expected)]
    pd.testing.assert_series_equal(*statistics, rtol=1e-9, atol=1e-13)
    assert found["inputs"] == expected["inputs"]


def terms(model):
    return [row["term"] for row in model["coefficients"]]


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def mixed_data(rows=300, seed=0):
    """Predictors on very different scales, and a target for each kind of family."""
    random = np.random.default_rng(seed)
    a, b = random.normal(5, 2, rows), random.normal(0, 1, rows)
    group = random.choice(["low", "mid", "top"], rows)
    signal = 0.4 * (a - 5) - 0.6 * b + 0.5 * (group == "mid")
    years = random.uniform(0.5, 3, rows)
    utilities = np.stack([np.zeros(rows), signal, 0.5 * b]) + random.gumbel(size=(3, rows))
    return pd.DataFrame(
        {
            "a": a,
            "b": b * 1e4 + 3e5,
            "g": group,
            "w": random.uniform(0.5, 2, rows),
            "k": random.integers(1, 4, rows),
            "years": years,
            "shift": random.normal(0, 0.2, rows),
            "amount": 10 + signal + random.normal(size=rows),
            "event": (signal + random.logistic(size=rows) > 0).astype(int),
            "count": random.poisson(years * np.exp(0.5 * signal)),
            "kind": np.array(["ant", "bee", "cat"])[utilities.argmax(axis=0)],
        }
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_server(store, *arguments, fresh=False, prefix=(), **environment):
    """It is forked, unless `fresh` asks for a new interpreter, as a test of its memory or its start must."""
    port = free_port()
    arguments = ["serve", "--port", str(port), "--store", str(store), *arguments]
    with NamedTemporaryFile("ab") as log, NamedTemporaryFile("r") as errors:
        if fresh or prefix or "--workers" in arguments:
            process = subprocess.Popen([*prefix, *BETALINE, *arguments], env=os.environ | environment, stdout=log)
        else:
            process = Forked(arguments, os.environ | environment, log.name, errors.name)
        try:
            url = f"http://127.0.0.1:{port}"
            with httpx.Client(base_url=url, timeout=120, headers=_FRESH_CONNECTIONS, verify=_TLS) as client:
                _wait_until_ready(client, process)
                yield Api(client, process, Path(log.name))
        finally:
            process.terminate()
            process.wait(60)
            sys.stderr.write(errors.read())


def environment_of(settings):
    return {f"BETALINE_{name.upper()}": str(value) for name, value in settings.items()}


def betaline(*arguments, **environment):
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        status = Forked(list(map(str, arguments)), os.environ | environment, stdout.name, stderr.name).wait(120)
        return subprocess.CompletedProcess(arguments, status, stdout.read(), stderr.read())


def _wait_until_ready(client, process):
    for _ in range(3000):
        assert process.poll() is None, "the server exited"
        try:
            client.get("/readyz").raise_for_status()
            return
        except httpx.TransportError:
            time.sleep(0.02)
    raise TimeoutError("the server did not start")
