import json
import os
import subprocess

import pytest

from tests.support import ROOT, new_name, running_server


def tensor(name, datatype, data, shape=None):
    return {"name": name, "datatype": datatype, "shape": shape or [len(data)], "data": data}


A, B, G = tensor("a", "FP64", [4.5, 6]), tensor("b", "INT64", [290_000, 310_000]), tensor("g", "BYTES", ["low", "top"])
ROWS = {each["name"]: each["data"] for each in (A, B, G)}


def test_metadata(api, data):
    name = new_name()
    for formula in ("kind ~ a", "kind ~ a + g"):
        api.fit("softmax", formula, data, name=name)
    described = api.get(f"/v2/models/{name}")
    assert described["versions"] == ["1", "2"]
    assert [tuple(each.values()) for each in described["inputs"] + described["outputs"]] == [
        ("a", "FP64", [-1]),
        ("g", "BYTES", [-1]),
        ("predictions", "BYTES", [-1]),
        ("probabilities", "FP64", [-1, 3]),
    ]
    assert len(api.get(f"/v2/models/{name}/versions/1")["inputs"]) == 1
    assert api.client.get(f"/v2/models/{name}/versions/3/ready").status_code == 404


@pytest.mark.parametrize(
    "inputs",
    [
        [B, A],
        [A | {"shape": [2, 1]}, B | {"shape": [2, 1], "data": [[290_000], [310_000]]}],
        [tensor("input-0", "FP64", [4.5, 290_000, 6, 310_000], [2, 2])],
        [tensor("input-0", "FP64", [[4.5, 290_000], [6, 310_000]], [2, 2])],
    ],
)
def test_columns_or_a_matrix_score_as_the_ordinary_route_does(api, data, inputs):
    model = api.fit("logistic", "event ~ a + b", data)
    answer, expected = api.ok(f"/v2/models/{model['name']}/infer", id="7", inputs=inputs), api.predict(model, ROWS)
    labels, probabilities = answer["outputs"]
    assert (answer["model_name"], answer["model_version"], answer["id"]) == (model["name"], "1", "7")
    assert (labels["data"], probabilities["shape"]) == (expected["predictions"], [2, 2])
    assert probabilities["data"] == pytest.approx(
        [each for row in expected["probabilities"] for each in row], rel=1e-12
    )


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ([A, B], "'g'"),
        ([A, A, G], "twice"),
        ([A | {"data": [1, None]}, G], "Row 2"),
        ([A | {"data": [1]}, G], "shape"),
        ([A | {"shape": [2**62, 2**62]}, G], "shape"),
        ([tensor("a", "FP64", [1]), G], "rows"),
        ([tensor("input-0", "FP64", [1, 2, 3], [1, 3])], "[rows, 2]"),
        ([A, G | {"data": ["low", "new"]}], "'new'"),
        ([A | {"parameters": {"binary_data_size": 16}}, G], "bytes"),
    ],
)
def test_bad_tensors_are_named(api, data, inputs, said):
    response = api.send(f"/v2/models/{api.fit('ols', 'amount ~ a + g', data)['name']}/infer", inputs=inputs)
    assert (response.status_code, list(response.json())) == (400, ["error"])
    assert said in response.json()["error"]


@pytest.mark.servers
def test_real_clients(tmp_path, data):
    """They pin versions of their own, so they run in another environment."""
    assert "CLIENTS_PYTHON" in os.environ, "CLIENTS_PYTHON must name a Python that has tritonclient[http] and kserve."
    with running_server(tmp_path, BETALINE_API_KEYS="w:write,p:predict") as server:
        server.client.headers["Authorization"] = "Bearer w"
        kind = server.predict(server.fit("softmax", "kind ~ a + g", data, name="kind"), ROWS)
        amount = server.predict(server.fit("ols", "amount ~ a + b", data, name="amount"), ROWS)
        command = [
            os.environ["CLIENTS_PYTHON"],
            ROOT / "tests/api/real_clients.py",
            str(server.client.base_url.port),
        ]
        run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    seen = json.loads(run.stdout.splitlines()[-1])
    assert len(seen) == 5
    for way, answer in seen.items():
        assert answer["labels"] == kind["predictions"], way
        assert answer["probabilities"] == [pytest.approx(row, rel=1e-12) for row in kind["probabilities"]], way
        assert answer["values"] == pytest.approx(amount["predictions"], rel=1e-12), way
