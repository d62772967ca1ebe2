"""The tree that the grammar builds. Two nodes that mean the same are equal, however they were spaced."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from betaline.engine.design.frame import Label

NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Column:
    name: str
    position: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Call:
    """A function or an arithmetic operator. `constants` are its literal arguments; `text` is its source."""

    function: str
    operands: tuple["Expression", ...]
    constants: tuple[Label, ...] = ()
    text: str = field(default="", compare=False)


Expression: TypeAlias = Number | Column | Call
Variable: TypeAlias = Column | Call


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
    target: Variable
    terms: Terms
    variables: tuple[Variable | Dot, ...]  # of the right-hand side, in order of appearance


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, operands before the call that uses them."""
    if isinstance(expression, Call):
        for operand in expression.operands:
            yield from walk(operand)
    yield expression


def columns_of(expression: Expression) -> list[Column]:
    return [node for node in walk(expression) if isinstance(node, Column)]


def label_of(variable: Variable) -> str:
    """The name that a variable gives its terms."""
    if isinstance(variable, Column):
        return variable.name
    return columns_of(variable)[0].name if variable.function in ("C", "words") else variable.text


def source_of(variable: Variable) -> str:
    """Formula text that parses back to this variable."""
    if isinstance(variable, Call):
        return variable.text
    if re.fullmatch(NAME, variable.name):
        return variable.name
    return "`" + re.sub(r"([`\\])", r"\\\1", variable.name) + "`"
