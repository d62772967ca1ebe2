"""The parts of the Python client that follow from the OpenAPI document: its routes, fields and replies."""

import json
import keyword
import re
from collections.abc import Iterator

# The field that `to_pandas` gives. A reply that is not listed has no main table.
MAIN_TABLES = {
    "AttributionReply": "holdings",
    "AutocorrelationsReply": "autocorrelations",
    "BacktestReply": "days",
    "BetasReply": "betas",
    "ComparisonReply": "differences",
    "CorrelationsReply": "correlations",
    "DatasetReply": "columns",
    "DatasetRows": "rows",
    "DiagnosticsReply": "tests",
    "DriftReply": "drift",
    "EffectsReply": "effects",
    "HypothesesReply": "tests",
    "EvaluationReply": "metrics",
    "LoadingsReply": "loadings",
    "PerformanceReply": "periods",
    "PortfolioReply": "holdings",
    "PredictReply": "predictions",
    "PremiaReply": "premia",
    "RatingTableReply": "rows",
    "ResidualsReply": "residuals",
    "ScoredDataset": "columns",
    "ScreeningReply": "candidates",
    "ServedRowsReply": "rows",
}
# The client's methods take these by position, like the required fields.
POSITIONAL = ("data", "prices")
DATES = ("start", "end", "as_of")

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_HEADER = '"""{}. `make openapi` writes this file."""\n\n# fmt: off\n\n'


