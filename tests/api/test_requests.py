"""The ways of sending a request, and the ways of getting one wrong."""

import json

import pytest

from tests.support import arrow_stream, columns, figures, mixed_data, new_name, path_of, problem_of, terms

JSON = {"content-type": "application/json"}
FIELDS = {
    "name": "ways",
    "family": "ridge",
    "target": "amount",
    "features": ["a", "g"],
    "penalty": 0.5,
    "standardize": False,
}
AS_TEXT = {key: value if isinstance(value, str) else json.dumps(value) for key, value in FIELDS.items()}


def test_every_way_of_sending_gives_the_same_model(api, data):
    expected = api.ok("/v1/models", data=data, **FIELDS)
    csv, post = data.to_csv(index=False).encode(), api.client.post
    curl_default = {"content-type": "application/x-www-form-urlencoded"}
    responses = [
        post("/v1/models", content=json.dumps(FIELDS | {"data": data.to_dict("records")}), headers=curl_default),
        post("/v1/models", data=AS_TEXT | {"features": "a, g", "weights": ""}, files={"data": ("x.bin", csv)}),
        post("/v1/models", data=AS_TEXT, files={"data": (None, json.dumps(columns(data)))}),
        post("/v1/models", params=AS_TEXT, content=csv, headers={"content-type": "text/csv"}),
        post("/v1/models", params=AS_TEXT, content=csv, headers=curl_default),
        post(
            "/v1/models",
            params=AS_TEXT,
            content=arrow_stream(data),
            headers={"content-type": "application/vnd.apache.arrow.stream"},
        ),
        post(
            "/v1/models",
            params=AS_TEXT,
            content=data.to_parquet(),
            headers={"content-type": "application/vnd.apache.parquet"},
        ),
    ]
    for response in responses:
        assert response.status_code == 201, response.text
        for key in ("coefficients", "data_sha256", "options"):
            assert response.json()[key] == expected[key]


def test_a_large_json_body_is_read_like_a_small_one(api):
    data = mixed_data(50_000)
    table = columns(data) | {"unused": [{"a": 1}] * 50_000}
    assert len(json.dumps(table)) > 7e6
    model = api.fit("logistic", "event ~ a + g", table)
    assert figures(model).tolist() == figures(api.fit("logistic", "event ~ a + g", data.to_parquet())).tolist()
    table["a"][30_000] = True
    assert api.fit_refused("logistic", "event ~ a + g", table)["errors"][0]["row"] == 30_001
    table["a"].pop()
    assert api.fit_refused("logistic", "event ~ a + g", table)["code"] == "ragged_table"


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"", 400, "malformed_json"),
        (b"{", 400, "malformed_json"),
        (b"\xff\xfe", 400, "malformed_json"),
        (b"[" * 100_000, 413, "json_too_deep"),
        (b'{"data": [{"a": "\\ud800"}]}', 400, "malformed_json"),
        (b"3", 422, "invalid_request"),
        (b"{}", 422, "invalid_request"),
        (b'{"data": []}', 422, "no_rows"),
        (b'{"data": [[1]]}', 422, "not_a_table"),
        (b'{"data": 5}', 422, "not_a_table"),
        (b'{"data": "nowhere"}', 404, "dataset_not_found"),
        (b'{"data": {"a": [1], "b": []}}', 422, "ragged_table"),
        (b'{"data": [{"a": 1e999}]}', 422, "not_finite"),
        (b'{"data": [{"a": NaN}]}', 422, "not_finite"),
        (b'{"data": [{"a": 1' + b"0" * 400 + b"}]}", 422, "not_finite"),
        (b'{"data": [{"a": true}]}', 422, "not_a_number"),
        (b'{"data": [{"a": "1_0"}]}', 422, "not_a_number"),
        (b'{"data": [{"a": [1]}]}', 422, "unsupported_type"),
        (b'{"data": [{"a": 1}], "confidence": 1e999}', 422, "invalid_request"),
        (b'{"data": [{"a": 1}], "confidence": "0.9"}', 422, "invalid_request"),
        (b'{"data": [{"a": 1}], "intervall": "prediction"}', 422, "unknown_field"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_bodies(api, body, status, code):
    model = api.fit("ols", "y ~ a", {"a": [1, 2, 3], "y": [1, 2, 4]})
    problem = problem_of(api.client.post(f"{path_of(model)}/predict", content=body, headers=JSON), status)
    assert problem["code"] == code
    assert len(json.dumps(problem)) < 1500


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "../x"}, "name"),
        ({"name": "import"}, "name"),
        ({"name": "a\n"}, "name"),
        ({"family": "probit"}, "family"),
        ({"penalty": 1}, "penalty"),
        ({"family": "ridge", "penalty": True}, "penalty"),
        ({"family": "ridge", "folds": 5, "data": {"a": [1, 2], "amount": [1, 2]}}, "folds"),
        ({"exposure": "years"}, "exposure"),
        ({"weights": "nothing"}, "weights"),
        ({"target": "amount"}, "formula"),
    ],
)
def test_a_refused_fit_names_its_field_and_stores_nothing(api, data, fields, field):
    name = new_name()
    problem = api.refused(
        "/v1/models", **{"name": name, "family": "ols", "formula": "amount ~ a", "data": data, **fields}
    )
    assert problem["errors"][0]["field"] == field
    problem_of(api.client.get(f"/v1/models/{name}"), 404)


@pytest.mark.parametrize(("role", "value"), [("weights", -1), ("exposure", 0)])
def test_a_bad_weight_or_exposure_is_named(api, data, role, value):
    data.loc[4, ["w", "count"]] = value, 1  # with no claim either, a row with no exposure is only left out
    error = api.fit_refused("poisson", "count ~ a", data, **{role: "w"})["errors"][0]
    assert (error["row"], error["column"]) == (5, "w")


def test_errors_are_bounded(api, data):
    problem = api.fit_refused("ols", "amount ~ a", data.assign(a=None), missing="error")
    assert len(problem["errors"]) == 20
    assert "299 more" in problem["detail"]


def test_a_misspelt_field_or_parameter_gets_the_nearest_name(api, data):
    assert "Did you mean 'penalty'?" in api.fit_refused("ridge", "amount ~ a", data, penalti=1)["detail"]
    assert "Did you mean 'limit'?" in problem_of(api.client.get("/v1/models?limt=1"))["detail"]


def test_routing_errors_are_problems_too(api):
    assert problem_of(api.client.get("/nowhere"), 404)["code"] == "route_not_found"
    assert problem_of(api.client.patch("/v1/models"), 405)["code"] == "method_not_allowed"
    problem_of(api.client.post("/v1/models", content=b"x", headers={"content-type": "multipart/form-data"}), 400)


def test_the_text_summary_spells_out_control_characters(api):
    model = api.fit("ols", "y ~ g", {"g": ["a", "a", "b\x1b[2J", "b\x1b[2J"], "y": [1, 2, 4, 6]})
    text = api.client.get(path_of(model), headers={"accept": "text/plain"}).text
    assert terms(model)[1] == "g[b\x1b[2J]"
    assert "g[b\\x1b[2J]" in text
    assert "r_squared=0.830508" in text
