"""Clients for what a model has served: the setting, the rows, their outcomes, and performance over time."""

from typing import Any

import click

from betaline.cli.asking import ask, client_options
from betaline.cli.display import show_table, show_warnings
from betaline.cli.gates import Gate, enforce, gate_options
from betaline.cli.monitoring import Document, gated_answer
from betaline.cli.options import SchemaCommand

_GATED = ("psi", "ratio", "auc", "brier", "rmse", "accuracy", "n", "with_outcome", "pending")
_OF_VOLUME = ("psi", "n", "with_outcome", "pending")


@click.command(cls=SchemaCommand, schema="served:RecordingRequest", skip=("enabled",))
@click.argument("name")
@click.argument("state", type=click.Choice(["on", "off"]), required=False)
@client_options
def recording(name: str, state: str | None, **options: Any) -> None:
    """Turn the recording of what the model NAME serves on or off, or else show it."""
    if state is None and (options["days"] or options["id"]):
        raise click.UsageError("To change --days or --id, also write on or off.")
    setting = {"name": name, "enabled": None if state is None else state == "on"}
    if options["days"] is not None:
        options["days"] = click.FLOAT.convert(options["days"], None, None)
    if response := ask("recording" if state is None else "set_recording", options | setting):
        answer = response.json()
        click.echo(f"Recording of {name} is {'on' if answer['enabled'] else 'off'}, for {answer['days']:g} days.")
        click.echo(f"{answer['rows']} rows, {answer['with_outcome']} outcomes, {answer['pending']} still to come.")
        show_warnings(answer["warnings"])


@click.command(cls=SchemaCommand, schema="datasets:RowRange")
@click.argument("name")
@client_options
def served(name: str, **options: Any) -> None:
    """Show or save the rows that the model NAME has served."""
    if response := ask("served", options | {"name": name}):
        answer = response.json()
        if answer["rows"]:
            show_table(answer["rows"])
        else:
            click.echo("No rows.")
        show_warnings(answer["warnings"])


@click.command(cls=SchemaCommand, schema="served:OutcomesRequest", skip=("data",))
@click.argument("name")
@click.argument("data", metavar="FILE")
@client_options
def outcomes(name: str, data: str, **options: Any) -> None:
    """Send the outcomes in FILE (or - or dataset:NAME) of rows that the model NAME has served."""
    if response := ask("send_outcomes", options | {"name": name, "data": (data,)}):
        answer = response.json()
        click.echo(f"{name}: {answer['matched']} matched, {answer['unmatched']} unmatched.")
        show_warnings(answer["warnings"])


@click.command()
@click.argument("name")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Erase every row and outcome.")
@client_options
def erase(name: str, ids: tuple[str, ...], everything: bool, **options: Any) -> None:
    """Erase the rows that the model NAME served under each ID, and their outcomes."""
    if response := ask("erase_served", options | {"name": name, "id": list(ids) or None, "all": everything or None}):
        answer = response.json()
        click.echo(f"Erased {answer['rows']} rows and {answer['outcomes']} outcomes.")


@click.command(cls=SchemaCommand, schema="served:PerformanceOptions")
@click.argument("name")
@gate_options("psi, n or pending in the latest period, or ratio, auc or rmse in the latest that has outcomes")
@client_options
def performance(name: str, fail_above: list[Gate], fail_below: list[Gate], **options: Any) -> None:
    """Show how the model NAME has performed on the rows that it served, by period and version."""
    gates = [*fail_above, *fail_below]
    if answer := gated_answer("performance", None, options | {"name": name}, _show, is_gated=bool(gates), page="html"):
        enforce(gates, {figure: _latest(answer["periods"], figure) for figure in _GATED})


def _latest(periods: list[Document], figure: str) -> dict[str, float | None]:
    """The figure of each version in the last period that has it. An old bad month would otherwise fail for ever."""
    rows = [row for row in periods if (row["n"] if figure in _OF_VOLUME else row.get(figure) is not None)]
    latest = [row for row in rows if row["period"] == rows[-1]["period"]]
    found = {f"the {figure} of version {row['version']} from {row['period']}": row[figure] for row in latest}
    return found or {f"the {figure}": None}


def _show(answer: Document) -> None:
    counts = f"{answer['n']} rows, {answer['with_outcome']} with an outcome, and {answer['pending']} still to come"
    click.echo(f"{answer['name']} served {counts}\n")
    if answer["periods"]:
        show_table(answer["periods"], whole=True)
