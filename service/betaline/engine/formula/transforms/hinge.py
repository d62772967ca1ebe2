"""`hinge(x, k)` is max(x − k, 0): beside `x`, it lets a slope change at the knot k."""

from typing import Any

import numpy as np

from betaline.engine.formula.literals import Parameter, number
from betaline.engine.formula.transforms import NumberTransform


class Hinge(NumberTransform):
    name = "hinge"
    example = "hinge(x, 5)"
    parameters = (Parameter("knot", number),)

    def apply(self, *operands: Any) -> Any:
        return np.maximum(operands[0] - self.arguments["knot"], 0)
