"""The client that ranks a table's columns."""

from typing import Any

import click

from betaline.cli.asking import ask, client_options
from betaline.cli.display import show_table, show_warnings
from betaline.cli.options import SchemaCommand


@click.command(cls=SchemaCommand, schema="screening:ScreeningRequest", skip=("data",))
@click.argument("data", metavar="FILE")
@client_options
def screen(data: str, **options: Any) -> None:
    """Rank the columns of FILE (or - or dataset:NAME) by what each tells of --target."""
    if response := ask("screen", options | {"data": (data,)}, "html"):
        answer = response.json()
        for table in (
            answer["candidates"],
            [{"set aside": row["name"], "why": row["detail"]} for row in answer["set_aside"]],
        ):
            if table:
                show_table(table, whole=True)
                click.echo()
        show_warnings(answer["warnings"])
