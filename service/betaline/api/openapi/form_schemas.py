"""Describe a request's fields as a form, and as the query of a bare file. `forms.py` reads what they send."""

from collections.abc import Iterable, Sequence

from betaline.api.openapi.json_schemas import JsonSchema, with_sentence
from betaline.api.requests.forms import schema_types
from betaline.schemas.common import ReadingOptions

FILE = {"type": "string", "format": "binary"}
# What a refused file is most often asked for. They also give each route that has several kinds of body an optional
# parameter, without which openapi-python-client writes a module that does not import.
_READING_OPTIONS = ("decimal", "date_format", "sheet")
# The fields that people set most often, on whichever route has them. Schemas are ordered by inheritance, not by use.
_COMMON_FIELDS = (
    *("prices", "returns", "market", "factors", "factors_unit", "window", "step", "as_of", "start", "end"),
    *("frequency", "risk_free_rate", "market_prices", "market_returns", "returns_unit", "factor_columns", "assets"),
    *("formula", "target", "features", "positive_class", "weights", "exposure", "offset", "where", "id"),
    *("threshold", "false_positive_cost", "false_negative_cost", "level", "horizon", "by", "benchmark", "intercept"),
)


def first_fields(request: JsonSchema, examples: Iterable[Iterable[str]]) -> list[str]:
    """What a first request needs: the fields that the route's examples use, and any other that is required."""
    return list(dict.fromkeys([*(name for example in examples for name in example), *request.get("required", ())]))


def form_order(request: JsonSchema, examples: Sequence[Iterable[str]]) -> list[str]:
    """What the first example needs, the common fields, those of other examples, the rest, and how files are read."""
    fields = request["properties"]
    common = [name for name in _COMMON_FIELDS if name in fields]
    rest = sorted(fields, key=lambda name: name in ReadingOptions.model_fields)
    return list(dict.fromkeys([*first_fields(request, examples[:1]), *common, *first_fields(request, examples), *rest]))


def form_schema(request: JsonSchema, examples: Sequence[Iterable[str]]) -> JsonSchema:
    """Every field starts empty, or Swagger UI would send a value for it."""
    fields = request["properties"]
    required = request.get("required", [])
    properties = {}
    for name in form_order(request, examples):
        control = _control(fields[name])
        if name in required and "enum" in control:
            control["enum"] = ["", *control["enum"]]  # a required list of choices has no blank of its own
        if control["type"] == "array":
            control["example"] = []
        elif control.get("format") != "binary":
            control["example"] = ""
        properties[name] = control
    return {"type": "object", "properties": properties, "required": required}


def bare_file_parameters(request: JsonSchema, first: Sequence[str], body_fields: Sequence[str]) -> list[JsonSchema]:
    """The `first` fields and a few reading options as query parameters, but for the table in the body."""
    controls = {}
    if len(body_fields) > 1:
        controls["body_field"] = {"type": "string", "enum": list(body_fields), "description": "What the file holds."}
    for name in (*first, *_READING_OPTIONS):
        field = request["properties"][name]
        if not field.get("x-table"):
            controls[name] = _control(field)
        elif name not in body_fields:
            controls[name] = {"type": "string", "description": with_sentence(field, "Name a stored dataset.")}
    return [
        {
            "name": name,
            "in": "query",
            "description": f"With a bare file as the body. {control.pop('description')}".strip(),
            "schema": control,
            "x-bare-file": True,
        }
        for name, control in controls.items()
    ]


def query_schema(field: JsonSchema) -> JsonSchema:
    """An object travels in a query as JSON text. Described as an object, each key would be sent on its own."""
    if "object" not in schema_types(field):
        return field
    return {"type": "string", "contentMediaType": "application/json", "contentSchema": field}


def _control(field: JsonSchema) -> JsonSchema:
    """A file chooser, a list of choices, or a line of text."""
    described = {"description": field.get("description", "")}
    if field.get("x-several"):
        return {"type": "array", "items": FILE, "description": with_sentence(field, "It takes several files.")}
    if field.get("x-table"):
        return FILE | described
    options = [option for option in field.get("anyOf", [field]) if option.get("type") != "null"]
    types = {option.get("type") for option in options}
    if types == {"boolean"}:
        return {"type": "boolean"} | described
    if all(map(_choices, options)):
        return {"type": "string", "enum": [choice for option in options for choice in _choices(option)]} | described
    if types == {"array"} and (choices := _choices(options[0]["items"])):
        return {"type": "array", "items": {"type": "string", "enum": choices}} | described
    return {"type": "string", "description": with_sentence(field, _how_to_write(field, options))}


def _choices(option: JsonSchema) -> list[str]:
    if option.get("type") == "boolean":
        return ["true", "false"]
    return [str(choice) for choice in option.get("enum", ())]


def _how_to_write(field: JsonSchema, options: Sequence[JsonSchema]) -> str:
    if any(option.get("type") == "array" for option in options):
        return "Separate several with commas."
    if any(option.get("type") == "object" or "$ref" in option for option in options):
        return "Write it as JSON."
    words = [word for option in options if option.get("type") == "string" for word in _choices(option)]
    if all(word in field.get("description", "") for word in words):
        return ""
    return f"A number, or one of {', '.join(f'`{word}`' for word in words)}."
