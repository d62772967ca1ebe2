"""Sort the lines under a header into data and the rest. A line that may be data is never skipped."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import pyarrow as pa

from betaline.errors import ErrorLocation, InvalidInputError, quoted
from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.tables.batches import Batches, BatchSpool
from betaline.tables.context import Context
from betaline.tables.detection.header import (
    SPREADSHEET_ERROR,
    Header,
    Line,
    find_header,
    is_value,
    is_word,
    report_preamble,
    usual_width,
)
from betaline.tables.detection.totals import BARE_TOTAL, without_totals

_CELLS_PER_BATCH = 500_000
_CELL_BYTES = 100
_NOTE_BYTES = 1000
_MOST_TITLES = 30
_NOTE_WORDS = r"sources?|notes?|copyright|end of|generated|exported|downloaded|created|page \d|quelle|disclaimer"
_FOOTER_CUE = re.compile(rf"#+(\s|$)|[*©`\x1a]|\(?\d+ (rows?|records?)\b|.*:( |$)|({_NOTE_WORDS})\b", re.IGNORECASE)
_SURE_NOTE = re.compile(rf"({_NOTE_WORDS})[^:]{{0,12}}:|©", re.IGNORECASE)
_RULE = re.compile(r"[-_=*–—─]{4,}")
_YEAR = re.compile(r"(19|20)[0-9]{2}")
_ROW_COUNT = re.compile(r"(number of )?(rows|records|row count|count):?", re.IGNORECASE)


def spool_rows(lines: Iterator[Line], header: Header, context: Context, spool: BatchSpool) -> None:
    rows: list[list[str]] = []

    def flush() -> None:
        reserve_memory(WORKSPACE, _CELL_BYTES * len(rows) * header.width)
        columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
        spool.add(pa.table(columns, names=[str(position) for position in range(header.width)]))
        rows.clear()

    for row in _Body(header, context).rows(lines):
        rows.append(row)
        if len(rows) * header.width >= _CELLS_PER_BATCH:
            flush()
    if rows:
        flush()


def count_rows(lines: Iterator[Line], header: Header, context: Context) -> int:
    return sum(1 for _ in _Body(header, context).rows(lines))


def _names_years(line: Line, above: list[Line]) -> bool:
    """A header such as `Fund,2022,2023`, under a gap and a title."""
    years = [text for text in line.filled if not is_word(text)]
    if len(years) < 2 or not all(map(_YEAR.fullmatch, years)) or {bool(note.filled) for note in above} != {True, False}:
        return False
    return all(abs(int(first) - int(second)) == 1 for first, second in pairwise(years))


class _Body:
    def __init__(self, header: Header, context: Context) -> None:
        self._header = header
        self._context = context
        self._count = 0

    def rows(self, lines: Iterator[Line]) -> Iterator[list[str]]:
        header, reading = self._header, self._context.reading
        pending: list[Line] = []  # blank lines and notes, whose meaning depends on what follows
        held = 0  # so many of those are data, unless they turn out to be the titles of a second table
        for line in lines:
            if line.number <= header.last_line:
                continue
            if not pending and self._is_ordinary(line):
                self._count += 1
                yield line.cells
            elif not line.filled or self._is_note(line, after_gap=bool(pending)):
                pending.append(line)
            elif pending and self._count and self._starts_table(line, pending):
                self._finish_at_second_table(pending, line, lines)
                return
            elif line.filled == header.line.filled and (header.value_columns or header.width > 1):
                reading.skip("repeated header", line.number)
            elif self._is_under_rule(line, pending):
                pending.append(line)
            elif self._may_be_title(line, pending):
                pending.append(line)
                held = len(pending)
            else:
                yield from self._release(pending)
                pending, held = [], 0
                yield self._as_data(line)
            if pending:
                reserve_memory("notes", len(pending) * (_NOTE_BYTES + 64 * len(line.cells)))
        yield from self._release(pending[:held])
        pending = pending[held:]
        footer = next((at for at, line in enumerate(pending) if self._is_footer(line, pending[:at])), len(pending))
        last_data = max((at + 1 for at, line in enumerate(pending[:footer]) if line.filled), default=0)
        yield from self._release(pending[:last_data])
        for line in pending[last_data:]:
            reading.skip("footer" if line.filled else "blank", line.number)

    def _is_ordinary(self, line: Line) -> bool:
        cells, header = line.cells, self._header
        complete = len(cells) == header.width > 1 and bool(cells[-1].strip())
        return (
            complete and not cells[0].startswith(("#", "©")) and ":" not in cells[0][:24] and cells != header.line.cells
        )

    def _fits(self, line: Line) -> bool:
        return self._header.width <= len(line.cells) and line.filled_width <= self._header.width

    def _is_comment(self, line: Line) -> bool:
        """`#7` and `#REF!` start rows. A comment has a space after its mark, or not the shape of a row."""
        first, value_columns = line.cell(0), self._header.value_columns
        if not first.startswith("#") or SPREADSHEET_ERROR.match(first):
            return False
        has_values = any(is_value(line.cell(position)) for position in value_columns)
        return not self._fits(line) or (first[1:2] in " #" and (0 in value_columns or not has_values))

    def _is_rule(self, line: Line) -> bool:
        return self._header.width > 1 and line.filled_width == 1 and bool(_RULE.fullmatch(line.cell(0)))

    def _is_under_rule(self, line: Line, pending: list[Line]) -> bool:
        """Footnotes there may hold the delimiter, or start with their number."""
        figures = [position for position in self._header.value_columns if position]
        has_values = any(is_value(line.cell(position)) for position in figures)
        is_prose = bool(figures) and not has_values and any(" " in text and is_word(text) for text in line.filled)
        return is_prose and any(map(self._is_rule, pending[:_MOST_TITLES]))

    def _may_be_title(self, line: Line, pending: list[Line]) -> bool:
        """A line after a gap that is unlike a row, such as `Holdings as of,2024-01-31`."""
        is_short = len(line.filled) <= 2 and line.filled_width < self._header.width
        is_worded = 0 in self._header.value_columns and is_word(line.cell(0))
        return (is_short or is_worded) and len(pending) < _MOST_TITLES and any(not note.filled for note in pending)

    def _is_note(self, line: Line, *, after_gap: bool) -> bool:
        first, value_columns = line.cell(0), self._header.value_columns
        if self._header.width == 1:
            return bool(value_columns) and is_word(first) and bool(_FOOTER_CUE.match(first))
        if not is_word(first):
            return False
        if self._is_comment(line) or _SURE_NOTE.match(first) or (after_gap and _ROW_COUNT.fullmatch(first)):
            return True
        if len(line.filled) == 1:
            return is_word(first)
        has_values = any(is_value(line.cell(position)) for position in value_columns)
        stands_out = (
            0 in value_columns or not self._fits(line) or (bool(value_columns) and not has_values and after_gap)
        )
        return stands_out and is_word(first) and bool(_FOOTER_CUE.match(first))

    def _starts_table(self, line: Line, pending: list[Line]) -> bool:
        header = self._header
        if header.width == 1 or not (all(map(is_word, line.filled)) or _names_years(line, pending)):
            return False
        if line.filled == header.line.filled:
            return True
        # A row with blank cells looks like a title, so something more must set the tables apart.
        is_apart = 0 in header.value_columns or any(not note.filled or not self._fits(note) for note in pending)
        if self._fits(line) and not (is_apart and len(set(line.filled)) == len(line.filled)):
            return False
        named = sum(bool(line.cell(position)) for position in header.value_columns)
        return not self._fits(line) or named > 1 or (named == 1 and any(note.filled for note in pending))

    def _finish_at_second_table(self, pending: list[Line], start: Line, lines: Iterator[Line]) -> None:
        first = next((line for line in pending if line.filled), start).number
        last, has_values = start.number, False
        for line in lines:
            last, has_values = line.number, has_values or any(map(is_value, line.filled))
        self._context.reading.skip("second table" if has_values else "footer", first, last - first + 1)
        if has_values:
            message = f"`{self._context.name}` holds a second table from line {first}, which was not read."
            self._context.warn("second_table", message)

    def _is_footer(self, line: Line, before: list[Line]) -> bool:
        if not line.filled:
            return False
        if self._is_rule(line):
            return True
        text = line.cell(0)
        after_gap = any(not earlier.filled for earlier in before)
        stands_out = 0 in self._header.value_columns or not self._fits(line)
        cue = self._is_comment(line) or (
            bool(_FOOTER_CUE.match(text)) and (stands_out or bool(self._header.value_columns))
        )
        return cue or after_gap or (0 in self._header.value_columns and len(text.split()) > 1)

    def _release(self, pending: list[Line]) -> Iterator[list[str]]:
        """Data follows these lines, so a note among them is a comment or a row."""
        for line in pending:
            if not line.filled and self._header.width == 1:
                yield self._as_data(Line(line.number, [""]))  # the only way such a table can show a missing value
            elif not line.filled or self._is_comment(line) or self._is_rule(line):
                self._context.reading.skip("comment" if line.filled else "blank", line.number)
            else:
                yield self._as_data(line)

    def _as_data(self, line: Line) -> list[str]:
        self._count += 1
        width = self._header.width
        if self._fits(line) or BARE_TOTAL.fullmatch(line.cell(0)):
            return (line.cells + [""] * width)[:width]
        found = len(line.cells) if len(line.cells) < width else line.filled_width
        names = "`column_names`" if self._header.is_given else f"the header on line {self._header.line.number}"
        detail = (
            f"Line {line.number} of `{self._context.name}` has {found} field(s), but {names} has {width}. "
            "Correct the line, or set `delimiter` or `header_line`."
        )
        raise InvalidInputError("ragged_line", detail, [ErrorLocation(detail, self._context.name, row=self._count)])


def require_header(sample: Sequence[Line], context: Context, found: Header | None = None) -> Header:
    """One that was `found` in this sample already is not sought again."""
    header = found or find_header(sample, context)
    if header is None:
        first = next((line for line in sample if line.filled), None)
        if first is None:
            raise context.error("empty_file", "the file is empty.")
        if names := context.options.column_names:
            detail = f"`column_names` has {len(names)} name(s), for {usual_width(sample)} column(s). It is for a file "
            raise context.error("no_header", detail + "with no header; to replace one, also give its `header_line`.")
        if context.options.header_line:
            raise context.error("no_header", f"there is nothing at line {context.options.header_line} or just below.")
        detail = f"no line names the columns; the first begins {quoted(first.filled[0])}. Give `column_names`, or if "
        raise context.error("no_header", detail + "the names are numbers, give their line as `header_line`.")
    report_preamble(sample, header, context)
    return header


def sheet_batches(spool: BatchSpool, header: Header, context: Context) -> Batches:
    context.typed = False
    batches = without_totals(Batches(header.names, spool.__iter__, context), header)
    read = batches.read  # and not `batches`, whose context would then keep itself and all the text alive
    context.all_text = lambda: (cells for batch in read() for cells in batch.columns)
    return batches
