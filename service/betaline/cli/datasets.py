"""`betaline datasets`: store, extend, list and delete a server's datasets."""

from typing import Any

import click

from betaline.cli.asking import ask, client_options, show_list
from betaline.cli.display import show_warnings
from betaline.cli.options import SchemaCommand


@click.group()
def datasets() -> None:
    """Store, extend, list and delete datasets."""


@datasets.command(cls=SchemaCommand, schema="datasets:DatasetRequest", skip=("data",))
@click.argument("name")
@click.argument("data", metavar="FILE")
@client_options
def put(name: str, data: str, **options: Any) -> None:
    """Store FILE (or -) as the dataset NAME, in place of any of that name."""
    if response := ask("put_dataset", options | {"name": name, "data": (data,)}):
        answer = response.json()
        click.echo(f"Stored {name}: {answer['rows']} rows, {len(answer['columns'])} columns.")
        show_warnings(answer["warnings"])


@datasets.command(cls=SchemaCommand, schema="datasets:RowsRequest", skip=("data",))
@click.argument("name")
@click.argument("data", metavar="FILE")
@client_options
def append(name: str, data: str, **options: Any) -> None:
    """Add the rows of FILE (or -) to the dataset NAME, and replace those whose --key they repeat."""
    if response := ask("add_rows", options | {"name": name, "data": (data,)}):
        answer = response.json()
        click.echo(
            f"{name}: {answer['rows_added']} added, {answer['rows_replaced']} replaced, {answer['rows']} in all."
        )
        show_warnings(answer["warnings"])


@datasets.command("list")
@client_options
def list_datasets(**options: Any) -> None:
    """List the stored datasets."""
    show_list(lambda client: client.datasets(), dict, "No datasets yet.", **options)


@datasets.command()
@click.argument("name")
@client_options
def delete(name: str, url: str, **_: Any) -> None:
    """Delete the dataset NAME. Models that were fitted from it stay whole."""
    from betaline.cli.connection import connected

    with connected(url) as client:
        client.delete_dataset(name)
    click.echo(f"Deleted {name}.")
