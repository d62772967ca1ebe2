"""What can be told of a formula's variables before any row is seen, and their transforms once rows have been."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from betaline.engine.data.frame import ColumnType, Frame, Input, Label
from betaline.engine.formula.syntax import Expression, FunctionCall, Number, Symbol, Text, Variable, columns_of, walk
from betaline.engine.formula.transforms import Learner, LevelReading, Transform, transform_of
from betaline.engine.formula.transforms.category import Category
from betaline.engine.formula.transforms.leaves import CategoryInput, Constant, NumberInput


@dataclass(frozen=True)
class ColumnUse:
    """One place where a formula reads a column, `lag` rows back. A `type` of None is left to the column's own.

    `levels` are there if the formula lists them.
    """

    name: str
    type: ColumnType | None = None
    lag: int = 0
    levels: tuple[Label, ...] | None = None


def column_uses(variables: Iterable[Expression]) -> list[ColumnUse]:
    return list(dict.fromkeys(use for variable in variables for use in _uses(variable, None, 0, None)))


def _uses(
    expression: Expression, read_as: ColumnType | None, lag: int, levels: tuple[Label, ...] | None
) -> Iterator[ColumnUse]:
    if isinstance(expression, Symbol):
        yield ColumnUse(expression.name, read_as, lag, levels)
    elif isinstance(expression, FunctionCall):
        transform = transform_of(expression)
        for operand, type_ in zip(expression.operands, transform.reads_of(expression), strict=True):
            yield from _uses(operand, type_, lag + transform.lag_of(expression), transform.levels_of(expression))


def lags_in(expressions: Iterable[Expression]) -> list[int]:
    """How far back each earlier row stands that these read, or that a lag of a lag passes through."""
    lags: set[int] = set()
    for call in expressions:
        if isinstance(call, FunctionCall):
            own = transform_of(call).lag_of(call)
            lags |= {own, *(own + inner for inner in lags_in(call.operands))}
    return sorted(lags - {0})


def calls_in(variables: Iterable[Expression]) -> list[FunctionCall]:
    """All the calls in these variables, with operands before the calls that use them."""
    return [node for variable in variables for node in walk(variable) if isinstance(node, FunctionCall)]


def label_of(variable: Variable) -> str:
    """The name that a variable gives its terms."""
    return variable.name if isinstance(variable, Symbol) else transform_of(variable).label_of(variable)


def is_declared_category(variable: Variable) -> bool:
    """Whether it is `C()` of a plain column."""
    return (
        isinstance(variable, FunctionCall)
        and transform_of(variable) is Category
        and isinstance(variable.operands[0], Symbol)
    )


def is_plain(variable: Variable) -> bool:
    """Whether it is a column as it stands."""
    return isinstance(variable, Symbol) or is_declared_category(variable)


def open_columns(variables: Sequence[Expression]) -> set[tuple[str, bool]]:
    """The columns in which conditions take a level that training never saw, each with whether that is under a lag.

    One that is also read without a lag learns no levels from the rows that only serve as history.
    """
    takers = [call for call in calls_in(variables) if transform_of(call).tags.takes_unseen_levels]
    lumped = {(each.name, is_lagged) for call in takers for each in columns_of(call) for is_lagged in (False, True)}
    return lumped | {(use.name, True) for use in column_uses(variables) if not use.lag}


def bind(
    expression: Expression,
    inputs: Mapping[str, Input],
    learnt: Mapping[str, Any],
    opened: Container[tuple[str, bool]] = (),
) -> Transform:
    """The tree of transforms that evaluates an expression. `learnt` goes by the text of each call.

    `opened` holds the formula's `open_columns`.
    """

    def bound(node: Expression, read_as: ColumnType | None, reading: LevelReading, is_lagged: bool) -> Transform:
        if isinstance(node, Number | Text):
            is_number = isinstance(node, Number) and node.value is not None
            return Constant(node, value=float(node.value or 0) if is_number else math.nan)
        if isinstance(node, Symbol):
            column = inputs.get(node.name) or Input(node.name, read_as or "number")
            if (read_as or column.type) == "number":
                return NumberInput(node, column=column)
            return CategoryInput(node, column=column, reading=reading, is_open=(node.name, is_lagged) in opened)
        transform = transform_of(node)
        inner = transform.level_reading(node, inputs, reading)
        typed = zip(node.operands, transform.reads_of(node), strict=True)
        operands = tuple(bound(each, type_, inner, is_lagged or transform.lag_of(node) > 0) for each, type_ in typed)
        if issubclass(transform, Learner):
            return transform(node, operands, learnt.get(node.text))
        return transform(node, operands)

    return bound(expression, None, LevelReading(), False)


def bind_to_frame(
    expressions: Iterable[Expression], frame: Frame, learnt: Mapping[str, Any] | None = None
) -> list[Transform]:
    """Binds expressions without a model's inputs. Each column has the type that it was read as, and no levels."""
    inputs = {name: Input(name, "category") for name in frame.categories if name not in frame.numbers}
    return [bind(expression, inputs, learnt or {}) for expression in expressions]
