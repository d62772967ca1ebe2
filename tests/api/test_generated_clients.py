"""Clients that are generated from the server's OpenAPI document fit and predict."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.documented import run_examples
from tests.servers import program
from tests.support import running_server

pytestmark = pytest.mark.servers

CALLERS = Path(__file__).with_name("generated_clients")


@pytest.fixture
def server(tmp_path):
    with running_server(tmp_path / "store", BETALINE_API_KEYS="w:write") as served:
        (tmp_path / "openapi.json").write_bytes(served.client.get("/openapi.json").content)
        yield served


def run(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def assert_right_answers(seen, ways_of_predicting):
    """The line through (1, 2), (2, 4), (3, 6) and (4, 9) is −0.5 + 2.3x. The asset's returns are twice the market's."""
    assert seen["estimates"] == pytest.approx([-0.5, 2.3])
    assert seen["predictions"] == [pytest.approx([11, 13.3])] * ways_of_predicting
    assert seen["beta"] == pytest.approx(2)


def example_answers(server):
    """Each example's JSON answer, beside the name of its schema."""
    server.client.headers["Authorization"] = "Bearer w"
    for operation, response in run_examples(server):
        content = operation["responses"][str(response.status_code)].get("content", {})
        if reference := content.get("application/json", {}).get("schema", {}).get("$ref"):
            yield reference.rpartition("/")[2].replace("_", ""), response.json()


def test_python(server, tmp_path, monkeypatch):
    """The generator pins versions of its own, so it runs in another environment."""
    assert "GENERATOR_PYTHON" in os.environ, "GENERATOR_PYTHON must name a Python that has openapi-python-client."
    python = Path(os.environ["GENERATOR_PYTHON"])
    monkeypatch.setenv("PATH", str(python.parent), prepend=os.pathsep)  # it runs its own ruff
    (tmp_path / "answers.json").write_text(json.dumps(list(example_answers(server))))
    options = ["--path", "openapi.json", "--meta", "none", "--output-path", "betaline_client"]
    run(tmp_path, python, "-m", "openapi_python_client", "generate", *options)
    seen = json.loads(run(tmp_path, python, shutil.copy(CALLERS / "caller.py", tmp_path), server.client.base_url))
    assert_right_answers(seen, 6)
    assert seen["refusal"] == "unknown_column"

    document = server.get("/openapi.json")
    routes = {operation["operationId"] for methods in document["paths"].values() for operation in methods.values()}
    assert routes == {name.split(".")[3] for name in seen["modules"] if name.count(".") == 3}
    objects = {name for name, schema in document["components"]["schemas"].items() if "properties" in schema}
    assert {name.replace("_", "") for name in objects} <= set(seen["classes"])
    assert seen["answers_read"] > 30


def test_typescript(server, tmp_path):
    assert "CLIENTS_NODE_MODULES" in os.environ, f"CLIENTS_NODE_MODULES must hold what {CALLERS}/package.json lists."
    (tmp_path / "node_modules").symlink_to(os.environ["CLIENTS_NODE_MODULES"])
    for name in ("package.json", "caller.ts"):
        shutil.copy(CALLERS / name, tmp_path)
    run(tmp_path, "node_modules/.bin/openapi-typescript", "openapi.json", "--output", "schema.d.ts")
    run(tmp_path, "node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", "caller.ts")
    seen = json.loads(run(tmp_path, program("node"), "caller.js", server.client.base_url))
    assert_right_answers(seen, 5)
    assert seen["refusal"] == "invalid_request"
