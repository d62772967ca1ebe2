"""The client has every route and field of the OpenAPI document, and gives what the service answers."""

import asyncio
import inspect
import re
import runpy
import subprocess
import sys

import pandas as pd
import pytest

import betaline
from betaline.client import routes
from betaline.client.calls import Operation
from betaline.client.generated import operations
from tests.documented import operations_in_page_order
from tests.support import EXAMPLES, LINE, ROOT, assert_same, new_name

pytestmark = pytest.mark.filterwarnings("ignore::betaline.ServiceWarning")
PRICES = EXAMPLES / "prices.csv"


def test_the_generated_part_is_up_to_date(api):
    client_modules = runpy.run_path(ROOT / "openapi/client_code.py")["client_modules"]
    options_module = runpy.run_path(ROOT / "openapi/command_options.py")["options_module"]
    for name, text in (client_modules(api.get("/openapi.json")) | {"options.py": options_module()}).items():
        assert (ROOT / "service/betaline/client/generated" / name).read_text("utf-8") == text, "run `make openapi`"


def test_every_route_has_a_method_that_takes_all_of_its_fields(api):
    document = api.get("/openapi.json")
    methods = {name: method for name, method in vars(routes.Routes).items() if not name.startswith("_")}
    taken = {}
    for name, method in methods.items():
        source = inspect.getsource(routes.prediction if name == "predict" else method)
        for operation in re.findall(r"operations\.([A-Z_]+)", source):
            taken.setdefault(operation.lower(), set()).update(inspect.signature(method).parameters)
    for operation in operations_in_page_order(document):
        assert isinstance(getattr(operations, operation["operationId"].upper()), Operation)
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
        fields = set(
            document["components"]["schemas"].get(body.get("$ref", "").split("/")[-1], {}).get("properties", ())
        )
        fields |= {
            each["name"]
            for each in operation.get("parameters", ())
            if each["in"] == "query" and "x-bare-file" not in each
        }
        assert fields - {"format"} <= taken[operation["operationId"]], operation["path"]


def test_importing_it_loads_nothing_heavy():
    code = "import sys, betaline; betaline.Client(); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "betaline.client" in loaded
    assert not loaded & {"numpy", "pandas", "polars", "pyarrow", "pydantic", "fastapi", "betaline.engine"}


def test_a_models_life(client, server, data):
    name = new_name()
    first = client.fit(name, "logistic", data, formula="event ~ a")
    second = client.fit(name, "logistic", data, formula="event ~ a + g")
    assert second.to_dict() == server.get(f"/v1/models/{name}@2")
    assert repr(second) == server.client.get(f"/v1/models/{name}?format=text").text.rstrip("\n")
    assert client.set_alias(name, "live", 1).previous_version is None
    assert client.predict(f"{name}@live", data[:3]).model == first.ref
    assert [each.version for each in client.versions(name)] == [1, 2]
    assert client.evaluate(second).metrics == server.get(f"/v1/models/{name}/evaluation")["metrics"]
    assert list(client.compare(list(client.versions(name)), data, include_training=True).to_pandas().name) == [
        "auc",
        "mean_deviance",
    ]
    assert client.drift(first, data).status == "stable"
    assert len(client.residuals(first).to_pandas()) == len(data)
    assert client.effects(first).effects[0].term == "a"
    assert client.diagnostics(first, data).model == first.ref
    assert "Thresholds" in client.report(first, threshold=0.3).text
    assert client.plot(first, "roc", "png").content.startswith(b"\x89PNG")
    assert "SELECT" in client.export_sql(first, table="loans").text
    assert client.import_model(client.export_model(first), name=name).version == 3
    assert client.refit(first, data[:200]).rows.used == 200
    client.delete_alias(name, "live")
    client.delete_model(name, all=True)
    assert client.audit(name=name)[0].action == "model.delete"


def test_datasets_and_jobs(client):
    name, scored = new_name(), new_name()
    client.put_dataset(name, LINE)
    assert client.add_rows(name, {"x": [4, 5], "y": [8, 10]}, ["x"]).rows_replaced == 1
    assert client.dataset_rows(name).to_pandas().to_dict("list") == {"x": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 10]}
    job = client.submit.fit(name, "ols", name, target="y")
    model = client.wait(job)
    assert client.job(job).state == "succeeded"
    assert job.id in [each.id for each in client.jobs()]
    assert client.score(model, name, scored).rows == 5
    assert client.dataset_rows(scored).to_pandas().prediction.tolist() == pytest.approx([2, 4, 6, 8, 10])
    client.delete_dataset(name)
    assert name not in [each.name for each in client.datasets()]


@pytest.mark.parametrize("jobs", [True, False])
def test_an_answer_that_came_as_arrow_is_the_json_one(server, jobs):
    with betaline.Client(str(server.client.base_url), jobs=jobs) as client:
        found = client.betas(PRICES, market="INDEX", window=60)
    assert_same(found.to_dict(), server.ok("/v1/capm/betas", prices=PRICES.read_bytes(), market="INDEX", window=60))
    assert pd.api.types.is_datetime64_any_dtype(found.to_pandas()["end"])


@pytest.mark.parametrize(
    ("family", "target", "fields"),
    [
        ("ols", "amount", {"interval": "prediction", "include": ["contributions", "reasons"], "id": "k"}),
        ("softmax", "kind", {"include": ["link", "contributions"]}),
        ("poisson", "count", {"counts": [0, 1], "include": ["mode"]}),
        ("logistic", "event", {"points": {"base": 600, "odds": 50, "double": 20}, "threshold": 0.3}),
    ],
)
def test_predictions_are_the_services_here_and_loaded(client, server, data, tmp_path, family, target, fields):
    model = client.fit(new_name(), family, data, formula=f"{target} ~ ns(a, df=3) + g")
    rows = data[:5].assign(g=["low", "new", "mid", "top", None])
    fields = fields | {"on_invalid": "null"}
    expected = server.predict(model.to_dict(), rows, **fields)
    client.export_model(model).save(tmp_path / "model.json")
    loaded = betaline.load(tmp_path / "model.json").predict(rows, **fields)
    for found in (client.predict(model, rows, **fields), loaded):
        assert_same({key: found.to_dict()[key] for key in expected} | {"model": model.ref}, expected)


def test_a_loaded_model_refuses_as_the_service_does(tmp_path):
    model = betaline.load({"name": "m", "family": "ols", "coefficients": {"intercept": 1, "x": 2}})
    assert model.predict([{"x": 3}]).predictions == [7]
    (tmp_path / "m.joblib").write_bytes(b"\x80\x04junk")
    for code, attempt in {
        "unknown_column": lambda: model.predict([{"z": 3}]),
        "dataset_not_found": lambda: model.predict("rows"),
        "malformed_json": lambda: betaline.load(tmp_path / "m.joblib"),
    }.items():
        with pytest.raises(betaline.ServiceError) as refusal:
            attempt()
        assert refusal.value.code == code


def test_the_async_client_has_the_same_methods(server, client):
    async def job():
        async with betaline.AsyncClient(str(server.client.base_url)) as twin:
            model = await twin.fit(new_name(), "ols", LINE, target="y")
            row, calls = {}, []
            for row["x"] in range(3):  # each call has the row as it was then
                calls.append(twin.predict(model, [row]))
            return model, await asyncio.gather(*calls)

    model, answers = asyncio.run(job())
    assert [each.predictions[0] for each in answers] == pytest.approx(
        client.predict(model, {"x": [0, 1, 2]}).predictions
    )
    assert {name for name in set(dir(betaline.AsyncClient)) ^ set(dir(betaline.Client)) if name[0] != "_"} == set()
