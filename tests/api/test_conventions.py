"""HEAD, Allow, Vary and Content-Disposition."""

import re

import pytest

from tests.support import LINE, problem_of


@pytest.fixture(scope="module")
def client(api):
    api.fit_line("line.fit")
    api.upload(LINE, name="line")
    return api.client


@pytest.mark.parametrize(
    "path",
    ["/", "/docs", "/healthz", "/v2", "/v1/models/line.fit", "/v1/models/absent", "/v1/datasets/line/rows?format=csv"],
)
def test_head_answers_as_get_does(client, path):
    get, head = (client.request(verb, path, headers={"X-Request-ID": "same"}) for verb in ("GET", "HEAD"))
    assert (head.status_code, head.headers, head.content) == (get.status_code, get.headers, b"")


def test_head_needs_the_key_that_get_does_and_is_measured_under_its_route(start):
    client = start(api_keys="scorer:predict,reader:read").client
    scorer = {"Authorization": "Bearer scorer"}
    assert client.head("/v1/models").status_code == 401
    assert client.head("/v1/models", headers=scorer).status_code == 403
    assert client.head("/v2/models/absent", headers=scorer).status_code == 404
    assert client.head("/v1/models", auth=("anyone", "reader")).status_code == 200
    assert 'method="HEAD",route="/v1/models",status="200"' in client.get("/metrics").text


def test_a_401_says_where_a_browsers_user_puts_the_key(start):
    detail = problem_of(start(api_keys="reader:read").client.get("/v1/models"), 401)["detail"]
    assert all(place in detail for place in ("Bearer", "Authorize", "password"))


def test_a_405_lists_every_method(client):
    for template, operations in client.get("/openapi.json").json()["paths"].items():
        response = client.patch(re.sub(r"\{\w+\}", "1", template))
        methods = {method.upper() for method in operations} | ({"HEAD"} if "get" in operations else set())
        if template == "/v1/models/import":  # also the path of a model named `import`
            methods |= {"GET", "HEAD", "DELETE"}
        assert (response.status_code, set(response.headers["allow"].split(", "))) == (405, methods), template
    assert client.post("/static-offline-docs/swagger-ui.css").headers["allow"] == "GET, HEAD"
    assert client.head("/v1/capm/betas").headers["allow"] == "POST"


def test_negotiated_answers_vary_by_accept(client):
    assert client.get("/v1/models/line.fit").headers["vary"] == "Accept"
    for accept in ("*/*", "*/*", "text/csv"):  # the second is answered before routing
        response = client.post("/v1/models/line.fit/predict", json={"data": {"x": [2]}}, headers={"Accept": accept})
        assert response.headers["vary"] == "Accept"
    assert "vary" not in client.get("/v1/models").headers


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/models/line.fit@1/residuals?format=parquet", 'attachment; filename="line-fit-1-residuals.parquet"'),
        ("/v1/models/line.fit?format=arrow", 'attachment; filename="line-fit.arrow"'),
        ("/v1/datasets/line/rows?format=csv", 'attachment; filename="line-rows.csv"'),
        ("/v1/models/line.fit?format=text", 'inline; filename="line-fit.txt"'),
        ("/v1/models/line.fit/plots/qq.svg", 'inline; filename="line-fit-plots-qq.svg"'),
        ("/v1/models/line.fit/export", 'inline; filename="line-fit-export.json"'),
        ("/v1/models/line.fit/export?format=sql", 'inline; filename="line-fit-export.sql"'),
        ("/v1/models/line.fit", None),
        ("/v1/models/a%22%0d%0ab?format=csv", None),
        ("/docs", None),
    ],
)
def test_a_result_that_is_a_file_has_a_name(client, path, expected):
    assert client.get(path).headers.get("content-disposition") == expected