def client_modules(document: dict) -> dict[str, str]:
    """The text of each module, by its file's name."""
    routes = [
        {"method": method.upper(), "path": path, **operation}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    schemas = document["components"]["schemas"]
    return {
        "operations.py": _operations(routes, schemas),
        "fields.py": _fields(routes, schemas),
        "replies.py": _replies(routes, schemas),
    }


def _operations(routes: list[dict], schemas: dict) -> str:
    lines = [
        _HEADER.format("Every route") + "from betaline.client.calls import Operation",
        "from betaline.client.generated import replies",
        "from betaline.client.results import Download, nothing\n",
    ]
    for route in routes:
        answers = {status: each for status, each in sorted(route["responses"].items()) if status.startswith("2")}
        content = next(iter(answers.values())).get("content", {})
        if "application/json" in content:
            reply = _type(content["application/json"]["schema"]).replace("JobResult", "Record")
            reply = f"replies.{reply}"
        else:
            reply = "Download" if content else "nothing"
        fields = _body(route, schemas).get("properties", {})
        facts = {
            "body": "requestBody" in route,
            "tables": tuple(name for name, field in fields.items() if field.get("x-table")),
            "keyed": "idempotency_key" in _parameters(route),
            "job": "202" in answers,
        }
        stated = "".join(f", {name}={value!r}".replace("'", '"') for name, value in facts.items() if value)
        arguments = f'"{route["method"]}", "{route["path"]}", {reply}{stated}'
        lines.append(f"{route['operationId'].upper()} = Operation({arguments})")
    return "\n".join(lines) + "\n"


def _body(route: dict, schemas: dict) -> dict:
    """Empty where the body is one of several documents."""
    schema = _json_schema(route.get("requestBody", {}))
    return schemas[_referred(schema)] if "$ref" in schema else {}


def _json_schema(message: dict) -> dict:
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def _parameters(route: dict) -> dict[str, dict]:
    """Those that a caller of the client gives by keyword. The rest serve a bare file, or are the client's to set."""
    return {
        each["name"].replace("-", "_"): each["schema"].get("contentSchema", each["schema"])
        for each in route.get("parameters", ())
        if each["in"] != "path" and not each.get("x-bare-file") and each["name"] not in ("format", "Prefer")
    }


def _fields(routes: list[dict], schemas: dict) -> str:
    classes = {name: _request_types(schemas[name]) for name in ("ReadingOptions", "GivenCoefficients")}
    for route in routes:
        body = _body(route, schemas)
        optional = {
            name: field
            for name, field in (body.get("properties", {}) | _parameters(route)).items()
            if name not in (*POSITIONAL, *body.get("required", ()))
        }
        for name in _reachable([body], schemas):
            classes.setdefault(name, _request_types(schemas[name]))
        if optional:
            classes[route["operationId"].title().replace("_", "")] = _request_types({"properties": optional})

    plots = next(each["schema"] for route in routes for each in route.get("parameters", ()) if each["name"] == "plot")
    aliases = {"Family": _type(schemas["FitRequest"]["properties"]["family"]), "Plot": _type(plots)}
    blocks = [
        _HEADER.format("The optional fields of each route, under its name, and the objects that fields take")
        + "import datetime\nfrom collections.abc import Mapping, Sequence\n"
        + "from typing import Any, Literal, Required, TypedDict\n\n"
        + "from betaline.client.uploads import Table, Tables\n\n"
        + "\n".join(f"{name} = {text}" for name, text in aliases.items())
    ]
    reading = classes["ReadingOptions"]
    for name, types in classes.items():
        inherits = name != "ReadingOptions" and reading.items() <= types.items()
        own = {field: text for field, text in types.items() if not (inherits and field in reading)}
        blocks.append(_class(name, f"{'ReadingOptions' if inherits else 'TypedDict'}, total=False", own))
    return "\n\n\n".join([blocks[0], *(block.replace(aliases["Family"], "Family") for block in blocks[1:])]) + "\n"


def _request_types(schema: dict) -> dict[str, str]:
    def text(name: str, field: dict) -> str:
        written = _type(field).replace("list[", "Sequence[").replace("dict[", "Mapping[")
        if name in schema.get("required", ()):
            return f"Required[{written}]"
        return ("datetime.date | " if name in DATES else "") + _optional(written)

    return {name: text(name, field) for name, field in schema["properties"].items()}


def _replies(routes: list[dict], schemas: dict) -> str:
    answers = [_json_schema(each) for route in routes for status, each in route["responses"].items() if status < "3"]
    blocks = [
        _HEADER.format("What each route answers")
        + "import datetime\nfrom typing import Any, Literal\n\n"
        + "from betaline.client.records import Record as Record, Row\n"
        + "from betaline.client.results import Page, Summarized, Tabular"
    ]
    for name in _reachable(answers, schemas):
        schema = schemas[name]
        if "properties" not in schema:  # a job's result, which is one of the others
            continue
        types = {
            field: _type(each) if field in schema.get("required", ()) else _optional(_type(each))
            for field, each in schema["properties"].items()
        }
        if name in MAIN_TABLES:
            blocks.append(_class(name, "Tabular", types, f'_main = "{MAIN_TABLES[name]}"'))
        elif name.startswith("Page_"):
            blocks.append(_class(_class_name(name), f"Page[{name.split('_')[1]}]", types))
        else:
            blocks.append(_class(name, "Summarized" if name == "ModelReply" else "Row", types))
    return "\n\n\n".join(blocks) + "\n"


def _class(name: str, bases: str, types: dict[str, str], *statements: str) -> str:
    fields = [f"{field}{'_' * keyword.iskeyword(field)}: {text}" for field, text in types.items()]
    return "\n    ".join([f"class {name}({bases}):", *statements, *fields])


def _reachable(roots: list[dict], schemas: dict) -> list[str]:
    """The names of the schemas that these refer to, each after those that it needs."""

    def walk(schema: dict) -> Iterator[str]:
        for name in re.findall(r'"#/components/schemas/(\w+)"', json.dumps(schema)):
            yield from walk(schemas[name])
            yield name

    return list(dict.fromkeys(name for root in roots for name in walk(root)))


def _optional(written: str) -> str:
    return written.removesuffix(" | None") + " | None"


def _referred(schema: dict) -> str:
    return schema["$ref"].rpartition("/")[2]


def _class_name(name: str) -> str:
    return re.sub(r"Page_(\w+)_", r"\1Page", name)


def _type(schema: dict) -> str:
    if schema.get("x-table"):
        return "Tables" if schema.get("x-several") else "Table"
    if "$ref" in schema:
        return _class_name(_referred(schema))
    if "anyOf" in schema:
        return " | ".join(sorted(dict.fromkeys(map(_type, schema["anyOf"])), key=lambda text: text == "None"))
    if "enum" in schema or "const" in schema:
        return f"Literal{json.dumps(schema.get('enum') or [schema['const']])}"
    if schema.get("type") == "array":
        return f"list[{_type(schema.get('items', {}))}]"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"dict[str, {_type(values) if isinstance(values, dict) else 'Any'}]"
    return "datetime.date" if schema.get("format") == "date" else _SCALARS.get(schema.get("type"), "Any")
