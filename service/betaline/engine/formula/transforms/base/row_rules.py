"""Which rows a transform can use. Each rule is written twice: for a frame, and as conditions in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.row_problems import MissingRows, RowProblem, undefined_rows
from betaline.engine.formula.syntax import Expression
from betaline.engine.numerics.arrays import Bools
from betaline.engine.sql.arithmetic import is_finite
from betaline.engine.sql.conditions import any_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query

if TYPE_CHECKING:
    from betaline.engine.formula.transforms.base.transform import Transform

Found = TypeVar("Found", MissingRows, RowProblem)


@dataclass(frozen=True)
class RowRules:
    """By default, a transform lacks a value wherever an operand does, and refuses the rows that an operand refuses.

    A transform that overrides `missing_rows`, `problems` or `_reach` also overrides the twin in SQL.
    """

    expression: Expression
    operands: tuple["Transform", ...] = ()

    def check_types(self, frame: Frame) -> None:
        """Refuses training rows in which a column has a type that it, or an operand, cannot use."""
        for operand in self.operands:
            operand.check_types(frame)

    @property
    def takes_missing(self) -> bool:
        """Whether it has a value where its operand has none, as `impute(x)` does."""
        return False

    @property
    def needed(self) -> set[str]:
        """The columns that must have a value."""
        return set() if self.takes_missing else {name for operand in self.operands for name in operand.needed}

    def missing_rows(self, frame: Frame) -> list[MissingRows]:
        """The rows without a value, by the column that lacks one. This may be asked before anything is learnt."""
        return [] if self.takes_missing else self._reached(frame, [each.missing_rows(frame) for each in self.operands])

    def problems(self, frame: Frame) -> list[RowProblem]:
        """The rows that it, or an operand, refuses or warns of. Missing values are not among them."""
        return self._reached(frame, [operand.problems(frame) for operand in self.operands])

    def unplaced(self, frame: Frame) -> list[RowProblem]:
        """The rows that have a value, but no column in the term that it makes, such as a new level."""
        return []

    def _reach(self, frame: Frame) -> Sequence[Bools | bool]:
        """For each operand, the rows in which its value is used."""
        return [True] * len(self.operands)

    def _reached(self, frame: Frame, by_operand: list[list[Found]]) -> list[Found]:
        if not any(by_operand):
            return []
        pairs = zip(by_operand, self._reach(frame), strict=True)
        return [
            each if rows is True else replace(each, rows=each.rows & rows) for found, rows in pairs for each in found
        ]

    def _undefined_operand(self, frame: Frame) -> list[RowProblem]:
        """The rows where the operand is undefined, as log(−1) is. They must not pass for missing values."""
        operand = self.operands[0]
        if not operand.operands:
            return []
        undefined = ~np.isfinite(operand.evaluate(frame))
        for absent in operand.missing_rows(frame):
            undefined &= ~absent.rows
        return [undefined_rows(operand.expression, undefined, frame)]

    def sql_missing_rows(self, query: Query) -> list[Sql]:
        """Conditions, of which one holds in each of its `missing_rows`."""
        if self.takes_missing:
            return []
        return self._sql_reached(query, [operand.sql_missing_rows(query) for operand in self.operands])

    def sql_problems(self, query: Query) -> list[Sql]:
        """Conditions, of which one holds in each row that its `problems` refuse."""
        return self._sql_reached(query, [operand.sql_problems(query) for operand in self.operands])

    def _sql_reach(self, query: Query) -> Sequence[Sql | None]:
        """As `_reach`, with None for every row."""
        return [None] * len(self.operands)

    def _sql_reached(self, query: Query, by_operand: list[list[Sql]]) -> list[Sql]:
        pairs = zip(by_operand, self._sql_reach(query), strict=True)
        return [
            each if rows is None else query.named(f"({each}) AND {rows}") for found, rows in pairs for each in found
        ]

    def _sql_undefined_operand(self, query: Query) -> list[Sql]:
        operand = self.operands[0]
        if not operand.operands:
            return []
        is_defined = is_finite(operand.sql(query))
        return [f"{any_of([is_defined, *operand.sql_missing_rows(query)])} IS NOT TRUE"]
