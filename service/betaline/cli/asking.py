"""What the clients of a running server share: their options, and asking for an answer to show or to save."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from betaline.cli.display import show_table, show_warnings
from betaline.terminal import printable

if TYPE_CHECKING:
    from betaline.client import Client, Download, Page
    from betaline.client.clients import Format

_FORMAT_OF: "dict[str, Format]" = {
    ".csv": "csv",
    ".arrow": "arrow",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".json": "json",
    ".html": "html",
    ".txt": "text",
}
_OF_SOME_ROUTES = ("html", "text", "xlsx")

url_option = click.option(
    "--url", envvar="BETALINE_URL", default="http://127.0.0.1:8000", show_default=True, show_envvar=True
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the server's JSON.")


def client_options(command: Callable[..., None]) -> Callable[..., None]:
    output = click.option(
        "--output",
        "-o",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Save the result, in the format of the file's extension.",
    )
    return url_option(json_option(output(command)))


def ask(
    route: str, options: dict[str, Any], page: Literal["html", "text"] | None = None, *, workbook: bool = False
) -> "Download | None":
    """The answer to display; None where it has been saved or printed as it came.

    `route` names a method of the client, and `page` its format for people. Text is what a terminal gets by default.
    """
    from betaline.cli.connection import connected, table_named

    url = options.pop("url")
    as_json = options.pop("as_json")
    output = options.pop("output")
    own = (page, "xlsx" if workbook else None)
    extensions = [extension for extension, name in _FORMAT_OF.items() if name not in _OF_SOME_ROUTES or name in own]
    if output is not None and output.suffix.lower() not in extensions:
        raise click.BadParameter(f"the extension must be one of {', '.join(extensions)}.", param_hint="--output")
    if output is not None and not output.absolute().parent.is_dir():
        raise click.BadParameter("its folder does not exist.", param_hint="--output")
    chosen: Format = (
        _FORMAT_OF[output.suffix.lower()] if output else "text" if page == "text" and not as_json else "json"
    )
    options["output"] = options.pop("output_dataset", None)
    # click gives the files of one table as a tuple.
    fields = {
        name: list(map(table_named, value)) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value not in (None, ())
    }
    with connected(url) as client:
        response: Download = getattr(client.download(None if chosen == "json" else chosen), route)(**fields)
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


def show_list(
    listed: "Callable[[Client], Page[Any]]",
    row_of: Callable[[dict[str, Any]], dict[str, Any]],
    if_none: str,
    url: str,
    as_json: bool,
    output: Path | None,
) -> None:
    from betaline.cli.connection import connected

    with connected(url) as client:
        items = listed(client).to_dict()["items"]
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
