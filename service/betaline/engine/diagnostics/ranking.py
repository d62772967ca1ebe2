"""Rows in the order of a score, which ROC curves, lift and DeLong's test all walk down."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from betaline.engine.numerics.arrays import Bools, Floats, Ints

_ROWS_AT_ONCE = 2**17

Columns: TypeAlias = dict[str, NDArray[Any] | None]


def spans_of(rows: int) -> Iterator[slice]:
    """Work on millions of rows goes a span at a time, so that its intermediate arrays stay small."""
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE))


class RowColumns:
    """The few figures of each row that a ranking needs, gathered a partition at a time into arrays made once.

    Rows lie along the last axis. A column that is None takes no memory.
    """

    def __init__(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self._columns: dict[str, NDArray[Any]] = {}
        self.rows = 0

    def add(self, columns: Columns) -> None:
        given = {name: values for name, values in columns.items() if values is not None}
        end = self.rows + max((values.shape[-1] for values in given.values()), default=0)
        for name, values in given.items():
            if name not in self._columns:
                self._columns[name] = np.empty((*values.shape[:-1], self._most_rows), values.dtype)
            self._columns[name][..., self.rows : end] = values
        self.rows = end

    def take(self, name: str) -> NDArray[Any]:
        """Hands a column over, so that it is freed when the caller is done. One that was None is all ones."""
        if name not in self._columns:
            return np.broadcast_to(1.0, self.rows)
        return self._columns.pop(name)[..., : self.rows]


@dataclass(frozen=True)
class Ranking:
    """`order` lists the rows from the highest score down. Tied rows form one step, whose last row `ends_step` marks.

    Both are (rows,). The methods work a chunk at a time, and so need little memory beyond their results.
    """

    order: Ints
    ends_step: Bools

    @classmethod
    def of(cls, scores: Floats) -> "Ranking":
        order = np.argsort(scores)[::-1]
        ends_step = np.ones(len(order), dtype=bool)
        for span in spans_of(len(order)):
            ranked = scores[order[span.start : span.stop + 1]]
            ends_step[span.start : span.start + len(ranked) - 1] = ranked[1:] != ranked[:-1]
        return cls(order, ends_step)

    def at_steps(self, values: Floats) -> Floats:
        """Each step's value of something that tied rows share, after an infinite first one: (steps + 1,)."""
        found = np.full(np.count_nonzero(self.ends_step) + 1, np.inf)
        for rows, ends, steps in self._chunks():
            found[steps] = values[rows[ends]]
        return found

    def running(self, values: Floats, among: Bools | None = None) -> Floats:
        """The sum of `values` down to the end of each step, after a first sum of 0: (steps + 1,)."""
        sums = np.zeros(np.count_nonzero(self.ends_step) + 1)
        carried = 0.0
        for rows, ends, steps in self._chunks():
            within = np.cumsum(values[rows] if among is None else values[rows] * among[rows]) + carried
            sums[steps] = within[ends]
            carried = within[-1]
        return sums

    def rows_down_to(self, steps: Ints) -> Ints:
        """How many rows lie in or above each of these steps, which count from 1."""
        return np.asarray(np.flatnonzero(self.ends_step)[steps - 1] + 1)

    def steps_of_rows(self) -> Iterator[tuple[Ints, Ints]]:
        """Some rows at a time, with the step of each, counting from 1."""
        for rows, ends, steps in self._chunks():
            yield rows, steps.start + np.cumsum(ends) - ends

    def _chunks(self) -> Iterator[tuple[Ints, Bools, slice]]:
        """Some rows, which of them end a step, and the numbers of those steps."""
        first_step = 1
        for span in spans_of(len(self.order)):
            ends = self.ends_step[span]
            steps = slice(first_step, first_step + int(np.count_nonzero(ends)))
            yield self.order[span], ends, steps
            first_step = steps.stop


def area_under(heights: Floats, across: Floats) -> float:
    """By trapezoids: Σ (xᵢ − xᵢ₋₁) (yᵢ + yᵢ₋₁) / 2."""
    overlapping = (slice(span.start, span.stop + 1) for span in spans_of(len(across)))
    return float(sum(np.trapezoid(heights[span], across[span]) for span in overlapping))


def outline(across: Floats, heights: Floats, points: int) -> Ints:
    """Positions of at most so many points, evenly spaced along a curve of two running sums."""
    if len(across) <= points:
        return np.arange(len(across))
    length = across / (across[-1] or 1)
    for span in spans_of(len(length)):
        length[span] += heights[span] / (heights[-1] or 1)
    inner = np.searchsorted(length, np.linspace(0, length[-1], points)[:-1])
    return np.unique(np.append(inner, len(length) - 1))


def steps_reaching(running: Floats, shares: Floats) -> Ints:
    """The first step at which a running sum reaches each share of its total, whatever rounding did to the sum."""
    return np.asarray(np.searchsorted(running, shares * running[-1] * (1 - 1e-12)))
