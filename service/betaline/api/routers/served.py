"""Record what a model serves, send its outcomes, and see how it has performed."""

from dataclasses import replace

from fastapi import APIRouter, Depends, Request, Response

from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import ModelName
from betaline.api.requests.forms import no_query
from betaline.api.requests.payloads import Payload
from betaline.api.responses.replies import TABLES, choose_format, file_reply, json_reply, reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.answers import Answer
from betaline.operations.served import recording
from betaline.operations.served.outcomes import add_outcomes
from betaline.operations.served.performance import measure_performance
from betaline.schemas import served as schemas
from betaline.schemas.datasets import RowRange

router = APIRouter(tags=["Monitoring"])

_FORMATS = (*TABLES, "html")


@router.put(
    "/v1/models/{name}/recording",
    summary="Record what a model serves",
    **declared(schemas.RecordingReply, 404, 409, body=[schemas.RecordingRequest], examples=examples.RECORDING),
)
async def set_recording(request: Request, name: ModelName) -> Response:
    """From now on, keep every row that any version of this name scores, or stop doing so."""
    runtime = runtime_of(request)

    def answer(payload: Payload) -> Response:
        return json_reply(recording.set_recording(runtime.services, name, payload.parse(schemas.RecordingRequest)))

    return await runtime.long(request, answer)


@router.get(
    "/v1/models/{name}/recording",
    summary="Show whether a model is recorded",
    dependencies=[Depends(no_query)],
    **declared(schemas.RecordingReply, 404, 409),
)
async def get_recording(request: Request, name: ModelName) -> Response:
    """The setting, and how many rows and outcomes the record holds."""
    runtime = runtime_of(request)
    return json_reply(await runtime.long(request, lambda _: recording.get_recording(runtime.services, name)))


@router.get(
    "/v1/models/{name}/served",
    summary="Download the rows that a model served",
    **declared(schemas.ServedRowsReply, 404, 409, formats=TABLES, query=RowRange),
)
async def get_served_rows(request: Request, name: ModelName) -> Response:
    """Each row as it was sent, with its time, version, prediction and any outcome. Elsewhere, name `served:NAME`."""
    runtime = runtime_of(request)
    chosen = choose_format(request)

    def answer(payload: Payload) -> Response:
        found = recording.download_served(runtime.services, name, payload.parse(RowRange), as_json=chosen == "json")
        if isinstance(found, Answer):
            return reply(found, chosen)
        if chosen != "json" and found.is_long:
            return file_reply(found.file, chosen, found.notices)
        return reply(found.answer(as_json=chosen == "json"), chosen)

    return await runtime.long(request, answer)


@router.post(
    "/v1/models/{name}/outcomes",
    summary="Send the outcomes of served rows",
    **declared(schemas.OutcomesReply, 404, 409, body=[schemas.OutcomesRequest], examples=examples.OUTCOMES),
)
async def send_outcomes(request: Request, name: ModelName) -> Response:
    """The target of each id. An outcome may correct an earlier one, or come before its row."""
    runtime = runtime_of(request)

    def answer(payload: Payload) -> Response:
        return json_reply(add_outcomes(runtime.services, name, payload.parse(schemas.OutcomesRequest)))

    return await runtime.long(request, answer)


@router.get(
    "/v1/models/{name}/performance",
    summary="Show how a model has performed over time",
    **declared(schemas.PerformanceReply, 404, 409, formats=_FORMATS, query=schemas.PerformanceOptions),
)
async def performance(request: Request, name: ModelName) -> Response:
    """Volume, drift, and actual against expected for each period and version, from the predictions as served."""
    runtime = runtime_of(request)
    chosen = choose_format(request, _FORMATS)

    def answer(payload: Payload) -> Response:
        return reply(measure_performance(runtime.services, name, payload.parse(schemas.PerformanceOptions)), chosen)

    return await runtime.long(request, answer)


@router.delete(
    "/v1/models/{name}/served",
    summary="Erase served rows and their outcomes",
    **declared(schemas.ErasureReply, 404, 409, 414, query=schemas.Erasure),
)
async def erase_served(request: Request, name: ModelName) -> Response:
    """Those of the given `id`, or with `all` every one. Once it is answered, no file of the record holds them."""
    runtime = runtime_of(request)

    def answer(payload: Payload) -> Response:
        sent = payload if payload.size else replace(payload, body=None)
        ids = [value for field, value in payload.query if field == "id"]
        unsplit = ids[0] if len(ids) == 1 and "," in ids[0] else None
        return json_reply(recording.erase_served(runtime.services, name, sent.parse(schemas.Erasure), unsplit))

    return await runtime.long(request, answer)
