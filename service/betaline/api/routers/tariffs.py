"""What a scorecard or a tariff is handed over as."""

from fastapi import APIRouter, Request, Response

from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import LogLinkRef
from betaline.api.requests.payloads import Payload
from betaline.api.responses.replies import TABLES, choose_format, reply
from betaline.api.routers.models import IdempotencyKey, created
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.diagnostics.table import tabulate
from betaline.operations.models.combining import combine_models
from betaline.schemas.combinations import CombinationRequest
from betaline.schemas.models import ModelReply
from betaline.schemas.rating_tables import RatingTableOptions, RatingTableReply, RatingTableRequest

router = APIRouter(tags=["Models"])

_FORMATS = (*TABLES, "xlsx", "html")


async def _table(request: Request, ref: str, schema: type[RatingTableOptions]) -> Response:
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)
    return await runtime.long(
        request, lambda payload: reply(tabulate(runtime.services, ref, payload.parse(schema)), chosen)
    )


@router.get(
    "/v1/models/{ref}/table",
    summary="Get a rating table or a points table",
    **declared(RatingTableReply, 404, 409, formats=_FORMATS, query=RatingTableOptions),
)
async def rating_table(request: Request, ref: LogLinkRef) -> Response:
    """A base, and each level's relativity or points, with its share and its actual against expected."""
    return await _table(request, ref, RatingTableOptions)


@router.post(
    "/v1/models/{ref}/table",
    summary="Get that table beside rows that you send",
    **declared(RatingTableReply, 404, 409, formats=_FORMATS, body=[RatingTableRequest], examples=examples.TABLE),
)
async def rating_table_of_rows(request: Request, ref: LogLinkRef) -> Response:
    """The same relativities or points, with the shares and totals of the rows in `data`."""
    return await _table(request, ref, RatingTableRequest)


@router.post(
    "/v1/combinations",
    summary="Multiply models into one",
    **declared(ModelReply, 404, 409, status=201, body=[CombinationRequest], examples=examples.COMBINATION),
)
async def combine(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Store a version that predicts the product of several, such as frequency and severity. It copies each."""
    runtime = runtime_of(request)

    def answer(payload: Payload) -> Response:
        fields = payload.parse(CombinationRequest)
        return created(request, combine_models(runtime.services, fields, idempotency_key or None), "json")

    return await runtime.long(request, answer)
