"""The functions and operators of a formula. Each is a class in a file here, found by its `name`.

An instance stands for one node of a formula's tree, with its operands and what it has learnt from training rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, TypeAlias

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, ColumnType, Frame, Label
from betaline.engine.discovery import named_classes
from betaline.engine.formula.literals import Parameter
from betaline.engine.formula.syntax import Call, Expression
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Bools, Floats, Ints, RowIndex, SparseRows

Row: TypeAlias = Mapping[str, Any]  # one record, as JSON has it
Cells: TypeAlias = Sequence[tuple[int, float]]  # a row's values that may not be 0, each with its column's number


class UnusualRowError(Exception):
    """The single-row form leaves this row to the batch, which can say what is wrong with it."""


@dataclass(frozen=True)
class TrainingRows:
    """One partition. `used` marks the rows that the fit uses."""

    frame: Frame
    used: Bools


@dataclass(frozen=True)
class Transform(ABC):
    """The class attributes tell the grammar, and the readers of tables, how a call of it is written.

    `reads` is how a column given as an operand is read; unless that is as a number, the operand must be a plain
    column. `parameters` follow the operand. One that `nests` may be an operand itself.

    `example` is a term that uses it, which the conformance tests fit. It may name the columns `x` (from 1 to 10), `z`
    (about 0), `g` and `h` (categories of "a", "b" and "c"), `text`, and `date` (as in 2024-01-31).

    One that learns names the mapping of a model's document that it is `stored_in`, and has `summarize` and `conclude`.
    """

    name: ClassVar[str]
    example: ClassVar[str]
    reads: ClassVar[ColumnType] = "number"
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    nests: ClassVar[bool] = True
    interacts: ClassVar[bool] = True
    streams: ClassVar[bool] = True
    can_be_target: ClassVar[bool] = True
    stored_in: ClassVar[str | None] = None

    expression: Expression
    operands: tuple["Transform", ...] = ()
    learnt: Any = None

    @classmethod
    def label_of(cls, call: Call) -> str:
        """The name that a call gives its terms."""
        return call.text

    @classmethod
    def fault_of(cls, call: Call) -> str | None:
        """What is wrong with a call that has parsed."""
        return None

    @classmethod
    def lag_of(cls, call: Call) -> int:
        """How many rows back it reads its operands."""
        return 0

    @classmethod
    def levels_of(cls, call: Call) -> tuple[Label, ...] | None:
        """The only levels that its column may have, where the call lists them."""
        return None

    @property
    def call(self) -> Call:
        assert isinstance(self.expression, Call)
        return self.expression

    @property
    def label(self) -> str:
        return self.label_of(self.call)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The value of each of the `parameters`."""
        return {parameter.name: value for parameter, value in zip(self.parameters, self.call.constants, strict=True)}

    @property
    def is_learnt(self) -> bool:
        """While this is false, the training rows are summarised again. So it can have several passes."""
        return self.stored_in is None or self.learnt is not None

    def summarize(self, rows: TrainingRows) -> Any:
        """What one partition teaches. The summaries of several are merged with `+`."""
        raise NotImplementedError

    def conclude(self, summary: Any) -> Any:
        """The new value of `learnt`, from the summary of all the rows. In the end it holds only what JSON can."""
        raise NotImplementedError

    def holds_together(self) -> bool:
        """Whether `learnt`, which an imported document may have given, is something that it could have learnt."""
        return self.is_learnt

    @abstractmethod
    def evaluate(self, frame: Frame) -> Any:
        """Its value on every row."""

    @abstractmethod
    def for_row(self) -> Callable[[Row], Any]:
        """A function that gives what `evaluate` would for a single row, to the last bit, or else raises."""


class NumberTransform(Transform):
    """Makes one number of each row. Most subclasses need only `apply`."""

    def apply(self, *operands: Any) -> Any:
        """Cell by cell, on arrays or on single numbers alike."""
        raise NotImplementedError

    def invert(self, values: Floats) -> Floats | None:
        """The column's values that give these; None where there is no inverse."""
        return None

    def evaluate(self, frame: Frame) -> Floats:
        """(rows,), with NaN where an input is missing."""
        operands = [operand.evaluate(frame) for operand in self.operands]
        with np.errstate(all="ignore"):
            return np.asarray(self.apply(*operands))

    def exact(self, frame: Frame, rows: RowIndex) -> compensated.Pair | None:
        """Its value in twice the working precision, where it can do better than `evaluate`."""
        return None

    def for_row(self) -> Callable[[Row], float]:
        apply = self.apply
        first, *others = [operand.for_row() for operand in self.operands]
        if not others:
            return lambda row: float(apply(first(row)))
        return lambda row: float(apply(first(row), *[other(row) for other in others]))

    def _inverted(self, values: Floats) -> Floats | None:
        """For `invert`: go on from the values of the operand."""
        operand = self.operands[0]
        return operand.invert(values) if isinstance(operand, NumberTransform) else None


class CategoryTransform(Transform):
    """Puts each row in one of its `levels`. The design has a column for each, but perhaps for the reference."""

    nests = False

    @property
    @abstractmethod
    def levels(self) -> Mapping[str, int]:
        """Each level's position, by its name."""

    @property
    def reference(self) -> int:
        return 0

    @abstractmethod
    def evaluate(self, frame: Frame) -> Categorical: ...

    @abstractmethod
    def for_row(self) -> Callable[[Row], str]:
        """The function gives the name of a level."""

    def positions(self, frame: Frame) -> Ints:
        """Each row's position among the levels; -1 where it has none."""
        return self.evaluate(frame).recode(self.levels)


class BasisTransform(Transform):
    """Makes several columns of one number. They are built a block at a time, from the operand's values."""

    nests = False
    can_be_target = False

    @property
    @abstractmethod
    def column_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def columns(self, values: Any) -> Sequence[Any]:
        """One item for each name, from an array of the operand's values or from a single one."""

    def exact_columns(self, values: Floats) -> list[compensated.Pair]:
        return [compensated.pair(column) for column in self.columns(values)]

    def extreme(self, values: Floats) -> Floats:
        """A figure for each row that is finite if all of its columns are."""
        return values

    def evaluate(self, frame: Frame) -> Floats:
        return np.asarray(self.operands[0].evaluate(frame))

    def for_row(self) -> Callable[[Row], Cells]:
        operand = self.operands[0].for_row()
        return lambda row: list(enumerate(map(float, self.columns(operand(row)))))


class SparseTransform(Transform):
    """Makes many columns, of which a row fills few."""

    nests = False
    interacts = False
    can_be_target = False

    @property
    @abstractmethod
    def column_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def evaluate(self, frame: Frame) -> SparseRows: ...

    @abstractmethod
    def for_row(self) -> Callable[[Row], Cells]:
        """The cells come in the order of their columns."""


@cache
def transforms() -> dict[str, type[Transform]]:
    return named_classes(__name__, Transform)
