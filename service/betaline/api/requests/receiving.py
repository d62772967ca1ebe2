"""Take in a request's body, within its limits."""

import io
from collections.abc import AsyncGenerator
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO, BinaryIO, cast

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from betaline.api.requests.content_coding import declared_charset, inflated, is_compressed
from betaline.api.requests.deadlines import STALLED
from betaline.api.requests.payloads import Payload
from betaline.errors import MalformedBodyError, UnsupportedMediaError, over_limit
from betaline.operations.services import Services
from betaline.runtime.budget import BodyRoom
from betaline.schemas.common import Upload
from betaline.settings import Settings
from betaline.store.files import as_unavailable
from betaline.tables.memory_file import MemoryFile

_SCRATCH = "The temporary folder"
_SPOOLED_FROM = 2**24
_UNCOUNTED = 2**16  # no more than the connection's own buffer
_HUGE_PAGES_FROM = 2**22


async def receive_payload(
    request: Request, services: Services, room: BodyRoom, *, to_disk: bool = False, forms: bool = True
) -> Payload:
    """Receive the body as a payload, which the caller must close. With `to_disk`, a raw body takes no memory."""
    content_type = request.headers.get("content-type", "")
    media_type = content_type.partition(";")[0].strip().lower()
    query = request.query_params.multi_items() if request.scope["query_string"] else []
    if request.method == "GET":
        return Payload(query, media_type, 0, services.read_limits)
    charset = declared_charset(content_type)
    is_json = media_type == "application/json"
    chunks = _LimitedBody(request, services.settings, room, is_json=is_json, is_dataset=to_disk)
    if forms and media_type == "multipart/form-data":
        items = await _form_items(request, chunks)
        return Payload(query, media_type, chunks.size, services.read_limits, items=items)
    with as_unavailable(_SCRATCH):
        body = chunks.new_file()
        try:
            async for chunk in chunks.stream():
                body.write(chunk)
            body.flush()
        except BaseException:
            body.close()
            raise
    return Payload(query, media_type, chunks.size, services.read_limits, body, charset=charset)


class _LimitedBody:
    """`size` counts its bytes so far, with any Content-Encoding undone."""

    def __init__(
        self, request: Request, settings: Settings, room: BodyRoom, *, is_json: bool, is_dataset: bool
    ) -> None:
        self._request = request
        self._settings = settings
        json_limit = ["max_json_bytes"] if is_json else []
        self._sent_limits = ["max_dataset_bytes" if is_dataset else "max_body_bytes", *json_limit]
        self._unpacked_limits = ["max_dataset_bytes" if is_dataset else "max_unpacked_bytes", *json_limit]
        self.compressed = is_compressed(",".join(request.headers.getlist("content-encoding")))
        self._is_json = is_json
        self._is_dataset = is_dataset
        declared = request.headers.get("content-length", "")
        self._declared_size = int(declared) if declared.isdecimal() and len(declared) < 30 else 0
        self._check(self._declared_size, self._sent_limits)
        self.room = room
        is_sized = bool(self._declared_size) and not (self.compressed or is_dataset)
        self.has_room = is_sized and (self._declared_size <= _UNCOUNTED or room.take(self._declared_size))
        self.size = 0
        self.largest_field = settings.max_dataset_bytes if is_dataset else settings.max_body_bytes

    def new_file(self) -> IO[bytes]:
        """A place for the body, or for a file in it."""
        if self._is_dataset:
            return TemporaryFile()
        if not self.has_room:
            return SpooledTemporaryFile(_SPOOLED_FROM if self.room.take(_SPOOLED_FROM) else _UNCOUNTED)
        if self._is_json or self._declared_size < _HUGE_PAGES_FROM:
            return io.BytesIO()
        return cast(IO[bytes], MemoryFile(self._declared_size))

    async def stream(self) -> AsyncGenerator[bytes]:
        async for piece in inflated(self._as_sent()) if self.compressed else self._as_sent():
            self.size += len(piece)
            if self.compressed:
                self._check(self.size, self._unpacked_limits, "unpacked_too_large", "unpacks to")
            yield piece

    async def _as_sent(self) -> AsyncGenerator[bytes]:
        size = 0
        async for chunk in self._request.stream():
            if stall := self._request.scope.get(STALLED):
                raise stall
            size += len(chunk)
            self._check(size, self._sent_limits)
            yield chunk

    def _check(self, size: int, settings: list[str], code: str = "body_too_large", verb: str = "has") -> None:
        for setting in settings:
            if size > (limit := getattr(self._settings, setting)):
                raise over_limit(code, f"The body {verb} {size} bytes or more", limit, setting)


class _DirectUpload(UploadFile):
    async def write(self, data: bytes) -> None:
        """On the event loop: a hop to a thread for each piece would take longer than the writing."""
        self.size = (self.size or 0) + len(data)
        self.file.write(data)


class _FormParser(MultiPartParser):
    """The first file, which is usually the only one, is received as a bare body is. Others are spooled to disk."""

    def __init__(self, request: Request, chunks: _LimitedBody) -> None:
        limits = {"max_files": 10_000, "max_fields": 20_000, "max_part_size": chunks.largest_field}
        super().__init__(request.headers, chunks.stream(), **limits)
        self._chunks = chunks
        self._field_bytes = 0

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._current_part.file is None and not self._chunks.has_room:
            self._field_bytes += end - start
            if self._field_bytes > _UNCOUNTED:
                self._chunks.room.require(end - start)
        super().on_part_data(data, start, end)

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        spooled = self._current_part.file
        if spooled is not None and self._current_files == 1:
            spooled.file.close()
            file = self._chunks.new_file()
            self._files_to_close_on_error.append(cast("SpooledTemporaryFile[bytes]", file))
            self._current_part.file = _DirectUpload(
                cast(BinaryIO, file), size=0, filename=spooled.filename, headers=spooled.headers
            )
        elif spooled is not None and not (self._chunks.has_room or self._chunks.room.take(self.spool_max_size)):
            cast("SpooledTemporaryFile[bytes]", spooled.file).rollover()


async def _form_items(request: Request, chunks: _LimitedBody) -> list[tuple[str, str | Upload]]:
    parser = _FormParser(request, chunks)
    try:
        with as_unavailable(_SCRATCH):
            form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise MalformedBodyError("malformed_body", f"The form cannot be read: {str(error)[:200]}") from error
    try:
        return await _items_of(form)
    except UnsupportedMediaError:
        await form.close()
        raise


async def _items_of(form: FormData) -> list[tuple[str, str | Upload]]:
    items: list[tuple[str, str | Upload]] = []
    for name, value in form.multi_items():
        if not isinstance(value, UploadFile):
            items.append((name, value))
        elif value.filename or value.size:
            items.append((name, Upload(value.file, value.filename, declared_charset(value.content_type or ""))))
        else:  # a file input left empty
            await value.close()
    return items
