"""Delimited text in which every line is a row, and which Arrow can therefore parse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from betaline.caching import cached_property
from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.runtime.threads import each, thread_count
from betaline.tables.batches import Batch, BatchSpool
from betaline.tables.cells.numbers import to_mask
from betaline.tables.context import Cells, Context, Ints, Skipped
from betaline.tables.detection.dialects import WIDE_GAP, Dialect
from betaline.tables.detection.header import Header, is_value, is_word
from betaline.tables.formats.parsed_numbers import NumericColumns

_ROUND_BYTES = 8 * 2**20  # parsed at once, by several threads
_MOST_THREADS = 8
_LONGEST_LINE_BYTES = 8 * 2**20
_PARSING_COPIES = 6
_SAMPLE_BYTES = 2**18
_SAMPLE_LINES = 100
_SPREAD_LINES = 24
_FEW_BARE_LINES = 1000
_COLUMN_CHUNK_BYTES = 4000
_LARGEST_CHUNK_BYTES = 12 * 2**20
_TEXT = NumericColumns()


@dataclass(frozen=True)
class RegularLines:
    """The lines under the header, from `start` to `end`, which may prove not to be regular."""

    file: IO[bytes]
    start: int
    end: int
    header: Header
    dialect: Dialect
    footer: Sequence[Skipped] = ()  # the lines after `end`, counted from 1

    def numeric_columns(self, context: Context) -> NumericColumns:
        """Those worth parsing straight to numbers. The first stays text, to show up irregular lines."""
        if self.dialect.delimiter == WIDE_GAP:
            return _TEXT
        reserve_memory(WORKSPACE, _PARSING_COPIES * len(text := self._sample()))
        if (sample := self._parsed(text, self._convert_options(_TEXT))) is None:
            return _TEXT
        header = self.header
        # A header that is repeated shows by its last name, unless that could be a cell.
        last = header.line.cell(header.width - 1)
        shows_itself = is_word(last) and last.lower().lstrip("+-") not in ("inf", "infinity", "nan")
        stop = header.width if shows_itself and last not in context.options.na_values else header.width - 1
        return NumericColumns.of_sample(sample, range(1, stop), context.options)

    def _sample(self) -> bytes:
        """The first lines, and others from all over the file, since a series may start late or end early."""
        file = self.file
        file.seek(self.start)
        lines = file.read(min(_SAMPLE_BYTES, self.end - self.start)).splitlines(keepends=True)[:-1][:_SAMPLE_LINES]
        length = len(lines[0]) if lines else _SAMPLE_BYTES
        for place in np.linspace(self.start, max(self.end - 2 * length, self.start), _SPREAD_LINES).tolist():
            file.seek(int(place))
            file.readline(_SAMPLE_BYTES)
            if (line := file.readline(_SAMPLE_BYTES)).endswith(b"\n") and file.tell() <= self.end:
                lines.append(line)
        return b"".join(lines)

    def read(self, context: Context, spool: BatchSpool, numeric: NumericColumns = _TEXT) -> bool:
        """Parse the lines. Returns False if they are not regular, and the spool may then hold some of them."""
        if self.dialect.delimiter == WIDE_GAP:
            return False
        # Each chunk makes an array for each column, so a wide table's are large.
        size = max(_ROUND_BYTES // min(thread_count(), _MOST_THREADS), _COLUMN_CHUNK_BYTES * self.header.width)
        size = min(size, _LARGEST_CHUNK_BYTES)
        chunks = self._chunks(size)
        attempts = [numeric, numeric.with_any_missing()] if numeric.positions else [numeric]
        options = list(map(self._convert_options, attempts))
        while texts := list(islice(chunks, max(_ROUND_BYTES // size, 2))):
            reserve_memory(WORKSPACE, _PARSING_COPIES * sum(map(len, filter(None, texts))))
            for batch in each(partial(self._regular_rows, options, context), texts):
                if batch is None:
                    return False
                spool.add(batch)
        return True

    def _regular_rows(
        self, attempts: Sequence[arrow_csv.ConvertOptions], context: Context, chunk: bytes | None
    ) -> pa.Table | None:
        header, dialect = self.header, self.dialect
        if chunk is None:
            return None
        parsed = (self._parsed(chunk, options) for options in attempts)
        if (batch := next((rows for rows in parsed if rows is not None), None)) is None:
            return None
        if dialect.quote and dialect.quote.encode() in chunk:
            context.point_is_certain = False
            if not _quotes_are_regular(chunk, batch, dialect.delimiter, dialect.quote):
                return None
        if not _is_regular(batch, header):
            return None
        return batch if batch.num_columns == header.width else batch.select(range(header.width))

    def report_footer(self, context: Context, rows: int) -> None:
        for lines in self.footer:
            context.point_is_certain = False
            context.reading.skip(lines.reason, self.header.last_line + rows + (lines.line or 0), lines.count)

    def _chunks(self, size: int) -> Iterator[bytes | None]:
        """Whole lines, without the blank ones that end the file. None for a line that is too long."""
        file, start, end = self.file, self.start, self.end
        file.seek(max(start, end - 1000))
        tail = file.read(min(1000, max(end - start, 0)))
        end -= len(tail) - len(tail.rstrip(b"\r\n"))
        while start < end:
            file.seek(min(start + size, end))
            rest_of_line = len(file.readline(_LONGEST_LINE_BYTES))
            stop = min(file.tell(), end)
            file.seek(start)
            yield None if rest_of_line == _LONGEST_LINE_BYTES else file.read(stop - start)
            start = stop

    @cached_property
    def _names(self) -> list[str]:
        return [str(position) for position in range(max(self.header.width, self.header.field_count))]

    def _convert_options(self, numeric: NumericColumns) -> arrow_csv.ConvertOptions:
        numbers = dict.fromkeys((self._names[position] for position in numeric.positions), pa.float64())
        types = dict.fromkeys(self._names, pa.string()) | numbers
        return arrow_csv.ConvertOptions(column_types=types, null_values=numeric.missing, decimal_point=numeric.mark)

    def _parsed(self, chunk: bytes, options: arrow_csv.ConvertOptions) -> pa.Table | None:
        names = self._names
        if len(names) > 1 and _has_blank_run(chunk):  # Arrow would make a full row of each blank line
            return None
        block_size = max(2**20, 2 * _COLUMN_CHUNK_BYTES * len(names))
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(chunk),
                arrow_csv.ReadOptions(column_names=names, block_size=block_size, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self.dialect.delimiter, quote_char=self.dialect.quote or False, ignore_empty_lines=False
                ),
                options,
            )
        except pa.ArrowInvalid:
            return None


def _has_blank_run(chunk: bytes) -> bool:
    """Looked for at intervals, since only a long run matters here."""
    return any(not chunk[at : at + 64].strip(b"\r\n") for at in range(0, len(chunk) - 64, 2**16))


def _quotes_are_regular(chunk: bytes, batch: Batch, delimiter: str, quote: str) -> bool:
    """Arrow lets an unclosed quote swallow the lines after it, so count them."""
    lines = chunk.count(b"\n") + (not chunk.endswith(b"\n"))
    return (
        batch.num_rows == lines
        and chunk.count(quote.encode()) % 2 == 0
        and f"{delimiter} {quote}".encode() not in chunk
    )


def _is_regular(batch: Batch, header: Header) -> bool:
    """No blank line, note, comment or second header, and nothing beyond the named columns."""
    first, last = batch.column(0), batch.column(header.width - 1)
    if any(pc.max(pc.binary_length(batch.column(at))).as_py() for at in range(header.width, batch.num_columns)):
        return False
    is_parsed = pa.types.is_floating(last.type)
    if pc.any(pc.starts_with(first, "#")).as_py():
        return False
    if not is_parsed and pc.any(pc.equal(last, header.line.cell(header.width - 1))).as_py():
        return False
    if ":" in (text := first[-1].as_py()) and not is_value(text.strip()):
        return False
    if header.width == 1:
        return not header.value_columns or is_value(first[-1].as_py().strip())
    bare = _blank_among(last)  # the lines that may hold nothing but their first cell
    for position in range(header.width - 2, 0, -1):
        if len(bare) <= _FEW_BARE_LINES and _are_values(first, bare):
            return True
        bare = bare[_blank_among(batch.column(position).take(bare))]
    return _are_values(first, bare)


def _blank_among(cells: Cells) -> Ints:
    is_parsed = pa.types.is_floating(cells.type)
    return np.flatnonzero(to_mask(cells.is_null() if is_parsed else pc.equal(pc.ascii_trim_whitespace(cells), "")))


def _are_values(cells: Cells, rows: Ints) -> bool:
    return not len(rows) or all(is_value(text.strip()) for text in pc.unique(cells.take(rows)).to_pylist())
