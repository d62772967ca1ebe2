"""Describe routes whose bodies are parsed by hand, from the same schemas that validate them."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from betaline.api.access import needed_scope
from betaline.api.forms import table_fields
from betaline.api.problems import PROBLEM_JSON
from betaline.api.replies import MEDIA_TYPES
from betaline.schemas.common import Problem
from betaline.schemas.inference import InferenceError
from betaline.schemas.jobs import JobReply

_REF = "#/components/schemas/{model}"
_BODY_KEY, _QUERY_KEY = "x-body", "x-query"
_BINARY = {"type": "string", "format": "binary"}
_RAW_TYPES = (
    MEDIA_TYPES["csv"],
    MEDIA_TYPES["arrow"],
    MEDIA_TYPES["parquet"],
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
)
_ERRORS = {
    400: "The body is not JSON at all.",
    401: "The server has API keys, and none of them was sent.",
    403: "The key's scope is too narrow or, without keys, the Host or Origin is foreign.",
    404: "No such model, version, alias, dataset or job.",
    409: "A conflict with what is stored.",
    413: "Past a size limit.",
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
    """A route decorator's arguments. Any route may answer 422 or 503, and one with a body 400 or 413.

    `formats` are on offer beside JSON; `only` is the one format of a route that has no JSON.
    """
    codes = sorted({*errors, 422, 503, *((400, 413) if body else ())})
    responses: dict[int, Any] = {code: {"description": _ERRORS[code]} for code in codes}
    extra: dict[str, Any] = {}
    if others := [name for name in formats if name != "json"]:
        responses[status] = {"content": {MEDIA_TYPES[name]: {"schema": {"type": "string"}} for name in others}}
        schema = {"type": "string", "enum": list(formats)}
        extra["parameters"] = [
            {"name": "format", "in": "query", "description": "In place of `Accept`.", "schema": schema}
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
    responses[status] = {"content": {MEDIA_TYPES[only]: {"schema": {"type": "string"}}}}
    return arguments | {"response_class": Response}


def build_openapi(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes, tags=app.openapi_tags
    )
    models: list[type[BaseModel]] = [Problem, InferenceError, *_SCHEMAS.values()]
    definitions = models_json_schema([(model, "validation") for model in models], ref_template=_REF)[1]["$defs"]
    schemas = definitions | document["components"]["schemas"]
    document["components"]["schemas"] = dict(sorted(schemas.items()))
    document["components"]["securitySchemes"] = {"ApiKey": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _describe_refusals(operation, method.upper(), path)
            if body := operation.pop(_BODY_KEY, None):
                operation["requestBody"] = _request_body(body["schemas"], body["examples"], schemas)
            if query := operation.pop(_QUERY_KEY, None):
                operation["parameters"] += [
                    {
                        "name": name,
                        "in": "query",
                        "description": field.get("description", ""),
                        "schema": _without_default(field),
                    }
                    for name, field in schemas[query]["properties"].items()
                ]
    return document


def _describe_refusals(operation: dict[str, Any], method: str, path: str) -> None:
    codes = {403, *(int(code) for code in operation["responses"] if int(code) >= 400)}
    if scope := needed_scope(method, path):
        codes |= {401, 404}
        operation["security"] = [{"ApiKey": []}, {}]
        operation["description"] += f"\n\nScope: `{scope}`."
    media_type, model = PROBLEM_JSON, "Problem"
    if path.startswith("/v2"):
        media_type, model, codes = MEDIA_TYPES["json"], "InferenceError", codes - {422}
    content = {media_type: {"schema": {"$ref": _REF.format(model=model)}}}
    descriptions = _ERRORS | ({400: _ERRORS[422]} if path.startswith("/v2") else {})
    successes = {code: response for code, response in operation["responses"].items() if int(code) < 400}
    refusals = {str(code): {"description": descriptions[code], "content": content} for code in sorted(codes)}
    operation["responses"] = dict(sorted(successes.items())) | refusals


def _without_default(field: dict[str, Any]) -> dict[str, Any]:
    """Swagger UI sends a parameter's default, even to a model that the parameter does not apply to."""
    return {key: value for key, value in field.items() if key != "default"}


def _request_body(names: list[str], examples: dict[str, Any], schemas: dict[str, Any]) -> dict[str, Any]:
    refs = [{"$ref": _REF.format(model=name)} for name in names]
    named = {name: {"summary": name, "value": value} for name, value in examples.items()}
    content = {MEDIA_TYPES["json"]: {"schema": refs[0] if len(refs) == 1 else {"anyOf": refs}, "examples": named}}
    if not table_fields(_SCHEMAS[names[0]]):
        return {"required": True, "content": content}
    content["multipart/form-data"] = {"schema": _form_schema(schemas[names[0]])}
    content |= {media_type: {"schema": _BINARY} for media_type in _RAW_TYPES}
    description = "JSON, a form with files, or a bare file whose other fields are in the query string."
    return {"required": True, "description": description, "content": content}


def _form_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Every field as text that starts empty: Swagger UI would otherwise send a made-up value for each."""

    def as_form_field(field: dict[str, Any]) -> dict[str, Any]:
        description = field.get("description", "")
        if field.get("x-table"):
            return _BINARY | {"description": description}
        if field.get("default") is not None:
            description = f"{description} Default: `{str(field['default']).lower()}`.".strip()
        options = [option for option in field.get("anyOf", [field]) if option.get("type") != "null"]
        choices = {"enum": options[0]["enum"]} if len(options) == 1 and "enum" in options[0] else {"example": ""}
        return {"type": "string", "description": description, **choices}

    properties = {name: as_form_field(field) for name, field in schema["properties"].items()}
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
