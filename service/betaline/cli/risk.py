"""Betas, loadings and a portfolio's risk, backtest and attribution, from a running server."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from betaline.cli.asking import ask, client_options
from betaline.cli.display import show_table, show_warnings
from betaline.cli.gates import enforce
from betaline.cli.options import SchemaCommand
from betaline.terminal import printable

_prices_argument = click.argument("files", nargs=-1, metavar="[PRICES]...")
# `--output` is a file in every command, so the field `output` has another name here.
_dataset_option = click.option(
    "--output-dataset",
    metavar="[TABLE=]NAME",
    multiple=True,
    callback=lambda _context, _option, texts: _datasets(texts),
    help="Also store the main table in this dataset. With TABLE=, it names the table, and can be repeated.",
)
_LIGHTS = ("green", "yellow", "red")


def _datasets(texts: tuple[str, ...]) -> str | dict[str, str] | None:
    if all("=" in text for text in texts):
        return {table: name for table, _, name in (text.partition("=") for text in texts)} or None
    if len(texts) > 1:
        raise click.BadParameter("to store several tables, write each as TABLE=NAME.")
    return texts[0]


def _show(route: str, keys: tuple[str, ...], files: tuple[str, ...], options: dict[str, Any]) -> None:
    options["prices"] += files
    if (response := ask(route, options, page="html")) is not None:
        _print(response.json(), keys)


def _print(answer: dict[str, Any], keys: tuple[str, ...]) -> None:
    """The conventions, and then the parts of the answer that `keys` name."""
    conventions = {name: value for name, value in answer["conventions"].items() if value not in (None, {}, [])}
    click.echo(click.wrap_text("  ".join(f"{name}={printable(value)}" for name, value in conventions.items()), 110))
    for key in keys:
        part = {key: answer[key]} if isinstance(answer.get(key), float) else answer.get(key)
        if part:
            click.echo()
            show_table(part if isinstance(part, list) else [{"figure": key, "value": part[key]} for key in part])
    show_warnings(answer["warnings"])
    output = answer.get("output") or {}
    for stored in [output] if "rows_added" in output else output.values():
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
    _show("portfolio", ("risk", "exposures", "groups", "scenarios", "hedges", "holdings"), files, options)


@click.command(cls=SchemaCommand, schema="portfolios:BacktestRequest", skip=("output",))
@_prices_argument
@click.option("--fail-on", type=click.Choice(_LIGHTS[1:]), help="Exit with 1 if the traffic light is this or worse.")
@_dataset_option
@client_options
def backtest(files: tuple[str, ...], fail_on: str | None, **options: Any) -> None:
    """Backtest the value at risk of --holdings, from files of PRICES (or dataset:NAME), or from --returns."""
    options["prices"] += files
    answer = _backtest_answer(options, is_gated=fail_on is not None)
    if answer and not options["output"] and not options["as_json"]:
        _print(answer | {"days": [day for day in answer["days"] if day["exception"]]}, ("summary", "tests", "days"))
    if answer and fail_on and _LIGHTS.index(light := answer["summary"]["traffic_light"]) >= _LIGHTS.index(fail_on):
        enforce((), {}, [f"the light is {light}, with {answer['summary']['recent_exceptions']} recent exceptions"])


def _backtest_answer(options: dict[str, Any], *, is_gated: bool) -> dict[str, Any] | None:
    """A saved file need not hold the light, so a gate then takes a second request, which stores nothing."""
    with TemporaryDirectory() as folder:
        if options["output"]:
            for name, files in options.items():
                if is_gated and isinstance(files, tuple) and "-" in files:
                    (kept := Path(folder, "stdin")).write_bytes(sys.stdin.buffer.read())
                    options = options | {name: tuple(str(kept) if file == "-" else file for file in files)}
            ask("backtest", dict(options), page="html")
            if not is_gated:
                return None
        stored = None if options["output"] else options["output_dataset"]
        response = ask("backtest", options | {"output": None, "as_json": False, "output_dataset": stored})
    assert response is not None
    if options["as_json"] and not options["output"]:
        click.echo(response.content)
    return dict(response.json())


@click.command(cls=SchemaCommand, schema="portfolios:AttributionRequest", skip=("output",))
@_prices_argument
@_dataset_option
@client_options
def attribution(files: tuple[str, ...], **options: Any) -> None:
    """Where the profit of --holdings since --start came from, by files of PRICES (or dataset:NAME) or --returns."""
    _show("attribution", ("profit", "factors", "groups", "holdings"), files, options)
