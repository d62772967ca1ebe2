"""The columns that a model reads, already typed."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from betaline.caching import cached_property
from betaline.engine.data.timeline import Ordering, Timeline
from betaline.engine.numerics.arrays import Bools, Cell, Floats, Ints, lagged
from betaline.errors import Notice
from betaline.runtime.threads import each

Label: TypeAlias = bool | int | float | str
ColumnType: TypeAlias = Literal["number", "category", "text"]
ReadAs: TypeAlias = ColumnType | Literal["time"] | None

_CACHED_ROWS = 60_000
_FEW_ROWS = 64  # up to which a loop in Python is quicker than numpy's calls
_INTEGER = re.compile(r"(-?(?:0|[1-9][0-9]{0,40}))(?:\.0+)?")
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,40})(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,2})?")


def _as_number(label: Label) -> int | float | None:
    if isinstance(label, bool):
        return None
    if isinstance(label, str):
        if label[:1] not in "-0123456789":
            return None
        if whole := _INTEGER.fullmatch(label):
            return int(whole[1])
        if not _FRACTION.fullmatch(label):
            return None
        label = float(label)
    return int(label) if isinstance(label, float) and label.is_integer() and abs(label) < 1e18 else label


def spells_a_number(label: Label) -> bool:
    return _as_number(label) is not None


def level_name(label: Label) -> str:
    """The one spelling of a level: 1, 1.0 and "1" share it, and "01" does not."""
    if type(label) is int:  # the commonest, where levels are many
        return str(label)
    if type(label) is str and label[:1] not in "-0123456789TF":
        return label
    if (number := _as_number(label)) is not None:
        return str(number)
    text = str(label)
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def sorted_levels(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Distinct levels: by value where all are numbers, else by code point."""
    distinct = list({level_name(label): label for label in labels}.values())
    if set(map(type, distinct)) == {int}:
        return tuple(sorted(distinct))
    if all(_as_number(label) is not None for label in distinct):
        return tuple(sorted(distinct, key=lambda label: _as_number(label) or 0))
    return tuple(sorted(distinct, key=level_name))


class OrderedLevels(tuple[Label, ...]):
    """Levels of an ordered category. `order` names all that it declared, so those of partitions can be merged."""

    order: Sequence[str]


def levels_in_order(labels: Iterable[Label], order: Sequence[str]) -> tuple[Label, ...]:
    """Distinct levels: first those that the `order` names, and then any others, sorted."""
    distinct = sorted_levels(labels)
    if not (order and distinct):
        return distinct
    places = {name: place for place, name in enumerate(order)}
    levels = OrderedLevels(sorted(distinct, key=lambda label: places.get(level_name(label), len(order))))
    levels.order = order
    return levels


def merged_levels(first: tuple[Label, ...], second: tuple[Label, ...]) -> tuple[Label, ...]:
    """The distinct levels of a column in two partitions, in order."""
    order = next((each.order for each in (first, second) if isinstance(each, OrderedLevels)), ())
    return levels_in_order(first + second, order)


def level_positions(levels: Sequence[Label]) -> dict[str, int]:
    """Each level's position, by its name."""
    return {level_name(level): position for position, level in enumerate(levels)}


@dataclass(frozen=True)
class Input:
    """A column that predictions need, with its training levels or range. A number that is also in C() has both."""

    name: str
    type: ColumnType
    levels: tuple[Label, ...] | None = None
    low: float | None = None
    high: float | None = None

    @cached_property
    def positions(self) -> dict[str, int]:
        return level_positions(self.levels or ())


@dataclass
class ColumnNeeds:
    """How each column is to be read into a frame. None among its `types` leaves that to the column.

    `known` holds a model's levels. A column in `targets` must not hide a typo as a class. One that is
    `only_tested`, by a filter, may hold dates.
    """

    types: dict[str, set[ReadAs]] = field(default_factory=dict)
    known: dict[str, Mapping[str, int]] = field(default_factory=dict)
    targets: set[str] = field(default_factory=set)
    only_tested: set[str] = field(default_factory=set)
    ordering: Ordering = field(default_factory=Ordering)

    def add(self, name: str, read_as: ReadAs) -> None:
        self.types.setdefault(name, set()).add(read_as)

    def add_ordering(self, ordering: Ordering) -> None:
        self.ordering = ordering
        if ordering.time is not None:
            self.add(ordering.time, "time")
        for name in ordering.panel or ():
            self.add(name, "category")

    def timeline(
        self, rows: int, times: Floats | None, categories: Mapping[str, "Categorical"], *, are_dates: bool = False
    ) -> Timeline | None:
        """The order of the rows, from the columns that were read. None if no column orders them."""
        panel = {name: categories[name].codes for name in self.ordering.panel or () if name in categories}
        return (
            None
            if times is None and not panel
            else Timeline(rows, self.ordering.time, times, panel, are_dates=are_dates)
        )


