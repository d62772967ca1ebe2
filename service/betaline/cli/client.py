"""Clients that fit a model, predict from one, and list them."""

from typing import Any

import click

from betaline.cli.asking import ask, client_options, show_list
from betaline.cli.display import show_table, show_warnings
from betaline.cli.options import SchemaCommand

_PREDICTION_COLUMNS = ("id", "predictions", "lower", "upper", "link", "odds", "mode", "extrapolation")


@click.command(cls=SchemaCommand, schema="models:FitRequest", skip=("data",))
@click.argument("data", metavar="FILE")
@client_options
def fit(data: str, **options: Any) -> None:
    """Fit a model to FILE (or - or dataset:NAME), and store it."""
    if response := ask("fit", options | {"data": (data,)}, page="text"):
        click.echo(response.text, nl=False)


@click.command(cls=SchemaCommand, schema="predictions:PredictRequest", skip=("data",))
@click.argument("ref", metavar="MODEL")
@click.argument("data", metavar="FILE")
@client_options
def predict(ref: str, data: str, **options: Any) -> None:
    """Score FILE (or - or dataset:NAME) with MODEL: name, name@3 or name@alias."""
    if response := ask("predict", options | {"ref": ref, "data": (data,)}):
        answer = response.json()
        columns = {name.removesuffix("s"): answer[name] for name in _PREDICTION_COLUMNS if name in answer}
        for key, labels in (("probabilities", "classes"), ("count_probabilities", "counts")):
            for at, label in enumerate(answer[labels] if key in answer else ()):
                columns[f"P({label})"] = [row and row[at] for row in answer[key]]
        for term in next(filter(None, answer.get("contributions", ())), ()):
            columns[term] = [row and row[term] for row in answer["contributions"]]
        if "points" in answer:
            columns["points"] = answer["points"]
        if "reasons" in answer:
            columns["reasons"] = [
                (row and ", ".join(each["input"] for each in row)) or None for row in answer["reasons"]
            ]
        rows = enumerate(zip(*columns.values(), strict=True), 1)
        show_table([{"row": number, **dict(zip(columns, row, strict=True))} for number, row in rows])
        show_warnings(answer["warnings"])


@click.command()
@click.argument("ref", metavar="[MODEL]", required=False)
@click.option("--versions", is_flag=True, help="List the versions of MODEL.")
@client_options
def models(ref: str | None, versions: bool, **options: Any) -> None:
    """List the stored models, or show one MODEL."""
    if ref is not None and not versions:
        if response := ask("model", options | {"ref": ref}, page="text"):
            click.echo(response.text, nl=False)
        return
    if ref is None and versions:
        raise click.UsageError("--versions needs a MODEL.")
    show_list(
        lambda client: client.models() if ref is None else client.versions(ref), _model_row, "No models yet.", **options
    )


def _model_row(item: dict[str, Any]) -> dict[str, Any]:
    keys = ("name", "version", "family", "created_at", "formula")
    return {key: item[key] for key in keys} | {"aliases": ", ".join(item["aliases"]) or None}
