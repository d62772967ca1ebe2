"""Betas, loadings and a portfolio's risk, from a running server."""

from typing import Any

import click

from betaline.cli.asking import ask, client_options
from betaline.cli.display import show_table, show_warnings
from betaline.cli.options import SchemaCommand
from betaline.terminal import printable

_prices_argument = click.argument("files", nargs=-1, metavar="[PRICES]...")
# `--output` is a file in every command, so the field `output` has another name here.
_dataset_option = click.option("--output-dataset", metavar="NAME", help="Also store the table in this dataset.")


def _show(route: str, keys: tuple[str, ...], files: tuple[str, ...], options: dict[str, Any]) -> None:
    """Print the conventions, and then the parts of the answer that `keys` name."""
    options["prices"] += files
    response = ask(route, options, page="html")
    if response is None:
        return
    answer = response.json()
    conventions = {name: value for name, value in answer["conventions"].items() if value not in (None, {}, [])}
    click.echo(click.wrap_text("  ".join(f"{name}={printable(value)}" for name, value in conventions.items()), 110))
    for part in filter(None, map(answer.get, keys)):
        click.echo()
        if isinstance(part, dict):
            show_table([{"figure": name, "value": value} for name, value in part.items()])
        else:
            show_table(part)
    show_warnings(answer["warnings"])
    if stored := answer.get("output"):
        counts = f"{stored['rows_added']} row(s) added, {stored['rows_replaced']} replaced"
        click.echo(f"Dataset {stored['dataset']}: {counts}", err=True)


@click.command(cls=SchemaCommand, schema="risk:BetasRequest", skip=("output",))
@_prices_argument
@_dataset_option
@client_options
def betas(files: tuple[str, ...], **options: Any) -> None:
    """CAPM betas, from files of PRICES (or dataset:NAME), or from --returns."""
    _show("betas", ("betas",), files, options)


@click.command(cls=SchemaCommand, schema="risk:LoadingsRequest", skip=("output",))
@_prices_argument
@_dataset_option
@client_options
def loadings(files: tuple[str, ...], **options: Any) -> None:
    """Factor loadings, from files of PRICES (or dataset:NAME), or from --returns."""
    _show("loadings", ("loadings",), files, options)


@click.command(cls=SchemaCommand, schema="risk:PortfolioRequest", skip=("output",))
@_prices_argument
@_dataset_option
@client_options
def portfolio(files: tuple[str, ...], **options: Any) -> None:
    """The risk of --holdings, from files of PRICES (or dataset:NAME), or from --returns."""
    _show("portfolio", ("risk", "exposures", "scenarios", "holdings"), files, options)
