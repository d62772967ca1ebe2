"""Liveness, readiness, metrics and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from betaline import __version__
from betaline.api.openapi.document import declared
from betaline.api.responses.replies import json_reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.models.registry import list_changes
from betaline.schemas.audit import AuditQuery, Change
from betaline.schemas.common import Health, Page

router = APIRouter(tags=["Operations"])


@router.get("/healthz", summary="Check that the server is alive")
async def alive() -> Health:
    """The process answers."""
    return Health(status="ok", version=__version__)


@router.get("/readyz", summary="Check that the server is ready for work", **declared(Health))
async def ready(request: Request) -> Health:
    """The store can be read."""
    await runtime_of(request).check_ready()
    return await alive()


@router.get("/metrics", summary="Read the metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Request counts and durations, for Prometheus."""
    return Response(await runtime_of(request).probe(request.app.state.metrics.render), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/audit", summary="List the changes to the store", **declared(Page[Change]))
async def audit_trail(request: Request, query: Annotated[AuditQuery, Query()]) -> Response:
    """Every fit, import, alias move, upload and deletion, the newest first."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: list_changes(runtime.services, query)))
