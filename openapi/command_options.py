"""The options of the `betaline` command that follow from the request schemas."""

from collections.abc import Iterator
from pkgutil import resolve_name

import click

from betaline.cli import main
from betaline.cli.options import SchemaCommand

_HEADER = '''"""The fields of each request, as options of a command. `make openapi` writes this file."""

# fmt: off

from typing import Any

OPTIONS: dict[str, dict[str, dict[str, Any]]] = {'''


def options_module() -> str:
    """The text of a module that describes the fields of every schema that a command names."""
    lines = [_HEADER]
    for schema in sorted(set(_schemas(main))):
        described = resolve_name(f"betaline.schemas.{schema}").model_json_schema()
        lines.append(f"    {schema!r}: {{")
        for name, field in described["properties"].items():
            lines.append(f"        {name!r}: {_option(field, required=name in described.get('required', ()))!r},")
        lines.append("    },")
    return "\n".join([*lines, "}\n"])


def _schemas(command: click.Command) -> Iterator[str]:
    if isinstance(command, SchemaCommand):
        yield command.schema
    for subcommand in getattr(command, "commands", {}).values():
        yield from _schemas(subcommand)


def _option(field: dict, *, required: bool) -> dict:
    """The arguments of `click.Option`, with `choices` in place of its `type`."""
    option = {"help": field.get("description", "").replace("`", "")} | ({"required": True} if required else {})
    kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
    if field.get("x-table"):
        return option | {"multiple": True, "metavar": "FILE"}
    if [kind.get("type") for kind in kinds] == ["boolean"]:
        return option | {"is_flag": True, "default": None}
    if field.get("default") is not None:
        option["help"] = f"{option['help']} Default: {field['default']}.".strip()
    if len(kinds) == 1 and "enum" in kinds[0]:
        return option | {"choices": kinds[0]["enum"]}
    return option | {"metavar": "A,B" if any(kind.get("type") == "array" for kind in kinds) else "VALUE"}
