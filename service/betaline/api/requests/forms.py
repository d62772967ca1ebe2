"""Form fields and query parameters are text. Each is read as the type that its JSON twin has."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request

from betaline.errors import invalid
from betaline.schemas.common import Fields, Upload
from betaline.tables.formats.json_tables import parse_json


def schema_types(schema: dict[str, Any]) -> frozenset[str]:
    """The JSON types that a field takes; `table` for a table."""
    if schema.get("x-table"):
        return frozenset({"table"})
    own = {schema["type"]} if isinstance(schema.get("type"), str) else set()
    own |= {"object"} if "$ref" in schema else set()
    own |= {"integer items"} if schema.get("items", {}).get("type") == "integer" else set()
    return frozenset(own.union(*map(schema_types, schema.get("anyOf", ()))) - {"null"})


@cache
def field_types(model: type[BaseModel]) -> dict[str, frozenset[str]]:
    return {name: schema_types(schema) for name, schema in model.model_json_schema()["properties"].items()}


@cache
def table_fields(model: type[BaseModel]) -> list[str]:
    return [name for name, types in field_types(model).items() if "table" in types]


def typed_fields(items: Iterable[tuple[str, str | Upload]], model: type[BaseModel]) -> dict[str, Any]:
    """An empty field counts as absent, since that is how forms leave one out."""
    grouped: dict[str, list[str | Upload]] = {}
    for name, value in items:
        if value != "":
            grouped.setdefault(name, []).append(value)
    types = field_types(model)
    return {name: _typed(name, values, types[name]) if name in types else "" for name, values in grouped.items()}


def _typed(name: str, values: list[str | Upload], types: frozenset[str]) -> Any:
    if "table" in types:
        tables = [_json(name, value) if isinstance(value, str) and is_json(value) else value for value in values]
        return tables[0] if len(tables) == 1 else tables
    texts = [value for value in values if isinstance(value, str)]
    if len(texts) < len(values):
        raise invalid("invalid_request", f"`{name}` takes a value, not a file.", field=name)
    if types & {"array", "object"} and len(texts) == 1 and is_json(texts[0]):
        return _json(name, texts[0])
    if "array" in types:
        items = [item.strip() for item in texts[0].split(",")] if len(texts) == 1 else texts
        return [_scalar(item, frozenset({"integer"})) if "integer items" in types else item for item in items]
    if len(texts) > 1:
        raise invalid("repeated_field", f"`{name}` is given {len(texts)} times.", field=name)
    return _scalar(texts[0], types)


def is_json(text: str) -> bool:
    return text.lstrip().startswith(("[", "{"))


def _json(name: str, text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise invalid("invalid_request", f"`{name}` is not valid JSON: {error}.", field=name) from error


def _scalar(text: str, types: frozenset[str]) -> Any:
    """Text that is not of the field's type is passed on, for pydantic to refuse by name."""
    if "boolean" in types and "number" not in types:
        return {"true": True, "false": False, "1": True, "0": False}.get(text.lower(), text)
    if types & {"integer", "number"} and "boolean" not in types:  # a label may be any of them, and is matched as text
        try:
            number = parse_json("0" + text if text.startswith(".") else text)
        except ValueError:
            return text
        return number if type(number) in (int, float) else text
    return text


class _Format(Fields):
    format: str | None = None


async def only_format(request: Request) -> None:
    _Format.model_validate(dict(request.query_params))


async def no_query(request: Request) -> None:
    Fields.model_validate(dict(request.query_params))
