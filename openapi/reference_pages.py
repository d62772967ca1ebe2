"""The manual's pages of fields, warnings and errors, from the OpenAPI document and codes.toml."""

import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Field = tuple[str, str, str]  # name, type and meaning

CODES = tomllib.loads(Path(__file__).with_name("codes.toml").read_text(encoding="utf-8"))
NOTE = "<!-- Written by `make openapi`. To change it, edit {}. -->"
SHARED_BY = 8  # a field that so many routes take is described once

FIELDS_INTRODUCTION = """\
This page lists what each route takes. Send the fields of a `POST` or `PUT` as JSON, as a form with files, or in the
query string beside a bare file: see [tables](tables.md). Those of a `GET` or `DELETE` go in the query string.
In a path, `{ref}` names a model's version, such as `rent@2`, `rent@production` or just `rent` for the latest.
Swagger UI, at `/docs` on a server, also shows the shape of each answer."""


def reference_pages(document: Json) -> dict[str, str]:
    warnings, errors = CODES["warnings"], CODES["errors"]
    by_status = [f"## {status}\n\n{code_table(codes)}" for status, codes in errors.items()]
    from_codes = NOTE.format("openapi/codes.toml")
    pages = {
        "fields.md": ["# Fields", NOTE.format("the routes and their schemas"), *field_sections(document)],
        "warnings.md": ["# Warnings", from_codes, CODES["introductions"]["warnings"], code_table(warnings)],
        "errors.md": ["# Errors", from_codes, CODES["introductions"]["errors"], *by_status],
    }
    return {name: "\n\n".join(part.strip() for part in parts) + "\n" for name, parts in pages.items()}


def table(header: tuple[str, ...], rows: list[Any]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in [header, *rows]]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def code_table(codes: dict[str, str]) -> str:
    return table(("Code", "Meaning"), [(f"`{code}`", meaning) for code, meaning in sorted(codes.items())])


def field_table(fields: list[Field]) -> str:
    return table(("Field", "Type", "Meaning"), fields)


def field_sections(document: Json) -> list[str]:
    schemas = document["components"]["schemas"]
    routes = [
        (f"{method.upper()} {path}", operation, route_fields(operation, schemas))
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    uses = Counter(field for _, _, fields in routes for field in fields)
    shared: dict[str, Field] = {}
    for field, count in uses.most_common():
        if count >= SHARED_BY:
            shared.setdefault(field[0], field)

    sections = [FIELDS_INTRODUCTION]
    for tag in document["tags"]:
        sections.append(f"## {tag['name']}")
        for title, operation, fields in routes:
            if operation["tags"][0] != tag["name"]:
                continue
            sections += [f"### {title}", f"{operation['summary']}."]
            if own := [field for field in fields if field not in shared.values()]:
                sections.append(field_table(own))
            if names := [field[0] for field in fields if field in shared.values()]:
                sections.append(f"It takes these [shared fields](#shared-fields): {', '.join(names)}.")
    sections += ["## Shared fields", field_table(sorted(shared.values())), "## Objects"]

    objects: dict[str, str] = {}
    while linked := set(re.findall(r"\[(\w+)\]\(#", "".join([*sections, *objects.values()]))) - set(objects):
        objects |= {name: field_table(object_fields(schemas[name], schemas)) for name in linked}
    return sections + [f"### {name}\n\n{fields}" for name, fields in sorted(objects.items())]


def route_fields(operation: Json, schemas: Json) -> list[Field]:
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    fields = object_fields(resolved(body, schemas), schemas)
    in_body = set(resolved(body, schemas).get("properties", ()))
    if "anyOf" in body:
        fields.append(("The body", type_of(body, schemas), "Required."))
    for each in operation.get("parameters", ()):
        if each["in"] != "path" and each["name"] not in in_body:
            name = f"`{each['name'].title()}` (header)" if each["in"] == "header" else f"`{each['name']}`"
            meaning = meaning_of(
                each["schema"].get("contentSchema", each["schema"]) | each, each.get("required", False)
            )
            fields.append((name, type_of(each["schema"].get("contentSchema", each["schema"]), schemas), meaning))
    return fields


def object_fields(schema: Json, schemas: Json) -> list[Field]:
    return [
        (f"`{name}`", type_of(each, schemas), meaning_of(each, name in schema.get("required", ())))
        for name, each in schema.get("properties", {}).items()
    ]


def resolved(schema: Json, schemas: Json) -> Json:
    return dict(schemas[schema["$ref"].rpartition("/")[2]]) if "$ref" in schema else schema


def meaning_of(schema: Json, is_required: bool) -> str:
    descriptions = [each["description"] for each in [schema, *schema.get("anyOf", ())] if "description" in each]
    meaning = "Required. " * is_required + "".join(descriptions[:1])
    if schema.get("default") not in (None, []) and "Default" not in meaning:
        meaning += f" Default: `{str(schema['default']).replace('False', 'false').replace('True', 'true')}`."
    return meaning


def type_of(schema: Json, schemas: Json) -> str:
    if schema.get("x-table"):
        return "[a table](tables.md)"
    if "$ref" in schema and "properties" in resolved(schema, schemas):
        name = schema["$ref"].rpartition("/")[2]
        return "an exported model" if name == "ModelDocument" else f"[{name}](#{name.lower()})"
    schema = resolved(schema, schemas)
    if members := schema.get("anyOf"):
        return " or ".join(dict.fromkeys(type_of(each, schemas) for each in members if each.get("type") != "null"))
    if values := schema.get("enum", [schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{value}`" for value in values)
    if schema.get("type") == "array":
        items = type_of(schema.get("items", {}), schemas)
        return f"list of ({items})" if " or " in items else f"list of {items}"
    kind = schema.get("type", "any value")
    return "text" if kind == "string" else str(kind)
