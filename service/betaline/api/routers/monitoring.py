"""Compare a challenger with the model in use, and watch that model's population."""

from fastapi import APIRouter, Request, Response

from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import Ref
from betaline.api.responses.replies import TABLES, choose_format, reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.diagnostics.compare import compare_models
from betaline.operations.diagnostics.drift import watch_drift
from betaline.schemas.monitoring import ComparisonReply, ComparisonRequest, DriftReply, DriftRequest

router = APIRouter(tags=["Monitoring"])

_FORMATS = (*TABLES, "html")


@router.post(
    "/v1/comparisons",
    summary="Compare a challenger with a champion",
    **declared(ComparisonReply, 404, 409, formats=_FORMATS, body=[ComparisonRequest], examples=examples.COMPARE),
)
async def compare(request: Request) -> Response:
    """Two models' metrics on the rows that both can score, and tests of whether they differ by more than chance."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    return await runtime.long(
        request, lambda payload: reply(compare_models(runtime.services, payload.parse(ComparisonRequest)), chosen)
    )


@router.post(
    "/v1/models/{ref}/drift",
    summary="Measure how far new rows have drifted",
    **declared(DriftReply, 404, 409, formats=_FORMATS, body=[DriftRequest], examples=examples.TABLE),
)
async def drift(request: Request, ref: Ref) -> Response:
    """The population stability index of each input and of the prediction, against the training rows or a `baseline`."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    return await runtime.long(
        request, lambda payload: reply(watch_drift(runtime.services, ref, payload.parse(DriftRequest)), chosen)
    )
