import json
import re

from fastapi.routing import iter_route_contexts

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


def operations_in_page_order(document):
    found = [(path, method, each) for path, methods in document["paths"].items() for method, each in methods.items()]
    order = [tag["name"] for tag in document["tags"]]
    return sorted(found, key=lambda item: order.index(item[2]["tags"][0]))


def test_every_example_succeeds_from_the_top_down_and_matches_its_declared_type(start):
    api, job = start(), None
    replies = {
        context.name: getattr(context, "response_model", None) for context in iter_route_contexts(api.client.app.routes)
    }
    for path, method, operation in operations_in_page_order(api.get("/openapi.json")):
        values = {
            each["name"]: job if each["name"] == "id" else next(iter(each["examples"]))
            for each in operation.get("parameters", ())
            if each["in"] == "path"
        }
        examples = (
            operation["requestBody"]["content"]["application/json"]["examples"] if "requestBody" in operation else {}
        )
        for body in [example["value"] for example in examples.values()] or [None]:
            response = api.client.request(method, path.format(**values), json=body)
            assert response.is_success, (path, response.text)
            assert str(response.status_code) in operation["responses"]
            if response.status_code == 202:
                job = api.finished(response)["id"]
            if reply := replies[operation["operationId"]]:
                reply.model_validate_json(response.content, extra="forbid")
        if path.startswith("/v1"):
            assert "application/problem+json" in operation["responses"]["422"]["content"]


def test_swagger_ui_needs_no_internet(api):
    page = api.client.get("/")
    assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert page.url.path == "/docs"
    assert len(assets) == 3
    assert all(asset.startswith("/") and api.client.get(asset).is_success for asset in assets)
