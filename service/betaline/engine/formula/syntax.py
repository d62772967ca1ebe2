"""The tree that the grammar builds. Two nodes that mean the same are equal, however they were spaced."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeGuard

NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"


@dataclass(frozen=True)
class Number:
    """None is R's NA. One that `is_logical` was written as TRUE or FALSE."""

    value: float | None
    is_logical: bool = False


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Symbol:
    """A column's name."""

    name: str
    position: int = field(default=0, compare=False)


@dataclass(frozen=True)
class FunctionCall:
    """A function or an operator. `constants` are its parameters' values; `text` is its source."""

    function: str
    operands: tuple["Expression", ...]
    constants: tuple[Any, ...] = ()
    text: str = field(default="", compare=False)


Expression: TypeAlias = Number | Text | Symbol | FunctionCall
Variable: TypeAlias = Symbol | FunctionCall


@dataclass(frozen=True)
class Dot:
    """Every column that has no other role."""


@dataclass(frozen=True)
class Intercept:
    present: bool


@dataclass(frozen=True)
class Combination:
    """Terms joined by formula operators. Each part carries the operator before it: + - * or :."""

    parts: tuple[tuple[str, "Terms"], ...]


@dataclass(frozen=True)
class Crossing:
    """`(a + b + c)^2`: all interactions up to a degree."""

    base: "Terms"
    degree: int


Terms: TypeAlias = Variable | Dot | Intercept | Combination | Crossing


@dataclass(frozen=True)
class Formula:
    """The parts of `target ~ terms + offset(…) + (1 | g) | absorbed`. An absorbed effect crosses some categories."""

    target: Variable
    terms: Terms
    variables: tuple[Variable | Dot, ...]  # of the right-hand side, in order of appearance
    offsets: tuple[FunctionCall, ...] = ()
    absorbed: tuple[tuple[Variable, ...], ...] = ()
    credibility: tuple[FunctionCall, ...] = ()


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, operands before the call that uses them."""
    if isinstance(expression, FunctionCall):
        for operand in expression.operands:
            yield from walk(operand)
    yield expression


def columns_of(expression: Expression) -> list[Symbol]:
    return [node for node in walk(expression) if isinstance(node, Symbol)]


def is_named(expression: Expression) -> TypeGuard[Variable]:
    """Whether it is a column or a function's call, and so could be a term."""
    return isinstance(expression, Symbol) or (isinstance(expression, FunctionCall) and bool(expression.text))


def source_of(variable: Variable) -> str:
    """Formula text that parses back to this variable."""
    if isinstance(variable, FunctionCall):
        return variable.text
    if re.fullmatch(NAME, variable.name):
        return variable.name
    return "`" + re.sub(r"([`\\])", r"\\\1", variable.name) + "`"
