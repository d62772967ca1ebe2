"""The numeric value of an expression on every row of a frame."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from betaline.engine.arrays import Floats
from betaline.engine.design.frame import Frame, level_positions
from betaline.engine.design.syntax import Call, Column, Expression, Number


class Scaling(NamedTuple):
    """`rounding` is above 0 for a column that was constant: values this near to the centre are the centre."""

    center: float
    scale: float
    rounding: float = 0.0


Scalings = Mapping[str, Scaling]

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "I": np.asarray,
}


def evaluate(expression: Expression, frame: Frame, scalings: Scalings) -> Floats:
    """NaN where an input is missing. `scalings` holds the centre and scale of each center() and scale() call."""
    if isinstance(expression, Number):
        return np.full(frame.rows, float(expression.value))
    if isinstance(expression, Column):
        return frame.numbers[expression.name]
    first = expression.operands[0]
    if expression.function == "ordinal" and isinstance(first, Column):
        positions = frame.categories[first.name].recode(level_positions(expression.constants))
        return np.where(positions < 0, np.nan, positions + 1.0)
    operands = [evaluate(operand, frame, scalings) for operand in expression.operands]
    with np.errstate(all="ignore"):
        if expression.function in _ELEMENTWISE:
            return np.asarray(_ELEMENTWISE[expression.function](*operands))
        if expression.function == "hinge":
            return np.asarray(np.maximum(operands[0] - float(expression.constants[0]), 0))
        if expression.function == "lag":
            return lagged(operands[0], int(expression.constants[0]), np.nan)
        center, scale, rounding = scalings[expression.text]
        centered = operands[0] - center
        if rounding:
            centered[np.abs(centered) <= rounding] = 0
        return centered / scale


def lagged(values: np.ndarray[Any, Any], lag: int, fill: object) -> np.ndarray[Any, Any]:
    if lag == 0:
        return values
    result = np.full_like(values, fill)
    result[lag:] = values[:-lag]
    return result


def reads(expression: Expression, lag: int = 0) -> Iterator[tuple[str, int]]:
    """Each column that an expression reads, with how many rows back."""
    if isinstance(expression, Column):
        yield expression.name, lag
    elif isinstance(expression, Call):
        further = int(expression.constants[0]) if expression.function == "lag" else 0
        for operand in expression.operands:
            yield from reads(operand, lag + further)
