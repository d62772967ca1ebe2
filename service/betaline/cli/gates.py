"""Thresholds on a command's figures. One that is crossed makes it exit with 1, so that a scheduler can stop there."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import click

from betaline.terminal import printable

# For each name that a threshold can give: its values, by what a message calls them.
Figures: TypeAlias = Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True)
class Gate:
    side: str
    name: str
    limit: float

    def failures(self, figures: Figures) -> list[str]:
        """A figure that is undefined passes no threshold."""
        if self.name not in figures:
            message = f"there is no figure {self.name!r}, only {', '.join(figures)}."
            raise click.BadParameter(message, param_hint=f"--fail-{self.side}")
        return [
            f"{subject} is undefined" if value is None else f"{subject} is {value:.6g}, {self.side} {self.limit:g}"
            for subject, value in figures[self.name].items()
            if value is None or (value > self.limit if self.side == "above" else value < self.limit)
        ]


def gate_options(names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`--fail-above` and `--fail-below`, for the figures that `names` describes."""

    def option(side: str) -> Any:
        return click.option(
            f"--fail-{side}",
            multiple=True,
            metavar="NAME=LIMIT",
            callback=lambda _context, _option, texts: [_gate(side, text) for text in texts],
            help=f"Exit with 1 if this figure is {side} the limit. NAME is {names}. It can be repeated.",
        )

    return lambda command: option("above")(option("below")(command))


def _gate(side: str, text: str) -> Gate:
    name, _, limit = text.partition("=")
    try:
        number = float(limit)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise click.BadParameter(f"{text!r} is not a name, = and a number, as in auc=0.7.")
    return Gate(side, name.strip(), number)


def enforce(gates: Sequence[Gate], figures: Figures, others: Sequence[str] = ()) -> None:
    """`others` are failures that the command has found by itself."""
    failures = [*(failure for gate in gates for failure in gate.failures(figures)), *others]
    for failure in failures:
        click.echo(f"Failed: {printable(failure)}.", err=True)
    if failures:
        raise click.exceptions.Exit(1)
