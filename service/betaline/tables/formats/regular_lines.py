"""Delimited text in which every line is a row, and which Arrow can therefore parse."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.tables.batches import Batch, BatchSpool
from betaline.tables.context import Context
from betaline.tables.detection.dialects import WIDE_GAP, Dialect
from betaline.tables.detection.header import Header, is_value
from betaline.tables.formats.parsed_numbers import are_fractions, has_doubtful_marks

_CHUNK_BYTES = 8 * 2**20
_PARSING_COPIES = 6
_NUMBERS_FROM_BYTES = 4 * 2**20
_SAMPLE_BYTES = 2**20
_SAMPLE_LINES = 100


@dataclass(frozen=True)
class RegularLines:
    """The lines under the header, which begin at `start`, and may prove not to be regular."""

    file: IO[bytes]
    start: int
    header: Header
    dialect: Dialect

    def numeric_columns(self, context: Context) -> list[int]:
        """Those worth parsing straight to numbers. The first and the last stay text, to show up irregular lines."""
        options = context.options
        size = self.file.seek(0, io.SEEK_END)
        if (
            size < _NUMBERS_FROM_BYTES
            or options.na_values
            or options.decimal == ","
            or self.dialect.delimiter == WIDE_GAP
        ):
            return []
        self.file.seek(self.start)
        lines = self.file.read(_SAMPLE_BYTES).splitlines(keepends=True)[:-1]
        sample = self._parsed(b"".join(lines[:_SAMPLE_LINES]), ())
        if sample is None or any(map(has_doubtful_marks, sample.columns)):  # which the text of all columns settles
            return []
        return [position for position in range(1, self.header.width - 1) if are_fractions(sample.column(position))]

    def read(self, context: Context, spool: BatchSpool, numeric: Sequence[int] = ()) -> bool:
        """Parse the lines. Returns False if they are not regular, and the spool may then hold some of them."""
        header, dialect = self.header, self.dialect
        if dialect.delimiter == WIDE_GAP:
            return False
        for chunk in self._chunks():
            if chunk is None or (batch := self._parsed(chunk, numeric)) is None:
                return False
            if dialect.quote and dialect.quote.encode() in chunk:
                context.point_is_certain = False
                if not _quotes_are_regular(chunk, batch, dialect.delimiter, dialect.quote):
                    return False
            if not _is_regular(batch, header):
                return False
            spool.add(batch.select(range(header.width)))
        return True

    def _chunks(self) -> Iterator[bytes | None]:
        """Whole lines, without the blank ones that end the file. None for a line that is too long."""
        file, start = self.file, self.start
        end = file.seek(0, io.SEEK_END)
        file.seek(max(start, end - 1000))
        tail = file.read()
        end -= len(tail) - len(tail.rstrip(b"\r\n"))
        while start < end:
            file.seek(min(start + _CHUNK_BYTES, end))
            rest_of_line = len(file.readline(_CHUNK_BYTES))
            stop = min(file.tell(), end)
            file.seek(start)
            yield None if rest_of_line == _CHUNK_BYTES else file.read(stop - start)
            start = stop

    def _parsed(self, chunk: bytes, numeric: Sequence[int]) -> pa.Table | None:
        names = [str(position) for position in range(max(self.header.width, self.header.field_count))]
        types = dict.fromkeys(names, pa.string()) | {names[position]: pa.float64() for position in numeric}
        reserve_memory(WORKSPACE, _PARSING_COPIES * len(chunk))
        if len(names) > 1 and _has_blank_run(chunk):  # Arrow would make a full row of each blank line
            return None
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(chunk),
                arrow_csv.ReadOptions(column_names=names, block_size=max(2**20, 4000 * len(names))),
                arrow_csv.ParseOptions(
                    delimiter=self.dialect.delimiter, quote_char=self.dialect.quote or False, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(column_types=types, null_values=["", "NA"], check_utf8=not chunk.isascii()),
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
    if any(pc.max(pc.binary_length(cells)).as_py() for cells in islice(batch.columns, header.width, None)):
        return False
    if pc.any(pc.or_(pc.starts_with(first, "#"), pc.equal(last, header.line.cell(header.width - 1)))).as_py():
        return False
    if ":" in (text := first[-1].as_py()) and not is_value(text.strip()):
        return False
    if header.width == 1:
        return not header.value_columns or is_value(first[-1].as_py().strip())
    if pc.min(pc.binary_length(last)).as_py() > 1:
        return True
    bare = np.arange(batch.num_rows)
    for cells in reversed(batch.columns[1:]):
        texts = pc.fill_null(pc.cast(cells.take(bare), pa.string()), "")
        bare = bare[pc.binary_length(pc.ascii_trim_whitespace(texts)).to_numpy() == 0]
        if not len(bare):
            return True
    return all(is_value(text.strip()) for text in first.take(bare).to_pylist())
