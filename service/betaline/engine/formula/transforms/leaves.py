"""The leaves of a formula's tree: a constant, and a column as it stands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.frame import Categorical, Frame, Input
from betaline.engine.formula.transforms import CategoryTransform, NumberTransform, Row, UnusualRowError
from betaline.engine.numerics.arrays import Floats

_LARGEST = 1e150


@dataclass(frozen=True, kw_only=True)
class Constant(NumberTransform):
    value: float

    def evaluate(self, frame: Frame) -> Floats:
        return np.broadcast_to(self.value, frame.rows)

    def for_row(self) -> Callable[[Row], float]:
        return lambda _: self.value


@dataclass(frozen=True, kw_only=True)
class NumberColumn(NumberTransform):
    column: Input

    @property
    def label(self) -> str:
        return self.column.name

    def invert(self, values: Floats) -> Floats:
        return values

    def evaluate(self, frame: Frame) -> Floats:
        return frame.numbers[self.column.name]

    def for_row(self) -> Callable[[Row], float]:
        """A value outside the training range is unusual, as it draws a warning."""
        name = self.column.name
        low = -_LARGEST if self.column.low is None else self.column.low
        high = _LARGEST if self.column.high is None else self.column.high

        def read(row: Row) -> float:
            value = row[name]
            if type(value) is float and low <= value <= high:
                return value
            if type(value) is int and low <= value <= high:
                return float(value)
            raise UnusualRowError

        return read


@dataclass(frozen=True, kw_only=True)
class CategoryColumn(CategoryTransform):
    column: Input

    @property
    def label(self) -> str:
        return self.column.name

    @property
    def levels(self) -> Mapping[str, int]:
        return self.column.positions

    def evaluate(self, frame: Frame) -> Categorical:
        return frame.categories[self.column.name]

    def for_row(self) -> Callable[[Row], str]:
        """Text that a reader of tables might tidy is unusual. So is an unknown level, if the column has levels."""
        name = self.column.name
        known = {level for level in self.levels if _is_tidy(level)}
        is_free_text = self.column.levels is None

        def read(row: Row) -> str:
            value = row[name]
            text = str(value) if type(value) is int else value
            if type(text) is str and (text in known or (is_free_text and _is_tidy(text))):
                return text
            raise UnusualRowError

        return read


def _is_tidy(text: str) -> bool:
    return bool(text) and text.isascii() and text == text.strip()
