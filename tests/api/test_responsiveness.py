"""Nobody waits behind somebody else's long work, and work stops when its caller has gone."""

import itertools
import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from betaline.datasets import training
from betaline.engine.models import forecasting
from betaline.runtime import progress
from tests.support import LINE, columns, eventually, mixed_data, running_server

LONG_FORECAST = {"y": [1.0, *[None] * 20_000]}


def test_fits_in_progress_hold_up_neither_health_nor_predictions(start, data, monkeypatch):
    api = start(concurrent_fits=1)
    model = api.fit("ols", "amount ~ a", data)
    entered, release, fit = threading.Event(), threading.Event(), training.fit

    def held(*arguments, **options):
        entered.set()
        release.wait(60)
        return fit(*arguments, **options)

    monkeypatch.setattr(training, "fit", held)
    fitting = threading.Thread(target=api.fit, args=("ols", "amount ~ a", data))
    fitting.start()
    entered.wait(60)
    answers = api.get("/readyz")["status"], len(api.predict(model, {"a": [5]})["predictions"]), fitting.is_alive()
    release.set()
    fitting.join()
    assert answers == ("ok", 1, True)


def test_long_forecasts_hold_up_neither_probes_nor_small_predictions(start, series, monkeypatch):
    api = start()
    api.fit_line("m")
    api.fit("ols", "y ~ lag(y)", series, name="lagged")
    queued, release, expect = threading.Semaphore(0), threading.Event(), forecasting.expect_seconds

    def held(seconds):
        queued.release()
        expect(seconds)
        release.wait(60)
        raise MemoryError  # to end it

    monkeypatch.setattr(forecasting, "expect_seconds", held)
    with ThreadPoolExecutor(24) as callers:
        forecasts = [callers.submit(api.send, "/v1/models/lagged/predict", data=LONG_FORECAST) for _ in range(24)]
        assert all(queued.acquire(timeout=30) for _ in forecasts)
        assert all(api.client.get(path).is_success for path in ("/readyz", "/metrics", "/v1/models/m"))
        assert api.ok("/v1/models/m/predict", data=LINE, interval="prediction")["lower"]
        assert not any(each.done() for each in forecasts)
        release.set()


def test_a_long_forecast_lets_other_threads_take_turns(start, series, monkeypatch):
    api = start()
    api.fit("ols", "y ~ lag(y)", series, name="lagged")
    pauses, clock = [], itertools.count(step=0.0004)
    monkeypatch.setattr(progress, "thread_time", lambda: next(clock))
    monkeypatch.setattr(progress, "sleep", pauses.append)
    api.ok("/v1/models/lagged/predict", data={"y": [1.0, *[None] * 300]})
    assert 100 <= len(pauses) < 150  # at every third step


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    limits = {"BETALINE_CONCURRENT_FITS": "1", "BETALINE_QUEUED_FITS": "0"}
    with running_server(tmp_path_factory.mktemp("narrow"), **limits) as server:
        yield server


def begun(server, path, body, *headers, length=None):
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port))
    head = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length or len(body)}", *headers, "", ""]
    connection.sendall("\r\n".join(head).encode() + body)
    return connection


def is_busy(server):
    return server.send("/v1/correlations", data=LINE).status_code == 503


@pytest.mark.parametrize(("name", "headers", "status"), [("left", [], 404), ("keyed", ["Idempotency-Key: k"], 200)])
def test_work_stops_with_its_caller_unless_it_has_a_key(narrow, name, headers, status):
    fit = {
        "name": name,
        "family": "mlp",
        "formula": "kind ~ a + b",
        "hidden_units": 30,
        "data": columns(mixed_data(2000)),
    }
    for _ in range(20):  # the question itself may take the only place first
        with begun(narrow, "/v1/models", json.dumps(fit).encode(), *headers) as connection:
            if eventually(lambda: is_busy(narrow) or select.select([connection], [], [], 0)[0]) is True:
                break
    eventually(lambda: not is_busy(narrow))
    assert narrow.client.get(f"/v1/models/{name}").status_code == status


def test_slow_uploads_hold_no_place_in_the_queue(narrow):
    with ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(begun(narrow, "/v1/models", b"{", length=10**7))
        assert narrow.fit_line("m")["version"] == 1
