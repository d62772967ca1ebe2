"""A source whose rows are read afresh for each sweep, a partition at a time, here or on other machines."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.dataset import Partition
from betaline.engine.data.folds import Folds
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, Source, Sum, Targets
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.runtime.threads import Runner

_TYPICAL_PARTITIONS = 8


@dataclass(frozen=True)
class _FoldFilter:
    """Keeps the rows of one partition that fall in the `chosen` groups."""

    folds: Folds
    chosen: list[int]
    before: Ints
    totals: Ints

    def __call__(self, source: MemorySource) -> MemorySource:
        y = source.used(source.y)
        groups = self.folds.assign_partition(y, source.frame, source.positions, self.before, self.totals)
        return source.subset(np.flatnonzero(np.isin(groups, self.chosen)))


Change = Callable[[MemorySource], MemorySource]
_FilteredPartition = tuple[Partition, _FoldFilter | None]


@dataclass(frozen=True)
class StreamedSource(Source):
    """`load` reads one of the `partitions`, and the `changes` are then made to it in turn.

    `load_targets` may leave out the columns. `weight` is None if unknown. `sampled` holds a few rows from all over,
    before the changes.
    """

    run: Runner
    load: Callable[[Partition], MemorySource]
    load_targets: Callable[[Partition], MemorySource]
    partitions: Sequence[_FilteredPartition]
    count: int
    weight: float | None
    width: int
    intercept: bool
    with_offset: bool
    shift: Floats | None = None
    changes: tuple[Change, ...] = ()
    sampled: MemorySource | None = None

    rereads = True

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
        return reduce(combine, self._each(lambda source: source.sweep(measure, combine), self.partitions))

    def sweep_targets(
        self, measure: Callable[[Targets], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add
    ) -> Sum:
        return reduce(combine, self.constant()._each(lambda source: source.sweep_targets(measure), self.partitions))

    def sample(self, count: int) -> MemorySource | None:
        return self._sample

    @cached_property
    def _sample(self) -> MemorySource | None:
        return None if self.sampled is None else _with_changes(self.sampled, self.changes)

    def typical_target(self) -> float:
        return float(self._typical(MemorySource.typical_target))

    def shifted(self) -> "StreamedSource":
        if not self.intercept:
            return self
        shift = self._typical(MemorySource.typical_row)
        return replace(self._changed(lambda source: replace(source, shift=shift)), shift=shift)

    def constant(self) -> "StreamedSource":
        changed = self._changed(MemorySource.constant)
        return replace(changed, load=self.load_targets, width=int(self.intercept), shift=None)

    def whitened(self, transform: Floats) -> "StreamedSource":
        changed = self._changed(lambda source: source.whitened(transform))
        return replace(changed, width=transform.shape[1], intercept=False, shift=None)

    def with_target(self, change: Callable[[Floats], Floats]) -> "StreamedSource":
        return self._changed(lambda source: source.with_target(change))

    def changed(self, change: Change, **outcome: Any) -> "StreamedSource":
        return replace(self._changed(change), load_targets=self.load, sampled=None, **outcome)

    def each_part(self, measure: Callable[[MemorySource], Sum]) -> Iterator[Sum]:
        return self._each(measure, self.partitions)

    def split(self, folds: Folds) -> Callable[[list[int]], "StreamedSource"]:
        folds.check(self.rows)
        sizes = np.array(self.sweep_targets(lambda targets: [folds.sizes(targets.y)]))
        befores = sizes.cumsum(axis=0) - sizes
        totals = sizes.sum(axis=0)

        def rows_of(chosen: list[int]) -> "StreamedSource":
            filters = (_FoldFilter(folds, chosen, before, totals) for before in befores)
            partitions = [(partition, keep) for (partition, _), keep in zip(self.partitions, filters, strict=True)]
            count = folds.rows_in(chosen, self.rows)
            return replace(self, partitions=partitions, count=count, weight=None, sampled=None)

        return rows_of

    def _changed(self, change: Change) -> "StreamedSource":
        return replace(self, changes=(*self.changes, change))

    def _typical(self, measure: Callable[[MemorySource], Floats | float]) -> Floats:
        """A measure of the sample, or else its median over a few evenly spaced partitions."""
        if self._sample is not None:
            return np.asarray(measure(self._sample))
        few = self.partitions[:: len(self.partitions) // _TYPICAL_PARTITIONS + 1]
        return np.asarray(np.median(np.array(list(self._each(measure, few))), axis=0))

    def _each(self, measure: Callable[[MemorySource], Sum], partitions: Sequence[_FilteredPartition]) -> Iterator[Sum]:
        results = self.run(partial(_measure_partition, self.load, self.changes, measure), partitions)
        return (result for result in results if result is not None)


def _with_changes(source: MemorySource, changes: Sequence[Change]) -> MemorySource:
    for change in changes:
        source = change(source)
    return source


def _measure_partition(
    load: Callable[[Partition], MemorySource],
    changes: Sequence[Change],
    measure: Callable[[MemorySource], Sum],
    filtered: _FilteredPartition,
) -> Sum | None:
    partition, keep = filtered
    source = _with_changes(replace(load(partition), keep_blocks=False), changes)
    source = source if keep is None else keep(source)
    return measure(source) if source.rows else None
