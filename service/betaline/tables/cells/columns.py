"""A column gives its cells as numbers, labels or dates, on demand. The cells of an unused column are never checked."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.engine.data.frame import Categorical
from betaline.errors import InvalidInputError, quoted
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import each, thread_count
from betaline.tables.cells.dates import foreign_month, read_dates
from betaline.tables.cells.numbers import is_number, to_floats
from betaline.tables.cells.zones import in_zone, installed_name, instants_of, look_like_local_midnights
from betaline.tables.context import Bools, Cells, Context, Dates, Floats, Label

Kind: TypeAlias = Literal["number", "category", "date"]

# A distinct value becomes a Python object, which is tidied, compared with the others and looked up.
_LABEL_BYTES = 500
_LABEL_COPIES = 5
_ROWS_PER_THREAD = 500_000
_FIRST_DAY, _LAST_DAY = np.array(["0001-01-01", "9999-12-31"], "datetime64[D]").view(np.int64).tolist()
_UNITS_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def encoded_cells(cells: Cells) -> pa.DictionaryArray:
    """Values are numbered in the order in which they first occur. A long column's parts are hashed side by side."""
    if pa.types.is_dictionary(cells.type) and isinstance(cells, pa.Array):
        return cells
    size = max(-(-len(cells) // thread_count()), _ROWS_PER_THREAD)
    parts = each(pc.dictionary_encode, [cells[start : start + size] for start in range(0, max(len(cells), 1), size)])
    wholes = [part.combine_chunks() if isinstance(part, pa.ChunkedArray) else part for part in parts]
    return wholes[0] if len(wholes) == 1 else pa.chunked_array(wholes).unify_dictionaries().combine_chunks()


def code_cells(cells: Cells) -> Categorical:
    encoded = encoded_cells(cells)
    reserve_memory("labels", _LABEL_BYTES * len(encoded.dictionary) + _LABEL_COPIES * encoded.dictionary.nbytes)
    return Categorical(pc.fill_null(encoded.indices, -1).to_numpy(), encoded.dictionary.to_pylist())


def number_label(value: float) -> Label | None:
    if isinstance(value, float) and not value.is_integer():
        return None if np.isnan(value) else value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    return int(value) if abs(value) < 1e18 else value


def _decimal_label(value: Decimal) -> Label | None:
    return number_label(int(value) if value == int(value) else float(value))


class Column(ABC):
    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.context = context

    @abstractmethod
    def kind(self) -> Kind:
        """What the column holds, inferred from all of its cells."""

    @abstractmethod
    def labels(self, known: Container[str] | None = None) -> Categorical:
        """`known` holds a model's levels: a cell spelt like one is that level, whatever else it looks like."""

    @abstractmethod
    def arrow(self) -> Cells: ...

    def numbers(self) -> Floats:
        """The cells as numbers, with NaN where one is missing."""
        coded = self.labels()
        if (coded.codes >= 0).any():
            raise self.refuse_cells("not_a_number", coded, coded.codes >= 0, "is not a number")
        return np.full(len(coded.codes), np.nan)

    @property
    def needs_gathering(self) -> bool:
        """Whether these are numbers that do not yet lie in one array of doubles."""
        return False

    def gathered_in(self, room: Floats) -> Floats:
        """As `numbers`, written to `room`."""
        room[:] = self.numbers()
        return room

    def numbers_despite_typos(self) -> tuple[Floats, Bools]:
        """The cells as numbers, with NaN for any that is no number, and a mask of those cells."""
        numbers = self.numbers()
        return numbers, np.zeros(len(numbers), dtype=bool)

    def holds_numbers(self) -> bool:
        """Whether the cells are numbers, typos aside, whatever type they were sent as."""
        return self.kind() == "number"

    def holds_dates(self) -> bool:
        """Unlike `kind`, this draws no warning, since a column that is only looked at may never be used."""
        return self.kind() == "date"

    def as_returns(self) -> "Column":
        """In a column of returns, a lone capital letter is CRSP's code for a missing one."""
        return self

    def texts(self) -> Categorical:
        return self.labels()

    def dates(self) -> Dates:
        """The cells as dates, with NaT where one is missing."""
        coded = self.texts()
        if not coded.labels:
            return np.full(len(coded.codes), "NaT", dtype="datetime64[D]")
        texts = [str(label).strip() for label in coded.labels]
        reading = read_dates(texts, self.context.options.date_format)
        dates = np.array([*reading.dates, None], dtype="datetime64[D]")[coded.codes]
        if reading.failures:
            wrong, advice = np.isnat(dates) & (coded.codes >= 0), "If it is one, give `date_format`, such as %d/%m/%Y."
            if month := foreign_month(texts[coded.codes[wrong.argmax()]]):
                advice = f"Month names are read only in English, and {quoted(month)} is not one. Write them as numbers."
                raise self.refuse_cells("invalid_date", coded, wrong, "cannot be read as a date", advice)
            raise self.refuse_cells("invalid_date", coded, wrong, "is not a date like the others", advice)
        if reading.rival is not None:
            advice = "No date in the column settles it: set `date_format`, such as %d/%m/%Y or %m/%d/%Y."
            wrong = coded.codes == reading.rival
            raise self.refuse_cells("ambiguous_date", coded, wrong, "could be more than one date", advice)
        self.context.reading.date_formats[self.name] = reading.name
        instants, is_utc = instants_of(texts, reading)
        if np.isnat(instants).all():
            return dates
        instants = np.append(instants, np.datetime64("NaT", "s"))[coded.codes]
        return self._in_timezone(dates, instants, is_utc=bool(is_utc.all()))

    def _in_timezone(self, dates: Dates, instants: Dates, *, is_utc: bool) -> Dates:
        """`dates` are as written. `instants` are in UTC, and NaT where a cell names no zone."""
        if zone := self.context.options.timezone:
            return np.where(np.isnat(instants), dates, in_zone(instants, zone))
        if is_utc and look_like_local_midnights(instants):
            detail = (
                f"the times of {quoted(self.name)} are in UTC, and fall on Sundays but never on Fridays, as midnights "
                "further east do. Give the `timezone` whose dates they mean, such as Asia/Tokyo, or UTC."
            )
            raise self.context.error("ambiguous_date", detail, self.name)
        return dates

    def refuse_cells(
        self, code: str, coded: Categorical, wrong: Bools, fault: str, advice: str = ""
    ) -> InvalidInputError:
        def describe(row: int) -> str:
            return f"{quoted(coded.labels[coded.codes[row]])} {fault}"

        return self.context.cell_error(code, self.name, np.flatnonzero(wrong), describe, advice)

    def checked(self, values: Floats) -> Floats:
        """Refuse infinities, and blank the numbers that `na_values` lists."""
        self.context.warn_of_encoding([self.name])
        if markers := [float(text) for text in self.context.options.na_values if _is_plain(text)]:
            values = np.where(np.isin(values, markers), np.nan, values)
        if (infinite := np.isinf(values)).any():
            raise self.not_finite(infinite)
        return values

    def not_finite(self, wrong: Bools) -> InvalidInputError:
        advice = "A missing value is null in JSON, and an empty cell in a file."
        return self.context.cell_error(
            "not_finite", self.name, np.flatnonzero(wrong), lambda _: "the number is not finite", advice
        )


def _is_plain(text: str) -> bool:
    return is_number(text) and text.removeprefix("-").replace(".", "", 1).isdigit()


def _chunks(cells: Cells) -> list[pa.Array]:
    return list(cells.chunks) if isinstance(cells, pa.ChunkedArray) else [cells]


class NumberColumn(Column):
    def __init__(self, name: str, context: Context, cells: Cells) -> None:
        super().__init__(name, context)
        self._cells = cells

    def kind(self) -> Kind:
        return "number"

    def arrow(self) -> Cells:
        return self._cells

    def numbers(self) -> Floats:
        cells = self.arrow()
        # Through text, a decimal becomes the double nearest to it.
        return self.checked(
            to_floats(pc.cast(pc.cast(cells, pa.string()), pa.float64()) if self._is_decimal else cells)
        )

    @property
    def needs_gathering(self) -> bool:
        cells = self.arrow()
        return cells.type != pa.float64() or cells.null_count > 0 or len(_chunks(cells)) > 1

    def gathered_in(self, room: Floats) -> Floats:
        if self._is_decimal:
            return super().gathered_in(room)
        start = 0
        for chunk in _chunks(self.arrow()):
            to_floats(chunk, out=room[start : start + len(chunk)])
            start += len(chunk)
        return self.checked(room)

    @property
    def _is_decimal(self) -> bool:
        return bool(pa.types.is_decimal(self.arrow().type))

    def labels(self, known: Container[str] | None = None) -> Categorical:
        cells, numbers = self.arrow(), self.numbers()
        if self._is_decimal:
            coded = code_cells(pc.if_else(np.isnan(numbers), None, pc.cast(cells, pa.string())))
            return coded.relabel([_decimal_label(Decimal(text)) for text in coded.labels])
        if pa.types.is_integer(cells.type):
            return code_cells(pc.if_else(np.isnan(numbers), None, cells) if self.context.options.na_values else cells)
        coded = code_cells(pa.array(numbers))
        return coded.relabel([number_label(float(label)) for label in coded.labels])


class CategoryColumn(Column):
    """Booleans, and Arrow dictionaries of anything but text."""

    def __init__(self, name: str, context: Context, values: Column | Categorical) -> None:
        super().__init__(name, context)
        self._values = values

    def kind(self) -> Kind:
        return "category"

    def labels(self, known: Container[str] | None = None) -> Categorical:
        return self._values if isinstance(self._values, Categorical) else self._values.labels(known)

    def numbers(self) -> Floats:
        return super().numbers() if isinstance(self._values, Categorical) else self._values.numbers()

    def arrow(self) -> Cells:
        if isinstance(self._values, Categorical):
            return pa.array(self._values.values(), pa.bool_())
        cells = self._values.arrow()
        if pa.types.is_decimal(cells.type) and cells.type.bit_width < 128:  # which Arrow cannot encode
            cells = pc.cast(cells, pa.decimal128(cells.type.precision, cells.type.scale))
        return pc.dictionary_encode(cells)


class DateColumn(Column):
    def __init__(self, name: str, context: Context, cells: Cells) -> None:
        super().__init__(name, context)
        zone = getattr(cells.type, "tz", None)
        self._cells = cells.cast(pa.timestamp(cells.type.unit, installed_name(zone))) if zone else cells

    def kind(self) -> Kind:
        return "date"

    def arrow(self) -> Cells:
        return self._cells

    def dates(self) -> Dates:
        dates = self._own_dates()
        if not getattr(self._cells.type, "tz", None):
            return dates
        is_utc = pc.all(
            pc.equal(pc.local_timestamp(self._cells), self._cells.cast(pa.timestamp(self._cells.type.unit)))
        )
        instants = np.asarray(self._cells.to_numpy(zero_copy_only=False))
        return self._in_timezone(dates, instants, is_utc=bool(is_utc.as_py()))

    def _own_dates(self) -> Dates:
        cells = self._cells
        try:
            if pa.types.is_timestamp(cells.type) and cells.type.tz:
                cells = pc.local_timestamp(cells)
        except pa.ArrowInvalid as error:
            raise self.context.error(
                "invalid_date", f"unknown time zone {quoted(cells.type.tz)}.", self.name
            ) from error
        dates = _days_of(cells)
        days = dates.view(np.int64)
        outside = np.flatnonzero((days < _FIRST_DAY) | (days > _LAST_DAY))
        if len(wild := outside[~np.isnat(dates[outside])]):
            raise self.context.cell_error("invalid_date", self.name, wild, lambda _: "out of range")
        return dates

    def labels(self, known: Container[str] | None = None) -> Categorical:
        self._own_dates()
        coded = code_cells(pc.cast(self._cells, pa.string()))
        return coded.relabel([_shortest_timestamp(str(label)) for label in coded.labels])


def _days_of(cells: Cells) -> Dates:
    """Dividing whole numbers is several times as fast as numpy's change of unit."""
    if not pa.types.is_timestamp(cells.type) or cells.null_count:
        return np.asarray(cells.to_numpy(zero_copy_only=False)).astype("datetime64[D]")
    days, start = np.empty(len(cells), np.int64), 0
    for chunk in _chunks(cells):
        np.floor_divide(chunk.view(pa.int64()), _UNITS_PER_DAY[cells.type.unit], out=days[start : start + len(chunk)])
        start += len(chunk)
    return days.view("datetime64[D]")


def _shortest_timestamp(text: str) -> str:
    whole, _, fraction = text.partition(".")
    return text if fraction.strip("0") else whole.removesuffix(" 00:00:00")


class RepeatedColumn(Column):
    """One of several with the same name. It can be stored and listed, but not used."""

    def __init__(self, name: str, copy: Column) -> None:
        super().__init__(name, copy.context)
        self._copy = copy

    def kind(self) -> Kind:
        raise self._refusal()

    def labels(self, known: Container[str] | None = None) -> Categorical:
        raise self._refusal()

    def holds_numbers(self) -> bool:
        return self._copy.holds_numbers()

    def arrow(self) -> Cells:
        return self._copy.arrow()

    def _refusal(self) -> InvalidInputError:
        return self.context.error("duplicate_columns", f"more than one column is named {quoted(self.name)}.", self.name)


class UnusableColumn(Column):
    """Lists, objects, bytes and the like: harmless unless used."""

    def __init__(self, name: str, context: Context, what: str, row: int = 0) -> None:
        super().__init__(name, context)
        self._what, self._row = what, row

    def kind(self) -> Kind:
        raise self._refusal()

    def labels(self, known: Container[str] | None = None) -> Categorical:
        raise self._refusal()

    def arrow(self) -> Cells:
        raise self._refusal()

    def _refusal(self) -> InvalidInputError:
        message = f"a cell must be a number, text, a boolean or a date, not {self._what}"
        return self.context.cell_error("unsupported_type", self.name, np.array([self._row]), lambda _: message)


class OrderedColumn(CategoryColumn):
    """`order` holds the names of its levels, first to last."""

    def __init__(self, name: str, context: Context, values: Column, order: Sequence[str]) -> None:
        super().__init__(name, context, values)
        self.order = order

    def labels(self, known: Container[str] | None = None) -> Categorical:
        coded = super().labels(known)
        return Categorical(coded.codes, coded.labels, self.order)


def orders_of(columns: Iterable[Column]) -> dict[str, list[str]]:
    return {column.name: list(column.order) for column in columns if isinstance(column, OrderedColumn)}


def joined_orders(parts: Iterable[Mapping[str, Sequence[str]]]) -> dict[str, list[str]]:
    """By column. An earlier order holds, unless a later one has all of its levels and more."""
    orders: dict[str, list[str]] = {}
    for part in parts:
        for name, order in part.items():
            earlier = orders.get(name, [])
            orders[name] = list(order if set(order) > set(earlier) else dict.fromkeys([*earlier, *order]))
    return orders
