"""A request's fields and tables, in whichever of the three ways they were sent."""

from codecs import BOM_UTF8
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from betaline.api.requests.forms import is_json, table_fields, typed_fields
from betaline.api.responses.problems import invalid_fields
from betaline.errors import MalformedBodyError, invalid
from betaline.schemas.common import Upload
from betaline.tables.context import ReadLimits
from betaline.tables.formats.packing import PackedTable, parse_body
from betaline.tables.memory_file import whole_content
from betaline.tables.sizes import check_json, check_json_size

Schema = TypeVar("Schema", bound=BaseModel)

# curl's -d and many browsers' defaults, which say nothing about the content.
_VAGUE_TYPES = ("", "application/x-www-form-urlencoded", "text/plain")
# Both say which table a bare body holds. The OpenAPI document has the second: generated clients use `body` themselves.
_BODY_NAMES = ("body", "body_field")
_NOT_FIELDS = ("format", *_BODY_NAMES)


@dataclass(frozen=True)
class Payload:
    """What arrived, not yet parsed: a form's `items`, or else a `body`."""

    query: Sequence[tuple[str, str]]
    media_type: str
    size: int
    limits: ReadLimits
    body: IO[bytes] | None = None
    items: Sequence[tuple[str, str | Upload]] = ()
    charset: str | None = None  # of the body

    def close(self) -> None:
        for file in [self.body, *(value.file for _, value in self.items if isinstance(value, Upload))]:
            if file is not None:
                with suppress(OSError):  # flushing it may fail on a full disk
                    file.close()

    def content(self) -> bytes:
        assert self.body is not None
        return whole_content(self.body)

    def json(self, content: bytes, tables: Collection[str] = (), advice: str = "") -> Any:
        try:
            if self.charset and not content.startswith(BOM_UTF8):
                content = content.decode(self.charset).encode()
            check_json(content, self.limits)
            return parse_body(content.removeprefix(BOM_UTF8), tables, is_table=bool(tables) and self._names_its_table())
        except ValueError as error:
            raise MalformedBodyError("malformed_json", f"The body is not JSON: {error}.{advice}") from error

    def parse(self, schema: type[Schema]) -> Schema:
        return validated(schema, self.fields(schema))

    def fields(self, schema: type[BaseModel]) -> dict[str, Any]:
        for _, value in (*self.items, *self.query):
            if isinstance(value, str) and is_json(value):
                check_json(value.encode(errors="replace"), self.limits)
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
            return {self._table_field(schema): Upload(body, charset=self.charset)}
        check_json_size(self.size, self.limits)
        advice = " To send a file, use a form, or --data-binary with its Content-Type." if takes_tables else ""
        value = self.json(self.content(), table_fields(schema), advice)
        if takes_tables and self._is_table(value):
            return {self._table_field(schema): value}
        if not isinstance(value, dict):
            raise invalid("invalid_request", "The body must be a JSON object of fields.")
        return {name: item for name, item in value.items() if item is not None or name not in schema.model_fields}

    def _is_table(self, value: object) -> bool:
        return isinstance(value, list | PackedTable) or (isinstance(value, dict) and self._names_its_table())

    def _names_its_table(self) -> bool:
        return any(name in _BODY_NAMES for name, _ in self.query)

    def _is_json(self, body: IO[bytes]) -> bool:
        if self.media_type not in _VAGUE_TYPES:
            return self.media_type == "application/json" or self.media_type.endswith("+json")
        body.seek(0)
        start = body.read(2**16).removeprefix(BOM_UTF8)
        if self.charset:
            with suppress(UnicodeError):
                start = start.decode(self.charset).encode()
        start = start.strip()
        return start[:1] in b"{[" or (start.isascii() and not any(byte in start for byte in b"\r\n\0"))

    def _table_field(self, schema: type[BaseModel]) -> str:
        choices: tuple[str, ...] = getattr(schema, "body_fields", ())
        given = {value for name, value in self.query if name in _BODY_NAMES} or set(choices)
        named = given.pop() if len(given) == 1 else None
        if named not in choices:
            detail = f"Say what the body holds, with {' or '.join(f'?body={name}' for name in choices)}."
            raise invalid("invalid_request", detail, field="body")
        return str(named)


def validated(schema: type[Schema], fields: dict[str, Any]) -> Schema:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_input=False, include_url=False)) from None
