"""Several server processes on one PostgreSQL database and one bucket."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.operations.served.support import applicants, periods, recorded, score, served, tell
from tests.support import LINE, betaline, codes, eventually, problem_of, running_server

pytestmark = pytest.mark.servers
FIT = {"name": "m", "family": "ols", "formula": "y ~ x", "data": LINE}


@pytest.fixture
def replicas(postgres, s3):
    """Started at the same moment, on an empty database."""
    location, settings = (
        s3.new_location(),
        {"BETALINE_DATABASE_URL": postgres.new_database(), "BETALINE_JOB_LEASE_SECONDS": "2"},
    )
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        yield list(pool.map(lambda _: stack.enter_context(running_server(location, **settings)), range(2)))


def is_ready(api):
    return api.client.get("/readyz").is_success


def test_they_act_as_one(replicas):
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(lambda at: replicas[at % 2].fit_line("m"), range(16)))
    assert [model["version"] for model in sorted(models, key=lambda each: (each["created_at"], each["version"]))] == [
        *range(1, 17)
    ]
    for version in range(1, 17):
        mover, other = replicas[version % 2], replicas[1 - version % 2]
        mover.ok("/v1/models/m/aliases/live", verb="PUT", version=version)
        assert other.served_by("m@live") == other.served_by(f"m@{version}") == f"m@{version}"
    assert replicas[0].client.delete("/v1/models/m@3").status_code == 204
    replicas[1].refused("/v1/models/m@3/predict", 404, data=LINE)


def test_they_keep_one_record(replicas, s3):
    first, second = replicas
    name, rows = recorded(first), applicants(40)
    for at in range(40):
        score(replicas[at % 2], name, rows[["loan", "a", "g"]][at : at + 1])
    eventually(lambda: all(len(served(api, name)) == 40 for api in replicas))
    assert tell(second, name, rows)["matched"] == 40
    score(first, name, rows[:1])  # it may still be in that replica's memory
    assert second.client.delete(f"/v1/models/{name}/served?id=1").is_success
    assert served(first, name) == served(second, name) and len(served(first, name)) == 39
    assert [periods(api, name)[0]["actual"] for api in replicas] == [rows.event[1:].sum()] * 2
    s3.stop()
    try:
        score(first, name, applicants(5, first=100))
        problem_of(first.client.get("/readyz"), 503)
    finally:
        s3.start()
    eventually(lambda: all(map(is_ready, replicas)) and len(served(second, name)) == 44)
    eventually(lambda: (counts := second.get(f"/v1/models/{name}/recording"))["files"] == 2 and not counts["rows_lost"])
    score(first, name, applicants(5, first=200))
    first.process.terminate()
    first.process.wait(60)
    assert len(served(second, name)) == 49


def test_the_job_of_a_killed_replica_fails_on_the_other(replicas, data):
    slow = {"name": "m", "family": "mlp", "formula": "kind ~ a + b", "hidden_units": 200, "data": data}
    accepted = replicas[0].start_job("/v1/models", **slow)
    replicas[0].process.kill()
    assert replicas[1].finished(accepted)["error"]["code"] == "job_interrupted"
    assert replicas[1].fit_line("m")["version"] == 1


@pytest.mark.parametrize("outage", ["postgres", "s3"])
def test_an_outage_and_the_recovery(replicas, request, outage):
    api, server = replicas[0], request.getfixturevalue(outage)
    replicas[1].fit_line("cold")
    api.served_by(api.fit_line("m")["name"])
    server.stop()
    try:
        assert problem_of(api.client.get("/readyz"), 503)["code"] == "store_unavailable"
        assert api.client.get("/healthz").is_success
        refusal = api.send("/v1/models", **FIT)
        assert (problem_of(refusal, 503)["code"], refusal.headers["retry-after"]) == ("store_unavailable", "1")
        api.refused("/v1/datasets/d", 503, verb="PUT", data=LINE)
        api.refused("/v1/models/cold/predict", 503, data=LINE)
        warm = api.ok("/v1/models/m/predict", data=LINE)
        assert (warm["model"], codes(warm)) == ("m@1", ["registry_unreachable"] * (outage == "postgres"))
    finally:
        server.start()
    eventually(lambda: all(map(is_ready, replicas)))
    assert [each.fit_line("m")["version"] for each in replicas] == [2, 3]
    assert (api.served_by("cold"), codes(api.ok("/v1/models/m/predict", data=LINE))) == ("cold@1", [])


def test_a_replica_with_another_folder_does_not_start(postgres, start, tmp_path):
    url = postgres.new_database()
    start(database_url=url).fit_line("m")
    assert start(database_url=url).served_by("m") == "m@1"
    run = betaline("serve", "--store", tmp_path / "elsewhere", BETALINE_DATABASE_URL=url)
    assert (run.returncode, "not the store of this database" in run.stderr) == (1, True)
