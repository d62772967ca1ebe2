"""Errors, warnings, retries and the wait for a job."""

import pickle

import httpx
import pytest

import betaline
from tests.support import LINE, free_port, new_name

BUSY = {"status": 503, "code": "overloaded", "detail": "Busy.", "errors": []}


class Flaky(httpx.HTTPTransport):
    """`faults` befall the first requests that change something: a 503 in place of one, or the loss of its answer."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.keys = list(faults), []

    def handle_request(self, request):
        if request.method == "GET":
            return super().handle_request(request)
        self.keys.append(request.headers.get("idempotency-key"))
        fault = self.faults.pop(0) if self.faults else None
        if fault == "busy":
            return httpx.Response(503, json=BUSY)
        if fault == "slow":
            raise httpx.ReadTimeout("silent")
        response = super().handle_request(request)
        if fault == "lost":
            response.read()
            raise httpx.ReadError("reset")
        return response


def test_a_problem_carries_its_code_and_places(client):
    model = client.fit(new_name(), "ols", LINE, target="y")
    with pytest.raises(betaline.ServiceError) as refusal:
        client.predict(model, {"x": [1, None]})
    error = pickle.loads(pickle.dumps(refusal.value))
    assert (error.status, error.code, error.errors[0].row, error.errors[0].column) == (422, "missing_value", 2, "x")
    with pytest.raises(betaline.ServiceError, match="unknown_column"):
        client.fit(new_name(), "ols", LINE, target="z")


def test_a_warning_points_at_the_callers_line(client):
    with pytest.warns(betaline.ServiceWarning) as caught:
        model = client.fit(new_name(), "ols", LINE, formula="y ~ x + I(2 * x)")
    assert [(each.message.code, each.filename) for each in caught] == [(each.code, __file__) for each in model.warnings]
    with pytest.warns(betaline.ServiceWarning) as caught:
        client.download("csv").predict(model, {"x": [100]})
    assert "extrapolation" in [each.message.code for each in caught]


@pytest.mark.parametrize("jobs", [True, False])
def test_retries_share_a_key_and_so_make_one_version(server, jobs):
    transport = Flaky("busy", "lost")
    with betaline.Client(str(server.client.base_url), jobs=jobs, transport=transport) as client:
        model = client.fit(new_name(), "ols", LINE, target="y")
        assert (model.version, len(client.versions(model))) == (1, 1)
    assert transport.keys[0]
    assert transport.keys == transport.keys[:1] * 3


def test_a_small_fit_becomes_a_job_only_if_it_is_cut_off(server):
    preferences = []
    hooks = {"request": [lambda request: preferences.append(request.headers.get("prefer"))]}
    with betaline.Client(str(server.client.base_url), transport=Flaky(None, "slow"), event_hooks=hooks) as client:
        direct, as_job = (client.fit(new_name(), "ols", LINE, target="y") for _ in range(2))
    assert preferences == ["stop-on-disconnect", "stop-on-disconnect", "respond-async", "wait=1", None]
    assert direct.coefficients == as_job.coefficients


def test_retries_end_and_a_deletion_is_not_sent_twice(server):
    with betaline.Client(str(server.client.base_url), retries=1, transport=Flaky("busy", "busy", "lost")) as client:
        with pytest.raises(betaline.ServiceError, match="overloaded"):
            client.fit(new_name(), "ols", LINE, target="y")
        with pytest.raises(betaline.UnreachableError, match="may have taken effect"):
            client.delete_dataset(server.upload(LINE))


def test_no_server_is_said_plainly():
    with pytest.raises(betaline.UnreachableError, match="Is `betaline serve` running"):
        betaline.Client(f"http://127.0.0.1:{free_port()}").models()


def test_a_name_cannot_reach_another_route(client):
    with pytest.raises(betaline.ServiceError, match="Nothing can be named"):
        client.delete_dataset("rows/parts/1")
