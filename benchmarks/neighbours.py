"""Callers who share one server: the well-behaved, the careless and the slow. Each function makes one round of calls."""

import itertools
import socket
import time
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.harness import ARROW, arrow_bytes, correlated_columns, named
from tests.bad_inputs import HARMLESS_UNLESS_USED, TOO_LARGE

PRICES = (Path(__file__).parent.parent / "examples/prices.csv").read_bytes()
FORECAST_STEPS = 20_000


class Neighbours:
    """A call that is refused ends its round. `client` keeps count of the statuses."""

    def __init__(self, client):
        self.client = client
        x, signal, random = correlated_columns(20_000, 10)
        self.table = bytes(arrow_bytes(named(x) | {"y": signal + random.logistic(size=len(x)) > 0}))
        self.row = {"data": {name: [cells[0]] for name, cells in named(x).items()}}
        self.bad_inputs = itertools.cycle([make() for make in (*TOO_LARGE, *HARMLESS_UNLESS_USED)])
        self.fit("steady")
        series = {"y": random.standard_normal(100).tolist()}
        self.call(
            "POST", "/v1/models", json={"name": "lagged", "family": "ols", "formula": "y ~ lag(y)", "data": series}
        )

    @property
    def rounds(self):
        return self.release, self.examine, self.score, self.betas, self.send_bad_input, self.leave, self.trickle

    def call(self, method, path, **options):
        return self.client.request(method, path, **options).raise_for_status()

    def send(self, method, path, content, content_type=ARROW, **query):
        return self.call(method, path, content=content, params=query, headers={"content-type": content_type})

    def fit(self, name):
        return self.send("POST", "/v1/models", self.table, name=name, family="logistic", target="y").json()["version"]

    def release(self):
        version = self.fit("changing")
        self.call("PUT", "/v1/models/changing/aliases/live", json={"version": version})
        self.call("POST", "/v1/models/changing@live/predict", json=self.row)
        for older in self.call("GET", "/v1/models/changing/versions").json()["items"]:
            if older["version"] != version:
                self.call("DELETE", f"/v1/models/changing@{older['version']}")

    def examine(self):
        self.send("PUT", "/v1/datasets/rows", self.table)
        job = self.call("POST", "/v1/models/steady/score", json={"data": "rows", "output": "scored"})
        for page in ("diagnostics", "evaluation", "report"):
            self.call("GET", f"/v1/models/steady/{page}")
        while not self.call("GET", job.headers["location"]).json()["finished_at"]:
            time.sleep(0.2)

    def score(self):
        self.send("POST", "/v1/models/steady/predict", self.table, format="csv")

    def betas(self):
        self.send("POST", "/v1/capm/betas", PRICES, "text/csv", body="prices", market="INDEX", step=1)

    def send_bad_input(self):
        self.send("POST", "/v1/models", *next(self.bad_inputs), name="bad", family="ols", formula="y ~ x")
        self.call("DELETE", "/v1/models/bad", params={"all": True})

    def leave(self):
        """Ask for a long forecast, and hang up before it is done."""
        with suppress(httpx.TimeoutException):
            self.call(
                "POST", "/v1/models/lagged/predict", json={"data": {"y": [1] + [None] * FORECAST_STEPS}}, timeout=0.1
            )

    def trickle(self):
        """Begin a fit, send a byte a second, and never finish."""
        address = self.client.base_url
        head = (
            f"POST /v1/models HTTP/1.1\r\nHost: {address.host}\r\nContent-Type: text/csv\r\nContent-Length: 999\r\n\r\n"
        )
        with socket.create_connection((address.host, address.port)) as connection, suppress(ConnectionError):
            connection.sendall(head.encode())
            for _ in range(20):
                connection.sendall(b"x")
                time.sleep(1)
