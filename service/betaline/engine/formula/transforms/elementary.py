"""Elementary functions of one number, as in R."""

from typing import Any, ClassVar

import numpy as np

from betaline.engine.formula.literals import Parameter, number
from betaline.engine.formula.syntax import Call
from betaline.engine.formula.transforms import NumberTransform, Transform
from betaline.engine.numerics.arrays import Floats


class Elementary(NumberTransform):
    function: ClassVar[np.ufunc]

    def apply(self, *operands: Any) -> Any:
        return self.function(*operands)


class Log(Elementary):
    name = "log"
    example = "log(x)"
    function = np.log
    parameters = (Parameter("base", number, default=None),)

    @classmethod
    def variant_for(cls, call: Call) -> type[Transform]:
        return Log if call.constants == (None,) else LogToBase

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.exp(values))


class LogToBase(NumberTransform):
    parameters = Log.parameters

    @classmethod
    def fault_of(cls, call: Call) -> str | None:
        return None if 0 < call.constants[0] != 1 else "a logarithm's base must be above 0, and not 1."

    def apply(self, *operands: Any) -> Any:
        return np.log(operands[0]) / np.log(self.arguments["base"])

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.power(self.arguments["base"], values))


class LogToTen(Elementary):
    name = "log10"
    example = "log10(x)"
    function = np.log10

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.power(10.0, values))


class LogToTwo(Elementary):
    name = "log2"
    example = "log2(x)"
    function = np.log2

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.exp2(values))


class LogOfOnePlus(Elementary):
    name = "log1p"
    example = "log1p(x)"
    function = np.log1p

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.expm1(values))


class SquareRoot(Elementary):
    name = "sqrt"
    example = "sqrt(x)"
    function = np.sqrt

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.square(values))


class Exp(Elementary):
    name = "exp"
    example = "exp(z)"
    function = np.exp


class Abs(Elementary):
    name = "abs"
    example = "abs(z)"
    function = np.abs
