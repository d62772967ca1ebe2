"""Errors as RFC 9457 problem documents."""

from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Scope

from betaline import errors
from betaline.api.browsers import is_browsing
from betaline.api.responses.replies import addresses_of, site_reply
from betaline.errors import BetalineError, ErrorLocation, InvalidInputError, validation_message
from betaline.operations.datasets.catalog import unless_deleted
from betaline.reports.site import problem_page
from betaline.schemas.common import NAME_RULE
from betaline.store.audit import request_id

PROBLEM_JSON = "application/problem+json"

_STATUS: dict[type[BetalineError], int] = {
    errors.MalformedBodyError: 400,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.DatasetFileError: 409,
    errors.TooLargeError: 413,
    errors.UnsupportedMediaError: 415,
    errors.InvalidInputError: 422,
    errors.UnavailableError: 503,
}
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}  # their names differ between Python versions


def problem(status: int, code: str, detail: str, faults: Iterable[ErrorLocation] = ()) -> dict[str, Any]:
    places = [
        {
            "field": fault.field,
            "column": fault.column and fault.column[:200],
            "row": fault.row,
            "message": fault.message,
        }
        for fault in faults
    ]
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    return {"title": title, "status": status, "detail": detail, "code": code, "errors": places}


def problem_document(error: Exception) -> dict[str, Any]:
    if isinstance(error, BetalineError):
        return problem(_STATUS[type(error)], error.code, error.detail, error.faults)
    if isinstance(error, MemoryError):
        return problem(413, "out_of_memory", "The request needs more memory than the server has.")
    if isinstance(error, ClientDisconnect):
        return problem(400, "malformed_body", "The connection closed before the body was whole.")
    return problem(500, "internal_error", "The server failed. Its log has the cause, under this X-Request-ID.")


def problem_reply(scope: Scope, document: dict[str, Any], headers: Mapping[str, str] | None = None) -> Response:
    """A browser gets a page, and the Open Inference Protocol has its own form of error."""
    status = document["status"]
    scope["problem_code"] = document["code"]
    headers = {**(headers or {}), **({"Retry-After": "1"} if status == 503 else {})}
    headers["Vary"] = "Accept"
    is_protocol = f"{scope['own_path']}/".startswith("/v2/")
    if is_protocol and status == 422:
        status = 400
    if is_browsing(scope["header_map"]):
        page = problem_page(addresses_of(scope), document | {"status": status}, scope["own_path"], request_id.get())
        return site_reply(page, status, headers)
    if is_protocol:
        return Response(orjson.dumps({"error": document["detail"]}), status, headers, "application/json")
    return Response(orjson.dumps(document), status, headers, PROBLEM_JSON)


def invalid_fields(found: Sequence[Mapping[str, Any]]) -> InvalidInputError:
    """pydantic's errors, one for each field, without the input that it would echo."""
    messages: dict[str, list[str]] = {}
    for error in found[:200]:
        path = [str(part)[:60] for part in error["loc"]] or ["body"]
        message = validation_message(error)
        if error["type"] == "string_pattern_mismatch" and path[0] in ("name", "alias"):
            message = (
                f"A name {NAME_RULE}" if path[0] == "name" else "An alias starts with a letter, and may hold . _ -"
            )
        # Deeper parts of the path are places in the value, or the names of a union's members.
        inner = [part for part in path[1:] if part.isdigit() or (part.isidentifier() and part not in _TYPE_NAMES)]
        messages.setdefault(path[0], []).append(f"{message} (at {'.'.join(inner)})" if inner else message)
    faults = [ErrorLocation("; or ".join(list(dict.fromkeys(texts))[:3]), field) for field, texts in messages.items()]
    return InvalidInputError("invalid_request", f"`{faults[0].field}`: {faults[0].message}.", faults)


_TYPE_NAMES = {"int", "float", "str", "bool", "date"}


def install_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(BetalineError)
    @app.exception_handler(ClientDisconnect)
    @app.exception_handler(MemoryError)
    async def foreseen(request: Request, error: Exception) -> Response:
        return problem_reply(request.scope, problem_document(error))

    @app.exception_handler(errors.DatasetFileError)
    async def unreadable(request: Request, error: Exception) -> Response:
        runtime = request.app.state.runtime
        return await foreseen(request, await runtime.short(lambda: unless_deleted(runtime.services.store, error)))

    @app.exception_handler(RequestValidationError)
    async def parameters(request: Request, error: RequestValidationError) -> Response:
        return await foreseen(request, invalid_fields([each | {"loc": each["loc"][1:]} for each in error.errors()]))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        code = {400: "malformed_body", 404: "route_not_found", 405: "method_not_allowed"}.get(error.status_code)
        detail = "There is no such route. See /docs." if error.status_code == 404 else error.detail
        headers = {"Allow": _allowed_methods(request)} if error.status_code == 405 else error.headers
        return problem_reply(request.scope, problem(error.status_code, code or "http_error", detail), headers)


def _allowed_methods(request: Request) -> str:
    """Each method has a route of its own, and the router names only the first whose path matches."""

    def is_routed(method: str) -> bool:
        scope = {**request.scope, "method": method}
        return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)

    if "app_root_path" in request.scope:  # within the mounted folder of Swagger UI's files
        return "GET, HEAD"
    methods = filter(is_routed, ("GET", "POST", "PUT", "PATCH", "DELETE"))
    return ", ".join("GET, HEAD" if method == "GET" else method for method in methods)
