"""The operators that work inside a function's parentheses, and `I()`, which gives them a place to."""

import operator
from abc import abstractmethod
from typing import Any

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.syntax import Number, columns_of
from betaline.engine.formula.transforms import NumberTransform
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, RowIndex
from betaline.engine.sql import arithmetic
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Operator(NumberTransform):
    """It has an inverse where one of its two operands is a constant, as in y + 1."""

    @abstractmethod
    def solve(self, result: Floats, constant: float, *, constant_is_left: bool) -> Floats:
        """The other operand."""

    def invert(self, values: Floats) -> Floats | None:
        varying = [operand for operand in self.operands if columns_of(operand.expression)]
        if len(varying) != 1 or not isinstance(varying[0], NumberTransform):
            return None
        constant_is_left = varying[0] is self.operands[1]
        constant = float(self.operands[0 if constant_is_left else 1].evaluate(Frame(1))[0])
        return varying[0].invert(self.solve(values, constant, constant_is_left=constant_is_left))


class Add(Operator):
    name = "+"
    example = "I(x + z)"
    apply = staticmethod(operator.add)

    def solve(self, result: Floats, constant: float, *, constant_is_left: bool) -> Floats:
        return result - constant

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.add(query, *operands)


class Subtract(Operator):
    name = "-"
    example = "I(x - z)"
    apply = staticmethod(operator.sub)

    def solve(self, result: Floats, constant: float, *, constant_is_left: bool) -> Floats:
        return constant - result if constant_is_left else result + constant

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.subtract(query, *operands)


class Multiply(Operator):
    name = "*"
    example = "I(x * z)"
    apply = staticmethod(operator.mul)

    def solve(self, result: Floats, constant: float, *, constant_is_left: bool) -> Floats:
        return result / constant

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.multiply(query, *operands)


class Divide(Operator):
    name = "/"
    example = "I(z / x)"
    apply = staticmethod(operator.truediv)

    def solve(self, result: Floats, constant: float, *, constant_is_left: bool) -> Floats:
        return constant / result if constant_is_left else result * constant

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.divide(query, *operands)


class Power(NumberTransform):
    name = "^"
    example = "I(x^2)"

    def apply(self, *operands: Any) -> Any:
        base, exponent = operands
        return base * base if self.call.operands[1] == Number(2) else np.power(base, exponent)

    def exact(self, frame: Frame, rows: RowIndex) -> compensated.Pair | None:
        exponent = self.call.operands[1]
        if not (isinstance(exponent, Number) and exponent.value and exponent.value in range(2, 21)):
            return None
        return compensated.powers(self.operands[0].evaluate(frame)[rows], int(exponent.value))[-1]

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        base, exponent = operands
        if self.call.operands[1] == Number(2):
            return arithmetic.multiply(query, base, base)
        return arithmetic.power(query, base, exponent)


class AsIs(NumberTransform):
    name = "I"
    example = "I(x / 100)"

    def apply(self, *operands: Any) -> Any:
        return operands[0]

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(values)

    def exact(self, frame: Frame, rows: RowIndex) -> compensated.Pair | None:
        operand = self.operands[0]
        return operand.exact(frame, rows) if isinstance(operand, NumberTransform) else None

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return operands[0]
