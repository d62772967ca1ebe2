"""`==`, `!=`, `<`, `<=`, `>` and `>=` give 1 or 0, and are missing where either side is."""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, Input, Label, level_name, spells_a_number
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import Expression, FunctionCall, Number, Symbol, Text, columns_of
from betaline.engine.formula.transforms import (
    CategoryTransform,
    LevelReading,
    NumberTransform,
    Tags,
    Transform,
    is_category,
)
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import first_of, indicator, is_among, is_same_text
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import InvalidInputError, invalid, quoted

_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_IN_SQL = {"==": "=", "!=": "<>"}
_EQUALITIES = ("==", "!=")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def level_names(constants: Iterable[Label]) -> set[str]:
    """The levels that these constants match. As in R, TRUE is also 1, and FALSE 0."""
    names = set(map(level_name, constants))
    return names | {digit for word, digit in (("true", "1"), ("false", "0")) if word in names}


def levels_named(constants: Iterable[Label]) -> LevelReading:
    """A condition knows the levels that it names and, if one is TRUE or FALSE, every way to say either."""
    names = level_names(constants)
    return LevelReading(tuple(sorted(names | level_names([True, False]) if names & {"true", "false"} else names)))


def check_is_text(operand: Transform, names: Collection[str], frame: Frame) -> None:
    """Refuses a column of numbers, unless the text that it is compared with spells one."""
    if operand.learns or any(map(spells_a_number, names)):
        return
    labels = operand.evaluate(frame).labels
    if labels and all(type(label) in (int, float) for label in labels):
        raise _mismatch(operand, f"holds numbers, but is compared with the text {quoted(min(names))}.")


def _mismatch(operand: Transform, fault: str) -> InvalidInputError:
    return invalid("type_mismatch", f"{quoted(operand.label)} {fault}", field="formula", column=operand.column_name)


def _moment(label: Label) -> datetime | None:
    """Only ISO dates, which can be read in one way alone. A time zone is ignored, as the clock there shows it."""
    try:
        return datetime.fromisoformat(str(label)).replace(tzinfo=None) if _ISO_DATE.match(str(label)) else None
    except ValueError:
        return None


def _moment_in_sql(query: Query, label: Sql) -> Sql:
    """The digits of an ISO date down to its second, and one more for any fraction. They sort as the moments do."""
    cell = query.named(f"CAST({label} AS TEXT)")
    padded = query.named(f"{cell} || substr('0000-00-00 00:00:00.0', length({cell}) + 1)")
    fields = [f"substr({padded}, {start}, 2)" for start in (1, 3, 6, 9, 12, 15, 18)]
    has_fraction = (
        f"substr({padded}, 20, 1) = '.' AND substr(ltrim(substr({padded}, 21), '0'), 1, 1) BETWEEN '1' AND '9'"
    )
    digits = query.named(" || ".join([*fields, first_of([(has_fraction, "'1'")], "'0'")]))
    return query.named(first_of([(f"{cell} LIKE '____-__-__%' AND ltrim({digits}, '0123456789') = ''", digits)]))


def _as_level(expression: Expression) -> Label | None:
    if isinstance(expression, Text):
        return expression.value
    return bool(expression.value) if isinstance(expression, Number) and expression.is_logical else None


class ComparisonOperator(NumberTransform):
    """Of two numbers."""

    @classmethod
    def variant_for(cls, call: FunctionCall) -> type[Transform]:
        sides = call.operands
        if any(isinstance(side, Text) and _moment(side.value) for side in sides):
            return DateComparison
        has_labels = [isinstance(side, Symbol) or is_category(side) for side in sides]
        if any(isinstance(side, Text) for side in sides):
            return LevelComparison
        if call.function in _EQUALITIES and has_labels[0] and _as_level(sides[1]) is not None:
            return LevelComparison
        return ColumnComparison if call.function in _EQUALITIES and all(has_labels) else cls

    @property
    def test(self) -> Callable[[Any, Any], Any]:
        return _TESTS[self.call.function]

    def apply(self, *operands: Any) -> Any:
        left, right = operands
        return np.where(np.isnan(left) | np.isnan(right), np.nan, self.test(left, right))

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        left, right = operands
        return indicator(f"{left} {_IN_SQL.get(self.call.function, self.call.function)} {right}")


