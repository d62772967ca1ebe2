"""Clients that judge a stored model, and that a scheduler can gate on."""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import click

from betaline.cli.asking import ask, client_options
from betaline.cli.display import show_table, show_warnings
from betaline.cli.gates import Gate, enforce, gate_options
from betaline.cli.options import SchemaCommand

Document = dict[str, Any]


@click.command(cls=SchemaCommand, schema="diagnostics:EvaluationRequest", skip=("data",))
@click.argument("ref", metavar="MODEL")
@click.argument("data", metavar="[FILE]", required=False)
@gate_options("a metric such as auc or, with --by, ratio")
@client_options
def evaluate(ref: str, data: str | None, fail_above: list[Gate], fail_below: list[Gate], **options: Any) -> None:
    """Measure how well MODEL predicts FILE (or - or dataset:NAME), or else its training rows."""
    gates = [*fail_above, *fail_below]
    if answer := gated_answer("evaluate", data, options | {"ref": ref}, _show_evaluation, is_gated=bool(gates)):
        figures = {name: {name: value} for name, value in answer["metrics"].items()}
        if answer.get("groups"):
            figures["ratio"] = {f"the ratio of {_group_name(group)}": group["ratio"] for group in answer["groups"]}
        enforce(gates, figures)


@click.command(cls=SchemaCommand, schema="monitoring:ComparisonRequest", skip=("data", "models"))
@click.argument("champion")
@click.argument("challenger")
@click.argument("data", metavar="FILE")
@click.option(
    "--fail-unless",
    type=click.Choice(["better", "no-worse"]),
    help="Exit with 1 if a test favours the champion; for better, also if none favours the challenger.",
)
@gate_options("a difference such as auc or mean_deviance: the challenger's less the champion's")
@client_options
def compare(
    champion: str,
    challenger: str,
    data: str,
    fail_unless: str | None,
    fail_above: list[Gate],
    fail_below: list[Gate],
    **options: Any,
) -> None:
    """Compare the models CHAMPION and CHALLENGER on FILE (or - or dataset:NAME)."""
    gates = [*fail_above, *fail_below]
    options["models"] = [champion, challenger]
    is_gated = bool(gates or fail_unless)
    if answer := gated_answer("compare", data, options, _show_comparison, is_gated=is_gated, page="html"):
        differences = answer["differences"]
        figures = {row["name"]: {f"the difference in {row['name']}": row["estimate"]} for row in differences}
        shortcomings = _shortcomings(differences, fail_unless) if fail_unless else []
        if any(row["figure"] == "better" for row in answer["unavailable"]):
            shortcomings = ["training rows were included, so the comparison cannot pass a gate"]
        enforce(gates, figures, shortcomings)


@click.command(cls=SchemaCommand, schema="monitoring:DriftRequest", skip=("data",))
@click.argument("ref", metavar="MODEL")
@click.argument("data", metavar="FILE")
@gate_options("psi, missing_share or unseen_share, of any input or of the prediction")
@client_options
def drift(ref: str, data: str, fail_above: list[Gate], fail_below: list[Gate], **options: Any) -> None:
    """Measure how far FILE (or - or dataset:NAME) has drifted from MODEL's training rows, or from --baseline."""
    gates = [*fail_above, *fail_below]
    if answer := gated_answer("drift", data, options | {"ref": ref}, _show_drift, is_gated=bool(gates), page="html"):
        *inputs, prediction = answer["drift"]
        rows = {repr(row["name"]): row for row in inputs} | {"the prediction": prediction}
        figures = {
            name: {f"the {name} of {subject}": row[name] for subject, row in rows.items()}
            for name in ("psi", "missing_share", "unseen_share")
        }
        enforce(gates, figures)


def gated_answer(
    route: str,
    data: str | None,
    options: dict[str, Any],
    show: Callable[[Document], None],
    *,
    is_gated: bool,
    page: Literal["html"] | None = None,
) -> Document | None:
    """Shows or saves the result. Gives it as JSON if it `is_gated`, which takes a second request for a saved file."""
    with TemporaryDirectory() as folder:
        if data == "-" and is_gated and options["output"]:
            data = str(Path(folder, "stdin"))
            Path(data).write_bytes(sys.stdin.buffer.read())
        options = options | {"data": () if data is None else (data,)}
        if options["output"]:
            ask(route, dict(options), page)
            if not is_gated:
                return None
        response = ask(route, options | {"output": None, "as_json": False})
    assert response is not None
    answer: Document = response.json()
    if options["as_json"] and not options["output"]:
        click.echo(response.content)
    elif not options["output"]:
        show(answer)
        show_warnings(answer["warnings"])
    return answer


def _shortcomings(differences: list[Document], demand: str) -> list[str]:
    if all(row["std_error"] is None for row in differences):
        return ["the models could not be tested against each other"]
    if worse := [row["name"] for row in differences if row["better"] == "champion"]:
        return [f"the challenger is worse in {' and '.join(worse)}"]
    if demand == "better" and not any(row["better"] for row in differences):
        return ["the challenger is not shown to be better"]
    return []


def _show_evaluation(answer: Document) -> None:
    click.echo(f"{answer['model']} on {answer['rows_scored']} rows ({answer['method'].replace('_', ' ')})\n")
    show_table([{"metric": name, "value": value} for name, value in answer["metrics"].items()])
    for table in filter(None, (answer["lift"], answer.get("groups"))):
        click.echo()
        show_table(table)


def _group_name(group: Document) -> str:
    return "the missing values" if group["name"] is None else repr(group["name"])


def _show_comparison(answer: Document) -> None:
    champion, challenger = answer["models"]
    click.echo(f"Champion {champion['model']}, challenger {challenger['model']}, on {answer['rows']['used']} rows\n")
    metrics = champion["metrics"].items()
    show_table([{"metric": name, "champion": own, "challenger": challenger["metrics"][name]} for name, own in metrics])
    click.echo("\nThe challenger less the champion:")
    show_table(answer["differences"])


def _show_drift(answer: Document) -> None:
    against = f"{answer['baseline_rows']} {answer['baseline']} rows"
    click.echo(f"{answer['model']} on {answer['rows']['used']} rows, against {against}: {answer['status']}\n")
    show_table(answer["drift"], whole=True)
