"""CSV and its kin. Arrow parses a regular file; one with anything irregular in it is read line by line."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from betaline.tables.batches import Batch, Batches, BatchSpool
from betaline.tables.body import spool_rows
from betaline.tables.context import Context
from betaline.tables.dialects import WIDE_GAP, Dialect, choose_delimiter
from betaline.tables.header import SAMPLE_LINES, Header, Line, is_value, is_word
from betaline.tables.sheet import require_header, sheet_batches

_CHUNK_BYTES = 16 * 2**20
_SAMPLE_BYTES = 2**20

csv.field_size_limit(_CHUNK_BYTES)


def read_delimited(file: IO[bytes], context: Context, spool: BatchSpool) -> Batches:
    """`file` holds UTF-8."""
    context.reading.format = "csv"
    head = _head(file)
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
    file.seek(sum(map(len, head[: header.last_line])))
    if delimiter == WIDE_GAP or not _read_regular(file, header, dialect, context, spool):
        context.point_is_certain = False
        spool.clear()
        file.seek(sum(map(len, head[: header.last_line])))
        spool_rows(_lines_below(header, file, dialect, context), header, context, spool)
    return sheet_batches(spool, header, context)


def _head(file: IO[bytes]) -> list[bytes]:
    file.seek(0)
    start = file.read(_SAMPLE_BYTES) + file.readline(_CHUNK_BYTES)
    return start.splitlines(keepends=True)[:SAMPLE_LINES]


def _lines_below(header: Header, file: IO[bytes], dialect: Dialect, context: Context) -> Iterator[Line]:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    number = header.last_line
    try:
        for line in dialect.split(text, strict=True):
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


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Whole lines, without the blank ones that end the file."""
    start = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(max(start, end - 1000))
    tail = file.read()
    end -= len(tail) - len(tail.rstrip(b"\r\n"))
    while start < end:
        file.seek(min(start + _CHUNK_BYTES, end))
        stop = min(file.tell() + len(file.readline()), end)
        file.seek(start)
        yield file.read(stop - start)
        start = stop


def _read_regular(file: IO[bytes], header: Header, dialect: Dialect, context: Context, spool: BatchSpool) -> bool:
    names = [str(position) for position in range(max(header.width, header.field_count))]
    for chunk in _chunks(file):
        try:
            batch = arrow_csv.read_csv(
                pa.BufferReader(chunk),
                arrow_csv.ReadOptions(column_names=names, block_size=max(2**21, 4000 * len(names))),
                arrow_csv.ParseOptions(
                    delimiter=dialect.delimiter, quote_char=dialect.quote or False, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=not chunk.isascii()
                ),
            )
        except pa.ArrowInvalid:
            return False
        if dialect.quote and dialect.quote.encode() in chunk:
            context.point_is_certain = False
            if not _quotes_are_regular(chunk, batch, dialect.delimiter, dialect.quote):
                return False
        if not _is_regular(batch, header):
            return False
        spool.add(batch.select(range(header.width)))
    return True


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
        bare = bare[pc.binary_length(pc.ascii_trim_whitespace(cells.take(bare))).to_numpy() == 0]
        if not len(bare):
            return True
    return all(is_value(text.strip()) for text in first.take(bare).to_pylist())
