"""`betaline datasets`: store, extend, list and delete a server's datasets."""

from typing import Any
from urllib.parse import quote

import click

from betaline.cli.asking import ask, client_options, show_list
from betaline.cli.display import show_warnings
from betaline.cli.options import SchemaCommand


def _path(name: str) -> str:
    return f"/v1/datasets/{quote(name, safe='')}"


@click.group()
def datasets() -> None:
    """Store, extend, list and delete datasets."""


@datasets.command(cls=SchemaCommand, schema="datasets:DatasetRequest", skip=("data",))
@click.argument("name")
@click.argument("data", metavar="FILE")
@client_options
def put(name: str, data: str, **options: Any) -> None:
    """Store FILE (or -) as the dataset NAME, in place of any of that name."""
    if response := ask("PUT", _path(name), options | {"data": (data,)}):
        answer = response.json()
        click.echo(f"Stored {name}: {answer['rows']} rows, {len(answer['columns'])} columns.")
        show_warnings(answer["warnings"])


@datasets.command(cls=SchemaCommand, schema="datasets:RowsRequest", skip=("data",))
@click.argument("name")
@click.argument("data", metavar="FILE")
@client_options
def append(name: str, data: str, **options: Any) -> None:
    """Add the rows of FILE (or -) to the dataset NAME, and replace those whose --key they repeat."""
    if response := ask("POST", f"{_path(name)}/rows", options | {"data": (data,)}):
        answer = response.json()
        click.echo(
            f"{name}: {answer['rows_added']} added, {answer['rows_replaced']} replaced, {answer['rows']} in all."
        )
        show_warnings(answer["warnings"])


@datasets.command("list")
@client_options
def list_datasets(**options: Any) -> None:
    """List the stored datasets."""
    show_list("/v1/datasets", dict, "No datasets yet.", **options)


@datasets.command()
@click.argument("name")
@client_options
def delete(name: str, url: str, **_: Any) -> None:
    """Delete the dataset NAME. Models that were fitted from it stay whole."""
    from betaline.cli.connection import send

    send(url, "DELETE", _path(name))
    click.echo(f"Deleted {name}.")
