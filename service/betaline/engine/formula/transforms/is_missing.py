"""`is_missing(x)`, or R's `is.na(x)`, is 1 where x has no value and 0 elsewhere."""

import numpy as np

from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.formula.transforms import NumberTransform, Tags
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.conditions import indicator
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class IsMissing(NumberTransform):
    name = "is_missing"
    example = "is_missing(x)"
    tags = Tags(reads=None)

    @property
    def takes_missing(self) -> bool:
        return True

    def evaluate(self, frame: Frame) -> Floats:
        values = self.operands[0].evaluate(frame)
        missing = values.codes < 0 if isinstance(values, Categorical) else np.isnan(values)
        return np.asarray(missing, dtype=float)

    def sql(self, query: Query) -> Sql:
        return query.double(indicator(f"{self.operands[0].sql(query)} IS NULL"))
