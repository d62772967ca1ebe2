"""`impute(x)` fills gaps with the training median, and `impute(x, 0)` or `impute(g, "unknown")` with what is given."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, Input, level_name, level_positions
from betaline.engine.formula.literals import Parameter, level
from betaline.engine.formula.quantiles import QuantileSearch
from betaline.engine.formula.row_problems import RowProblem, offering_lump, unseen_labels
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import (
    CategoryTransform,
    Learner,
    LevelReading,
    NumberTransform,
    QuantileLearner,
    Tags,
    TrainingRows,
    Transform,
    is_category,
)
from betaline.engine.formula.transforms.base.learners import are_level_names, has_keys, is_finite
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import first_of, is_among
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import InvalidInputError, invalid, quoted

_PARAMETERS = (Parameter("value", level, default=None),)
_HALF = Fraction(1, 2)


def _nothing_to_impute_from(transform: Transform) -> InvalidInputError:
    detail = f"{quoted(transform.label)} has nothing to impute from: its value is missing in every row that is used."
    return invalid("no_values", detail, column=transform.column_name)


class ImputeNumber(NumberTransform):
    """With the number given."""

    parameters = _PARAMETERS
    tags = Tags(can_be_target=False)

    @property
    def fill(self) -> float:
        return float(self.arguments["value"])

    @property
    def takes_missing(self) -> bool:
        return True

    def problems(self, frame: Frame) -> list[RowProblem]:
        return super().problems(frame) + self._undefined_operand(frame)

    def evaluate(self, frame: Frame) -> Floats:
        values = self.operands[0].evaluate(frame)
        return np.where(np.isnan(values), self.fill, values)

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        return f"coalesce({operands[0]}, {literals.number(self.fill)})"

    def sql_problems(self, query: Query) -> list[Sql]:
        return super().sql_problems(query) + self._sql_undefined_operand(query)


class Impute(QuantileLearner, ImputeNumber):
    """It learns the `median`."""

    name = "impute"
    example = "impute(x)"

    @classmethod
    def variant_for(cls, call: FunctionCall) -> type[Transform]:
        value = call.constants[0]
        if isinstance(value, str) or is_category(call.operands[0]):
            return ImputeCategory
        return cls if value is None else ImputeNumber

    @property
    def probabilities(self) -> Sequence[Fraction]:
        return [_HALF]

    def from_quantiles(self, search: QuantileSearch) -> dict[str, Any]:
        if not search.size:
            raise _nothing_to_impute_from(self)
        return {"median": search.quantile(_HALF)}

    def is_consistent(self) -> bool:
        return has_keys(self.learnt, "median") and is_finite(self.learnt["median"])

    @property
    def fill(self) -> float:
        return float(self.learnt["median"])


class ImputeCategory(Learner, CategoryTransform):
    """It learns its `levels` and the `commonest`, which fills gaps where no value is given.

    If training had no gap and the value is no level, that has no coefficient, and is scored as the commonest.
    """

    tags = Tags(reads="category", can_be_target=False)
    parameters = _PARAMETERS

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return outer if call.constants[0] is None else outer.naming(call.constants[0])

    @property
    def fill(self) -> str:
        value = self.arguments["value"]
        if value in (0, 1) and set(self.learnt["levels"] if self.is_learnt else self.category.levels) <= {
            "false",
            "true",
        }:
            return level_name(bool(value))
        return str(self.learnt["commonest"]) if value is None else level_name(value)

    @property
    def takes_missing(self) -> bool:
        return True

    def summarize(self, rows: TrainingRows) -> Counter[str | None]:
        values = self.operands[0].evaluate(rows.frame)
        totals: Counter[str | None] = Counter({None: int(np.count_nonzero(rows.used & (values.codes < 0)))})
        totals.update(values.totals(rows.used))
        return totals

    def conclude(self, summary: Counter[str | None]) -> dict[str, Any]:
        """A new level comes last, so that it is not the reference."""
        levels = [name for name in self.category.levels if summary[name]]
        if not levels:
            raise _nothing_to_impute_from(self)
        commonest = max(levels, key=summary.__getitem__)
        if summary[None] and self.arguments["value"] is not None and self.fill not in levels:
            levels.append(self.fill)
        return {"levels": levels, "commonest": commonest}

    def is_consistent(self) -> bool:
        if not (has_keys(self.learnt, "levels", "commonest") and are_level_names(self.learnt["levels"])):
            return False
        return self.learnt["commonest"] in self.learnt["levels"]

    @cached_property
    def _levels(self) -> dict[str, int]:
        return level_positions(self.learnt["levels"])

    @property
    def levels(self) -> Mapping[str, int]:
        return self._levels

    def evaluate(self, frame: Frame) -> Categorical:
        values = self.operands[0].evaluate(frame)
        return Categorical(np.where(values.codes < 0, len(values.labels), values.codes), [*values.labels, self.fill])

    def positions(self, frame: Frame) -> Ints:
        return self.evaluate(frame).recode({self.fill: self.levels[self.learnt["commonest"]], **self.levels})

    def unplaced(self, frame: Frame) -> list[RowProblem]:
        unknown = [offering_lump(problem) for problem in super().unplaced(frame)]
        if self.fill in self.levels:
            return unknown
        filled = self.evaluate(frame).recode({self.fill: 0}) == 0
        outcome = "impute() scores it as the commonest level"
        warning = unseen_labels(self.column_name, self.operands[0].evaluate(frame), filled, outcome)
        return [warning, *(replace(problem, rows=problem.rows & ~filled) for problem in unknown)]

    def unknown_levels(self, frame: Frame) -> list[RowProblem]:
        return self.category.unknown_levels(frame)

    def sql_unknown_levels(self, query: Query) -> list[Sql]:
        return self.category.sql_unknown_levels(query)

    def sql(self, query: Query) -> Sql:
        return query.named(f"coalesce({self.category.sql(query)}, {literals.text(self.fill)})")

    def sql_level(self, query: Query) -> Sql:
        filled = self.sql(query)
        if self.fill in self.levels:
            return filled
        return first_of([(is_among(filled, [self.fill]), literals.text(self.learnt["commonest"]))], filled)
