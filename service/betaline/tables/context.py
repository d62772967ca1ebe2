"""How a table is to be read, and the record of how it was."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from betaline.errors import (
    MAX_LOCATIONS,
    ErrorLocation,
    InvalidInputError,
    Notice,
    invalid,
    invalid_cells,
    over_limit,
    quoted,
)
from betaline.runtime.allowance import Claim

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Dates: TypeAlias = NDArray[np.datetime64]
Label: TypeAlias = bool | int | float | str
Mark: TypeAlias = Literal[".", ","]
Cells: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class ReadLimits:
    """Limits on reading a table, each named after its setting."""

    max_unpacked_bytes: float = inf
    max_memory_bytes: float = inf
    max_json_bytes: float = inf
    max_json_depth: int = 200
    max_rows: float = inf
    unpacked_setting: str = "max_unpacked_bytes"


@dataclass(frozen=True)
class ReadOptions:
    delimiter: str | None = None
    decimal: Mark | None = None
    date_format: str | None = None
    sheet: str | None = None
    na_values: tuple[str, ...] = ()
    encoding: str | None = None
    header_line: int | None = None
    totals: Literal["drop", "keep"] | None = None
    limits: ReadLimits = field(default_factory=ReadLimits)
    charset: str | None = None  # from the file's Content-Type. `encoding` and a byte order mark both outrank it
    column_names: tuple[str, ...] | None = None
    timezone: str | None = None
    quote: str | None = None  # a character, or "none"
    as_file: bool = False  # JSON is read by the rules of a file
    shared: frozenset[str] = frozenset()  # the options that were given for several files, and may not suit this one


@dataclass(frozen=True)
class Skipped:
    """Lines of a file that are not data. A totals row is placed by `row`, its number among the data rows."""

    reason: str
    line: int | None = None
    row: int | None = None
    count: int = 1


@dataclass
class Reading:
    format: str = "json"
    rows: int = 0
    compression: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Mark | None = None
    sheet: str | None = None
    header_line: int | None = None
    skipped: list[Skipped] = field(default_factory=list)
    date_formats: dict[str, str] = field(default_factory=dict)
    percent_columns: list[str] = field(default_factory=list)

    def skip(self, reason: str, line: int, count: int = 1) -> None:
        """Neighbouring lines share an entry. Past a limit, blank lines join the last entry of their kind."""
        last = self.skipped[-1] if self.skipped else None
        at = len(self.skipped) - 1 if last and last.reason == reason and (last.line or 0) + last.count == line else None
        if at is None and len(self.skipped) >= 100:
            at = next(
                (index for index in reversed(range(len(self.skipped))) if self.skipped[index].reason == reason), None
            )
        if at is None:
            self.skipped.append(Skipped(reason, line, count=count))
        else:
            self.skipped[at] = Skipped(reason, self.skipped[at].line, count=self.skipped[at].count + count)


@dataclass
class Context:
    """What the columns of one table share.

    In `typed` sources, such as JSON, a string was sent as text on purpose. `point_is_certain` says that no cell can
    have a decimal comma, and `point_is_usual` that a lone `1.100` is a fraction in this kind of source.
    """

    name: str  # of the request field that held the table
    options: ReadOptions
    reading: Reading = field(default_factory=Reading)
    from_file: bool = False
    typed: bool = True
    point_is_certain: bool = True
    point_is_usual: bool = True
    all_text: Callable[[], Iterable[Cells]] | None = None
    mark_counts: tuple[int, int] | None = None
    unsettled: list[str] = field(default_factory=list)  # texts such as 1.350, which typed numbers cannot settle
    currencies: dict[str, set[str]] = field(default_factory=dict)  # by column, over all batches
    first_row: int = 1
    left_out: Callable[[str], Bools | None] | None = None  # the JSON records that lack a field, as opposed to a null
    stands_for_json: bool = False  # Arrow in which a client has packed records, or lists by name
    encoding_assumed: bool = False  # read as Windows-1252, which nobody named and which nearly any bytes fit
    notices: list[Notice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.from_file |= self.options.as_file

    def warn(self, code: str, message: str) -> None:
        if (notice := Notice(code, message)) not in self.notices and len(self.notices) < MAX_LOCATIONS:
            self.notices.append(notice)

    def warn_of_encoding(self, used: Iterable[str]) -> None:
        """Once for a table, if any of these names or levels would read otherwise in another encoding."""
        if not self.encoding_assumed or any(notice.code == "encoding_assumed" for notice in self.notices):
            return
        if text := next((text for text in used if not text.isascii()), None):
            self.warn("encoding_assumed", f"{quoted(text)} may be misread. {self.encoding_advice}")

    @property
    def encoding_advice(self) -> str:
        return (
            f"`{self.name}` is not valid UTF-8, and was read as Windows-1252. "
            "Name its `encoding`, such as cp1252, cp1251 or gbk, or save it as UTF-8."
        )

    def error(self, code: str, detail: str, column: str | None = None) -> InvalidInputError:
        return invalid(code, f"`{self.name}`: {detail}", field=self.name, column=column)

    def check_unpacked(self, size: int) -> None:
        limits = self.options.limits
        if size > limits.max_unpacked_bytes:
            what = f"`{self.name}` unpacks to {size} bytes or more"
            raise over_limit("unpacked_too_large", what, limits.max_unpacked_bytes, limits.unpacked_setting)

    def check_rows(self, rows: int) -> None:
        if rows > (limit := self.options.limits.max_rows):
            advice = "Store it as a dataset, which may be longer."
            raise over_limit("too_many_rows", f"`{self.name}` has {rows} rows", limit, "max_rows", advice)

    def check_memory(self, size: int) -> None:
        if size > (limit := self.options.limits.max_memory_bytes):
            what = f"The columns used of `{self.name}` would take {size} bytes of memory or more"
            advice = "Only fits of the core families, and scoring jobs, stream a stored dataset."
            raise over_limit("table_too_large", what, limit, "max_memory_bytes", advice)

    def hold(self, size: int) -> None:
        """Account for memory that is about to be taken, and kept until the request ends."""
        self.check_memory(size)
        Claim().add(size)

    def cell_error(
        self, code: str, column: str, rows: Ints, describe: Callable[[int], str], advice: str = ""
    ) -> InvalidInputError:
        """An error that locates bad cells in a column. `rows` count from 0."""
        faults = (
            ErrorLocation(describe(row), self.name, column, row + self.first_row)
            for row in rows[:MAX_LOCATIONS].tolist()
        )
        return invalid_cells(code, faults, len(rows), advice)
