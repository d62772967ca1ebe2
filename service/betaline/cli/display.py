"""Print what the server answered."""

from collections.abc import Sequence
from typing import Any

import click

from betaline.terminal import printable, text_table

_SHOWN_ROWS = 40


def show_table(rows: Sequence[dict[str, Any]], *, whole: bool = False) -> None:
    """A long table is cut to its ends."""
    hidden = 0 if whole else len(rows) - _SHOWN_ROWS
    half = _SHOWN_ROWS // 2
    lines = text_table(rows if hidden <= 0 else [*rows[:half], *rows[-half:]])
    if hidden > 0:
        lines.insert(half + 1, f"... {hidden} more rows; --output FILE saves them all")
    click.echo("\n".join(lines))


def show_warnings(warnings: Sequence[dict[str, str]]) -> None:
    for warning in warnings:
        click.echo(f"Warning ({printable(warning['code'])}): {printable(warning['message'])}", err=True)
