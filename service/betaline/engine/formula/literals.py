"""The constant arguments that a transform may declare, and how each kind is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar, cast

from betaline.engine.data.frame import Label, level_positions
from betaline.engine.formula.tokens import Tokens, formula_error

REQUIRED: Any = object()
MOST_VALUES = 1000
LOGICAL_WORDS = {"TRUE": True, "True": True, "true": True, "FALSE": False, "False": False, "false": False}

Item = TypeVar("Item", bound=Label)


@dataclass(frozen=True)
class Parameter:
    """A constant argument, given in its place or as `name=value`. What `read` returns must be hashable."""

    name: str
    read: Callable[[Tokens], Any]
    default: Any = REQUIRED
    needs_name: bool = False
    aliases: tuple[str, ...] = ()
    takes_rest: bool = False  # `read` takes all the remaining arguments, with any names that they have

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.name, *self.aliases


def number(tokens: Tokens) -> float:
    sign = -1 if tokens.accept("-") else 1
    token = tokens.peek()
    if token.kind != "number" or not math.isfinite(float(token.text)):
        raise tokens.unexpected("a finite number")
    return sign * float(tokens.take().text)


def positive_number(tokens: Tokens) -> float:
    if tokens.peek().kind != "number" or not float(tokens.peek().text) > 0:
        raise tokens.unexpected("a number above 0")
    return number(tokens)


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
    if word := tokens.accept(*LOGICAL_WORDS):
        return word
    if tokens.peek().kind == "name":
        raise formula_error("a level goes in quotes.", tokens.peek().start)
    return number(tokens)


def flag(tokens: Tokens) -> bool:
    if word := tokens.accept("T", "F", *LOGICAL_WORDS):
        return LOGICAL_WORDS.get(word, word == "T")
    raise tokens.unexpected("TRUE or FALSE")


def only(allowed: bool, refusal: str) -> Callable[[Tokens], bool]:
    """Reads a switch of R or statsmodels, and refuses any value but the one that is `allowed`."""

    def read(tokens: Tokens) -> bool:
        start = tokens.peek().start
        if flag(tokens) != allowed:
            raise formula_error(refusal, start)
        return allowed

    return read


def vector(tokens: Tokens, item: Callable[[Tokens], Item]) -> tuple[Item, ...]:
    """R's `c(1, 2)`, `1:5` or `seq(0, 100, 10)`, Python's `[1, 2]` or `(1, 2)`, or a single item."""
    start = tokens.peek().start
    if tokens.peek(1).text == "(" and tokens.accept("seq"):
        return cast(tuple[Item, ...], _sequence(tokens, start))
    if tokens.peek(1).text == "(":
        tokens.accept("c")
    opening = tokens.accept("(", "[")
    items = _run(tokens, item)
    while opening and len(items) <= MOST_VALUES and tokens.accept(","):
        items += _run(tokens, item)
    if len(items) > MOST_VALUES:
        raise formula_error(f"a list may hold at most {MOST_VALUES} values.", start)
    if opening:
        tokens.expect(")" if opening == "(" else "]")
    return items


def _run(tokens: Tokens, item: Callable[[Tokens], Item]) -> tuple[Item, ...]:
    start = tokens.peek().start
    first = item(tokens)
    if isinstance(first, float) and tokens.accept(":"):
        return cast(tuple[Item, ...], _steps(first, number(tokens), 1, start))
    return (first,)


def _sequence(tokens: Tokens, start: int) -> tuple[float, ...]:
    given = []
    for opening, name in (("(", "from"), (",", "to"), (",", "by")):
        tokens.expect(opening)
        tokens.accept_keyword(name)
        given.append(number(tokens))
    tokens.expect(")")
    return _steps(given[0], given[1], given[2], start)


def _steps(first: float, last: float, step: float, start: int) -> tuple[float, ...]:
    """As R's `seq`, which allows for rounding in the number of steps."""
    if not (step > 0 and 0 <= (last - first) / step < MOST_VALUES):
        raise formula_error(f"a sequence must rise, and may hold at most {MOST_VALUES} values.", start)
    return tuple(min(first + index * step, last) for index in range(int((last - first) / step + 1e-10) + 1))


def values(tokens: Tokens) -> tuple[Label, ...]:
    return vector(tokens, level)


def _number_or_infinity(tokens: Tokens) -> float:
    is_negative = tokens.peek().text == "-"
    if tokens.peek(is_negative).text not in ("Inf", "inf", "np.inf"):
        return number(tokens)
    tokens.accept("-")
    tokens.take()
    return -math.inf if is_negative else math.inf


def _rising(tokens: Tokens, item: Callable[[Tokens], float], what: str) -> tuple[float, ...]:
    start = tokens.peek().start
    if tokens.peek().text in ("quantile", "np.quantile", "np.percentile"):
        raise formula_error("for the training quantiles, write bins(x, 5) or ns(x, df=4).", start)
    numbers = vector(tokens, item)
    for low, high in pairwise(numbers):
        if not low < high:
            raise formula_error(f"the {what} are out of order: they must rise, but {high:g} follows {low:g}.", start)
    return numbers


def rising_knots(tokens: Tokens) -> tuple[float, ...]:
    return _rising(tokens, number, "knots")


def rising_breaks(tokens: Tokens) -> tuple[float, ...]:
    return _rising(tokens, _number_or_infinity, "breaks")


def level_list(tokens: Tokens) -> tuple[Label, ...]:
    start = tokens.peek().start
    return _distinct(values(tokens), start)


def distinct_levels(tokens: Tokens) -> tuple[Label, ...]:
    """Reads all the remaining arguments as levels."""
    start = tokens.peek().start
    levels = values(tokens)
    while tokens.accept(","):
        levels += (level(tokens),)
    return _distinct(levels, start)


def _distinct(levels: tuple[Label, ...], start: int) -> tuple[Label, ...]:
    if len(level_positions(levels)) < max(len(levels), 2):
        raise formula_error("give two or more levels, each named once.", start)
    return levels
