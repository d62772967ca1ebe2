"""Requests that share an Idempotency-Key and run at once get one answer, and store it once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from betaline.operations.models import fit
from betaline.operations.risk import delivery
from tests.operations.risk.markets import BETAS, dated, returns
from tests.support import LINE, new_name


def raced(api, monkeypatch, module, step, path, as_job, **fields):
    """The answers of two requests, both of which have found the key unused when they come to the `step`."""
    meeting, original = threading.Barrier(2, timeout=20), getattr(module, step)

    def together(*arguments, **options):
        meeting.wait()
        return original(*arguments, **options)

    def send(_):
        response = api.send(path, headers=headers, **fields)
        if as_job:
            api.finished(response)
            response = api.client.get(response.headers["location"] + "/result")
        assert response.is_success
        return response

    monkeypatch.setattr(module, step, together)
    headers = {"Idempotency-Key": new_name()} | ({"Prefer": "respond-async"} if as_job else {})
    with ThreadPoolExecutor(2) as pool:
        responses = list(pool.map(send, range(2)))
    assert as_job or sum("idempotent-replayed" in each.headers for each in responses) == 1
    return [each.json() | {"timings": None} for each in responses]


@pytest.mark.parametrize("as_job", [False, True])
def test_two_runs_count_their_output_once(start, monkeypatch, as_job):
    fields = {"returns": dated(returns()), "market": "M", "output": "kept"}
    first, second = raced(start(concurrent_fits=2), monkeypatch, delivery, "store_output", BETAS, as_job, **fields)
    assert first == second
    assert (first["output"]["rows_added"], first["output"]["rows_replaced"]) == (len(first["betas"]), 0)


@pytest.mark.parametrize("as_job", [False, True])
def test_two_fits_make_one_version(start, monkeypatch, as_job):
    fields = {"name": "m", "family": "ols", "formula": "y ~ x", "data": LINE}
    first, second = raced(start(concurrent_fits=2), monkeypatch, fit, "document_of", "/v1/models", as_job, **fields)
    assert first == second
    assert first["version"] == 1
