"""`g %in% c("a", "b")` and `k %in% c(3, 4)`. As in R, a missing value is in no list, so it gives 0."""

from collections.abc import Mapping

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, Input, level_name
from betaline.engine.formula.literals import Parameter, values
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import FunctionCall, Symbol
from betaline.engine.formula.transforms import LevelReading, NumberTransform, Tags, Transform, is_category
from betaline.engine.formula.transforms.comparisons import check_is_text, level_names, levels_named
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import first_of, is_among
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Membership(NumberTransform):
    """Among numbers."""

    name = "%in%"
    example = 'I(g %in% c("a", "b"))'
    parameters = (Parameter("values", values),)

    @classmethod
    def variant_for(cls, call: FunctionCall) -> type[Transform]:
        has_text = any(isinstance(value, str) for value in call.constants[0])
        return LevelMembership if has_text or is_category(call.operands[0]) else Membership

    @property
    def takes_missing(self) -> bool:
        return True

    def evaluate(self, frame: Frame) -> Floats:
        return np.isin(self.operands[0].evaluate(frame), self.arguments["values"]).astype(float)

    def sql(self, query: Query) -> Sql:
        return query.double(first_of([(self._sql_is_listed(self.operands[0].sql(query)), "1")], "0"))

    def _sql_is_listed(self, value: Sql) -> Sql:
        return f"{value} IN ({', '.join(map(literals.number, self.arguments['values']))})"


class LevelMembership(Membership):
    tags = Tags(reads="category")

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        has_labels = isinstance(call.operands[0], Symbol) or is_category(call.operands[0])
        return None if has_labels else "text can only be compared with a column or a category, not with a number."

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return levels_named(call.constants[0])

    @cached_property
    def names(self) -> set[str]:
        return level_names(self.arguments["values"])

    def check_types(self, frame: Frame) -> None:
        super().check_types(frame)
        check_is_text(self.operands[0], self.names, frame)

    def problems(self, frame: Frame) -> list[RowProblem]:
        return super().problems(frame) + self.category.unknown_levels(frame)

    def sql_problems(self, query: Query) -> list[Sql]:
        return super().sql_problems(query) + self.category.sql_unknown_levels(query)

    def evaluate(self, frame: Frame) -> Floats:
        labelled: Categorical = self.operands[0].evaluate(frame)
        return labelled.mapped(lambda label: level_name(label) in self.names, missing=0.0)

    def _sql_is_listed(self, value: Sql) -> Sql:
        return is_among(value, sorted(self.names))
