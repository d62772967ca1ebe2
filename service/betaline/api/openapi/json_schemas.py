"""Rewrite pydantic's JSON Schema into the plain kind from which client generators make working code."""

import json
from typing import Any, TypeAlias

JsonSchema: TypeAlias = dict[str, Any]


def portable(schema: JsonSchema) -> JsonSchema:
    """A schema that admits the same values, with these changes at every depth.

    - No titles: generators name classes after them, and drop a class whose name is taken.
    - Defaults move into the description. Generators make such a field required, or send its default unasked,
      as Swagger UI does, even to a model that the field does not apply to.
    - Arrays state their items, and objects without named fields say that they take any.
    - A constant is a choice of one, since Python clients refuse whatever else stands beside a constant in a union.
    """
    result = {key: value for key, value in schema.items() if key not in ("title", "default")}
    if schema.get("default") is not None:
        result["description"] = with_sentence(schema, f"Default: `{_as_written(schema['default'])}`.")
    if "const" in result:
        result["enum"] = [result.pop("const")]
    if "properties" in result:
        result["properties"] = {name: portable(field) for name, field in result["properties"].items()}
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        if key in result:
            result[key] = [portable(option) for option in result[key]]
    for key in ("items", "additionalProperties"):
        if isinstance(result.get(key), dict):
            result[key] = portable(result[key])
    if isinstance(result.get("type"), list):
        result["anyOf"] = [portable({"type": name}) for name in result.pop("type")]
    if result.get("type") == "array":
        result.setdefault("items", {})
    if result.get("type") == "object" and "properties" not in result:
        result.setdefault("additionalProperties", True)
    return result


def with_sentence(schema: JsonSchema, sentence: str) -> str:
    """The schema's description, with one more sentence."""
    return f"{schema.get('description', '')} {sentence}".strip()


def _as_written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
