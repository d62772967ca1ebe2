"""A real scheduler and two worker processes, which read from an S3 server."""

from contextlib import ExitStack

import pandas as pd
import pytest

from tests import servers
from tests.operations.served.support import applicants, recorded, score, tell
from tests.scale.cases import FITS, awkward_data
from tests.support import EXAMPLES, assert_same, assert_same_fit, codes, eventually, mixed_data, path_of, problem_of

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    with ExitStack() as stack:
        scheduler = stack.enter_context(servers.Scheduler(tmp_path_factory.mktemp("dask")))
        yield scheduler, [stack.enter_context(servers.Worker(scheduler)) for _ in range(2)]


@pytest.fixture
def shared(postgres, s3):
    return {"database_url": postgres.new_database(), "store": s3.new_location()}


@pytest.fixture
def spread(start, cluster, shared):
    return start(dask_scheduler=cluster[0].address, dask_from_returns=0, **shared)


def tasks_done(scheduler):
    with scheduler.client() as client:
        return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture
def on_both_workers(cluster):
    before = tasks_done(cluster[0])
    yield
    assert [count > before[worker] for worker, count in tasks_done(cluster[0]).items()] == [True, True]


@pytest.mark.parametrize("case", [case for case in FITS if case != "logistic cv"])  # hundreds of sweeps
def test_a_fit_on_the_cluster_equals_a_local_one(api, spread, on_both_workers, case):
    family, formula, fields = FITS[case]
    model = spread.fit(family, formula, spread.upload_in_parts(awkward_data(), 400), **fields)
    assert_same_fit(model, api.fit(family, formula, awkward_data(), **fields))


@pytest.mark.parametrize(
    "fields",
    [{"window": 60, "step": 1, "adjust": "vasicek"}, {"estimator": "huber"}, {"half_life": 9, "include": ["tests"]}],
)
def test_betas_split_by_assets_equal_local_ones(api, spread, on_both_workers, fields):
    request = {"prices": (EXAMPLES / "prices.csv").read_bytes(), "market": "INDEX", **fields}
    found, expected = (pd.DataFrame(each.ok("/v1/capm/betas", **request)["betas"]) for each in (spread, api))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


def test_served_rows_are_refitted_on_the_cluster(api, spread):
    name, rows = recorded(spread), applicants(300)
    for first in range(0, 300, 100):
        score(spread, name, rows[first : first + 100][["loan", "a", "g"]])
        tell(spread, name, rows[first : first + 100])
    refit = spread.ok(f"/v1/models/{name}/refit", data=f"served:{name}")
    assert_same_fit(refit, api.fit("logistic", "event ~ a + g", rows))


def test_scoring_on_the_cluster(spread, on_both_workers, data):
    model = spread.fit("ols", "amount ~ a + g", data)
    spread.finished(spread.start_job(f"{path_of(model)}/score", data=spread.upload_in_parts(data, 50), output="out"))
    scored = [row["prediction"] for row in spread.get("/v1/datasets/out/rows")["rows"]]
    assert scored == pytest.approx(spread.predict(model, data)["predictions"], rel=1e-12)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/models/scorecard/evaluation", {"by": "g"}),
        ("/v1/comparisons", {"models": ["scorecard@1", "scorecard@2"]}),
        ("/v1/models/scorecard/drift", {}),
        ("/v1/models/scorecard/drift", {"baseline": "new"}),
    ],
)
def test_judging_on_the_cluster_equals_judging_in_memory(start, cluster, shared, on_both_workers, data, path, fields):
    local = start(**shared)
    streaming = start(dask_scheduler=cluster[0].address, stream_from_bytes=0, **shared)
    for formula in ("event ~ impute(a)", "event ~ woe(bins(a, 4)) + ns(b, df=2) + lump(g, 5)"):
        local.fit("logistic", formula, data, name="scorecard", weights="w")
    rows = mixed_data(600, seed=1)
    rows.loc[90:120, "a"] = None
    for part in range(6):
        local.upload(rows[100 * part : 100 * (part + 1)].to_parquet(index=False), 1 + part, "new")
    request = {"data": "new", "where": "k > 1", **fields}
    found, expected = (each.ok(path, **request) for each in (streaming, local))
    # A warning is worded for the row group that raised it.
    assert_same(found | {"warnings": codes(found)}, expected | {"warnings": codes(expected)})