class ColumnComparison(ComparisonOperator):
    """Whether two columns are equal, be they numbers or categories. That is plain for levels of any name."""

    tags = Tags(reads=None)

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        columns = [inputs[column.name] for column in columns_of(call) if column.name in inputs]
        return LevelReading(tuple(level for column in columns for level in column.levels or ()), as_text=True)

    @property
    def _categories(self) -> list[Transform]:
        return [operand for operand in self.operands if isinstance(operand, CategoryTransform)]

    def check_types(self, frame: Frame) -> None:
        super().check_types(frame)
        if len(self._categories) == 1:
            raise _mismatch(self._categories[0], "holds text, but is compared with a column of numbers.")

    def evaluate(self, frame: Frame) -> Floats:
        numbers: dict[str, int] = {}

        def numbered(values: Categorical | Floats) -> Floats:
            if not isinstance(values, Categorical):
                return values
            return values.mapped(lambda label: numbers.setdefault(level_name(label), len(numbers)))

        return np.asarray(self.apply(*(numbered(operand.evaluate(frame)) for operand in self.operands)))

    def sql(self, query: Query) -> Sql:
        sides = [operand.sql(query) for operand in self.operands]
        return query.double(
            self.apply_in_sql(query, *([indicator(is_same_text(*sides)), "1"] if self._categories else sides))
        )


class LevelComparison(ComparisonOperator):
    """Of a category with text, or with TRUE or FALSE."""

    tags = Tags(reads="category", takes_text=True)

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        if not any(isinstance(side, Symbol) or is_category(side) for side in call.operands):
            return "text can only be compared with a column or a category, not with a number or other text."
        return cls._order_fault(call)

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return levels_named(level for side in call.operands if (level := _as_level(side)) is not None)

    @classmethod
    def _order_fault(cls, call: FunctionCall) -> str | None:
        if call.function in _EQUALITIES:
            return None
        return 'text has no order. Write a number without quotes, a date as "2024-01-31", or g %in% c("a", "b").'

    @cached_property
    def _constant_at(self) -> int:
        return int(_as_level(self.call.operands[1]) is not None)

    @property
    def compared(self) -> Transform:
        return self.operands[1 - self._constant_at]

    @cached_property
    def constant(self) -> Label:
        constant = _as_level(self.call.operands[self._constant_at])
        assert constant is not None
        return constant

    @cached_property
    def names(self) -> set[str]:
        return level_names([self.constant])

    def answer_for(self, label: Label) -> float:
        return float(self.test(level_name(label) in self.names, True))

    def check_types(self, frame: Frame) -> None:
        self.compared.check_types(frame)
        check_is_text(self.compared, self.names, frame)

    @property
    def _tested(self) -> list[CategoryTransform]:
        """The category whose levels have to be known."""
        return [self.compared] if isinstance(self.compared, CategoryTransform) and self.tags.reads == "category" else []

    def problems(self, frame: Frame) -> list[RowProblem]:
        return super().problems(frame) + [problem for each in self._tested for problem in each.unknown_levels(frame)]

    def sql_problems(self, query: Query) -> list[Sql]:
        return super().sql_problems(query) + [test for each in self._tested for test in each.sql_unknown_levels(query)]

    def evaluate(self, frame: Frame) -> Floats:
        values: Categorical = self.compared.evaluate(frame)
        return values.mapped(self.answer_for)

    def sql(self, query: Query) -> Sql:
        matches = indicator(is_among(self.compared.sql(query), sorted(self.names)))
        return query.double(self.apply_in_sql(query, matches, "1"))


class DateComparison(LevelComparison):
    """Of a column of dates with one such as "2024-01-31", which is that day's first moment."""

    tags = replace(LevelComparison.tags, reads="text")

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return LevelReading(as_text=True)

    @classmethod
    def _order_fault(cls, call: FunctionCall) -> str | None:
        return None

    def answer_for(self, label: Label) -> float:
        sides = [_moment(label)]
        sides.insert(self._constant_at, _moment(self.constant))
        return np.nan if None in sides else float(self.test(*sides))

    def check_types(self, frame: Frame) -> None:
        if others := [label for label in self.compared.evaluate(frame).labels if _moment(label) is None]:
            fault = f"is compared with a date, but holds {quoted(others[0])}. Its dates must be written as 2024-01-31."
            raise _mismatch(self.compared, fault)

    def sql(self, query: Query) -> Sql:
        sides = [_moment_in_sql(query, self.compared.sql(query))]
        sides.insert(self._constant_at, _moment_in_sql(query, literals.text(str(_moment(self.constant)))))
        return query.double(self.apply_in_sql(query, *sides))


class Equal(ComparisonOperator):
    name = "=="
    example = 'I(g == "a")'


class Unequal(ComparisonOperator):
    name = "!="
    example = "I(g != h)"


class Less(ComparisonOperator):
    name = "<"
    example = "I(x < 5)"


class AtMost(ComparisonOperator):
    name = "<="
    example = "I(z <= 0)"


class Greater(ComparisonOperator):
    name = ">"
    example = "I(x > 5)"


class AtLeast(ComparisonOperator):
    name = ">="
    example = "I(x >= 5)"
