"""Clients that hand over a scorecard or a tariff."""

from typing import Any

import click

from betaline.cli.asking import ask, client_options, json_option, url_option
from betaline.cli.display import show_table, show_warnings
from betaline.cli.options import SchemaCommand
from betaline.terminal import printable


@click.command(cls=SchemaCommand, schema="combinations:CombinationRequest", skip=("multiply",))
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@url_option
@json_option
def combine(models: tuple[str, ...], **options: Any) -> None:
    """Store the product of the MODELs, such as a frequency and a severity, as the next version of --name."""
    if response := ask("combine", options | {"multiply": list(models), "output": None}):
        model = response.json()
        click.echo(printable(f"Stored {model['name']}@{model['version']}: {model['formula']}"))
        show_warnings(model["warnings"])


@click.command(cls=SchemaCommand, schema="rating_tables:RatingTableRequest", skip=("data",))
@click.argument("ref", metavar="MODEL")
@click.argument("data", metavar="[FILE]", required=False)
@client_options
def table(ref: str, data: str | None, **options: Any) -> None:
    """Show MODEL's relativities, or its --points, beside its training rows or FILE (or - or dataset:NAME)."""
    tables = {} if data is None else {"data": (data,)}
    if response := ask("rating_table", options | {"ref": ref} | tables, "html", workbook=True):
        answer = response.json()
        click.echo(printable(f"{answer['model']} has the base {answer['base']}."))
        click.echo(answer["conventions"][answer["measure"]])
        if answer["rows"]:
            click.echo()
            show_table([row | {"includes": row["includes"] or ""} for row in answer["rows"]], whole=True)
        show_warnings(answer["warnings"])
