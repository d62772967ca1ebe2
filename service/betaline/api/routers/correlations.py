"""Describe columns before any fit."""

from fastapi import APIRouter, Request, Response

from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.responses.replies import TABLES, choose_format, reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.diagnostics.correlate import autocorrelations, correlations
from betaline.operations.diagnostics.screening import screen
from betaline.schemas.diagnostics import (
    AutocorrelationsReply,
    AutocorrelationsRequest,
    CorrelationsReply,
    CorrelationsRequest,
)
from betaline.schemas.screening import ScreeningReply, ScreeningRequest

router = APIRouter(tags=["Diagnostics"])

_FORMATS = (*TABLES, "html")


@router.post(
    "/v1/screening",
    summary="Rank the columns of a table against a target",
    **declared(ScreeningReply, 404, 409, formats=_FORMATS, body=[ScreeningRequest], examples=examples.SCREENING),
)
async def screen_columns(request: Request) -> Response:
    """Each column's information value and Gini, with a term for a formula. Identifiers and leaks are set aside."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    return await runtime.long(
        request, lambda payload: reply(screen(runtime.services, payload.parse(ScreeningRequest)), chosen)
    )


@router.post(
    "/v1/correlations",
    summary="Correlate the columns of a table",
    **declared(CorrelationsReply, 404, 409, formats=_FORMATS, body=[CorrelationsRequest], examples=examples.TABLE),
)
async def correlate_columns(request: Request) -> Response:
    """Pearson, Spearman, Kendall or partial correlations for each pair of columns."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    return await runtime.long(
        request, lambda payload: reply(correlations(runtime.services, payload.parse(CorrelationsRequest)), chosen)
    )


@router.post(
    "/v1/autocorrelations",
    summary="Correlate a series with its own past",
    **declared(
        AutocorrelationsReply, 404, 409, formats=_FORMATS, body=[AutocorrelationsRequest], examples=examples.SERIES
    ),
)
async def autocorrelate_column(request: Request) -> Response:
    """A series' autocorrelations and partial autocorrelations, with a suggested order of autoregression."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    return await runtime.long(
        request,
        lambda payload: reply(autocorrelations(runtime.services, payload.parse(AutocorrelationsRequest)), chosen),
    )
