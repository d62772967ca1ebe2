"""A route, and one call of it: what is sent, and what is made of the answer."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from string import Formatter
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from betaline.client.pieces import Pieces
from betaline.client.plain_values import as_json, plain
from betaline.client.problems import ServiceError
from betaline.client.records import Record
from betaline.client.short_frames import short_records
from betaline.client.uploads import File, JsonTable, table_parts

Reply = TypeVar("Reply", covariant=True)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Operation(Generic[Reply]):
    """A route, as the OpenAPI document has it. `reply` is the class of its answer."""

    method: str
    path: str
    reply: Callable[..., Reply]
    body: bool = False  # whether its fields go in a body, rather than in the query
    tables: tuple[str, ...] = ()
    keyed: bool = False  # whether it takes an Idempotency-Key
    job: bool = False  # whether it can run as a job

    def giving(self, reply: Callable[..., Other]) -> "Operation[Other]":
        """The same route, where its answer is made into something else."""
        return Operation(self.method, self.path, reply, self.body, self.tables, self.keyed, self.job)

    @property
    def path_names(self) -> tuple[str, ...]:
        return _names_in(self.path)


@cache
def _names_in(path: str) -> tuple[str, ...]:
    return tuple(name for _, name, _, _ in Formatter().parse(path) if name)


@dataclass(frozen=True)
class Call(Generic[Reply]):
    """`arguments` holds the names in the path and the fields alike. One that is None is not sent."""

    operation: Operation[Reply]
    arguments: Mapping[str, Any]
    document: object = None  # the whole body, if the fields do not make it up
    format: str | None = None
    index_name: str | None = "date"
    repeatable: bool = True  # whether sending it twice does no more than sending it once
    patient: bool = True  # whether a 503 is worth waiting out
    prefer: str | None = None

    @property
    def is_prediction(self) -> bool:
        """A few rows then go as a body of JSON, which the server answers soonest."""
        return self.operation.path.endswith("/predict")

    def path(self) -> str:
        names = {name: _path_segment(name, self.arguments[name]) for name in self.operation.path_names}
        return self.operation.path.format(**names)

    def fields(self) -> dict[str, Any]:
        elsewhere = {*self.operation.path_names, *["idempotency_key"] * self.operation.keyed}
        return {name: value for name, value in self.arguments.items() if value is not None and name not in elsewhere}

    def form(self, *, copy: bool = True) -> list[tuple[str, str | File]]:
        """Empty for a route that takes no tables. Without `copy`, it is valid only while the tables stay unchanged."""
        items: list[tuple[str, str | File]] = []
        fields = self.fields() if self.operation.tables else {}
        if self.is_prediction and (records := short_records(fields.get("data"))):
            items.append(("data", JsonTable(as_json(records))))
            fields["as_file"] = True
            del fields["data"]
        for name, value in fields.items():
            if name in self.operation.tables:
                items += [(name, part) for part in table_parts(name, value, index_name=self.index_name)]
            else:
                items.append((name, field_text(name, value)))
        return [(name, _copied(part)) for name, part in items] if copy else items

    def json_body(self) -> bytes:
        if isinstance(self.document, bytes):
            return self.document
        return as_json(self.fields() if self.document is None else self.document).encode()


def _copied(part: str | File) -> str | File:
    return File(part.name, bytes(part.content)) if isinstance(part, File) and isinstance(part.content, Pieces) else part


def field_text(name: str, value: object) -> str:
    """As a form or a query has it."""
    try:
        simple = plain(value)
    except TypeError as error:
        raise TypeError(f"In `{name}`, {error}.") from error
    if not isinstance(simple, str):
        return json.dumps(simple)
    if not isinstance(value, str):  # a date, which pandas and numpy give a time of day
        return simple.partition("T00:00:00")[0]
    return " " if name == "where" and not simple else simple  # an empty field would count as absent


def ref_of(model: str | Record) -> str:
    return model if isinstance(model, str) else f"{model['name']}@{model['version']}"


def _path_segment(name: str, value: object) -> str:
    """A server decodes a quoted slash before it routes, so such a name could reach another route."""
    if isinstance(value, Record):
        value = ref_of(value) if name == "ref" else value[name]  # a model's `name`, or a job's `id`
    text = str(value)
    if "/" in text or text in ("", ".", ".."):
        raise ServiceError("invalid_request", f"Nothing can be named {text!r}.", 422)
    return quote(text, safe="@", errors="surrogatepass")
