"""`ordinal(g, "low", "mid", "high")` numbers the levels that it lists 1, 2, 3."""

import numpy as np

from betaline.engine.data.frame import Frame, Label, level_positions
from betaline.engine.formula.literals import Parameter, distinct_levels
from betaline.engine.formula.row_problems import RowProblem, unknown_labels
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import NumberTransform, Tags
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.conditions import look_up
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Ordinal(NumberTransform):
    name = "ordinal"
    example = 'ordinal(g, "a", "b", "c")'
    tags = Tags(reads="category")
    parameters = (Parameter("levels", distinct_levels),)

    @classmethod
    def levels_of(cls, call: FunctionCall) -> tuple[Label, ...]:
        return tuple(call.constants[0])

    def problems(self, frame: Frame) -> list[RowProblem]:
        unknown = unknown_labels(self.column_name, self.category.evaluate(frame), self.arguments["levels"])
        return [*super().problems(frame), unknown]

    def evaluate(self, frame: Frame) -> Floats:
        positions = self.operands[0].evaluate(frame).recode(level_positions(self.arguments["levels"]))
        return np.where(positions < 0, np.nan, positions + 1.0)

    def sql(self, query: Query) -> Sql:
        scores = {name: str(at + 1) for name, at in level_positions(self.arguments["levels"]).items()}
        return query.double(look_up(self.category.sql(query), scores))

    def sql_problems(self, query: Query) -> list[Sql]:
        return [*super().sql_problems(query), f"{self.category.sql(query)} IS NOT NULL AND {self.sql(query)} IS NULL"]
