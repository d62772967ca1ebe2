"""Clients that carry a model through its life: refit it, promote it, and move it to another server."""

from pathlib import Path
from typing import Any

import click

from betaline.cli.asking import ask, client_options, json_option, url_option
from betaline.cli.display import show_warnings
from betaline.cli.options import SchemaCommand
from betaline.terminal import printable


@click.command(cls=SchemaCommand, schema="models:RefitRequest", skip=("data",))
@click.argument("ref", metavar="MODEL")
@click.argument("data", metavar="[FILE]", required=False)
@client_options
def refit(ref: str, data: str | None, **options: Any) -> None:
    """Fit MODEL's recipe to FILE (or - or dataset:NAME), or else to its source dataset, as the next version."""
    tables = {} if data is None else {"data": (data,)}
    if response := ask("refit", options | {"ref": ref} | tables, page="text"):
        click.echo(response.text, nl=False)


@click.command()
@click.argument("ref", metavar="MODEL")
@click.argument("alias")
@click.option(
    "--replaces", type=click.IntRange(0), help="Fail unless ALIAS points at this version now; 0 if it must be new."
)
@url_option
@json_option
def promote(ref: str, alias: str, replaces: int | None, url: str, as_json: bool) -> None:
    """Point ALIAS at MODEL: name@3, name@other-alias, or name for the latest version."""
    from betaline.cli.connection import connected

    with connected(url) as client:
        model = client.model(ref)
        response = client.download().set_alias(model.name, alias, model.version, replaces=replaces)
    previous = response.json()["previous_version"]
    before = "" if previous is None else f", in place of version {previous}"
    said = printable(f"{model.name}@{alias} is now version {model.version}{before}.")
    click.echo(response.content if as_json else said)


@click.command(cls=SchemaCommand, schema="exports:ExportOptions")
@click.argument("ref", metavar="MODEL")
@click.option("--format", "chosen", type=click.Choice(["json", "sql"]), help="Default: sql for a .sql file, else json.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Save it, in place of printing.")
@url_option
def export(ref: str, chosen: str | None, output: Path | None, url: str, **options: Any) -> None:
    """Export MODEL as a JSON document that `import` takes, or as a query that a database runs."""
    from betaline.cli.connection import connected

    usual = "sql" if output is not None and output.suffix.lower() == ".sql" else "json"
    fields = {name: value for name, value in options.items() if value is not None}
    if (chosen or usual) == "json" and fields:
        raise click.ClickException(f"`{next(iter(fields))}` needs --format sql. [option_not_applicable]")
    with connected(url) as client:
        routes = client.download()
        response = routes.export_sql(ref, **fields) if (chosen or usual) == "sql" else routes.export_model(ref)
    if output is None:
        click.echo(response.content)
        return
    with click.open_file(output, "wb", lazy=True) as file:
        file.write(response.content)
    click.echo(f"Saved {output}", err=True)


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--name", help="Store it under this name, in place of the one in the file.")
@url_option
@json_option
def import_model(file: str, name: str | None, url: str, as_json: bool) -> None:
    """Store the exported model, or the bare coefficients, in FILE (or -) as the next version of its name."""
    from betaline.cli.connection import connected

    try:
        with click.open_file(file, "rb") as opened:
            document = opened.read()
    except OSError as error:
        raise click.ClickException(f"Cannot read {file}: {error.strerror}.") from error
    with connected(url) as client:
        response = client.download().import_model(document, name=name or None)
    if as_json:
        click.echo(response.content)
        return
    model = response.json()
    click.echo(printable(f"Imported {model['name']}@{model['version']}: {model['family']}, {model['formula']}"))
    show_warnings(model["warnings"])
