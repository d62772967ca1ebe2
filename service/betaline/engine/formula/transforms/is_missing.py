"""`is_missing(x)`, or R's `is.na(x)`, is 1 where x has no value and 0 elsewhere."""

from collections.abc import Callable

import numpy as np

from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.formula.transforms import NumberTransform, Row, Tags, or_none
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

    def for_row(self) -> Callable[[Row], float]:
        value_of = or_none(self.operands[0])
        return lambda row: float((value := value_of(row)) is None or value != value)

    def sql(self, query: Query) -> Sql:
        return query.double(indicator(f"{self.operands[0].sql(query)} IS NULL"))