def test_a_workers_refusal_reaches_the_caller(spread, data):
    data.loc[249, "w"] = -1
    problem = spread.fit_refused("ols", "amount ~ a", spread.upload_in_parts(data, 100), weights="w")
    assert problem["errors"][0]["row"] == 250


def test_killing_a_worker_during_a_fit_changes_nothing(spread, cluster):
    (scheduler, workers), dataset = cluster, spread.upload_in_parts(mixed_data(24_000), 2000)
    expected = spread.fit("softmax", "kind ~ a + b + g", dataset)
    accepted = spread.start_job("/v1/models", name="m", family="softmax", formula="kind ~ a + b + g", data=dataset)
    before = sum(tasks_done(scheduler).values())
    eventually(lambda: sum(tasks_done(scheduler).values()) > before + 20)
    workers[0].stop()
    assert spread.get(accepted.headers["location"])["state"] == "running"
    job = spread.finished(accepted)
    workers[0].start()
    assert job["error"] is None
    assert spread.get("/v1/models/m")["coefficients"] == expected["coefficients"]


def test_a_scheduler_that_is_away_or_has_no_workers_is_a_clear_error(start, tmp_path, data):
    scheduler = servers.Scheduler(tmp_path)
    api = start(dask_scheduler=scheduler.address, dask_wait_seconds=5)
    fit = {"name": "m", "family": "ols", "formula": "amount ~ a", "data": api.upload(data)}
    for _ in range(2):
        problem = problem_of(api.send("/v1/models", **fit), 503)
        assert (problem["code"], "cannot be reached" in problem["detail"]) == ("cluster_unavailable", True)
        assert api.fit_line("inline")["converged"]
        with scheduler:
            assert "no worker" in problem_of(api.send("/v1/models", **fit), 503)["detail"]
            with servers.Worker(scheduler):
                assert api.ok("/v1/models", **fit)["converged"]


@pytest.mark.parametrize(
    ("odd_one", "file", "code", "said"),
    [
        ("scheduler", "betaline.py", "raise ModuleNotFoundError('betaline')", "itself lacks Betaline"),
        ("worker", "betaline.py", "__version__ = '0.0.1'", "has a worker that has Betaline 0.0.1"),
        (
            "worker",
            "sitecustomize.py",
            "import platform; platform.python_version = lambda: '3.7.0'; platform.python_version_tuple = lambda: '370'",
            "has a worker that runs Python 3.7",
        ),
    ],
)
def test_a_cluster_that_differs_from_the_server_is_named(start, tmp_path, data, odd_one, file, code, said):
    (odd := tmp_path / "odd").mkdir()
    (odd / file).write_text(code)
    scheduler = servers.Scheduler(tmp_path)
    worker = servers.Worker(scheduler)
    {"scheduler": scheduler, "worker": worker}[odd_one].environment = {"PYTHONPATH": str(odd)}
    with scheduler, worker:
        api = start(dask_scheduler=scheduler.address)
        problem = api.refused("/v1/models", 503, name="m", family="ols", target="a", data=api.upload(data))
    assert (problem["code"], said in problem["detail"]) == ("cluster_unavailable", True), problem


@pytest.mark.parametrize("fitted_to", ["grown", "file"])
def test_training_rows_are_left_out_on_the_cluster(start, cluster, shared, on_both_workers, data, fitted_to):
    api = start(dask_scheduler=cluster[0].address, stream_from_bytes=0, **shared)
    new = mixed_data(100, seed=1)
    name = api.upload_in_parts(data, 70)
    model = api.fit("ols", "amount ~ a + g", name if fitted_to == "grown" else data[::-1], where="k > 1")
    api.upload(new.to_parquet(index=False), 9, name)
    found = api.ok(f"{path_of(model)}/evaluation", data=name)
    assert found["rows"]["in_training"] == (data.k > 1).sum()
    expected = api.ok(f"{path_of(model)}/evaluation", data=pd.concat([data[data.k == 1], new]))
    assert found["metrics"] == pytest.approx(expected["metrics"])
