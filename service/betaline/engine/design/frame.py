"""The columns that a model reads, already typed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from betaline.caching import cached_property
from betaline.engine.arrays import Bools, Floats, Ints
from betaline.engine.parallel import each

Label: TypeAlias = bool | int | float | str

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
class Categorical:
    """`codes` index `labels`; -1 is a missing value."""

    codes: Ints
    labels: Sequence[Label]

    def levels(self, rows: Bools) -> tuple[Label, ...]:
        counts = np.bincount(self.codes[rows] + 1, minlength=len(self.labels) + 1)[1:]
        return sorted_levels(self.labels[code] for code in np.flatnonzero(counts).tolist())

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
