"""Tables that are uploaded once, and then named wherever a table goes."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from betaline.api import examples
from betaline.api.examples import DatasetName
from betaline.api.openapi import declared
from betaline.api.payloads import received
from betaline.api.queries import no_query
from betaline.api.replies import json_reply
from betaline.api.runtime import runtime_of
from betaline.operations import datasets
from betaline.schemas.common import Page, Paging
from betaline.schemas.datasets import DatasetItem, DatasetReply, DatasetRequest

router = APIRouter(tags=["Datasets"])

_PUT = declared(DatasetReply, status=201, body=[DatasetRequest], examples=examples.TABLE)
_PUT["responses"][200] = {"model": DatasetReply, "description": "The name existed, and its table was replaced."}


@router.put("/v1/datasets/{name}", **_PUT)
async def put_dataset(request: Request, name: DatasetName) -> Response:
    """Store a table. Replacing one never changes a model that was fitted from it."""
    runtime = runtime_of(request)
    async with received(request, runtime.settings.max_dataset_bytes, to_disk=True) as payload:
        described, created = await runtime.long(
            lambda: datasets.put_dataset(runtime.services, name, payload.parse(DatasetRequest))
        )
    location = {"Location": f"{request.scope.get('root_path', '')}/v1/datasets/{name}"}
    return json_reply(described, 201 if created else 200, location)


@router.get("/v1/datasets", **declared(Page[DatasetItem]))
async def list_datasets(request: Request, paging: Annotated[Paging, Query()]) -> Response:
    """Stored datasets, by name."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: datasets.list_datasets(runtime.services, paging)))


@router.get("/v1/datasets/{name}", dependencies=[Depends(no_query)], **declared(DatasetReply, 404))
async def get_dataset(request: Request, name: DatasetName) -> Response:
    """Each column's type, missing count and range, and how the upload was read."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: datasets.get_dataset(runtime.services, name)))


@router.delete("/v1/datasets/{name}", dependencies=[Depends(no_query)], **declared(None, 404, status=204))
async def delete_dataset(request: Request, name: DatasetName) -> Response:
    """Delete a dataset. Models fitted from it stay whole."""
    runtime = runtime_of(request)
    await runtime.short(lambda: datasets.delete_dataset(runtime.services, name))
    return Response(status_code=204)
