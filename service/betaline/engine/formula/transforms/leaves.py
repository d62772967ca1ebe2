"""The leaves of a formula's tree: a constant, and a column as it stands."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, Input, in_known_case, level_positions
from betaline.engine.formula.row_problems import MissingRows, RowProblem, offering_lump, unknown_labels
from betaline.engine.formula.syntax import Number
from betaline.engine.formula.transforms import CategoryTransform, LevelReading, NumberTransform, Transform
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import literals
from betaline.engine.sql.cells import number_cell
from betaline.engine.sql.conditions import is_among
from betaline.engine.sql.levels import level_cell
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


@dataclass(frozen=True, kw_only=True)
class Constant(NumberTransform):
    """NaN for NA; and for text, which the transform above it reads from the call."""

    value: float

    def missing_rows(self, frame: Frame) -> list[MissingRows]:
        return [MissingRows("", np.ones(frame.rows, dtype=bool))] if self.expression == Number(None) else []

    def evaluate(self, frame: Frame) -> Floats:
        return np.broadcast_to(self.value, frame.rows)

    def sql(self, query: Query) -> Sql:
        return literals.number(self.value)

    def sql_missing_rows(self, query: Query) -> list[Sql]:
        return ["1 = 1"] if self.expression == Number(None) else []


@dataclass(frozen=True, kw_only=True)
class _Column(Transform):
    column: Input

    @property
    def label(self) -> str:
        return self.column.name

    @property
    def needed(self) -> set[str]:
        return {self.column.name}

    def missing_rows(self, frame: Frame) -> list[MissingRows]:
        name = self.column.name
        return [MissingRows(name, frame.missing(name))] if frame.has_missing(name) else []

    def sql_missing_rows(self, query: Query) -> list[Sql]:
        return [f"{self.sql(query)} IS NULL"]


class NumberInput(_Column, NumberTransform):
    def invert(self, values: Floats) -> Floats:
        return values

    def evaluate(self, frame: Frame) -> Floats:
        return frame.numbers[self.column.name]

    def sql(self, query: Query) -> Sql:
        return number_cell(query, self.column.name)


@dataclass(frozen=True, kw_only=True)
class CategoryInput(_Column, CategoryTransform):
    """If it `is_open`, a level that training never saw is accepted."""

    reading: LevelReading = field(default_factory=LevelReading)
    is_open: bool = False

    @cached_property
    def _known(self) -> Mapping[str, int]:
        return {**self.levels, **level_positions(self.reading.named)} if self.reading.named else self.levels

    @property
    def _is_closed(self) -> bool:
        return self.column.levels is not None and not self.is_open

    @property
    def levels(self) -> Mapping[str, int]:
        return self.column.positions

    def unplaced(self, frame: Frame) -> list[RowProblem]:
        return [offering_lump(unknown_labels(self.column.name, self.evaluate(frame), self.levels))]

    def unknown_levels(self, frame: Frame) -> list[RowProblem]:
        if not self._is_closed:
            return []
        return [offering_lump(unknown_labels(self.column.name, self.evaluate(frame), self._known))]

    def evaluate(self, frame: Frame) -> Categorical:
        values = frame.categories[self.column.name]
        return values if self.column.levels is None else in_known_case(values, self._known)

    def sql(self, query: Query) -> Sql:
        trained = None if self.column.levels is None else self.levels
        return level_cell(query, self.column.name, trained, self._known, as_text=self.reading.as_text)

    def sql_unknown_levels(self, query: Query) -> list[Sql]:
        return [f"NOT ({is_among(self.sql(query), self._known)})"] if self._is_closed else []
