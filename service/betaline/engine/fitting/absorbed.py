"""Absorbed effects as a fitted model holds them. The notation is that of `data.within`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import RowBuilder
from betaline.engine.data.within import WithinRows, total_at
from betaline.engine.formula.design import Design
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import columns_of, source_of
from betaline.engine.formula.transforms import CategoryTransform
from betaline.engine.formula.variables import is_plain
from betaline.engine.numerics.arrays import Bools, Floats, Ints, RowIndex
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.predictors import shape_faults
from betaline.engine.solvers.level_equations import LevelVariances
from betaline.errors import invalid, listing

CONNECTED = 1e-6  # the levels of a row are connected if the free direction moves their sum by less
LARGEST_TABLE = 2**22
_KEYS: WeakKeyDictionary[RowBuilder, list[Ints]] = WeakKeyDictionary()  # each block of a design asks again


def absorbed_names(encoding: Encoding) -> list[str]:
    """Such as `firm` and `industry:year`."""
    return [
        ":".join(columns_of(part)[0].name if is_plain(part) else source_of(part) for part in effect)
        for effect in encoding.specification.absorbed
    ]


def absorbed_keys(builder: RowBuilder) -> list[Ints]:
    """For each effect, each row's cell in the table of the categories that it crosses, or −1 for an unknown label."""
    design = cast(Design, builder)

    def cells(effect: tuple[CategoryTransform, ...]) -> Ints:
        keys = effect[0].positions(design.frame)
        for part in effect[1:]:
            positions = part.positions(design.frame)
            keys = np.where((keys < 0) | (positions < 0), -1, keys.astype(np.int64) * len(part.levels) + positions)
        return keys

    if design not in _KEYS:
        _KEYS[design] = list(map(cells, design.plan.encoding.absorbed))
    return _KEYS[design]


@dataclass(frozen=True)
class Levels:
    """Each effect's levels, by the sorted `keys` that `absorbed_keys` gives them."""

    keys: tuple[Ints, ...]

    @property
    def sizes(self) -> list[int]:
        return [len(keys) for keys in self.keys]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each effect's levels stand among those of all."""
        ends = np.cumsum(self.sizes).tolist()
        return [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]

    @cached_property
    def _tables(self) -> list[Ints | None]:
        """From a key to its code, where the keys are few enough to list. The last cell stands for any other key."""
        tables: list[Ints | None] = []
        for keys, span in zip(self.keys, self.spans, strict=True):
            table = np.full(keys[-1] + 2, -1, dtype=np.int32) if keys[-1] < LARGEST_TABLE else None
            if table is not None:
                table[keys] = np.arange(span.start, span.stop)
            tables.append(table)
        return tables

    def codes(self, keys: list[Ints]) -> Ints:
        """(effects, rows), with −1 for a key that is no level."""
        codes = np.empty((len(keys), len(keys[0])), dtype=np.int32)
        for row, given, known, span, table in zip(codes, keys, self.keys, self.spans, self._tables, strict=True):
            if table is not None:
                table.take(np.minimum(given, len(table) - 1, dtype=np.intp), out=row, mode="wrap")
            else:
                at = np.minimum(np.searchsorted(known, given), len(known) - 1)
                row[:] = np.where(known[at] == given, at + span.start, -1)
        return codes

    def of(self, design: RowBuilder, rows: RowIndex = slice(None)) -> Ints:
        """The codes of a design's rows."""
        return self.codes([keys[rows] for keys in absorbed_keys(design)])


