"""The bands in which two populations are compared, learnt from the baseline."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import (
    Categorical,
    ColumnNeeds,
    Frame,
    Label,
    level_name,
    level_positions,
    merged_levels,
)
from betaline.engine.formula.bands import crowded_maximum, quantile_breaks
from betaline.engine.formula.quantiles import Counts, QuantileSearch, evenly_spaced
from betaline.engine.numerics.arrays import Floats, Ints

BANDS = 10

Values: TypeAlias = Floats | Categorical
Watcher: TypeAlias = Callable[[Frame], list[Values]]


class Bands(ABC):
    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The names of the bands that were learnt from the baseline."""

    @abstractmethod
    def known_counts(self, values: Values) -> Ints:
        """The number of rows in each of those bands."""

    def count(self, values: Values) -> Ints:
        """The rows in each band, then those with a value that is in none, then those with no value."""
        missing = values.codes < 0 if isinstance(values, Categorical) else np.isnan(values)
        absent = np.count_nonzero(missing)
        known = self.known_counts(values)
        return np.append(known, [len(missing) - absent - known.sum(), absent]).astype(np.int64)


@dataclass(frozen=True)
class Intervals(Bands):
    """Closed on the right, and open at both ends. With a `top`, they stop short of that value, which is a band."""

    breaks: Sequence[float]
    top: float | None = None

    @property
    def names(self) -> list[str]:
        if self.top is None:
            return [f"({low}, {high}]" for low, high in pairwise(["-Inf", *_told_apart(self.breaks), "Inf"])]
        *edges, top = "-Inf", *_told_apart([*self.breaks, self.top])
        return [*(f"({low}, {high}]" for low, high in pairwise(edges)), f"({edges[-1]}, {top})", top]

    def known_counts(self, values: Values) -> Ints:
        assert isinstance(values, np.ndarray)
        # For so few breaks, comparing is ten times as quick as searching.
        last = [np.inf] if self.top is None else [np.nextafter(self.top, -np.inf), self.top]
        return np.diff([0, *(np.count_nonzero(values <= edge) for edge in (*self.breaks, *last))])


@dataclass(frozen=True)
class FewValues(Bands):
    values: Floats

    @property
    def names(self) -> list[str]:
        return _told_apart(self.values)

    def known_counts(self, values: Values) -> Ints:
        return np.array([np.count_nonzero(values == value) for value in self.values], dtype=np.int64)


@dataclass(frozen=True)
class LevelBands(Bands):
    levels: tuple[Label, ...]

    @property
    def names(self) -> list[str]:
        return [level_name(level) for level in self.levels]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return level_positions(self.levels)

    def known_counts(self, values: Values) -> Ints:
        assert isinstance(values, Categorical)
        return np.bincount(values.recode(self._positions) + 1, minlength=len(self.levels) + 1)[1:]


def _told_apart(numbers: Floats | Sequence[float]) -> list[str]:
    """With the fewest digits, from six on, that keep them distinct."""
    spellings = ([f"{number:.{digits}g}" for number in numbers] for digits in range(6, 18))
    return next(names for names in spellings if len(set(names)) == len(names))


@dataclass(frozen=True)
class _Found:
    """What a pass has seen of each variable: its `distinct` values, and the `counts` of any search for its deciles."""

    distinct: list[LevelBands | FewValues | None]
    counts: dict[int, Counts]

    def __add__(self, other: "_Found") -> "_Found":
        distinct = [_joined(mine, theirs) for mine, theirs in zip(self.distinct, other.distinct, strict=True)]
        return _Found(distinct, {at: counts + other.counts[at] for at, counts in self.counts.items()})


def learn_bands(baseline: Dataset, needs: ColumnNeeds, watched: Watcher, count: int) -> list[Bands]:
    """For each of the `count` variables that are `watched`: its levels, its values if at most ten, or its deciles."""

    def one_pass(searches: dict[int, QuantileSearch]) -> _Found:
        parts = baseline.map(needs, partial(_look_at, watched, searches, baseline.in_memory))
        return sum(parts, next(parts))

    searches = dict.fromkeys(range(count), QuantileSearch(evenly_spaced(BANDS)))
    found = one_pass(searches)
    distinct = found.distinct
    searches = {at: searches[at].narrowed(counts) for at, counts in found.counts.items() if distinct[at] is None}
    while unfinished := {at: search for at, search in searches.items() if not search.is_done}:
        searches |= {at: searches[at].narrowed(counts) for at, counts in one_pass(unfinished).counts.items()}
    return [
        bands or Intervals(quantile_breaks(searches[at]), crowded_maximum(searches[at]))
        for at, bands in enumerate(distinct)
    ]


def _look_at(watched: Watcher, searches: dict[int, QuantileSearch], is_whole: bool, frame: Frame) -> _Found:
    columns = watched(frame)
    counts = {
        at: searches[at].count_in(values, is_whole=is_whole)
        for at, values in enumerate(columns)
        if at in searches and not isinstance(values, Categorical)
    }
    return _Found([_distinct(values) for values in columns], counts)


def _distinct(values: Values) -> LevelBands | FewValues | None:
    return LevelBands(values.levels(values.codes >= 0)) if isinstance(values, Categorical) else _few_values(values)


def _few_values(values: Floats) -> FewValues | None:
    """None where there are many, which the first rows mostly show."""
    for some in (values[: 10 * BANDS], values):
        distinct = np.unique(some[~np.isnan(some)])
        if len(distinct) > BANDS:
            return None
    return FewValues(distinct)


def _joined(
    first: LevelBands | FewValues | None, second: LevelBands | FewValues | None
) -> LevelBands | FewValues | None:
    if isinstance(first, LevelBands) and isinstance(second, LevelBands):
        return LevelBands(merged_levels(first.levels, second.levels))
    if isinstance(first, FewValues) and isinstance(second, FewValues):
        return _few_values(np.append(first.values, second.values))
    return None
