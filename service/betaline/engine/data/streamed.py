"""A source whose rows are read afresh for each sweep, a partition at a time, here or on other machines."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.folds import Folds
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, Source, Sum, Targets
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.numerics.threads import Runner

_GLIMPSED = 8


@dataclass(frozen=True)
class _Pick:
    """Keeps the rows of one partition that fall in the `chosen` groups."""

    folds: Folds
    chosen: list[int]
    before: Ints
    totals: Ints

    def __call__(self, held: MemorySource) -> MemorySource:
        groups = self.folds.assign_stretch(held.used(held.y), self.before, self.totals)
        return held.subset(np.flatnonzero(np.isin(groups, self.chosen)))


Change = Callable[[MemorySource], MemorySource]
Piece = tuple[Any, _Pick | None]


@dataclass(frozen=True)
class StreamedSource(Source):
    """`load` reads one of the `pieces`, and the `changes` are then made to it in turn.

    `load_targets` may leave out the columns. `weight` is None if unknown.
    """

    run: Runner
    load: Callable[[Any], MemorySource]
    load_targets: Callable[[Any], MemorySource]
    pieces: Sequence[Piece]
    count: int
    weight: float | None
    width: int
    intercept: bool
    with_offset: bool
    shift: Floats | None = None
    changes: tuple[Change, ...] = ()

    @property
    def rows(self) -> int:
        return self.count

    @property
    def has_offset(self) -> bool:
        return self.with_offset

    @cached_property
    def total_weight(self) -> float:
        return self.sweep_targets(lambda targets: targets.weight) if self.weight is None else self.weight

    def sweep(self, measure: Callable[[Block], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add) -> Sum:
        return reduce(combine, self._each(lambda held: held.sweep(measure, combine), self.pieces))

    def sweep_targets(
        self, measure: Callable[[Targets], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add
    ) -> Sum:
        return reduce(combine, self.constant()._each(lambda held: held.sweep_targets(measure), self.pieces))

    def typical_target(self) -> float:
        return float(self._typical(MemorySource.typical_target))

    def shifted(self) -> "StreamedSource":
        if not self.intercept:
            return self
        shift = self._typical(MemorySource.typical_row)
        return self._changed(lambda held: replace(held, shift=shift), shift=shift)

    def constant(self) -> "StreamedSource":
        return self._changed(MemorySource.constant, load=self.load_targets, width=int(self.intercept), shift=None)

    def whitened(self, transform: Floats) -> "StreamedSource":
        shape = {"width": transform.shape[1], "intercept": False, "shift": None}
        return self._changed(lambda held: held.whitened(transform), **shape)

    def with_target(self, change: Callable[[Floats], Floats]) -> "StreamedSource":
        return self._changed(lambda held: held.with_target(change))

    def split(self, folds: Folds) -> Callable[[list[int]], "StreamedSource"]:
        folds.check(self.rows)
        sizes = np.array(self.sweep_targets(lambda targets: [folds.sizes(targets.y)]))
        befores, totals = sizes.cumsum(axis=0) - sizes, sizes.sum(axis=0)

        def rows_of(chosen: list[int]) -> "StreamedSource":
            picks = (_Pick(folds, chosen, before, totals) for before in befores)
            pieces = [(partition, pick) for (partition, _), pick in zip(self.pieces, picks, strict=True)]
            count = sum(len(range(group, self.rows, folds.count)) for group in chosen)
            return replace(self, pieces=pieces, count=count, weight=None)

        return rows_of

    def _changed(self, change: Change, **shape: Any) -> "StreamedSource":
        return replace(self, changes=(*self.changes, change), **shape)

    def _typical(self, measure: Callable[[MemorySource], Any]) -> Any:
        return np.median(list(self._each(measure, self.pieces[:: len(self.pieces) // _GLIMPSED + 1])), axis=0)

    def _each(self, measure: Callable[[MemorySource], Sum], pieces: Sequence[Piece]) -> Iterator[Sum]:
        results = self.run(partial(_measure_piece, self.load, self.changes, measure), pieces)
        return (result for result in results if result is not None)


def _measure_piece(
    load: Callable[[Any], MemorySource], changes: Sequence[Change], measure: Callable[[MemorySource], Sum], piece: Piece
) -> Sum | None:
    partition, pick = piece
    held = reduce(lambda held, change: change(held), changes, replace(load(partition), keep_blocks=False))
    held = held if pick is None else pick(held)
    return measure(held) if held.rows else None
