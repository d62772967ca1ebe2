"""Read parsed JSON into a model's frame in one go, where every cell means just what it says.

`scoring_frame` decides what cells mean, a column at a time. This gives the same frame for a fraction of the calls, and
declines any rows in which that function might have something to tidy, to convert or to refuse.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress, starmap
from math import isfinite
from operator import itemgetter
from types import NoneType
from typing import Any
from unicodedata import is_normalized

import numpy as np

from betaline.datasets.absent_inputs import absent_inputs
from betaline.engine.data.frame import Categorical, ColumnNeeds, Frame, NumberBlock, in_known_case
from betaline.engine.models.scoring import Scorer
from betaline.engine.numerics.arrays import Floats
from betaline.errors import InvalidInputError, Notice
from betaline.runtime.allowance import reserve_memory
from betaline.tables.cells.columns import number_label
from betaline.tables.context import Context, ReadOptions
from betaline.tables.formats.json_tables import json_table
from betaline.tables.formats.packing import PackedTable
from betaline.tables.table import Table

_NUMBERS = {int, float}
_NUMBERS_OR_NULL = {int, float, NoneType}
_CELL_BYTES = 32  # in a list, as an argument, packed, and as a number


class _DeclinedError(Exception):
    pass


@dataclass
class PlainRows:
    frame: Frame
    identifiers: Categorical | None
    notices: Sequence[Notice] = ()


class RecordReader:
    """For records, a single record, or lists by name. `needs` are the model's, with any further numeric columns."""

    def __init__(self, scorer: Scorer, needs: ColumnNeeds, options: ReadOptions, identifier: str | None) -> None:
        model = scorer.model
        self._model = model
        self.options = options
        self._identifier = identifier
        self._places = scorer.short.places
        self._inputs = list(needs.types)
        numeric = [name for name, types in needs.types.items() if "number" in types]
        self._other_numbers = [name for name in numeric if name not in self._places]
        self._levels = [(name, needs.known.get(name)) for name, types in needs.types.items() if types != {"number"}]
        self._numbers_of = _getter(list(self._places))
        self._pack = struct.Struct(f"{len(self._places)}d").pack
        self._missing_codes = _spellings(options.na_values)
        limits = options.limits
        self._most_rows = min(limits.max_rows, limits.max_memory_bytes / (8 * max(len(self._inputs), 1)))
        # Lags need the columns that order the rows, and a table refuses a name such as `x (copy 1 of 2)`.
        is_repeated = any(" (copy " in name for name in (*self._inputs, identifier or ""))
        self._applies = bool(model.encoding.inputs) and not (model.encoding.lags or is_repeated)

    def table(self, data: object) -> Table:
        """What was read, with every column that was sent."""
        context = Context("data", self.options)
        return data.table(context) if isinstance(data, PackedTable) else json_table(data, context)

    def read(self, data: Any) -> PlainRows | None:
        """None where the rows have to be read as a table. Several records must hold only JSON's own types."""
        if not self._applies:
            return None
        try:
            if type(data) is list:
                return self._from_records(data)
            if type(data) is PackedTable:
                return self._from_columns(data.columns)
            if type(data) is not dict or "data" in data:  # which may be one of pandas' forms
                return None
            kinds = set(map(type, data.values()))
            if kinds == {list}:
                return self._from_columns(data)
            return None if kinds <= {dict} else self._from_records([data])
        except (_DeclinedError, KeyError, OverflowError, InvalidInputError):
            return None

    def read_whole(self, records: list[Any]) -> PlainRows | None:
        """As `read`, but None if a record leaves an input out, since what that means depends on the other records."""
        if self._applies and set(map(type, records)) == {dict}:
            with suppress(_DeclinedError, KeyError, OverflowError, InvalidInputError):
                return self._from_whole_records(records)
        return None

    def _from_records(self, records: list[Any]) -> PlainRows:
        if set(map(type, records)) != {dict}:
            raise _DeclinedError
        try:
            return self._from_whole_records(records)
        except KeyError:
            return self._with_fields_left_out(records)

    def _from_whole_records(self, records: list[dict[str, Any]]) -> PlainRows:
        rows = len(records)
        self._admit(rows)
        numbers = self._numbers(self._numbers_of(records[0])) if rows == 1 else self._numbers_in(records)
        block = numbers.reshape(rows, len(self._places)).T
        return self._rows(rows, block, lambda name: [record[name] for record in records])

    def _numbers_in(self, records: list[dict[str, Any]]) -> Floats:
        """Row after row. Packing refuses all but numbers and booleans, so only a 0 or a 1 needs its type checked."""
        with suppress(struct.error):
            numbers = np.frombuffer(b"".join(starmap(self._pack, map(self._numbers_of, records))))
            doubtful = ((numbers == 0) | (numbers == 1)).reshape(len(records), len(self._places)).any(axis=0)
            cells = (map(itemgetter(name), records) for name in compress(self._places, doubtful.tolist()))
            if not self._missing_codes and np.isfinite(numbers).all() and bool not in map(type, chain(*cells)):
                return numbers
        return self._numbers([*chain.from_iterable(map(self._numbers_of, records))])

    def _with_fields_left_out(self, records: list[dict[str, Any]]) -> PlainRows:
        """A field that is left out is null, where `absent_inputs` allows that. It also has the warning."""
        table = self.table(records)
        absent = absent_inputs(table, self._model, self._inputs)
        if any(table.find(name) != (None if name in absent else name) for name in self._inputs):
            raise _DeclinedError
        nulls = dict.fromkeys(self._inputs)
        rows = self._from_whole_records([nulls | record for record in records])
        rows.notices = table.context.notices
        return rows

    def _from_columns(self, columns: Mapping[str, Any]) -> PlainRows:
        if set(map(type, columns.values())) != {list} or len(lengths := set(map(len, columns.values()))) > 1:
            raise _DeclinedError
        rows = lengths.pop()
        self._admit(rows)
        block = self._numbers([*chain.from_iterable(self._numbers_of(columns))]).reshape(len(self._places), rows)
        return self._rows(rows, block, columns.__getitem__)

    def _admit(self, rows: int) -> None:
        if not 0 < rows <= self._most_rows:
            raise _DeclinedError
        reserve_memory("records", _CELL_BYTES * rows * len(self._inputs))

    def _rows(self, rows: int, block: Floats, cells_of: Callable[[str], list[Any]]) -> PlainRows:
        others = {name: self._numbers(cells_of(name)) for name in self._other_numbers} if self._other_numbers else None
        categories = {}
        for name, known in self._levels:
            labels = self._labels(cells_of(name))
            categories[name] = in_known_case(labels, known) if known else labels
        identifiers = None if self._identifier is None else self._labels(cells_of(self._identifier))
        return PlainRows(Frame(rows, NumberBlock(self._places, block, others), categories), identifiers)

    def _numbers(self, cells: Sequence[Any]) -> Floats:
        """Finite numbers and nulls. A sum is finite only if all its parts are."""
        kinds = set(map(type, cells))
        if not kinds <= _NUMBERS_OR_NULL:
            raise _DeclinedError
        if kinds <= _NUMBERS and isfinite(sum(cells)):
            numbers: Floats = np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
        elif isfinite(sum(filter(None, cells))):
            numbers = np.array(cells, dtype=float)
        else:
            raise _DeclinedError
        if self._missing_codes and not self._missing_codes.isdisjoint(numbers.tolist()):
            raise _DeclinedError
        return numbers

    def _labels(self, cells: list[Any]) -> Categorical:
        """Cells of one kind, and nulls: tidy text, booleans, or numbers of a modest size."""
        kinds = set(map(type, cells)) - {NoneType}
        if not (kinds == {str} or kinds == {bool} or kinds <= _NUMBERS):
            raise _DeclinedError
        coded = Categorical.of(cells)
        labels: Sequence[Any] = coded.labels
        if self._missing_codes and not self._missing_codes.isdisjoint(labels):
            raise _DeclinedError
        if not all(map(_is_tidy if str in kinds else _is_modest, labels)):
            raise _DeclinedError
        return coded.relabel([number_label(label) for label in labels]) if float in kinds else coded


def _is_tidy(text: str) -> bool:
    return text != "" and text == text.strip() and "\u00a0" not in text and is_normalized("NFC", text)


def _is_modest(number: float) -> bool:
    return abs(number) <= 2**53


def _getter(names: list[str]) -> Callable[[Any], Sequence[Any]]:
    """`itemgetter`, but with a sequence for any number of names."""
    return itemgetter(*names) if len(names) > 1 else lambda fields: [fields[name] for name in names]


def _spellings(texts: Sequence[str]) -> set[str | float]:
    """Each text, and the number that it spells, if any."""
    spellings: set[str | float] = set(texts)
    for text in texts:
        with suppress(ValueError):
            spellings.add(float(text))
    return spellings
