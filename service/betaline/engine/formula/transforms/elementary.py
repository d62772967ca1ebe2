"""Elementary functions of one number, as in R."""

from typing import Any, ClassVar

import numpy as np

from betaline.engine.formula.transforms import NumberTransform
from betaline.engine.numerics.arrays import Floats


class Elementary(NumberTransform):
    function: ClassVar[np.ufunc]

    def apply(self, *operands: Any) -> Any:
        return self.function(*operands)


class Log(Elementary):
    name = "log"
    example = "log(x)"
    function = np.log

    def invert(self, values: Floats) -> Floats | None:
        return self._inverted(np.exp(values))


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
