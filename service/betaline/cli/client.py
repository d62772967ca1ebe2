"""Thin clients of a running server."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from betaline.cli.display import show_table, show_warnings
from betaline.cli.options import SchemaCommand
from betaline.terminal import printable

if TYPE_CHECKING:
    import httpx

_FORMAT_OF = {".csv": "csv", ".arrow": "arrow", ".parquet": "parquet", ".json": "json", ".html": "html", ".txt": "text"}
_PAGES = ("html", "text")
_PREDICTION_COLUMNS = ("id", "predictions", "lower", "upper", "link", "odds", "mode", "extrapolation")


url_option = click.option(
    "--url", envvar="BETALINE_URL", default="http://127.0.0.1:8000", show_default=True, show_envvar=True
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the server's JSON.")


def _client_options(command: Callable[..., None]) -> Callable[..., None]:
    output = click.option(
        "--output",
        "-o",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Save the result, in the format of the file's extension.",
    )
    return url_option(json_option(output(command)))


def _ask(
    method: str, path: str, options: dict[str, Any], page: str | None = None, *, as_job: bool = False
) -> "httpx.Response | None":
    """The response to display; None where it has been saved or printed as it came.

    `page` is the route's format for people. Text is what a terminal gets by default.
    """
    from betaline.cli.connection import send

    url, as_json, output = options.pop("url"), options.pop("as_json"), options.pop("output")
    extensions = [extension for extension, name in _FORMAT_OF.items() if name not in _PAGES or name == page]
    if output is not None and output.suffix.lower() not in extensions:
        raise click.BadParameter(f"the extension must be one of {', '.join(extensions)}.", param_hint="--output")
    if output is not None and not output.absolute().parent.is_dir():
        raise click.BadParameter("its folder does not exist.", param_hint="--output")
    chosen = _FORMAT_OF[output.suffix.lower()] if output else "text" if page == "text" and not as_json else "json"
    options["output"] = options.pop("output_dataset", None)
    tables = {name: value for name, value in options.items() if isinstance(value, tuple) and value}
    fields = {name: value for name, value in options.items() if value is not None and not isinstance(value, tuple)}
    query = {} if chosen == "json" else {"format": chosen}
    response = send(url, method, path, fields=fields, tables=tables, query=query, as_job=as_job)
    if output is not None:
        try:
            output.write_bytes(response.content)
        except OSError as error:
            raise click.ClickException(f"Cannot write {output}: {error.strerror}.") from error
        if chosen == "json":
            show_warnings(response.json()["warnings"])
        elif codes := response.headers.get("betaline-warnings"):
            click.echo(f"Warnings: {printable(codes)}. Run without --output to read them.", err=True)
        click.echo(f"Saved {output}", err=True)
    elif as_json:
        click.echo(response.content)
    return None if output or as_json else response


@click.command(cls=SchemaCommand, schema="models:FitRequest", skip=("data",))
@click.argument("data", metavar="FILE")
@_client_options
def fit(data: str, **options: Any) -> None:
    """Fit a model to FILE (or - or dataset:NAME), and store it."""
    if response := _ask("POST", "/v1/models", options | {"data": (data,)}, page="text", as_job=True):
        click.echo(response.text, nl=False)


@click.command(cls=SchemaCommand, schema="predictions:PredictRequest", skip=("data",))
@click.argument("ref", metavar="MODEL")
@click.argument("data", metavar="FILE")
@_client_options
def predict(ref: str, data: str, **options: Any) -> None:
    """Score FILE (or - or dataset:NAME) with MODEL: name, name@3 or name@alias."""
    if response := _ask("POST", f"/v1/models/{quote(ref, safe='@')}/predict", options | {"data": (data,)}):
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
@_client_options
def models(ref: str | None, versions: bool, **options: Any) -> None:
    """List the stored models, or show one MODEL."""
    path = "/v1/models" if ref is None else f"/v1/models/{quote(ref, safe='@')}"
    if ref is not None and not versions:
        if response := _ask("GET", path, options, page="text"):
            click.echo(response.text, nl=False)
        return
    if ref is None and versions:
        raise click.UsageError("--versions needs a MODEL.")
    _list(f"{path}/versions" if versions else path, _model_row, "No models yet.", **options)


def _model_row(item: dict[str, Any]) -> dict[str, Any]:
    keys = ("name", "version", "family", "created_at", "formula")
    return {key: item[key] for key in keys} | {"aliases": ", ".join(item["aliases"]) or None}


def _list(
    path: str,
    row_of: Callable[[dict[str, Any]], dict[str, Any]],
    if_none: str,
    url: str,
    as_json: bool,
    output: Path | None,
) -> None:
    import json

    from betaline.cli.connection import send

    items: list[dict[str, Any]] = []
    cursor = ""
    while cursor is not None:
        page = send(url, "GET", path, query={"limit": 1000, "cursor": cursor}).json()
        items, cursor = items + page["items"], page["next_cursor"]
    document = json.dumps({"items": items, "next_cursor": None})
    if output is not None:
        if output.suffix.lower() != ".json":
            raise click.BadParameter("a list is saved as .json.", param_hint="--output")
        with click.open_file(output, "w", lazy=True) as file:
            file.write(document)
    elif as_json:
        click.echo(document)
    elif items:
        show_table(list(map(row_of, items)), whole=True)
    else:
        click.echo(if_none)
