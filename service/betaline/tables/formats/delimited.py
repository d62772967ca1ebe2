"""CSV and its kin. Arrow parses a regular file; one with anything irregular in it is read line by line."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from threading import Lock
from typing import IO

import pyarrow as pa

from betaline.errors import InvalidInputError
from betaline.runtime.allowance import reserve_memory
from betaline.tables.batches import Batches, BatchSpool
from betaline.tables.context import Context, Mark, Reading
from betaline.tables.detection.body import count_rows, require_header, sheet_batches, spool_rows
from betaline.tables.detection.dialects import WIDE_GAP, Dialect, FirstLines, choose_delimiter
from betaline.tables.detection.header import SAMPLE_LINES, Header, Line, is_value, is_word
from betaline.tables.formats.parsed_numbers import NumericColumns, parsed_table
from betaline.tables.formats.regular_lines import RegularLines

_SAMPLE_BYTES = 2**20
_LONGEST_CELL = 16 * 2**20
_LONGEST_LINE = 32 * 2**20
_SAMPLED_CELL_BYTES = 80
_COLUMN_BYTES = 3000
_LARGE_FROM_BYTES = 2**18
_LAST_ROWS = 10

csv.field_size_limit(_LONGEST_CELL)


def read_delimited(file: IO[bytes], context: Context, spool: BatchSpool) -> Batches:
    """Read the table in delimited text. `file` must already be UTF-8."""
    context.reading.format = "csv"
    head = _head(file)
    # The first line is usually the header, so a very wide table is refused before the slow search for that.
    reserve_memory("sample", _sample_bytes(head) + _COLUMN_BYTES * sum(map(_most_cells, head[:1])))
    if announced := re.fullmatch(rb'"?sep=([\x09\x20-\x7e])"?[\t;,|]*\s*', head[0] if head else b""):
        head[0] = b" " * len(head[0].rstrip(b"\r\n")) + head[0][len(head[0].rstrip(b"\r\n")) :]
    first_lines = FirstLines([line.decode(errors="replace") for line in head], context)
    delimiter = announced[1].decode() if announced and not context.options.delimiter else choose_delimiter(first_lines)
    dialect = Dialect.of(delimiter, context)
    context.reading.delimiter = delimiter[0]
    header = require_header(first_lines.split(delimiter), context, first_lines.header(delimiter))
    context.point_is_usual = context.point_is_certain = delimiter == ","
    start = sum(map(len, head[: header.last_line]))
    reserve_memory("sample", _sample_bytes(head) + _COLUMN_BYTES * header.width)
    lines = RegularLines(file, start, file.seek(0, io.SEEK_END), header, dialect)
    if lines.end < _LARGE_FROM_BYTES:
        return _as_text(lines, context, spool)
    lines = _above_footer(lines, context)
    numeric = lines.numeric_columns(context) if spool.is_in_memory else NumericColumns()
    if numeric.positions and lines.read(context, spool, numeric):
        texts = sorted(set(range(header.width)).difference(numeric.positions))
        if context.options.decimal or not numeric.is_disputed(batch.column(at) for batch in spool for at in texts):
            context.mark_counts = (1, 0) if numeric.mark == "." else (0, 1)
            lines.report_footer(context, spool.rows)
            return _with_parsed_numbers(sheet_batches(spool, header, context), lines, numeric.mark)
    spool.clear()
    return _as_text(lines, context, spool)


def _as_text(lines: RegularLines, context: Context, spool: BatchSpool) -> Batches:
    if lines.read(context, spool):
        lines.report_footer(context, spool.rows)
    else:
        context.point_is_certain = False
        spool.clear()
        lines.file.seek(lines.start)
        spool_rows(_lines_below(lines.header, lines.file, lines.dialect, context), lines.header, context, spool)
    return sheet_batches(spool, lines.header, context)


def _above_footer(lines: RegularLines, context: Context) -> RegularLines:
    """Notes at the foot should not make a large file irregular. Its last lines are sorted as any irregular ones are."""
    rows, footer = _last_lines(lines)
    if not footer.strip(b"\r\n"):
        return lines
    header = lines.header
    apart = replace(context, reading=Reading("csv"), notices=[])
    tail = _lines_below(header, io.BytesIO(b"".join([*rows, footer])), lines.dialect, apart)
    try:
        if count_rows(tail, header, apart) != len(rows) or apart.notices:
            return lines
    except InvalidInputError:
        return lines
    last_row = header.last_line + len(rows)
    if any((each.line or 0) <= last_row for each in apart.reading.skipped):
        return lines
    skipped = [replace(each, line=(each.line or 0) - last_row) for each in apart.reading.skipped]
    return replace(lines, end=lines.end - len(footer), footer=skipped)


def _last_lines(lines: RegularLines) -> tuple[list[bytes], bytes]:
    """The last few lines that look like rows, and all that follows them. Both are empty if there are no such lines."""
    header, dialect = lines.header, lines.dialect
    if header.width == 1 or dialect.delimiter in (" ", WIDE_GAP):
        return [], b""
    lines.file.seek(max(lines.start, lines.end - max(2**16, 200 * header.width)))
    tail = lines.file.read().splitlines(keepends=True)[1:]
    for stop in range(len(tail), 0, -1):
        cells = [cell.strip(' "\r\n') for cell in tail[stop - 1].decode(errors="replace").split(dialect.delimiter)]
        if len(cells) >= header.width and any(map(is_value, cells[1:])) and not cells[0].startswith("#"):
            return tail[:stop][-_LAST_ROWS:], b"".join(tail[stop:])
    return [], b""


def _with_parsed_numbers(batches: Batches, lines: RegularLines, mark: Mark) -> Batches:
    """Should the text of the numbers be wanted after all, the file is read again."""
    apart = replace(batches.context, reading=Reading("csv"), notices=[], all_text=None)
    read = cache(lambda: _as_text(lines, apart, BatchSpool()).joined())
    lock = Lock()

    def as_text() -> pa.Table:
        with lock:
            return read()

    batches.context.all_text = lambda: as_text().columns
    return replace(batches, whole=lambda parsed: parsed_table(parsed, mark, as_text))


def _most_cells(line: bytes) -> int:
    return max(map(line.count, b",;\t| "))


def _sample_bytes(head: list[bytes]) -> int:
    """The first lines are split in several ways."""
    return _SAMPLED_CELL_BYTES * sum(map(_most_cells, head))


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
