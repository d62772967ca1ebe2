"""Betas and factor loadings."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from betaline.api import examples
from betaline.api.job_runner import JobWork
from betaline.api.openapi import declared
from betaline.api.payloads import Payload
from betaline.api.replies import TABLES, choose_format, reply, wants_job
from betaline.api.runtime import runtime_of
from betaline.operations.answers import Answer
from betaline.operations.risk.results import estimate_betas, estimate_loadings
from betaline.schemas.risk import BetasReply, BetasRequest, LoadingsReply, LoadingsRequest, RiskRequest

router = APIRouter(tags=["Risk"])

_FORMATS = (*TABLES, "html")


async def _answer(request: Request, kind: str, schema: type[RiskRequest], estimate: Callable[..., Answer]) -> Response:
    runtime, chosen = runtime_of(request), choose_format(request, _FORMATS)

    def prepare(payload: Payload) -> JobWork:
        fields = payload.parse(schema)
        return lambda ticket: ticket.keep(estimate(runtime.services, fields, as_json=False))

    if wants_job(request):
        return await runtime.as_job(request, kind, chosen, prepare)
    return await runtime.long(
        request,
        lambda payload: reply(estimate(runtime.services, payload.parse(schema), as_json=chosen == "json"), chosen),
    )


@router.post(
    "/v1/capm/betas",
    summary="Estimate CAPM betas",
    **declared(BetasReply, 404, 409, formats=_FORMATS, body=[BetasRequest], examples=examples.BETAS, as_job=True),
)
async def capm_betas(request: Request) -> Response:
    """Each asset's beta in each window. By default: log returns, blocks of 22 days, no intercept, 3% a year."""
    return await _answer(request, "betas", BetasRequest, estimate_betas)


@router.post(
    "/v1/factors/loadings",
    summary="Estimate factor loadings",
    **declared(
        LoadingsReply, 404, 409, formats=_FORMATS, body=[LoadingsRequest], examples=examples.LOADINGS, as_job=True
    ),
)
async def factor_loadings(request: Request) -> Response:
    """Each asset's loadings on factors fitted jointly. By default: simple returns, one window, an intercept."""
    return await _answer(request, "loadings", LoadingsRequest, estimate_loadings)
