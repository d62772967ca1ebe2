"""The constant arguments that a transform may declare, and how each kind is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from betaline.engine.data.frame import Label, level_positions
from betaline.engine.formula.tokens import Tokens, formula_error

REQUIRED: Any = object()


@dataclass(frozen=True)
class Parameter:
    """It is given in its place, or as `name=value`. What `read` gives must be hashable."""

    name: str
    read: Callable[[Tokens], Any]
    default: Any = REQUIRED
    needs_name: bool = False


def number(tokens: Tokens) -> float:
    sign = -1 if tokens.accept("-") else 1
    token = tokens.peek()
    if token.kind != "number" or not math.isfinite(float(token.text)):
        raise tokens.unexpected("a finite number")
    return sign * float(tokens.take().text)


def count_up_to(largest: int) -> Callable[[Tokens], int]:
    def count(tokens: Tokens) -> int:
        token = tokens.peek()
        if token.kind != "number" or not (1 <= float(token.text) <= largest and float(token.text).is_integer()):
            raise tokens.unexpected(f"a whole number from 1 to {largest}")
        return int(float(tokens.take().text))

    return count


def level(tokens: Tokens) -> Label:
    if tokens.peek().kind == "string":
        return tokens.take().unquoted
    if word := tokens.accept("true", "false", "TRUE", "FALSE", "True", "False"):
        return word
    if tokens.peek().kind == "name":
        raise formula_error("a level goes in quotes.", tokens.peek().start)
    return number(tokens)


def distinct_levels(tokens: Tokens) -> tuple[Label, ...]:
    """All the arguments that are left."""
    start = tokens.peek().start
    levels = [level(tokens)]
    while tokens.accept(","):
        levels.append(level(tokens))
    if len(level_positions(levels)) < max(len(levels), 2):
        raise formula_error("give two or more levels, each named once.", start)
    return tuple(levels)
