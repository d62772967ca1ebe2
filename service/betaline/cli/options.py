"""Command-line options made from the request schemas, so that the two cannot drift apart."""

from collections.abc import Collection
from typing import Any

import click


class SchemaCommand(click.Command):
    """Gains an option for each field of `schema`. The schemas are slow to import, so that waits until it runs."""

    def __init__(self, *args: Any, schema: str, skip: Collection[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._schema: str | None = schema
        self._skip = skip

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if self._schema is not None:
            from pkgutil import resolve_name

            described = resolve_name(f"betaline.schemas.{self._schema}").model_json_schema()
            required = described.get("required", ())
            fields = {name: field for name, field in described["properties"].items() if name not in self._skip}
            self.params[:0] = [_option(name, field, required=name in required) for name, field in fields.items()]
            self._schema = None
        return super().get_params(ctx)


def _option(name: str, field: dict[str, Any], *, required: bool) -> click.Option:
    flag = name.replace("_", "-")
    text = field.get("description", "").replace("`", "")
    options = [option for option in field.get("anyOf", [field]) if option.get("type") != "null"]
    if field.get("x-table"):
        return click.Option([f"--{flag}"], multiple=True, metavar="FILE", help=text, required=required)
    if [option.get("type") for option in options] == ["boolean"]:
        return click.Option([f"--{flag}/--no-{flag}"], default=None, help=text)
    if field.get("default") is not None:
        text = f"{text} Default: {field['default']}.".strip()
    choices = options[0].get("enum") if len(options) == 1 else None
    metavar = "A,B" if any(option.get("type") == "array" for option in options) else "VALUE"
    kind = click.Choice(choices) if choices else None
    return click.Option([f"--{flag}"], type=kind, metavar=None if choices else metavar, help=text, required=required)
