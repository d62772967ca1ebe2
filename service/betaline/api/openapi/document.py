"""Describe routes whose bodies are parsed by hand, from the same schemas that validate them."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from betaline.api.middleware.access import needed_scope
from betaline.api.openapi.form_schemas import FILE, bare_file_parameters, first_fields, form_schema, query_schema
from betaline.api.openapi.json_schemas import JsonSchema, portable
from betaline.api.openapi.swagger import INTRODUCTION, LAST_SECTION, SECTIONS
from betaline.api.requests.forms import table_fields
from betaline.api.responses.problems import PROBLEM_JSON
from betaline.api.responses.replies import MEDIA_TYPES
from betaline.schemas.common import Problem, TableRequest
from betaline.schemas.inference import InferenceError
from betaline.schemas.jobs import JobReply

_REF = "#/components/schemas/{model}"
_BODY_KEY = "x-body"
_QUERY_KEY = "x-query"
_BINARY_FORMATS = ("arrow", "parquet", "xlsx", "png")
_RAW_TYPES = (
    MEDIA_TYPES["csv"],
    MEDIA_TYPES["arrow"],
    MEDIA_TYPES["parquet"],
    MEDIA_TYPES["xlsx"],
    "application/octet-stream",
)
_THREE_WAYS = (
    "JSON; a form with files (`multipart/form-data`); or a bare file, with the other fields in the query string. "
    "The query takes any field of the form, although only a few are listed there."
)
_API_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "One of the server's `BETALINE_API_KEYS`, without its scope. A server that has none needs none.",
}
_ERRORS = {
    400: "The body is not JSON at all.",
    401: "The server has API keys, and none of them was sent. In Swagger UI, enter yours under **Authorize**.",
    403: "The key's scope is too narrow or, without keys, the Host or Origin is foreign.",
    404: "No such model, version, alias, dataset or job.",
    409: "A conflict with what is stored.",
    413: "Past a size limit.",
    414: "The path and query are too long.",
    415: "The body's Content-Encoding or charset cannot be read.",
    422: "Invalid input.",
    503: "Overload, or the store or cluster is unavailable. See `Retry-After`.",
}
_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` runs it as a job.",
    "schema": {"type": "string"},
}
_SCHEMAS: dict[str, type[BaseModel]] = {}


def declared(
    reply: type[BaseModel] | None,
    *errors: int,
    status: int = 200,
    formats: Sequence[str] = (),
    only: str | None = None,
    query: type[BaseModel] | None = None,
    body: Sequence[type[BaseModel]] = (),
    examples: dict[str, Any] | None = None,
    as_job: bool = False,
) -> dict[str, Any]:
    """A route decorator's arguments. Any route may answer 422 or 503, and one with a body 400, 413 or 415.

    `formats` are on offer beside JSON; `only` is the one format of a route that has no JSON.
    The fields that the first of the `examples` uses come first in the route's form, in their order.
    """
    codes = sorted({*errors, 422, 503, *((400, 413, 415) if body else ())})
    responses: dict[int, Any] = {code: {"description": _ERRORS[code]} for code in codes}
    extra: dict[str, Any] = {}
    if others := [name for name in formats if name != "json"]:
        responses[status] = {"content": _content(*others)}
        schema = {"type": "string", "enum": list(formats)}
        extra["parameters"] = [
            {
                "name": "format",
                "in": "query",
                "description": "The answer's format, in place of `Accept`.",
                "schema": schema,
            }
        ]
    if as_job:
        responses[202] = {"model": JobReply, "description": "With `Prefer: respond-async`: the job, at `Location`."}
        extra["parameters"].append(_PREFER)
    if query is not None:
        extra[_QUERY_KEY] = query.__name__
        _SCHEMAS[query.__name__] = query
    if body:
        _SCHEMAS.update({schema.__name__: schema for schema in body})
        extra[_BODY_KEY] = {"schemas": [schema.__name__ for schema in body], "examples": examples or {}}
    arguments = {"response_model": reply, "status_code": status, "responses": responses, "openapi_extra": extra}
    if only is None:
        return arguments
    responses[status] = {"content": _content(only)}
    return arguments | {"response_class": Response}


def build_openapi(app: FastAPI) -> dict[str, Any]:
    sections = [{"name": name, "description": text} for name, text in SECTIONS.items()]
    document = get_openapi(
        title=app.title, version=app.version, description=INTRODUCTION, routes=app.routes, tags=sections
    )
    models: list[type[BaseModel]] = [Problem, InferenceError, *_SCHEMAS.values()]
    definitions = models_json_schema([(model, "validation") for model in models], ref_template=_REF)[1]["$defs"]
    definitions |= document["components"]["schemas"]
    schemas = {name: portable(definitions[name]) for name in sorted(definitions)}
    document["components"]["schemas"] = schemas
    document["components"]["securitySchemes"] = {"ApiKey": _API_KEY}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if method == "delete":
                operation["tags"] = [LAST_SECTION]
            _describe_refusals(operation, method.upper(), path)
            _describe_parameters(operation, schemas)
            if body := operation.pop(_BODY_KEY, None):
                _describe_body(operation, body["schemas"], body["examples"], schemas)
    return document


def _describe_refusals(operation: dict[str, Any], method: str, path: str) -> None:
    codes = {403, *(int(code) for code in operation["responses"] if int(code) >= 400)}
    if scope := needed_scope(method, path):
        codes |= {401, 404}
        operation["security"] = [{"ApiKey": []}, {}]
        operation["description"] += f"\n\nScope: `{scope}`."
    media_type = PROBLEM_JSON
    model = "Problem"
    if path.startswith("/v2"):
        media_type = MEDIA_TYPES["json"]
        model = "InferenceError"
        codes = codes - {422}
    content = {media_type: {"schema": {"$ref": _REF.format(model=model)}}}
    descriptions = _ERRORS | ({400: _ERRORS[422]} if path.startswith("/v2") else {})
    successes = {code: response for code, response in operation["responses"].items() if int(code) < 400}
    refusals = {str(code): {"description": descriptions[code], "content": content} for code in sorted(codes)}
    operation["responses"] = dict(sorted(successes.items())) | refusals


def _describe_parameters(operation: dict[str, Any], schemas: dict[str, JsonSchema]) -> None:
    for parameter in operation.get("parameters", ()):
        parameter["schema"] = portable(parameter["schema"])
        if description := parameter["schema"].pop("description", None):
            parameter["description"] = description
    if query := operation.pop(_QUERY_KEY, None):
        operation["parameters"] += [
            {"name": name, "in": "query", "description": field.get("description", ""), "schema": query_schema(field)}
            | ({"example": field["examples"][0]} if "examples" in field else {})
            for name, field in schemas[query]["properties"].items()
        ]


def _describe_body(
    operation: dict[str, Any], names: list[str], examples: dict[str, Any], schemas: dict[str, JsonSchema]
) -> None:
    refs = [{"$ref": _REF.format(model=name)} for name in names]
    named = {name: {"summary": name, "value": value} for name, value in examples.items()}
    content = {MEDIA_TYPES["json"]: {"schema": refs[0] if len(refs) == 1 else {"anyOf": refs}, "examples": named}}
    operation["requestBody"] = {"required": True, "content": content}
    model = _SCHEMAS[names[0]]
    if not (issubclass(model, TableRequest) and table_fields(model)):
        return
    request = schemas[names[0]]
    first = first_fields(request, examples.values())
    content["multipart/form-data"] = {"schema": form_schema(request, list(examples.values()))}
    content |= {media_type: {"schema": FILE} for media_type in _RAW_TYPES}
    operation["requestBody"]["description"] = _THREE_WAYS
    operation.setdefault("parameters", []).extend(bare_file_parameters(request, first, model.body_fields))


def _content(*formats: str) -> dict[str, JsonSchema]:
    return {MEDIA_TYPES[name]: {"schema": FILE if name in _BINARY_FORMATS else {"type": "string"}} for name in formats}
