"""`&`, `|` and `!`, with R's three values: 1, 0, and missing where the answer rests on what is not known."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from betaline.engine.data.frame import Categorical, Frame, Input, level_name
from betaline.engine.formula.syntax import FunctionCall, columns_of
from betaline.engine.formula.transforms import CategoryTransform, LevelReading, NumberTransform, Tags, Transform
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import indicator, look_up
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import invalid, quoted

_TRUTH = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
TRUTH_READING = LevelReading(tuple(_TRUTH))


def truth_values(operand: Transform, frame: Frame) -> Floats:
    """A column of booleans gives 1 and 0. As in R, any number but 0 is true."""
    values = operand.evaluate(frame)
    if isinstance(values, Categorical):
        return values.mapped(lambda label: _TRUTH.get(level_name(label), np.nan))
    return np.asarray(values)


def truth_in_sql(operand: Transform, query: Query) -> Sql:
    value = operand.sql(query)
    if isinstance(operand, CategoryTransform):
        value = look_up(value, {name: literals.number(truth) for name, truth in _TRUTH.items()})
    return query.double(value)


def check_truth_values(operand: Transform, frame: Frame) -> None:
    if not isinstance(operand, CategoryTransform) or operand.learns:
        return
    if others := [label for label in operand.evaluate(frame).labels if level_name(label) not in _TRUTH]:
        detail = f"{quoted(operand.label)} holds {quoted(others[0])}, which is not true or false. Compare it by ==."
        raise invalid("not_a_condition", detail, field="formula", column=operand.column_name)


class Logical(NumberTransform):
    tags = Tags(reads=None)

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return TRUTH_READING

    def check_types(self, frame: Frame) -> None:
        super().check_types(frame)
        for operand in self.operands:
            check_truth_values(operand, frame)


class Not(Logical):
    name = "!"
    example = "I(!(x > 5))"

    def evaluate(self, frame: Frame) -> Floats:
        values = truth_values(self.operands[0], frame)
        return np.where(np.isnan(values), np.nan, values == 0)

    def sql(self, query: Query) -> Sql:
        return query.double(indicator(f"{truth_in_sql(self.operands[0], query)} = 0"))


class Connective(Logical):
    """One operand that is `decisive` settles the answer, whatever the other is."""

    decisive: ClassVar[bool]

    def _settles(self, values: Floats) -> Bools:
        return np.asarray(np.abs(values) > 0 if self.decisive else values == 0)

    @property
    def needed(self) -> set[str]:
        return needed_unless_guarded(self.operands, guards=2)

    def _reach(self, frame: Frame) -> Sequence[Bools | bool]:
        return [each.learns or ~self._settles(truth_values(each, frame)) for each in reversed(self.operands)]

    def evaluate(self, frame: Frame) -> Floats:
        left, right = (truth_values(operand, frame) for operand in self.operands)
        otherwise = np.where(np.isnan(left) | np.isnan(right), np.nan, not self.decisive)
        return np.where(self._settles(left) | self._settles(right), self.decisive, otherwise)

    def sql(self, query: Query) -> Sql:
        """SQL has the same three values."""
        left, right = (truth_in_sql(operand, query) for operand in self.operands)
        return query.double(indicator(f"{left} <> 0 {'OR' if self.decisive else 'AND'} {right} <> 0"))

    def _sql_reach(self, query: Query) -> Sequence[Sql | None]:
        settles = "<> 0" if self.decisive else "= 0"
        return [
            None if each.learns else f"({truth_in_sql(each, query)} {settles}) IS NOT TRUE"
            for each in reversed(self.operands)
        ]


class And(Connective):
    name = "&"
    example = "I(x > 3 & z < 0)"
    decisive = False


class Or(Connective):
    name = "|"
    example = "I(x > 7 | z < 0)"
    decisive = True


def needed_unless_guarded(operands: Sequence[Transform], guards: int) -> set[str]:
    """The columns that the operands need, but for those that the first `guards` deal with, as is_missing(x) does."""
    needed = [operand.needed for operand in operands]
    tested = [{column.name for column in columns_of(operand.expression)} for operand in operands[:guards]]
    guarded = {name for names, its_needs in zip(tested, needed, strict=False) for name in names - its_needs}
    return set().union(*needed) - guarded
