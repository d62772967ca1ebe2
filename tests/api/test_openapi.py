import json
import re

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from betaline.schemas.common import ReadingOptions
from tests.documented import body_types, operations_in_page_order, run_examples
from tests.support import ROOT


def test_the_committed_document_is_current(api):
    committed = json.loads((ROOT / "openapi/openapi.json").read_text(encoding="utf-8"))
    assert committed == api.get("/openapi.json"), "run `make openapi`"


def test_every_reference_resolves(api):
    document = api.get("/openapi.json")
    assert (
        set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
        <= document["components"]["schemas"].keys()
    )


def test_every_example_succeeds_from_the_top_down_and_matches_its_declared_type(start):
    api = start()
    replies = {
        context.name: getattr(context, "response_model", None) for context in iter_route_contexts(api.client.app.routes)
    }
    for operation, response in run_examples(api):
        assert str(response.status_code) in operation["responses"]
        if reply := replies[operation["operationId"]]:
            reply.model_validate_json(response.content, extra="forbid")
        if operation["path"].startswith("/v1"):
            assert "application/problem+json" in operation["responses"]["422"]["content"]


def test_every_route_with_a_body_declares_its_refusal_of_an_unknown_encoding(api):
    assert api.send("/v1/models", headers={"content-encoding": "br"}).status_code == 415
    for operation in operations_in_page_order(api.get("/openapi.json")):
        assert ("415" in operation["responses"]) == ("requestBody" in operation), operation["path"]


def test_every_section_has_text_and_every_route_a_written_title(api):
    document = api.get("/openapi.json")
    assert all(len(section["description"]) > 80 for section in document["tags"])
    for operation in operations_in_page_order(document):
        assert operation["summary"] != operation["operationId"].replace("_", " ").title(), "give it a `summary`"


def test_every_form_offers_each_field_and_starts_empty(api):
    document = api.get("/openapi.json")
    bodies = [body_types(each) for each in operations_in_page_order(document)]
    with_forms = [body for body in bodies if "multipart/form-data" in body]
    assert len(with_forms) >= 12
    for body in with_forms:
        form = body["multipart/form-data"]["schema"]
        request = document["components"]["schemas"][body["application/json"]["schema"]["$ref"].rpartition("/")[2]]
        assert form["properties"].keys() == request["properties"].keys()
        for name, control in form["properties"].items():
            assert control.get("format") == "binary" or not any(control["example"]), name
            if name in form["required"] and "enum" in control:
                assert control["enum"][0] == "", name


def test_a_form_starts_with_its_common_fields_and_ends_with_how_files_are_read(api):
    for operation in operations_in_page_order(api.get("/openapi.json")):
        if form := body_types(operation).get("multipart/form-data"):
            names = list(form["schema"]["properties"])
            common = {"prices", "returns", "market", "factors", "window", "target", "where"} & set(names)
            assert common <= set(names[:12]), operation["path"]
            assert set(names[-len(ReadingOptions.model_fields) :]) == set(ReadingOptions.model_fields)


def schemas_within(node):
    if isinstance(node, dict) and isinstance(node.get("type"), str):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from schemas_within(child)


def test_schemas_hold_nothing_that_trips_client_generators(api):
    for schema in schemas_within(api.get("/openapi.json")["components"]["schemas"]):
        assert not schema.keys() & {"title", "default", "const"}, schema
        assert schema["type"] != "array" or "items" in schema, schema
        assert schema["type"] != "object" or schema.keys() & {"properties", "additionalProperties"}, schema


@pytest.mark.parametrize(
    ("query", "status"),
    [("body_field=returns", 200), ("body=returns&body_field=returns", 200), ("body=prices&body_field=returns", 422)],
)
def test_body_field_is_another_name_for_body(api, query, status):
    def betas(naming):
        url = f"/v1/capm/betas?market=M&window=all&{naming}"
        table = "A,M\n0.02,0.01\n-0.04,-0.02\n0.06,0.03\n"
        return api.client.post(url, content=table, headers={"Content-Type": "text/csv"})

    response = betas(query)
    assert response.status_code == status
    assert (response.content == betas("body=returns").content) == (status == 200)


def test_swagger_ui_works_under_a_path_prefix(api):
    page = TestClient(api.client.app, "http://localhost", root_path="/stats").get("/stats/docs").text
    assert '"/stats/openapi.json"' in page
    assert 'src="/stats/static-offline-docs/' in page


def test_swagger_ui_needs_no_internet(api):
    page = api.client.get("/")
    assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert page.url.path == "/docs"
    assert len(assets) == 3
    assert all(asset.startswith("/") and api.client.get(asset).is_success for asset in assets)
