"""Command-line options made from the request schemas, so that the two cannot drift apart."""

from collections.abc import Collection, Sequence
from typing import Any

import click


class SchemaCommand(click.Command):
    """Gains an option for each field of `schema`, which names a class in `betaline.schemas` as `module:Class`.

    `make openapi` writes the options down, so that a command needs none of the server's packages.
    """

    def __init__(self, *args: Any, schema: str, skip: Collection[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.schema = schema
        self._skip = skip
        self._has_options = False

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self._has_options:
            from betaline.client.generated.options import OPTIONS

            fields = OPTIONS[self.schema].items()
            self.params[:0] = [_option(name, **field) for name, field in fields if name not in self._skip]
            self._has_options = True
        return super().get_params(ctx)


def _option(name: str, choices: Sequence[str] = (), **arguments: Any) -> click.Option:
    flag = name.replace("_", "-")
    spelling = f"--{flag}/--no-{flag}" if arguments.get("is_flag") else f"--{flag}"
    return click.Option([spelling], type=click.Choice(choices) if choices else None, **arguments)
