"""Tables that are uploaded once, and then named wherever a table goes."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import DatasetName, PartedName, PartNumber, Ref
from betaline.api.requests.forms import no_query
from betaline.api.requests.payloads import Payload
from betaline.api.responses.replies import TABLES, choose_format, file_reply, json_reply, located, reply
from betaline.api.scheduling.job_runner import JobWork
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.datasets import catalog as datasets
from betaline.operations.datasets.downloads import DatasetDownload
from betaline.operations.datasets.rows import add_rows
from betaline.operations.models.averages import able_to_give
from betaline.operations.predictions.plans import prediction_options
from betaline.operations.predictions.score_dataset import check_scoring, score_dataset
from betaline.schemas.common import Page, Paging
from betaline.schemas.datasets import (
    DatasetItem,
    DatasetReply,
    DatasetRequest,
    DatasetRows,
    RowRange,
    RowsReply,
    RowsRequest,
)
from betaline.schemas.jobs import JobReply
from betaline.schemas.predictions import ScoreRequest

router = APIRouter(tags=["Datasets"])

_PUT = declared(DatasetReply, 409, status=201, body=[DatasetRequest], examples=examples.TABLE)
_PUT["responses"][200] = {"model": DatasetReply, "description": "It existed, and was replaced."}


async def _put(request: Request, name: str, number: int | None) -> Response:
    runtime = runtime_of(request)
    described, created = await runtime.long(
        request,
        lambda payload: datasets.put_dataset(runtime.services, name, payload.parse(DatasetRequest), number),
        is_upload=True,
    )
    return json_reply(described, 201 if created else 200, located(request, f"/v1/datasets/{name}"))


@router.put("/v1/datasets/{name}", summary="Upload a dataset", **_PUT)
async def put_dataset(request: Request, name: DatasetName) -> Response:
    """Store a table. Replacing one never changes a model that was fitted from it."""
    return await _put(request, name, None)


@router.put("/v1/datasets/{name}/parts/{number}", summary="Upload one part of a large dataset", **_PUT)
async def put_dataset_part(request: Request, name: PartedName, number: PartNumber) -> Response:
    """Add or replace one part, a whole file with the same columns. Rows follow the order of the parts' numbers."""
    return await _put(request, name, number)


@router.delete(
    "/v1/datasets/{name}/parts/{number}",
    summary="Delete one part of a dataset",
    dependencies=[Depends(no_query)],
    **declared(None, 404, status=204),
)
async def delete_dataset_part(request: Request, name: PartedName, number: PartNumber) -> Response:
    """Delete one part. A dataset goes with its last part."""
    runtime = runtime_of(request)
    await runtime.short(lambda: datasets.delete_dataset(runtime.services, name, number))
    return Response(status_code=204)


@router.post(
    "/v1/datasets/{name}/rows",
    summary="Add or correct rows by key",
    **declared(RowsReply, 404, 409, body=[RowsRequest], examples=examples.ROWS),
)
async def add_dataset_rows(request: Request, name: DatasetName) -> Response:
    """Append rows, and replace those whose `key` they repeat. It is all or nothing, and safe to send again."""
    runtime = runtime_of(request)
    return json_reply(
        await runtime.long(request, lambda payload: add_rows(runtime.services, name, payload.parse(RowsRequest)))
    )


@router.post(
    "/v1/models/{ref}/score",
    summary="Score a stored dataset",
    **declared(JobReply, 404, 409, status=202, body=[ScoreRequest], examples=examples.SCORE),
)
async def score_a_dataset(request: Request, ref: Ref) -> Response:
    """Score a stored dataset of any length into a new one. It takes a prediction's options, and is always a job."""
    runtime = runtime_of(request)
    services = runtime.services

    def prepare(payload: Payload) -> JobWork:
        fields = payload.parse(ScoreRequest)
        stored = able_to_give(services, services.load(ref), prediction_options(fields))
        return partial(score_dataset, services, stored, fields, check_scoring(services, stored, fields))

    return await runtime.as_job(request, "score", "json", prepare)


@router.get(
    "/v1/datasets/{name}/rows",
    summary="Download a dataset's rows",
    **declared(DatasetRows, 404, 409, formats=TABLES, query=RowRange),
)
async def get_dataset_rows(request: Request, name: DatasetName) -> Response:
    """The stored rows, or a range of them."""
    runtime = runtime_of(request)
    chosen = choose_format(request)

    def answer(payload: Payload) -> Response:
        download = DatasetDownload.of(runtime.services, name, payload.parse(RowRange), as_json=chosen == "json")
        if chosen != "json" and download.is_long:
            return file_reply(download.file, chosen)
        return reply(download.answer(as_json=chosen == "json"), chosen)

    return await runtime.long(request, answer)


@router.get("/v1/datasets", summary="List the datasets", **declared(Page[DatasetItem]))
async def list_datasets(request: Request, paging: Annotated[Paging, Query()]) -> Response:
    """Stored datasets, by name."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: datasets.list_datasets(runtime.services, paging)))


@router.get(
    "/v1/datasets/{name}", summary="Describe a dataset", dependencies=[Depends(no_query)], **declared(DatasetReply, 404)
)
async def get_dataset(request: Request, name: DatasetName) -> Response:
    """Each column's type, missing count and range, and how the upload was read."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: datasets.get_dataset(runtime.services, name)))


@router.delete(
    "/v1/datasets/{name}",
    summary="Delete a dataset",
    dependencies=[Depends(no_query)],
    **declared(None, 404, status=204),
)
async def delete_dataset(request: Request, name: DatasetName) -> Response:
    """Delete a dataset. Models fitted from it stay whole."""
    runtime = runtime_of(request)
    await runtime.short(lambda: datasets.delete_dataset(runtime.services, name))
    return Response(status_code=204)