@dataclass(frozen=True)
class Categorical:
    """`codes` index `labels`; -1 is a missing value. An ordered category has the names of its levels in `order`."""

    codes: Ints
    labels: Sequence[Label]
    order: Sequence[str] = ()

    @classmethod
    def of(cls, values: Iterable[Label | None]) -> "Categorical":
        positions: dict[Label, int] = {}
        codes = [-1 if value is None else positions.setdefault(value, len(positions)) for value in values]
        return cls(np.array(codes, dtype=np.int32), list(positions))

    @cached_property
    def names(self) -> list[str]:
        """Each label's `level_name`."""
        return list(map(level_name, self.labels))

    @cached_property
    def fingerprints(self) -> Ints:
        """64 bits for each label, by which the same level is known in any partition and on any machine."""
        names = (name.encode(errors="surrogatepass") for name in self.names)
        return np.frombuffer(b"".join(hashlib.blake2s(name, digest_size=8).digest() for name in names), "<u8")

    def values(self) -> list[Label | None]:
        if len(self.codes) <= _FEW_ROWS:
            return [None if code < 0 else self.labels[code] for code in self.codes.tolist()]
        labels = np.empty(len(self.labels) + 1, dtype=object)
        labels[:-1] = self.labels
        return list(labels[self.codes].tolist())

    def relabel(self, labels: Sequence[Label | None]) -> "Categorical":
        """Replace each label; those that become None are missing, and those that become equal merge."""
        merged = Categorical.of(labels)
        return Categorical(np.append(merged.codes, np.intp(-1))[self.codes], merged.labels)

    def levels(self, rows: Bools) -> tuple[Label, ...]:
        counts = np.bincount(self.codes[rows] + 1, minlength=len(self.labels) + 1)[1:]
        return levels_in_order((self.labels[code] for code in np.flatnonzero(counts).tolist()), self.order)

    def totals(self, rows: Bools, amounts: Floats | None = None) -> Counter[str]:
        """How many of these rows each level has, by its name; or else their sum of `amounts`."""
        sums = np.bincount(self.codes[rows] + 1, None if amounts is None else amounts[rows], len(self.labels) + 1)
        totals: Counter[str] = Counter()
        for label, total in zip(self.labels, sums[1:].tolist(), strict=True):
            totals[level_name(label)] += total
        return totals

    def mapped(self, number_of: Callable[[Label], float], missing: float = np.nan) -> Floats:
        return np.array([*map(number_of, self.labels), missing], dtype=float)[self.codes]

    def is_outside(self, names: Container[str]) -> Bools:
        """The rows that have a level, but none of these."""
        outside = [name not in names for name in self.names]
        return np.array([*outside, False])[self.codes] if any(outside) else np.zeros(len(self.codes), dtype=bool)

    def recode(self, positions: Mapping[str, int]) -> Ints:
        """Each row's position among known levels; -1 where it is missing or unknown."""
        lookup = [positions.get(name, -1) for name in self.names]
        return np.array([*lookup, -1], dtype=np.int32)[self.codes]


class NumberBlock(Mapping[str, Floats]):
    """Numeric columns side by side, so that one call can check or copy them all. `cells` are (columns, rows).

    `places` gives each column's place among the cells. Any `others` are columns that lie elsewhere.
    """

    def __init__(self, places: Mapping[str, int], cells: Floats, others: Mapping[str, Floats] | None = None) -> None:
        self.places = places
        self.cells = cells
        self._others = others or {}

    def __getitem__(self, name: str) -> Floats:
        return self.cells[self.places[name]] if name in self.places else self._others[name]

    def __contains__(self, name: object) -> bool:
        return name in self.places or name in self._others

    def __iter__(self) -> Iterator[str]:
        return iter({**self._others, **self.places})

    def __len__(self) -> int:
        return len({*self._others, *self.places})


