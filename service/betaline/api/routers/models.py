"""Fit, list, describe, promote, move and delete models."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import AliasName, DoomedRef, ModelName, Ref
from betaline.api.requests.forms import no_query
from betaline.api.requests.payloads import Payload, validated
from betaline.api.responses.replies import TABLES, choose_format, json_reply, located, reply, wants_job
from betaline.api.scheduling.runtime import runtime_of
from betaline.api.telemetry.metrics import timed
from betaline.operations.answers import Answer
from betaline.operations.descriptions import model_answer
from betaline.operations.models import registry
from betaline.operations.models.fit import check_fit, fit
from betaline.operations.models.importing import import_model
from betaline.operations.models.refit import refit_request
from betaline.schemas.common import Page, Paging
from betaline.schemas.documents import GivenCoefficients, ModelDocument, importable_schema
from betaline.schemas.exports import ExportOptions
from betaline.schemas.models import (
    Alias,
    AliasRequest,
    Deletion,
    FitRequest,
    ModelReply,
    ModelSummary,
    ModelView,
    RefitRequest,
)

router = APIRouter(tags=["Models"])

_FORMATS = (*TABLES, "text")
_EXPORTS = ("json", "sql")
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="A retry returns the version that the first try made.")
]


def created(request: Request, answer: Answer, chosen: str) -> Response:
    headers = located(request, f"/v1/models/{answer.model}")
    request.scope["timings"] = answer.timings | request.scope["timings"]
    return reply(answer, chosen, 201, headers | ({"Idempotent-Replayed": "true"} if answer.replayed else {}))


async def _fit(request: Request, fields_of: Callable[[Payload], FitRequest], idempotency_key: str | None) -> Response:
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    services = runtime.services
    if wants_job(request):
        return await runtime.as_job(
            request,
            "fit",
            chosen,
            lambda payload: partial(fit, services, check_fit(services, fields_of(payload)), idempotency_key),
        )

    def answer(payload: Payload) -> Response:
        with timed(request.scope, "parse"):
            fields = fields_of(payload)
        return created(request, fit(services, fields, idempotency_key), chosen)

    return await runtime.long(request, answer)


@router.post(
    "/v1/models",
    summary="Fit a model",
    **declared(
        ModelReply, 404, 409, status=201, formats=_FORMATS, body=[FitRequest], examples=examples.FIT, as_job=True
    ),
)
async def fit_model(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Fit a model, and store it as the next version of its name."""
    return await _fit(request, lambda payload: payload.parse(FitRequest), idempotency_key or None)


def _importable(payload: Payload) -> ModelDocument | GivenCoefficients:
    fields = replace(payload, query=()).fields(GivenCoefficients) | dict(payload.query)
    return validated(importable_schema(fields), fields)


@router.post(
    "/v1/models/import",
    summary="Import a model that was fitted elsewhere",
    **declared(ModelReply, 409, status=201, body=[GivenCoefficients, ModelDocument], examples=examples.IMPORT),
)
async def import_a_model(
    request: Request,
    name: Annotated[str | None, Query(description="In place of the name in the body.")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Store an exported document, or bare coefficients, as the next version of its name. Joblib files are refused."""
    runtime = runtime_of(request)
    return await runtime.long(
        request,
        lambda payload: created(
            request, import_model(runtime.services, _importable(payload), idempotency_key or None), "json"
        ),
    )


@router.get("/v1/models", summary="List the models", **declared(Page[ModelSummary]))
async def list_models(request: Request, paging: Annotated[Paging, Query()]) -> Response:
    """The latest version of each model, by name."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: registry.list_models(runtime.services, paging)))


@router.get(
    "/v1/models/{ref}",
    summary="Show a model and its coefficients",
    **declared(ModelReply, 404, 409, formats=_FORMATS, query=ModelView),
)
async def get_model(request: Request, ref: Ref) -> Response:
    """One version. As text it is a summary for terminals, and as a table its coefficients."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    view = validated(ModelView, {name: value for name, value in request.query_params.items() if name != "format"})
    return await runtime.compute(request, lambda: reply(model_answer(runtime.services.load(ref), view), chosen))


@router.get("/v1/models/{name}/versions", summary="List a model's versions", **declared(Page[ModelSummary], 404))
async def list_versions(request: Request, name: ModelName, paging: Annotated[Paging, Query()]) -> Response:
    """Every version of a model, oldest first."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: registry.list_versions(runtime.services, name, paging)))


@router.post(
    "/v1/models/{ref}/refit",
    summary="Refit a model on new rows",
    **declared(
        ModelReply, 404, 409, status=201, formats=_FORMATS, body=[RefitRequest], examples=examples.TABLE, as_job=True
    ),
)
async def refit_model(request: Request, ref: Ref, idempotency_key: IdempotencyKey = None) -> Response:
    """Fit the same recipe again, as the next version. Without `data`, it uses the source dataset as that is now."""

    def fields_of(payload: Payload) -> FitRequest:
        sent = payload if payload.size else replace(payload, body=None)  # every field has a default
        return refit_request(runtime_of(request).services, ref, sent.parse(RefitRequest))

    return await _fit(request, fields_of, idempotency_key or None)


@router.put(
    "/v1/models/{name}/aliases/{alias}",
    summary="Point an alias at a version",
    **declared(Alias, 404, 409, body=[AliasRequest], examples=examples.ALIAS),
)
async def set_alias(request: Request, name: ModelName, alias: AliasName) -> Response:
    """Point an alias at a version, to promote it or roll back. It is in force on every worker once answered."""
    runtime = runtime_of(request)
    async with runtime.receive(request) as payload:
        fields = await runtime.compute(request, lambda: payload.parse(AliasRequest))
    return json_reply(await runtime.short(lambda: registry.set_alias(runtime.services, name, alias, fields)))


@router.delete(
    "/v1/models/{name}/aliases/{alias}",
    summary="Remove an alias",
    dependencies=[Depends(no_query)],
    **declared(None, 404, status=204),
)
async def delete_alias(request: Request, name: ModelName, alias: AliasName) -> Response:
    """Remove an alias. Its version stays."""
    runtime = runtime_of(request)
    await runtime.short(lambda: runtime.services.store.registry.remove_alias(name, alias))
    return Response(status_code=204)


@router.get(
    "/v1/models/{ref}/export",
    summary="Export a model, as JSON or as SQL",
    **declared(ModelDocument, 404, 409, formats=_EXPORTS, query=ExportOptions),
)
async def export_model(request: Request, ref: Ref) -> Response:
    """A document that any Betaline can import, or a SELECT for PostgreSQL, SQLite and DuckDB. It holds no rows."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _EXPORTS)
    async with runtime.receive(request) as payload:
        options = payload.parse(ExportOptions)
    return await runtime.compute(
        request, lambda: reply(registry.export_model(runtime.services, ref, options, as_sql=chosen == "sql"), chosen)
    )


@router.delete(
    "/v1/models/{ref}", summary="Delete a model or one of its versions", **declared(None, 404, 409, status=204)
)
async def delete_model(request: Request, ref: DoomedRef, deletion: Annotated[Deletion, Query()]) -> Response:
    """Delete a version and its kept data, or every version. It is refused while an alias points at one."""
    runtime = runtime_of(request)
    await runtime.short(lambda: registry.delete_model(runtime.services, ref, every_version=deletion.all))
    return Response(status_code=204)
