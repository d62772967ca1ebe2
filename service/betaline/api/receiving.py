"""Take in a request's body, within its limits."""

import asyncio
import io
from collections.abc import AsyncGenerator
from tempfile import TemporaryFile

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from betaline.api.payloads import Payload
from betaline.errors import MalformedBodyError, over_limit
from betaline.operations.services import Services
from betaline.schemas.common import Upload
from betaline.settings import Settings
from betaline.store.files import as_unavailable

_SCRATCH = "The temporary folder"


async def receive_payload(
    request: Request, services: Services, *, to_disk: bool = False, forms: bool = True
) -> Payload:
    """The caller closes it. With `to_disk`, a raw body takes no memory."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    query = request.query_params.multi_items() if request.scope["query_string"] else []
    if request.method == "GET":
        return Payload(query, media_type, 0, services.read_limits)
    limits = ["max_dataset_bytes" if to_disk else "max_body_bytes"] + ["max_json_bytes"] * (
        media_type == "application/json"
    )
    chunks = _Counted(request, services.settings, min(limits, key=lambda name: getattr(services.settings, name)))
    if forms and media_type == "multipart/form-data":
        items = await _form_items(request, chunks)
        return Payload(query, media_type, chunks.size, services.read_limits, items=items)
    with as_unavailable(_SCRATCH):
        body = TemporaryFile() if to_disk else io.BytesIO()  # noqa: SIM115
        try:
            async for chunk in chunks.stream():
                body.write(chunk)
            body.flush()
        except BaseException:
            body.close()
            raise
    return Payload(query, media_type, chunks.size, services.read_limits, body)


class _Counted:
    def __init__(self, request: Request, settings: Settings, setting: str) -> None:
        self._request, self._setting, self._idle_seconds = request, setting, settings.upload_idle_seconds
        self.limit: int = getattr(settings, setting)
        self.size = 0

    async def stream(self) -> AsyncGenerator[bytes]:
        declared = self._request.headers.get("content-length", "")
        self._check(int(declared) if declared.isdecimal() and len(declared) < 30 else 0)
        chunks = self._request.stream()
        while (chunk := await self._next(chunks)) is not None:
            self.size += len(chunk)
            self._check(self.size)
            yield chunk

    async def _next(self, chunks: AsyncGenerator[bytes]) -> bytes | None:
        """A stalled upload would otherwise hold its place in the queue for ever."""
        try:
            async with asyncio.timeout(self._idle_seconds):
                return await anext(chunks, None)
        except TimeoutError:
            detail = f"No more of the body came for {self._idle_seconds:g} seconds (BETALINE_UPLOAD_IDLE_SECONDS)."
            raise MalformedBodyError("upload_stalled", detail) from None

    def _check(self, size: int) -> None:
        if size > self.limit:
            raise over_limit("body_too_large", f"The body has {size} bytes or more", self.limit, self._setting)


async def _form_items(request: Request, chunks: _Counted) -> list[tuple[str, str | Upload]]:
    parser = MultiPartParser(
        request.headers, chunks.stream(), max_files=10_000, max_fields=20_000, max_part_size=chunks.limit
    )
    try:
        with as_unavailable(_SCRATCH):
            form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise MalformedBodyError("malformed_body", f"The form cannot be read: {str(error)[:200]}") from error
    items: list[tuple[str, str | Upload]] = []
    for name, value in form.multi_items():
        if not isinstance(value, UploadFile):
            items.append((name, value))
        elif value.filename or value.size:
            items.append((name, Upload(value.file, value.filename)))
        else:  # a file input left empty
            await value.close()
    return items
