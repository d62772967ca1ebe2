"""`hinge(x, k)` is max(x − k, 0): beside `x`, it lets a slope change at the knot k."""

from typing import Any

import numpy as np

from betaline.engine.formula.literals import Parameter, number
from betaline.engine.formula.transforms import NumberTransform
from betaline.engine.sql import arithmetic, literals
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Hinge(NumberTransform):
    name = "hinge"
    example = "hinge(x, 5)"
    parameters = (Parameter("knot", number),)

    def apply(self, *operands: Any) -> Any:
        return np.maximum(operands[0] - self.arguments["knot"], 0)

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        excess = arithmetic.subtract(query, operands[0], literals.number(self.arguments["knot"]))
        return first_of([(f"{excess} < 0", "0")], excess)
