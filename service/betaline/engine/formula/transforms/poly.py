"""`poly(x, n)` is the raw powers x, x², …, xⁿ: R's `poly(x, n, raw = TRUE)`."""

from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from betaline.engine.formula.literals import Parameter, count_up_to, only
from betaline.engine.formula.syntax import FunctionCall, is_named
from betaline.engine.formula.transforms import BasisTransform
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import arithmetic
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query

_ORTHOGONAL = (
    "in R, raw=FALSE makes orthogonal polynomials. Write poly(x, 2), whose raw powers give the same fit and "
    "predictions, or poly(scale(x), 2) to keep the powers apart."
)


class Poly(BasisTransform):
    name = "poly"
    example = "poly(x, 3)"
    parameters = (
        Parameter("degree", count_up_to(20)),
        Parameter("raw", only(True, _ORTHOGONAL), default=True, needs_name=True),
    )

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        return None if is_named(call.operands[0]) else "put the arithmetic inside I()."

    @property
    def column_names(self) -> tuple[str, ...]:
        base = self.operands[0].label
        return base, *(f"{base}^{power}" for power in range(2, self.arguments["degree"] + 1))

    def columns(self, values: Any) -> list[Any]:
        columns = [values]
        for _ in range(self.arguments["degree"] - 1):
            columns.append(columns[-1] * values)
        return columns

    def exact_columns(self, values: Floats) -> list[compensated.Pair]:
        return compensated.powers(values, self.arguments["degree"])

    def extreme(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(values ** self.arguments["degree"])

    def sql_columns(self, query: Query) -> list[Sql]:
        values = [self.operands[0].sql(query)] * self.arguments["degree"]
        return list(accumulate(values, partial(arithmetic.multiply, query)))
