"""The list of jobs, and the keys of risk requests, on both kinds of store."""

from tests.operations.risk.markets import BETAS
from tests.operations.risk.test_pipelines import REQUESTS
from tests.support import problem_of


def test_jobs_are_listed_newest_first_by_pages(start):
    api = start()
    api.ok(BETAS, **REQUESTS[BETAS], headers={"Idempotency-Key": "no job"})
    made = [api.finished(api.start_job(route, **fields)) for route, fields in REQUESTS.items()]
    made.append(api.finished(api.start_job(BETAS, **REQUESTS[BETAS], strict=True)))
    first = api.get("/v1/jobs", limit=len(made) - 2)
    second = api.get("/v1/jobs", limit=len(made) - 2, cursor=first["next_cursor"])
    assert (first["items"] + second["items"], second["next_cursor"]) == (made[::-1], None)
    assert api.get("/v1/jobs", state="failed")["items"] == made[-1:]
    assert api.get("/v1/jobs", kind="portfolio")["items"] == made[2:3]
    for query in ({"cursor": "x"}, {"state": "done"}, {"sate": "failed"}):
        problem_of(api.client.get("/v1/jobs", params=query))


def test_a_key_holds_on_another_replica(start):
    fields = REQUESTS[BETAS] | {"output": "betas", "headers": {"Idempotency-Key": "night"}}
    first = start().send(BETAS, **fields)
    replica = start()
    again = replica.send(BETAS, **fields)
    assert (again.json(), again.headers["idempotent-replayed"]) == (first.json(), "true")
    assert replica.refused(BETAS, 409, **fields, intercept=True)["code"] == "idempotency_key_reused"