@dataclass(frozen=True)
class Frame:
    """NaN marks a missing number. A column used in both ways is in both mappings."""

    rows: int
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    categories: Mapping[str, Categorical] = field(default_factory=dict)
    rows_before: int = 0  # in the table that this is a partition of
    unreadable: Mapping[str, Categorical] = field(default_factory=dict)  # cells that are NaN for being no number
    eligible: Bools | None = None  # the rows that a filter or a fold has chosen; the others serve as history
    notices: Sequence[Notice] = ()  # about how it was read
    timeline: Timeline | None = None  # None where the rows are one series, in order

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """Each numeric column's least and greatest value; NaN if any is missing."""

        def span(values: Floats) -> tuple[float, float]:
            parts = [(part.min(), part.max()) for part in np.array_split(values, self.rows // _CACHED_ROWS + 1)]
            return float(np.min(parts)), float(np.max(parts))

        columns = list(self.numbers.values())
        return dict(
            zip(self.numbers, each(span, columns) if self.rows > _CACHED_ROWS else map(span, columns), strict=True)
        )

    def has_missing(self, column: str) -> bool:
        if column in self.numbers and self.rows > _CACHED_ROWS:
            return bool(np.isnan(self.bounds[column][0]))
        return bool(np.count_nonzero(self.missing(column)))

    def missing(self, column: str) -> Bools:
        if column in self.numbers:
            return np.isnan(self.numbers[column])
        return self.categories[column].codes < 0

    @property
    def times(self) -> dict[str, Floats]:
        """The column that orders the rows, if the frame holds it in no other way."""
        timeline = self.timeline
        if timeline is None or timeline.time is None or timeline.times is None:
            return {}
        is_held = timeline.time in self.numbers or timeline.time in self.categories
        return {} if is_held else {timeline.time: timeline.times}

    def lagged(self, values: NDArray[Cell], lag: int, fill: float) -> NDArray[Cell]:
        """Each row's value `lag` periods earlier in its own series, or `fill` where the series has no such row."""
        if self.timeline is None or lag == 0:
            return lagged(values, lag, fill)
        earlier = self.timeline.earlier(lag)
        result = values[earlier]
        result[earlier < 0] = fill
        return result

    def has_history(self, lags: Iterable[int]) -> Bools:
        """The rows for which the frame has an earlier row at each of the `lags`."""
        found = np.ones(self.rows, dtype=bool)
        for lag in lags:
            found &= self.lagged(np.ones(self.rows, dtype=bool), lag, False)
        return found

    def read_by(self, rows: Bools, lags: Iterable[int]) -> Bools:
        """Marks the rows that these `rows` read through any of the `lags`: shape (rows,)."""
        read = np.zeros(self.rows, dtype=bool)
        for lag in lags:
            if lag == 0:
                read |= rows
            else:
                earlier = self.lagged(np.arange(self.rows), lag, -1)[rows]
                read[earlier[earlier >= 0]] = True
        return read

    def with_history(self, rows: Ints, lags: Sequence[int]) -> tuple["Frame", Ints]:
        """A frame of these sorted rows and those that their lags read, and the places of these in it."""
        if not lags:
            return self.take(rows), np.arange(len(rows))
        if self.timeline is None:
            taken = np.arange(rows[0] - max(lags), rows[-1] + 1)
            return self.take(taken), rows - taken[0]
        taken = np.unique(np.concatenate([rows, *(self.timeline.earlier(lag)[rows] for lag in lags)]))
        return replace(self.take(taken), timeline=self.timeline.take(taken)), np.searchsorted(taken, rows)

    def take(self, rows: Ints) -> "Frame":
        return Frame(
            len(rows),
            {name: values[rows] for name, values in self.numbers.items()},
            {name: replace(column, codes=column.codes[rows]) for name, column in self.categories.items()},
        )


def by_folded_case(names: Collection[str]) -> dict[str, str]:
    """The names that differ from every other in more than case, each under its `casefold`."""
    counts = Counter(map(str.casefold, names))
    return {name.casefold(): name for name in names if counts[name.casefold()] == 1}


def in_known_case(values: Categorical, names: Collection[str]) -> Categorical:
    """The same rows, in which a label that differs from exactly one of the `names` only in case takes that name."""
    strays = [
        each for each, name in zip(values.labels, values.names, strict=True) if name not in names and each not in names
    ]
    if not strays:
        return values
    known = by_folded_case(names)
    respelt: dict[Label, str] = {
        each: known[each.casefold()] for each in strays if isinstance(each, str) and each.casefold() in known
    }
    return values.relabel([respelt.get(each, each) for each in values.labels]) if respelt else values
