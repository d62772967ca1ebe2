"""CSV and its kin. Arrow parses a regular file; one with anything irregular in it is read line by line."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from threading import Lock
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from betaline.engine.numerics.allowance import WORKSPACE, reserve_memory
from betaline.tables.batches import Batch, Batches, BatchSpool
from betaline.tables.body import spool_rows
from betaline.tables.context import Context, Reading
from betaline.tables.dialects import WIDE_GAP, Dialect, choose_delimiter
from betaline.tables.header import SAMPLE_LINES, Header, Line, is_value, is_word
from betaline.tables.parsed_numbers import are_fractions, has_doubtful_marks, parsed_table
from betaline.tables.sheet import require_header, sheet_batches

_CHUNK_BYTES = 8 * 2**20
_SAMPLE_BYTES = 2**20
_LONGEST_CELL = 16 * 2**20
_LONGEST_LINE = 32 * 2**20
_NUMBERS_FROM_BYTES = 4 * 2**20
_JUDGED_LINES = 100
_PARSING_COPIES = 6
_SAMPLED_CELL_BYTES = 80
_COLUMN_BYTES = 3000

csv.field_size_limit(_LONGEST_CELL)


def read_delimited(file: IO[bytes], context: Context, spool: BatchSpool) -> Batches:
    """`file` holds UTF-8."""
    context.reading.format = "csv"
    head = _head(file)
    reserve_memory("sample", _sample_bytes(head))
    if announced := re.fullmatch(rb'"?sep=([\x09\x20-\x7e])"?[\t;,|]*\s*', head[0] if head else b""):
        head[0] = b" " * len(head[0].rstrip(b"\r\n")) + head[0][len(head[0].rstrip(b"\r\n")) :]
    texts = [line.decode(errors="replace") for line in head]
    delimiter = (
        announced[1].decode() if announced and not context.options.delimiter else choose_delimiter(texts, context)
    )
    dialect = Dialect.of(delimiter, context)
    context.reading.delimiter = delimiter[0]
    header = require_header(dialect.sample(texts, context), context)
    context.point_is_usual = context.point_is_certain = delimiter == ","
    start = sum(map(len, head[: header.last_line]))
    body = _Body(file, start, header, dialect)
    if spool.is_in_memory and (numeric := body.numeric_columns(context)):
        if body.read_regular(context, spool, numeric):
            return _with_parsed_numbers(sheet_batches(spool, header, context), body)
        spool.clear()
    return body.as_text(context, spool)


def _with_parsed_numbers(batches: Batches, body: "_Body") -> Batches:
    """Should the text of the numbers be wanted after all, the file is read again."""
    apart = replace(batches.context, reading=Reading("csv"), notices=[], all_text=None)

    read = cache(lambda: body.as_text(apart, BatchSpool()).joined())
    lock = Lock()

    def as_text() -> pa.Table:
        with lock:
            return read()

    batches.context.all_text = lambda: as_text().columns
    return replace(batches, whole=lambda parsed: parsed_table(parsed, as_text))


def _sample_bytes(head: list[bytes]) -> int:
    """The first lines are split in several ways, and every column has a cost of its own."""
    widths = [max(map(line.count, b",;\t| ")) for line in head]
    return _SAMPLED_CELL_BYTES * sum(widths) + _COLUMN_BYTES * max(widths, default=0)


def _head(file: IO[bytes]) -> list[bytes]:
    file.seek(0)
    start = file.read(_SAMPLE_BYTES) + file.readline(_LONGEST_CELL)
    return start.splitlines(keepends=True)[:SAMPLE_LINES]


def _lines_below(header: Header, file: IO[bytes], dialect: Dialect, context: Context) -> Iterator[Line]:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    number = header.last_line
    try:
        for line in dialect.split(_whole_lines(text, context), strict=True):
            first = number + 1
            number = line.number + header.last_line
            if number > first and not context.options.quote and _swallows_rows(line, header, dialect.delimiter):
                detail = (
                    f"a quote on line {first} makes one cell of all up to line {number}, though those look like rows. "
                    'Set `quote` to none if quotes are ordinary text here, or to " if it is one cell.'
                )
                raise context.error("ambiguous_quote", detail)
            yield Line(number, line.cells)
    except csv.Error as error:
        detail = (
            f"a quote on line {number + 1} is misplaced or never closed ({error}). Inside quotes, write it twice. "
            "If quotes are ordinary text here, set `quote` to none."
        )
        raise context.error("unreadable_file", detail) from error
    except UnicodeDecodeError as error:
        raise context.error("unreadable_file", "the text is not all UTF-8. Give its `encoding`.") from error
    finally:
        if not file.closed:
            text.detach()


def _whole_lines(text: IO[str], context: Context) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) >= _SAMPLE_BYTES:
            reserve_memory("line", 2 * len(line) + _SAMPLED_CELL_BYTES * max(map(line.count, ",;\t| ")))
        if len(line) == _LONGEST_LINE:
            raise context.error("unreadable_file", f"a line has over {_LONGEST_LINE} characters.")
        yield line


def _swallows_rows(line: Line, header: Header, delimiter: str) -> bool:
    """Whether a row that spans lines would be several whole rows, if its quotes were ordinary text."""

    def is_row(text: str) -> bool:
        part = Line(line.number, text.split(delimiter) if delimiter.strip(" ") else text.split())
        values = [part.cell(position) for position in header.value_columns]
        # Prose holds commas, and seldom tabs.
        is_telling = delimiter == "\t" or (any(map(is_value, values)) and not any(map(is_word, values)))
        return len(part.cells) >= header.width >= part.filled_width and header.width > 1 and is_telling

    first, *others = re.split(r"\r\n?|\n", delimiter.join(line.cells))
    return is_row(first) and any(map(is_row, others))


@dataclass(frozen=True)
class _Body:
    """The lines under the header, which begin at `start`."""

    file: IO[bytes]
    start: int
    header: Header
    dialect: Dialect

    def as_text(self, context: Context, spool: BatchSpool) -> Batches:
        if not self.read_regular(context, spool):
            context.point_is_certain = False
            spool.clear()
            self.file.seek(self.start)
            spool_rows(_lines_below(self.header, self.file, self.dialect, context), self.header, context, spool)
        return sheet_batches(spool, self.header, context)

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
        sample = self._parsed(b"".join(lines[:_JUDGED_LINES]), ())
        if sample is None or any(map(has_doubtful_marks, sample.columns)):  # which the text of all columns settles
            return []
        return [position for position in range(1, self.header.width - 1) if are_fractions(sample.column(position))]

    def read_regular(self, context: Context, spool: BatchSpool, numeric: Sequence[int] = ()) -> bool:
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
