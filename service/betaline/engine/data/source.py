"""Training rows as a source of blocks. A fit is a sweep over them that adds up small sums."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import Categorical
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, RowIndex
from betaline.engine.numerics.matrix import Matrix

if TYPE_CHECKING:
    from betaline.engine.data.memory import MemorySource

Sum = TypeVar("Sum")


class RowBuilder(Protocol):
    """Makes the design's columns for any rows: less a `shift`, or in twice the working precision."""

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix: ...

    def exact_matrix(self, rows: RowIndex) -> compensated.Pair: ...


@dataclass(frozen=True)
class Targets:
    """The targets of some rows, with their weights and offsets."""

    y: Floats
    weights: Floats | None
    offset: Floats | None

    def weigh(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    @property
    def weight(self) -> float:
        """Σw, or the number of rows."""
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @property
    def net_y(self) -> Floats:
        """The target less any offset."""
        return self.y if self.offset is None else self.y - self.offset


@dataclass(frozen=True)
class Block(Targets):
    """Some rows, with their shifted columns `x`. `rows` says where they stand in the `builder`."""

    rows: RowIndex
    x: Matrix
    builder: RowBuilder
    groups: Mapping[str, Categorical]  # the columns that a covariance asked for; `rows` picks the block's own

    def predictor(self, coefficients: Floats) -> Floats:
        """The linear predictor η = Xb + offset, (outputs, rows), for (outputs, width) coefficients."""
        scores = self.x.times(coefficients)
        return scores if self.offset is None else scores + self.offset


class Source(ABC):
    """Rows held in memory, or streamed. Blocks hold each column less its `shift`.

    Shifting columns to near their centres keeps sums of products from cancelling. It needs an intercept to absorb it.
    A measure may be sent to other machines, so it should hold no more than it needs.
    """

    width: int
    intercept: bool
    shift: Floats | None
    rereads: ClassVar[bool] = False  # whether each sweep reads the rows afresh

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @property
    @abstractmethod
    def has_offset(self) -> bool: ...

    @abstractmethod
    def sweep(self, measure: Callable[[Block], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add) -> Sum:
        """Measure every block and combine the results, in row order."""

    @abstractmethod
    def sweep_targets(
        self, measure: Callable[[Targets], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add
    ) -> Sum:
        """As `sweep`, for a measure that needs no columns."""

    @abstractmethod
    def typical_target(self) -> float:
        """A shift for the target, which the intercept absorbs."""

    @abstractmethod
    def constant(self) -> Self:
        """The same rows under the null model: the intercept alone, if there is one."""

    @abstractmethod
    def whitened(self, transform: Floats) -> Self:
        """The same rows with columns X × transform."""

    @abstractmethod
    def with_target(self, change: Callable[[Floats], Floats]) -> Self: ...

    @abstractmethod
    def changed(self, change: Callable[["MemorySource"], "MemorySource"], **outcome: Any) -> "Source":
        """With a change made to each part that is held at once. `outcome` is what that does to a stream's fields."""

    @abstractmethod
    def each_part(self, measure: Callable[["MemorySource"], Sum]) -> Iterator[Sum]:
        """A measure of each such part, in row order."""

    @abstractmethod
    def split(self, folds: Folds) -> Callable[[list[int]], Self]:
        """A function that gives the rows of any of the folds' groups."""

    def keeping_blocks(self) -> Self:
        """The same rows, with their blocks kept in memory, for a solver that makes many cheap sweeps."""
        return self

    def sample(self, count: int) -> "Source | None":
        """About `count` rows; None where there are none at hand."""
        return None

    def deferring_shift(self, *, roughly: bool = False) -> Self:
        """The same rows, shifted after their sums are taken, if that is quicker and costs few digits.

        A sweep that only steers a search may do so `roughly`, however many digits it costs.
        """
        return self

    @cached_property
    def total_weight(self) -> float:
        return self.sweep_targets(lambda targets: targets.weight)

    @property
    def center(self) -> Floats:
        return np.zeros(self.width) if self.shift is None else self.shift

    def unshift(self, coefficients: Floats) -> Floats:
        """From (outputs, width) coefficients of the shifted columns to the caller's: the intercept loses bᵀshift."""
        return coefficients if self.shift is None else _moved(coefficients, self.shift)

    def reshift(self, coefficients: Floats) -> Floats:
        """The inverse of `unshift`."""
        return coefficients if self.shift is None else _moved(coefficients, -self.shift)


def _moved(coefficients: Floats, shift: Floats) -> Floats:
    result = coefficients.copy()
    result[:, 0] -= coefficients @ shift
    return result
