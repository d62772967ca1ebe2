"""The Open Inference Protocol (REST), with Triton's binary tensors."""

from typing import Any

from fastapi import APIRouter, Request, Response

from betaline import __version__
from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import Ref, VersionName
from betaline.api.requests.payloads import Payload, validated
from betaline.api.responses.replies import json_reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.errors import MalformedBodyError
from betaline.operations.predictions.inference import infer, model_metadata
from betaline.schemas import inference as schemas

router = APIRouter(tags=["Open Inference Protocol"])

JSON_LENGTH = "Inference-Header-Content-Length"
_BINARY = "application/octet-stream"


@router.get("/v2", summary="Describe the server", **declared(schemas.ServerMetadata))
async def server_metadata() -> Response:
    """The server's name and extensions."""
    return json_reply({"name": "betaline", "version": __version__, "extensions": ["binary_tensor_data"]})


@router.get("/v2/health/live", summary="Check that the server is alive", **declared(schemas.Live))
async def server_live() -> Response:
    """As `/healthz`."""
    return json_reply({"live": True})


@router.get("/v2/health/ready", summary="Check that the server is ready for work", **declared(schemas.Ready))
async def server_ready(request: Request) -> Response:
    """As `/readyz`."""
    await runtime_of(request).check_ready()
    return json_reply({"live": True, "ready": True})


@router.get("/v2/models/{ref}", summary="Describe a model's tensors", **declared(schemas.ModelMetadata, 404, 409))
async def metadata_of_model(request: Request, ref: Ref) -> Response:
    """Its versions, inputs and outputs."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: model_metadata(runtime.services, runtime.services.load(ref))))


@router.get(
    "/v2/models/{ref}/versions/{version}",
    summary="Describe the tensors of one version",
    **declared(schemas.ModelMetadata, 404, 409),
)
async def metadata_of_version(request: Request, ref: Ref, version: VersionName) -> Response:
    """That version's inputs and outputs."""
    return await metadata_of_model(request, f"{ref}@{version}")


@router.get("/v2/models/{ref}/ready", summary="Check that a model is ready", **declared(schemas.ModelReady, 404, 409))
async def model_ready(request: Request, ref: Ref) -> Response:
    """It exists, and loads."""
    return json_reply({"name": (await runtime_of(request).model(ref)).version.name, "ready": True})


@router.get(
    "/v2/models/{ref}/versions/{version}/ready",
    summary="Check that one version is ready",
    **declared(schemas.ModelReady, 404, 409),
)
async def version_ready(request: Request, ref: Ref, version: VersionName) -> Response:
    """That version exists, and loads."""
    return await model_ready(request, f"{ref}@{version}")


def _inferring() -> dict[str, Any]:
    arguments = declared(schemas.InferenceReply, 404, 409, body=[schemas.InferenceRequest], examples=examples.INFER)
    arguments["responses"][200] = {"content": {_BINARY: {"schema": {"type": "string", "format": "binary"}}}}
    return arguments


@router.post("/v2/models/{ref}/infer", summary="Predict from tensors", **_inferring())
async def infer_with_model(request: Request, ref: Ref) -> Response:
    """The outputs are `predictions` and, for a classifier, `probabilities`."""
    runtime = runtime_of(request)
    async with runtime.receive(request, forms=False) as payload:
        stored = await runtime.model(ref)
        request.scope["model"] = stored.version.ref  # for the log
        length = request.headers.get(JSON_LENGTH)
        return await runtime.compute(
            request, lambda: tensor_reply(*infer(runtime.services, stored, *parse_tensors(payload, length)))
        )


@router.post(
    "/v2/models/{ref}/versions/{version}/infer", summary="Predict from tensors with one version", **_inferring()
)
async def infer_with_version(request: Request, ref: Ref, version: VersionName) -> Response:
    """The outputs are `predictions` and, for a classifier, `probabilities`."""
    return await infer_with_model(request, f"{ref}@{version}")


def parse_tensors(payload: Payload, json_length: str | None) -> tuple[schemas.InferenceRequest, memoryview]:
    """The request, and the binary tensors that follow its JSON."""
    content = payload.content()
    length = str(len(content)) if json_length is None else json_length
    if not (length.isdecimal() and len(length) < 20 and int(length) <= len(content)):
        raise MalformedBodyError("malformed_body", f"{JSON_LENGTH} must be the length of the body's JSON.")
    fields = payload.json(content[: int(length)])
    if not isinstance(fields, dict):
        raise MalformedBodyError("malformed_body", "The body must be a JSON object with `inputs`.")
    return validated(schemas.InferenceRequest, fields), memoryview(content)[int(length) :]


def tensor_reply(document: dict[str, Any], attachments: list[bytes]) -> Response:
    response = json_reply(document)
    if not attachments:
        return response
    headers = {JSON_LENGTH: str(len(response.body))}
    return Response(b"".join([response.body, *attachments]), 200, headers, _BINARY)
