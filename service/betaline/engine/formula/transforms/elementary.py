"""Elementary functions of one number, as in R."""

from typing import Any, ClassVar

import numpy as np

from betaline.engine.formula.literals import Parameter, number
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import NumberTransform, Transform
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import arithmetic
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Elementary(NumberTransform):
    function: ClassVar[np.ufunc]

    def apply(self, *operands: Any) -> Any:
        return self.function(*operands)


class Logarithm(Elementary):
    name = "log"
    example = "log(x)"
    function = np.log
    parameters = (Parameter("base", number, default=None),)

    @classmethod
    def variant_for(cls, call: FunctionCall) -> type[Transform]:
        return Logarithm if call.constants == (None,) else LogToBase

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.exp(values))

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.logarithm(query, *operands)


class LogToBase(NumberTransform):
    parameters = Logarithm.parameters

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        return None if 0 < call.constants[0] != 1 else "a logarithm's base must be above 0, and not 1."

    def apply(self, *operands: Any) -> Any:
        return np.log(operands[0]) / np.log(self.arguments["base"])

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.power(self.arguments["base"], values))

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.logarithm_to_base(query, operands[0], self.arguments["base"])


class LogToTen(Elementary):
    name = "log10"
    example = "log10(x)"
    function = np.log10

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.power(10.0, values))

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.exact_logarithm(query, operands[0], 10)


class LogToTwo(Elementary):
    name = "log2"
    example = "log2(x)"
    function = np.log2

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.exp2(values))

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.exact_logarithm(query, operands[0], 2)


class LogOfOnePlus(Elementary):
    name = "log1p"
    example = "log1p(x)"
    function = np.log1p

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.expm1(values))

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        """Near 0, the factor x / ((1 + x) − 1) makes up for the rounding of 1 + x."""
        x = operands[0]
        cases = [(f"abs({x}) < 1e-15", x), (f"abs({x}) < 0.5", f"ln(1 + {x}) * {x} / ((1 + {x}) - 1)")]
        return first_of(cases, arithmetic.logarithm(query, f"1 + {x}"))


class SquareRoot(Elementary):
    name = "sqrt"
    example = "sqrt(x)"
    function = np.sqrt

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.square(values))

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.square_root(query, *operands)


class Exp(Elementary):
    name = "exp"
    example = "exp(z)"
    function = np.exp

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return arithmetic.exponential(query, *operands)


class Abs(Elementary):
    name = "abs"
    example = "abs(z)"
    function = np.abs

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return f"abs({operands[0]})"