@dataclass(frozen=True)
class AbsorbedEffects:
    """η = Xb + D `values` + offset. Each effect has a weighted mean of 0 over the training rows.

    `column_means` Γ (levels, width) are the part of the shifted columns that the levels explain, so the error of η is
    that of (X − center − DΓ) b, and that of the `variances`. Where the effects do not connect all their levels, the
    training rows cannot tell the `values` (levels,) from those with any multiple of the `free` direction added.
    """

    levels: Levels
    values: Floats
    column_means: Floats
    variances: LevelVariances
    free: Floats | None = None

    def by_effect(self, design: Design, rows: RowIndex = slice(None)) -> Floats:
        """Each effect's value, (effects, rows). It has no meaning in a row that has a problem."""
        return np.asarray(self.values[self.levels.of(design, rows)])

    def total(self, design: Design, rows: RowIndex = slice(None)) -> Floats:
        """D `values`, of shape (rows,)."""
        return total_at(self.values, self.levels.of(design, rows))

    def centered(self, design: Design, rows: RowIndex, center: Floats | None) -> Matrix:
        """X − center − DΓ of these rows, with 0 in place of the intercept."""
        columns = design.matrix(rows, center).to_dense() - self.explained(design, rows)
        columns[0] = 0
        return Matrix(columns)

    def explained(self, design: Design, rows: RowIndex) -> Floats:
        """(DΓ)ᵀ, of shape (width, rows)."""
        return total_at(self.column_means, self.levels.of(design, rows)).T

    def source(self, source: MemorySource, center: Floats, coefficients: Floats) -> MemorySource:
        """Rows with the `centered` columns, in which the model's (width,) coefficients give the same η as ever."""
        dropped = np.isnan(coefficients)
        explained = np.append(0, np.flatnonzero(dropped))
        rows = WithinRows(source.builder, self.levels.of(source.builder), center, self.column_means, explained)
        return rows.source(source, self.level_offsets(center, np.where(dropped, 0, coefficients)))

    def level_offsets(self, center: Floats | None, coefficients: Floats) -> Floats:
        """The a (levels,) in η = (X − center − DΓ) b + D a + offset, for the (width,) coefficients b."""
        offsets: Floats = self.values + self.column_means @ coefficients
        offsets[self.levels.spans[0]] += coefficients[0] + (0 if center is None else coefficients @ center)
        return offsets

    def left_out(self, design: Design) -> Bools:
        """The rows whose labels training saw, but which have a level that it did not fit."""
        are_labelled = np.all([keys >= 0 for keys in absorbed_keys(design)], axis=0)
        return np.asarray(are_labelled & (self.levels.of(design) < 0).any(axis=0))

    def problems(self, design: Design) -> Iterator[RowProblem]:
        """Of the rows that have no estimate of their effects."""
        encoding = design.plan.encoding
        codes = self.levels.of(design)
        if np.count_nonzero(codes < 0):
            advice = "A fit leaves out a level that has one row, or only counts of 0."
            for effect, name, row in zip(encoding.absorbed, absorbed_names(encoding), codes, strict=True):
                yield RowProblem("unknown_level", effect[0].column_name, row < 0, partial(_not_fitted, name), advice)
        if self.free is not None and np.count_nonzero(apart := np.abs(total_at(self.free, codes)) > CONNECTED):
            unlinked = f"no training rows connect these levels of {listing(absorbed_names(encoding))}"
            yield RowProblem("not_estimable", encoding.absorbed[0][0].column_name, apart, lambda _: unlinked)

    def tables(self, encoding: Encoding, values: Floats) -> Iterator[dict[str, Any]]:
        """For each effect, its share of the (levels,) values: a mapping by level, nested for each further category."""
        for effect, keys, span in zip(encoding.absorbed, self.levels.keys, self.levels.spans, strict=True):
            places = np.unravel_index(keys, _shape(effect))
            names = [np.array(list(part.levels), dtype=object)[at] for part, at in zip(effect, places, strict=True)]
            table: dict[str, Any] = {}
            for *outer, last, value in zip(*names, values[span].tolist(), strict=True):
                reduce(lambda inner, name: inner.setdefault(name, {}), outer, table)[last] = value
            yield table

    def faults(self, encoding: Encoding) -> Iterator[str]:
        """What keeps imported effects from serving this encoding."""
        for effect, keys in zip(encoding.absorbed, self.levels.keys, strict=True):
            is_listed = keys.ndim == 1 and len(keys) and (np.diff(keys) > 0).all()
            if not (is_listed and keys[0] >= 0 and keys[-1] < prod(_shape(effect)) <= 2**53):
                yield "`absorbed.levels` must ascend, and stand for levels of the inputs"
        count, width = sum(self.levels.sizes), encoding.width
        arrays: dict[str, tuple[Floats | None, tuple[int | None, ...]]] = {
            "effects": (self.values, (count,)),
            "column_means": (self.column_means, (count, width)),
            "variances": (self.variances.own, (count,)),
            "shared_variances": (self.variances.shared, (count, None)),
            "free": (self.free, (count,)),
        }
        for name, (values, shape) in arrays.items():
            yield from shape_faults(f"absorbed.{name}", values, shape, width)
            if values is not None and not np.isfinite(values).all():
                yield f"`absorbed.{name}` is not finite"


def _not_fitted(name: str, _row: int) -> str:
    return f"the fit has no estimate of this level of {listing([name])}"


def check_crossings(encoding: Encoding) -> None:
    """A key has to be a whole number that JSON can hold."""
    if any(prod(_shape(effect)) > 2**53 for effect in encoding.absorbed):
        detail = "An effect crosses too many levels. Join its columns into one."
        raise invalid("too_many_levels", detail, field="formula")


def _shape(effect: tuple[CategoryTransform, ...]) -> list[int]:
    return [len(part.levels) for part in effect]
