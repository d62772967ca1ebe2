"""`pmin(x, 100)` and `pmax(x, 0)` are the least and the greatest of their arguments in each row, as in R."""

from functools import partial, reduce
from typing import Any

import numpy as np

from betaline.engine.formula.transforms import NumberTransform, Tags
from betaline.engine.sql import arithmetic
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Least(NumberTransform):
    name = "pmin"
    example = "pmin(x, 7)"
    tags = Tags(operand_counts=range(2, 21))

    def apply(self, *operands: Any) -> Any:
        return reduce(np.minimum, operands)

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return reduce(partial(arithmetic.extreme, query, "<"), operands)


class Greatest(NumberTransform):
    name = "pmax"
    example = "pmax(x, 3)"
    tags = Tags(operand_counts=range(2, 21))

    def apply(self, *operands: Any) -> Any:
        return reduce(np.maximum, operands)

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return reduce(partial(arithmetic.extreme, query, ">"), operands)
