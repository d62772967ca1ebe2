import io
import threading

import pandas as pd
import pytest

from betaline.datasets.training import RowsInMemory
from tests.support import EXAMPLES, LINE, eventually, figures, problem_of

FIT = {"name": "m", "family": "ols", "formula": "y ~ x", "data": LINE}
BETAS = {"prices": (EXAMPLES / "prices.csv").read_bytes(), "market": "INDEX"}


@pytest.fixture
def gate(monkeypatch):
    """Fits wait, after training and before storing, until this is set."""
    opened, train = threading.Event(), RowsInMemory.train
    monkeypatch.setattr(RowsInMemory, "train", lambda rows: (train(rows), opened.wait(60))[0])
    yield opened
    opened.set()


def running(api, accepted):
    location = accepted.headers["location"]
    eventually(lambda: api.get(location)["state"] == "running")
    return location


def test_a_fit_as_a_job_is_followed_from_another_replica(start, gate):
    api, replica = start(), start()
    accepted = api.start_job("/v1/models", **FIT)
    location = running(replica, accepted)
    assert 0 < eventually(lambda: replica.get(location)["progress"]) < 1
    assert problem_of(replica.client.get(f"{location}/result"), 409)["code"] == "job_unfinished"
    gate.set()
    job = replica.finished(accepted)
    assert (job["state"], job["progress"], job["model"], job["error"]) == ("succeeded", 1, "m@1", None)
    assert figures(replica.get(f"{location}/result")).tolist() == figures(api.fit_line("direct")).tolist()
    assert replica.client.delete(location).json()["state"] == "succeeded"


def test_a_risk_job_gives_what_the_request_would_have_in_every_format(start):
    api = start()
    accepted = api.start_job("/v1/capm/betas", **BETAS)
    api.finished(accepted)
    result = f"{accepted.headers['location']}/result"
    assert api.get(result) == api.ok("/v1/capm/betas", **BETAS)
    direct, kept = api.send("/v1/capm/betas?format=csv", **BETAS), api.client.get(f"{result}?format=csv")
    assert (kept.text, kept.headers["betaline-warnings"]) == (direct.text, direct.headers["betaline-warnings"])
    assert len(pd.read_parquet(io.BytesIO(api.client.get(f"{result}?format=parquet").content))) > 20
    page = api.start_job("/v1/capm/betas?format=html", **BETAS)
    api.finished(page)
    assert api.client.get(f"{page.headers['location']}/result").headers["content-type"].startswith("text/html")


def test_a_failed_job_carries_the_error_of_its_request(start):
    api, fields = start(), FIT | {"formula": "y ~ z"}
    accepted = api.start_job("/v1/models", **fields)
    job, expected = api.finished(accepted), api.refused("/v1/models", **fields)
    assert (job["state"], job["error"]) == ("failed", expected)
    assert problem_of(api.client.get(f"{accepted.headers['location']}/result")) == expected
    for fault in ({"family": "probit"}, {"formula": "y ~ ("}, {"components": 2}):
        api.refused("/v1/models", headers={"Prefer": "respond-async"}, **FIT | fault)


def test_cancelled_jobs_store_nothing(start, gate):
    api, replica = start(concurrent_fits=1), start()
    under_way = running(api, api.start_job("/v1/models", **FIT))
    waiting = api.start_job("/v1/models", **FIT).headers["location"]
    assert api.get(waiting)["state"] == "queued"
    assert [replica.client.delete(job).json()["state"] for job in (waiting, under_way)] == ["cancelled"] * 2
    gate.set()
    assert api.fit_line("m")["version"] == 1
    assert problem_of(api.client.get(f"{under_way}/result"), 409)["code"] == "job_cancelled"
    assert api.store.orphans(0) == []


def test_a_job_whose_server_falls_silent_fails_and_cannot_store_later(start, gate):
    api, replica = start(concurrent_fits=1, job_lease_seconds=1), start()
    accepted = api.start_job("/v1/models", **FIT)
    running(api, accepted)
    api.client.app.state.runtime.jobs.close()  # it renews no more leases
    assert replica.finished(accepted)["error"]["code"] == "job_interrupted"
    gate.set()
    assert api.fit_line("m")["version"] == 1


def test_retried_jobs_store_one_version(start):
    api = start()
    accepted = [api.start_job("/v1/models", {"Idempotency-Key": "k"}, **FIT) for _ in range(4)]
    assert {api.finished(each)["model"] for each in accepted} == {"m@1"}


def test_results_expire_but_models_stay(start):
    api = start(job_result_seconds=0.3)
    for accepted in (api.start_job("/v1/capm/betas", **BETAS), api.start_job("/v1/models", **FIT)):
        eventually(lambda accepted=accepted: api.client.get(accepted.headers["location"]).status_code == 404)
    eventually(lambda: not list(api.store.files.listing("results")))
    assert api.served_by("m") == "m@1"


def test_overload_is_refused_while_predictions_go_on(start, gate):
    api = start(concurrent_fits=1, queued_fits=1)
    api.ok("/v1/models/import", name="given", family="ols", coefficients={"x": 2})
    accepted = [api.start_job("/v1/models", **FIT) for _ in range(2)]
    refusal = api.send("/v1/models", **FIT)
    assert "BETALINE_QUEUED_FITS" in problem_of(refusal, 503)["detail"]
    assert refusal.headers["retry-after"]
    assert api.served_by("given") == "given@1"
    gate.set()
    assert [api.finished(each)["model"] for each in accepted] == ["m@1", "m@2"]
    assert api.fit_line("m")["version"] == 3
