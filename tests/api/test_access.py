import re
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from fastapi.routing import iter_route_contexts

from betaline.cli import main
from tests.support import LINE, betaline, problem_of

KEYS = "w-secret:write,r-secret:read,p-secret:predict"
PREDICTING = {"predict_rows", "infer_with_model", "infer_with_version", "model_ready", "version_ready"} | {
    "metadata_of_model",
    "metadata_of_version",
}
WRITING = {
    "fit_model",
    "refit_model",
    "import_a_model",
    "set_alias",
    "delete_alias",
    "delete_model",
    "score_a_dataset",
    "add_dataset_rows",
    "set_recording",
    "send_outcomes",
    "erase_served",
    "combine",
} | {f"{verb}_dataset{part}" for verb in ("put", "delete") for part in ("", "_part")}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture
def guarded(start):
    return start(api_keys=KEYS)


def test_every_route_is_guarded_by_its_scope(guarded):
    routes = [each for each in iter_route_contexts(guarded.client.app.routes) if re.match("/v1|/v2/models", each.path)]
    assert {route.name for route in routes} > PREDICTING | WRITING
    for route in routes:
        path, allowed = (
            re.sub(r"\{.*?\}", "1", route.path),
            1 if route.name in WRITING else 2 + (route.name in PREDICTING),
        )
        for method in route.methods:
            for headers in ({}, bearer(""), bearer("w-secre"), bearer("w-secret:write")):
                assert guarded.client.request(method, path, headers=headers).status_code == 401, route.name
            answers = [guarded.client.request(method, path, headers=bearer(f"{key}-secret")) for key in "wrp"]
            assert [each.status_code not in (401, 403) for each in answers] == [at < allowed for at in range(3)], path


def test_swagger_ui_knows_which_routes_need_a_key(guarded):
    for path, methods in guarded.get("/openapi.json")["paths"].items():
        for operation in methods.values():
            assert bool(operation.get("security")) == bool(re.match("/v1|/v2/models", path)), path


@pytest.mark.parametrize("path", ["/docs", "/healthz", "/readyz", "/metrics", "/v2", "/v2/health/ready"])
def test_probes_and_docs_need_no_key(guarded, path):
    assert guarded.client.get(path).status_code == 200


def test_a_predict_key_cannot_read_a_dataset_through_a_model(guarded):
    guarded.fit_line("m", headers=bearer("w-secret"))
    guarded.upload(LINE, name="rows", headers=bearer("w-secret"))
    for _ in range(2):  # the second time the model is cached
        guarded.ok("/v1/models/m/predict", data=LINE, headers=bearer("p-secret"))
        guarded.refused("/v1/models/m/predict", 401, data=LINE)
    guarded.refused("/v1/models/m/predict", 403, data="rows", id="y", headers=bearer("p-secret"))
    assert guarded.ok("/v1/models/m/predict", data="rows", id="y", headers=bearer("r-secret"))["id"] == LINE["y"]


@pytest.mark.parametrize(
    ("terms", "is_open"),
    [
        *((terms, False) for terms in ("g", "x:g", "lump(g, 2)", "C(code)", "words(g, 3)", 'I(g == "hidden")')),
        *((terms, True) for terms in ("poly(x, 2) + flag", "woe(g) + bins(x, 2)")),
    ],
)
def test_a_predict_key_learns_no_levels_from_contributions(guarded, terms, is_open):
    rows = {"x": list(range(24)), "g": ["sent", "hidden"] * 12, "code": [1, 2, 987] * 8, "flag": [True, False] * 12}
    fit = {"name": "m", "family": "logistic", "formula": f"y ~ {terms}", "data": rows | {"y": [0, 1, 1, 0, 1, 1] * 4}}
    guarded.ok("/v1/models", headers=bearer("w-secret"), **fit)
    request = {"data": {name: cells[:1] for name, cells in rows.items()}, "include": ["contributions"]}
    answer = guarded.send("/v1/models/m/predict", headers=bearer("p-secret"), **request)
    assert answer.status_code == (200 if is_open else 403)
    assert "hidden" not in answer.text
    assert guarded.ok("/v1/models/m/predict", headers=bearer("r-secret"), **request)["contributions"]


def test_a_read_key_cannot_cancel_a_fit(guarded):
    accepted = guarded.start_job("/v1/models", bearer("w-secret"), name="m", family="ols", target="y", data=LINE)
    problem_of(guarded.client.delete(accepted.headers["location"], headers=bearer("r-secret")), 403)


def test_a_browsers_password_serves_for_reading_alone(guarded):
    challenge = guarded.client.get("/v1/models/m/report", headers={"Accept": "text/html"})
    assert challenge.headers["www-authenticate"].startswith("Basic")
    assert guarded.client.get("/v1/models").headers["www-authenticate"].startswith("Bearer")
    assert guarded.client.get("/v1/models", auth=("anyone", "w-secret")).status_code == 200
    assert guarded.client.post("/v1/models", auth=("anyone", "w-secret")).status_code == 401


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "site.example"}, "foreign_host"),
        ({"Host": "localhost.site.example"}, "foreign_host"),
        ({"Host": "site.example@localhost"}, "foreign_host"),
        ({"Origin": "http://site.example"}, "foreign_origin"),
        ({"Origin": "http://localhost:3000"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
    ],
)
def test_without_keys_a_web_page_cannot_drive_the_server(api, headers, code):
    assert (
        api.refused("/v1/models", 403, name="m", family="ols", target="y", data=LINE, headers=headers)["code"] == code
    )


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "[::1]:8000", "LOCALHOST", "risk.example"])
def test_own_hosts_are_served(start, host):
    response = start(allowed_hosts="risk.example").client.get(
        "/v1/models", headers={"Host": host, "Origin": f"http://{host}"}
    )
    assert response.status_code == 200


def test_serving_beyond_loopback_needs_keys(tmp_path):
    arguments = ["serve", "--host", "192.0.2.1", "--store", str(tmp_path / "store")]
    # With no server to run, nothing is bound even if the guard fails.
    with patch("uvicorn.Server"), patch("gc.disable"), patch.dict("os.environ"):
        run = CliRunner().invoke(main, arguments)
    assert (run.exit_code, "--allow-no-auth" in run.stderr, (tmp_path / "store").exists()) == (1, True, False)


def test_a_malformed_key_list_is_refused_without_being_shown(tmp_path):
    run = betaline("serve", "--store", tmp_path, BETALINE_API_KEYS="one:write,top-secret:admin")
    assert (run.returncode, "entry 2" in run.stderr, "secret" in run.stderr + run.stdout) == (1, True, False)


def test_a_string_never_names_a_file(api, tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n1,2\n2,4\n3,7\n")
    for text in (str(path), path.as_uri()):
        assert (
            api.refused("/v1/models", 404, name="m", family="ols", target="y", data=text)["code"] == "dataset_not_found"
        )
