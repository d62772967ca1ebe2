"""Logs, metrics, and life behind a proxy."""

import json
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import servers
from tests.support import LINE, Api, eventually, problem_of, running_server

SITE = "server { listen 8080; location /risk/ { proxy_pass http://127.0.0.1:%d%s; } }"


def request_counts(api):
    (family,) = [
        each
        for each in text_string_to_metric_families(api.client.get("/metrics").text)
        if "duration" in each.name and each.type == "histogram"
    ]
    return {
        (each.labels["method"], each.labels["route"], each.labels["status"]): each.value
        for each in family.samples
        if each.name.endswith("_count")
    }


def test_metrics_add_up_across_workers_under_bounded_labels(server):
    for number in range(40):
        server.client.delete(f"/v1/jobs/secret{number}")
        server.client.request("PATCH", f"/secret{number}")
    wanted = {("DELETE", "/v1/jobs/{id}", "404"): 40, ("other", "other", "404"): 40}
    eventually(lambda: wanted.items() <= request_counts(server).items(), 10)
    assert all(wanted.items() <= request_counts(server).items() for _ in range(10))
    assert "secret" not in server.client.get("/metrics").text


def test_logs_are_json_with_request_ids_and_no_secrets(tmp_path):
    with running_server(tmp_path, BETALINE_API_KEYS="secret-key:write") as server:
        server.client.get("/v1/models?key=secret-key", headers={"Authorization": "Bearer secret-guess"})
        server.client.headers["Authorization"] = "Bearer secret-key"
        server.client.get('/v1/models/a%0A{"event":"forged"}', headers={"X-Request-ID": 'a"b'})
        fields = {"name": "m", "family": "ols", "target": "y", "data": LINE | {"y": [1, 2, 3, "secret-cell"]}}
        server.finished(server.start_job("/v1/models", **fields))
        refusal = server.send("/v1/models", headers={"X-Request-ID": "mine-1"}, **fields)
        assert ("secret-cell" in refusal.text, refusal.headers["x-request-id"]) == (True, "mine-1")
        text = eventually(lambda: "mine-1" in (text := server.log.read_text()) and text)
    lines = [json.loads(line) for line in text.splitlines()]
    assert "secret" not in text
    assert {line["event"] for line in lines} == {"server", "request", "job"}
    assert all(line["request_id"] for line in lines if line["event"] != "server")
    assert {"route": "/v1/models", "status": 422, "actor": "key-1"}.items() <= lines[-1].items()


def test_a_failure_is_a_problem_and_its_log_line_holds_no_data(start, monkeypatch, capsys):
    def fail(*_):
        raise ValueError("a caller's " + "cell")

    monkeypatch.setattr("betaline.operations.models.registry.list_models", fail)
    response = start().client.get("/v1/models")
    assert problem_of(response, 500)["code"] == "internal_error"
    (line,) = [line for line in capsys.readouterr().out.splitlines() if '"failure"' in line]
    assert ("ValueError" in line, response.headers["x-request-id"] in line, "cell" in line) == (True, True, False)


@pytest.mark.servers
@pytest.mark.parametrize("stripping", ["/", ""])
def test_behind_a_proxys_prefix(tmp_path, stripping):
    with (
        running_server(tmp_path / "store", "--root-path", "/risk", BETALINE_API_KEYS="k:write") as server,
        servers.Nginx(tmp_path, SITE % (server.client.base_url.port, stripping)) as proxy,
        httpx.Client(base_url=f"http://127.0.0.1:{proxy.port}", follow_redirects=True) as client,
    ):
        api, page = Api(client), client.get("/risk/")
        assets = re.findall(r"""(?:src="|href="|url: ")([^"']+)""", page.text)
        assert len(assets) == 4
        assert all(asset.startswith("/risk/") and client.get(asset).is_success for asset in assets)
        assert api.get("/risk/openapi.json")["servers"] == [{"url": "/risk"}]
        problem_of(client.get("/risk/v1/models"), 401)
        client.headers["Authorization"] = "Bearer k"
        fields = {"name": "m", "family": "ols", "target": "y", "data": LINE}
        assert api.get(api.send("/risk/v1/models", **fields).headers["location"])["version"] == 1
        assert api.finished(api.start_job("/risk/v1/models", **fields))["model"] == "m@2"
        assert api.ok("/risk/v1/models/m/predict", data=LINE)["model"] == "m@2"
        assert api.get("/risk/v1/models/")["items"]
