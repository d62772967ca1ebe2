"""`ifelse(test, yes, no)`, as in R. Either choice may be NA, which makes the value missing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from betaline.engine.data.frame import ColumnType, Frame, Input
from betaline.engine.formula.row_problems import MissingRows
from betaline.engine.formula.syntax import FunctionCall, Number, Text, columns_of
from betaline.engine.formula.transforms import LevelReading, NumberTransform, Tags, learns_in
from betaline.engine.formula.transforms.logic import (
    TRUTH_READING,
    check_truth_values,
    needed_unless_guarded,
    truth_in_sql,
    truth_values,
)
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class IfElse(NumberTransform):
    name = "ifelse"
    example = "ifelse(z > 0, x, 0)"
    tags = Tags(operand_counts=range(3, 4), takes_missing_constant=True)

    @classmethod
    def reads_of(cls, call: FunctionCall) -> Sequence[ColumnType | None]:
        return None, "number", "number"

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return TRUTH_READING

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        if any(isinstance(choice, Text) for choice in call.operands[1:]):
            return "ifelse() chooses between numbers. For two groups write the condition, as I(x > 1); for more, cut()."
        if not columns_of(call.operands[0]):
            return "the test of ifelse() needs a column."
        if Number(None) in call.operands and learns_in(call.operands[0]):
            return "missing values are found before anything is learnt, so with NA the test can hold no such function."
        return None

    def check_types(self, frame: Frame) -> None:
        super().check_types(frame)
        check_truth_values(self.operands[0], frame)

    @property
    def needed(self) -> set[str]:
        return needed_unless_guarded(self.operands, guards=1)

    def _reach(self, frame: Frame) -> Sequence[Bools | bool]:
        if self.operands[0].learns:
            return super()._reach(frame)
        test = truth_values(self.operands[0], frame)
        return True, np.abs(test) > 0, test == 0

    def missing_rows(self, frame: Frame) -> list[MissingRows]:
        """An NA has no column of its own, so it is put down to the test's."""
        return [
            absent if absent.column else replace(absent, column=self.column_name)
            for absent in super().missing_rows(frame)
        ]

    def evaluate(self, frame: Frame) -> Floats:
        test = truth_values(self.operands[0], frame)
        yes, no = (operand.evaluate(frame) for operand in self.operands[1:])
        return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))

    def sql(self, query: Query) -> Sql:
        test = truth_in_sql(self.operands[0], query)
        yes, no = (operand.sql(query) for operand in self.operands[1:])
        return query.double(first_of([(f"{test} <> 0", yes), (f"{test} = 0", no)]))

    def _sql_reach(self, query: Query) -> Sequence[Sql | None]:
        if self.operands[0].learns:
            return super()._sql_reach(query)
        test = truth_in_sql(self.operands[0], query)
        return None, f"{test} <> 0", f"{test} = 0"
