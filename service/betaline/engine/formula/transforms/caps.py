"""`pmin(x, 100)` and `pmax(x, 0)` are the least and the greatest of their arguments in each row, as in R."""

from functools import reduce
from typing import Any

import numpy as np

from betaline.engine.formula.transforms import NumberTransform


class Least(NumberTransform):
    name = "pmin"
    example = "pmin(x, 7)"
    operand_counts = range(2, 21)

    def apply(self, *operands: Any) -> Any:
        return reduce(np.minimum, operands)


class Greatest(NumberTransform):
    name = "pmax"
    example = "pmax(x, 3)"
    operand_counts = range(2, 21)

    def apply(self, *operands: Any) -> Any:
        return reduce(np.maximum, operands)
