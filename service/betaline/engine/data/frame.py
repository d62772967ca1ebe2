"""The columns that a model reads, already typed."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.numerics.threads import each
from betaline.errors import Notice

Label: TypeAlias = bool | int | float | str
ColumnType: TypeAlias = Literal["number", "category", "text"]

_CACHED_ROWS = 60_000
_INTEGER = re.compile(r"(-?(?:0|[1-9][0-9]{0,40}))(?:\.0+)?")
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,40})(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,2})?")


def _as_number(label: Label) -> int | float | None:
    if isinstance(label, bool):
        return None
    if isinstance(label, str):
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
    if (number := _as_number(label)) is not None:
        return str(number)
    text = str(label)
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def sorted_levels(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Distinct levels: by value where all are numbers, else by code point."""
    distinct = list({level_name(label): label for label in labels}.values())
    if all(_as_number(label) is not None for label in distinct):
        return tuple(sorted(distinct, key=lambda label: _as_number(label) or 0))
    return tuple(sorted(distinct, key=level_name))


def level_positions(levels: Sequence[Label]) -> dict[str, int]:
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

    types: dict[str, set[ColumnType | None]] = field(default_factory=dict)
    known: dict[str, Mapping[str, int]] = field(default_factory=dict)
    targets: set[str] = field(default_factory=set)
    only_tested: set[str] = field(default_factory=set)

    def add(self, name: str, read_as: ColumnType | None) -> None:
        self.types.setdefault(name, set()).add(read_as)


@dataclass(frozen=True)
class Categorical:
    """`codes` index `labels`; -1 is a missing value."""

    codes: Ints
    labels: Sequence[Label]

    @classmethod
    def of(cls, values: Iterable[Label | None]) -> "Categorical":
        positions: dict[Label, int] = {}
        codes = [-1 if value is None else positions.setdefault(value, len(positions)) for value in values]
        return cls(np.array(codes, dtype=np.int32), list(positions))

    @cached_property
    def fingerprints(self) -> Ints:
        """64 bits for each label, by which the same level is known in any partition and on any machine."""
        names = (level_name(label).encode(errors="surrogatepass") for label in self.labels)
        return np.frombuffer(b"".join(hashlib.blake2s(name, digest_size=8).digest() for name in names), "<u8")

    def values(self) -> list[Label | None]:
        labels = np.empty(len(self.labels) + 1, dtype=object)
        labels[:-1] = self.labels
        return list(labels[self.codes].tolist())

    def relabel(self, labels: Sequence[Label | None]) -> "Categorical":
        """Replace each label; those that become None are missing, and those that become equal merge."""
        merged = Categorical.of(labels)
        return Categorical(np.append(merged.codes, np.intp(-1))[self.codes], merged.labels)

    def levels(self, rows: Bools) -> tuple[Label, ...]:
        counts = np.bincount(self.codes[rows] + 1, minlength=len(self.labels) + 1)[1:]
        return sorted_levels(self.labels[code] for code in np.flatnonzero(counts).tolist())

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
        outside = [level_name(label) not in names for label in self.labels]
        return np.array([*outside, False])[self.codes] if any(outside) else np.zeros(len(self.codes), dtype=bool)

    def recode(self, positions: Mapping[str, int]) -> Ints:
        """Each row's position among known levels; -1 where it is missing or unknown."""
        lookup = [positions.get(level_name(label), -1) for label in self.labels]
        return np.array([*lookup, -1], dtype=np.int32)[self.codes]


@dataclass(frozen=True)
class Frame:
    """NaN marks a missing number. A column used in both ways is in both mappings."""

    rows: int
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    categories: Mapping[str, Categorical] = field(default_factory=dict)
    rows_before: int = 0  # in the table that this is a stretch of
    unreadable: Mapping[str, Categorical] = field(default_factory=dict)  # cells that are NaN for being no number
    eligible: Bools | None = None  # the rows that a filter or a fold has chosen; the others serve as history
    notices: Sequence[Notice] = ()  # about how it was read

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
        return bool(self.missing(column).any())

    def missing(self, column: str) -> Bools:
        if column in self.numbers:
            return np.isnan(self.numbers[column])
        return self.categories[column].codes < 0

    def take(self, rows: Ints) -> "Frame":
        return Frame(
            len(rows),
            {name: values[rows] for name, values in self.numbers.items()},
            {name: Categorical(column.codes[rows], column.labels) for name, column in self.categories.items()},
        )
