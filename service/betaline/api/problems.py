"""Errors as RFC 9457 problem documents."""

from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from betaline import errors
from betaline.errors import BetalineError, Fault, InvalidInputError
from betaline.schemas.common import NAME_RULE

PROBLEM_JSON = "application/problem+json"

_STATUS: dict[type[BetalineError], int] = {
    errors.MalformedBodyError: 400,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.UnavailableError: 503,
}
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}  # their names differ between Python versions


def problem(
    status: int, code: str, detail: str, faults: Iterable[Fault] = (), headers: Mapping[str, str] | None = None
) -> Response:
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
    document = {"title": title, "status": status, "detail": detail, "code": code, "errors": places}
    return Response(orjson.dumps(document), status, headers, PROBLEM_JSON)


def problem_for(error: BetalineError) -> Response:
    status = _STATUS[type(error)]
    return problem(status, error.code, error.detail, error.faults, {"Retry-After": "1"} if status == 503 else None)


def invalid_fields(found: Sequence[Any]) -> InvalidInputError:
    """pydantic's errors, one for each field, without the input that it would echo."""
    messages: dict[str, list[str]] = {}
    for error in found[:200]:
        path = [str(part)[:60] for part in error["loc"]] or ["body"]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "string_pattern_mismatch" and path[0] in ("name", "alias"):
            message = (
                f"A name {NAME_RULE}" if path[0] == "name" else "An alias starts with a letter, and may hold . _ -"
            )
        # Deeper parts of the path are places in the value, or the names of a union's members.
        inner = [part for part in path[1:] if part.isdigit() or (part.isidentifier() and part not in _TYPE_NAMES)]
        messages.setdefault(path[0], []).append(f"{message} (at {'.'.join(inner)})" if inner else message)
    faults = [Fault("; or ".join(list(dict.fromkeys(texts))[:3]), field) for field, texts in messages.items()]
    return InvalidInputError("invalid_request", f"`{faults[0].field}`: {faults[0].message}.", faults)


_TYPE_NAMES = {"int", "float", "str", "bool", "date"}


def install_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(BetalineError)
    async def known(_request: Request, error: BetalineError) -> Response:
        return problem_for(error)

    @app.exception_handler(RequestValidationError)
    async def parameters(_request: Request, error: RequestValidationError) -> Response:
        return problem_for(invalid_fields([each | {"loc": each["loc"][1:]} for each in error.errors()]))

    @app.exception_handler(HTTPException)
    async def routing(_request: Request, error: HTTPException) -> Response:
        code = {400: "malformed_body", 404: "route_not_found", 405: "method_not_allowed"}.get(error.status_code)
        detail = "There is no such route. See /docs." if error.status_code == 404 else error.detail
        return problem(error.status_code, code or "http_error", detail, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def disconnected(_request: Request, _error: ClientDisconnect) -> Response:
        return problem(400, "malformed_body", "The connection closed before the body was whole.")

    @app.exception_handler(MemoryError)
    async def exhausted(_request: Request, _error: MemoryError) -> Response:
        return problem(413, "out_of_memory", "The request needs more memory than the server has.")

    @app.exception_handler(Exception)
    async def unexpected(_request: Request, _error: Exception) -> Response:
        return problem(500, "internal_error", "The server failed. Its log has the cause.")
