"""Betas and factor loadings."""

from fastapi import APIRouter, Request, Response

from betaline.api import examples
from betaline.api.openapi import declared
from betaline.api.replies import TABLES, choose_format, reply
from betaline.api.runtime import runtime_of
from betaline.operations.risk.results import estimate_betas, estimate_loadings
from betaline.schemas.risk import BetasReply, BetasRequest, LoadingsReply, LoadingsRequest

router = APIRouter(tags=["Risk"])

_FORMATS = (*TABLES, "html")


@router.post(
    "/v1/capm/betas", **declared(BetasReply, 404, 409, formats=_FORMATS, body=[BetasRequest], examples=examples.BETAS)
)
async def capm_betas(request: Request) -> Response:
    """Each asset's beta in each window. By default: log returns, blocks of 22 days, no intercept, 3% a year."""
    runtime, chosen = runtime_of(request), choose_format(request, _FORMATS)
    async with runtime.receive(request) as payload:
        return await runtime.long(
            lambda: reply(
                estimate_betas(runtime.services, payload.parse(BetasRequest), as_json=chosen == "json"), chosen
            )
        )


@router.post(
    "/v1/factors/loadings",
    **declared(LoadingsReply, 404, 409, formats=_FORMATS, body=[LoadingsRequest], examples=examples.LOADINGS),
)
async def factor_loadings(request: Request) -> Response:
    """Each asset's loadings on factors fitted jointly. By default: simple returns, one window, an intercept."""
    runtime, chosen = runtime_of(request), choose_format(request, _FORMATS)
    async with runtime.receive(request) as payload:
        return await runtime.long(
            lambda: reply(
                estimate_loadings(runtime.services, payload.parse(LoadingsRequest), as_json=chosen == "json"), chosen
            )
        )
