"""The client that tests hypotheses about a model's coefficients."""

from typing import Any

import click

from betaline.cli.asking import ask, client_options
from betaline.cli.display import show_table, show_warnings


@click.command()
@click.argument("ref", metavar="MODEL")
@click.argument("equations", metavar="EQUATION...", nargs=-1, required=True)
@click.option("--group", metavar="VALUE", help="Of a model with `by`: the group whose fit to test.")
@client_options
def hypotheses(equations: tuple[str, ...], **options: Any) -> None:
    """Test each EQUATION in the terms of MODEL, such as 'a = 2*b', and all of them jointly."""
    if response := ask("hypotheses", options | {"hypotheses": list(equations)}):
        answer = response.json()
        show_table(answer["tests"], whole=True)
        show_warnings(answer["warnings"])
