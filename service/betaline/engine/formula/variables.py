"""What can be told of a formula's variables before any row is seen, and their transforms once rows have been."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from betaline.engine.data.frame import ColumnType, Input, Label
from betaline.engine.formula.syntax import Call, Expression, Number, Symbol, Variable, walk
from betaline.engine.formula.transforms import Transform, transforms
from betaline.engine.formula.transforms.category import Category
from betaline.engine.formula.transforms.leaves import CategoryColumn, Constant, NumberColumn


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
    elif isinstance(expression, Call):
        transform = transform_of(expression)
        for operand in expression.operands:
            yield from _uses(
                operand, transform.reads, lag + transform.lag_of(expression), transform.levels_of(expression)
            )


def transform_of(call: Call) -> type[Transform]:
    return transforms()[call.function]


def calls_in(variables: Iterable[Expression]) -> list[Call]:
    """Operands come before the calls that use them."""
    return [node for variable in variables for node in walk(variable) if isinstance(node, Call)]


def label_of(variable: Variable) -> str:
    """The name that a variable gives its terms."""
    return variable.name if isinstance(variable, Symbol) else transform_of(variable).label_of(variable)


def is_declared_category(variable: Variable) -> bool:
    return isinstance(variable, Call) and transform_of(variable) is Category


def is_plain(variable: Variable) -> bool:
    """Whether it is a column as it stands."""
    return isinstance(variable, Symbol) or is_declared_category(variable)


def bind(
    expression: Expression, inputs: Mapping[str, Input], learnt: Mapping[str, Any], read_as: ColumnType | None = None
) -> Transform:
    """The tree of transforms that evaluates an expression. `learnt` goes by the text of each call."""
    if isinstance(expression, Number):
        return Constant(expression, value=float(expression.value))
    if isinstance(expression, Symbol):
        column = inputs.get(expression.name) or Input(expression.name, read_as or "number")
        leaf = NumberColumn if (read_as or column.type) == "number" else CategoryColumn
        return leaf(expression, column=column)
    transform = transform_of(expression)
    operands = tuple(bind(operand, inputs, learnt, transform.reads) for operand in expression.operands)
    return transform(expression, operands, learnt.get(expression.text))
