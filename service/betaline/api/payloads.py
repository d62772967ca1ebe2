"""A request's fields and tables, in whichever of the three ways they were sent."""

import io
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from betaline.api.forms import table_fields, typed_fields
from betaline.api.problems import invalid_fields
from betaline.errors import MalformedBodyError, TooLargeError, invalid
from betaline.schemas.common import Upload
from betaline.store.files import as_unavailable
from betaline.tables.packing import parse_body

Schema = TypeVar("Schema", bound=BaseModel)

# curl's -d and many browsers' defaults, which say nothing about the content.
_VAGUE_TYPES = ("", "application/x-www-form-urlencoded", "text/plain")
_NOT_FIELDS = ("format", "body")


@dataclass(frozen=True)
class Payload:
    """What arrived, not yet parsed: a form's `items`, or else a `body`."""

    query: Sequence[tuple[str, str]]
    media_type: str
    size: int
    body: IO[bytes] | None = None
    items: Sequence[tuple[str, str | Upload]] = ()

    def parse(self, schema: type[Schema]) -> Schema:
        return validated(schema, self.fields(schema))

    def fields(self, schema: type[BaseModel]) -> dict[str, Any]:
        fields = typed_fields(self.items, schema) if self.body is None else self._body_fields(self.body, schema)
        if self.query:
            in_query = typed_fields([item for item in self.query if item[0] not in _NOT_FIELDS], schema)
            for name in in_query.keys() & fields.keys():
                raise invalid("repeated_field", f"`{name}` is given in both the query and the body.", field=name)
            fields |= in_query
        return fields

    def _body_fields(self, body: IO[bytes], schema: type[BaseModel]) -> dict[str, Any]:
        takes_tables = hasattr(schema, "body_fields")
        if not self.size and self.query and self.media_type in _VAGUE_TYPES:
            return {}
        if takes_tables and not self._is_json(body):
            return {self._table_field(schema): Upload(body)}
        body.seek(0)
        content = body.getvalue() if isinstance(body, io.BytesIO) else body.read()  # the first makes no copy
        try:
            value = parse_body(content.removeprefix(b"\xef\xbb\xbf"), table_fields(schema))
        except ValueError as error:
            advice = " To send a file, use a form, or --data-binary with its Content-Type." if takes_tables else ""
            raise MalformedBodyError("malformed_json", f"The body is not JSON: {error}.{advice}") from error
        if takes_tables and not isinstance(value, str | int | float | None) and self._is_table(value):
            return {self._table_field(schema): value}
        if not isinstance(value, dict):
            raise invalid("invalid_request", "The body must be a JSON object of fields.")
        return {name: item for name, item in value.items() if item is not None or name not in schema.model_fields}

    def _is_table(self, value: Any) -> bool:
        return not isinstance(value, dict) or any(name == "body" for name, _ in self.query)

    def _is_json(self, body: IO[bytes]) -> bool:
        if self.media_type not in _VAGUE_TYPES:
            return self.media_type == "application/json" or self.media_type.endswith("+json")
        body.seek(0)
        start = body.read(2**16).removeprefix(b"\xef\xbb\xbf").strip()
        return start[:1] in b"{[" or (start.isascii() and not any(byte in start for byte in b"\r\n\0"))

    def _table_field(self, schema: type[BaseModel]) -> str:
        choices: tuple[str, ...] = getattr(schema, "body_fields", ())
        named = dict(self.query).get("body", choices[0] if len(choices) == 1 else None)
        if named not in choices:
            detail = f"Say what the body holds, with {' or '.join(f'?body={name}' for name in choices)}."
            raise invalid("invalid_request", detail, field="body")
        return str(named)


def validated(schema: type[Schema], fields: dict[str, Any]) -> Schema:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_input=False, include_url=False)) from None


@asynccontextmanager
async def received(request: Request, limit: int, *, to_disk: bool = False) -> AsyncIterator[Payload]:
    """With `to_disk`, a raw body takes no memory."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    query = request.query_params.multi_items() if request.scope["query_string"] else []
    chunks = _Counted(request, limit, "BETALINE_MAX_DATASET_BYTES" if to_disk else "BETALINE_MAX_BODY_BYTES")
    if request.method == "GET":
        yield Payload(query, media_type, 0)
        return
    if media_type != "multipart/form-data":
        with as_unavailable():
            body = TemporaryFile() if to_disk else io.BytesIO()  # noqa: SIM115
        with body:
            async for chunk in chunks.stream():
                with as_unavailable():
                    body.write(chunk)
            yield Payload(query, media_type, chunks.size, body)
        return
    parser = MultiPartParser(request.headers, chunks.stream(), max_files=10_000, max_fields=20_000, max_part_size=limit)
    try:
        with as_unavailable():
            form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise MalformedBodyError("malformed_body", f"The form cannot be read: {str(error)[:200]}") from error
    try:
        items = [
            (name, Upload(value.file, value.filename) if isinstance(value, UploadFile) else value)
            for name, value in form.multi_items()
            if not isinstance(value, UploadFile) or value.filename or value.size  # a file input left empty
        ]
        yield Payload(query, media_type, chunks.size, items=items)
    finally:
        await form.close()


class _Counted:
    def __init__(self, request: Request, limit: int, setting: str) -> None:
        self._request, self._limit, self._setting = request, limit, setting
        self.size = 0

    async def stream(self) -> Any:
        declared = self._request.headers.get("content-length", "")
        self._check(int(declared) if declared.isdecimal() and len(declared) < 30 else 0)
        async for chunk in self._request.stream():
            self.size += len(chunk)
            self._check(self.size)
            yield chunk

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(
                "body_too_large", f"The body is over the limit of {self._limit} bytes ({self._setting})."
            )
