"""CSV and its kin. Arrow parses a regular file; one with anything irregular in it is read line by line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from betaline.tables.batches import Batch, Batches, BatchSpool
from betaline.tables.body import spool_rows
from betaline.tables.context import Context
from betaline.tables.header import SAMPLE_LINES, Header, Line, find_header, is_value, usual_width
from betaline.tables.sheet import require_header, sheet_batches

_DELIMITERS = "\t;|,"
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
    delimiter = context.options.delimiter or (announced[1].decode() if announced else _choose_delimiter(texts, context))
    context.reading.delimiter = delimiter
    header = require_header(_sample(texts, delimiter), context)
    context.point_is_usual = context.point_is_certain = delimiter == ","
    file.seek(sum(map(len, head[: header.last_line])))
    if not _read_regular(file, header, delimiter, context, spool):
        context.point_is_certain = False
        spool.clear()
        file.seek(sum(map(len, head[: header.last_line])))
        spool_rows(_lines_after(header.last_line, file, delimiter, context), header, context, spool)
    return sheet_batches(spool, header, context)


def _head(file: IO[bytes]) -> list[bytes]:
    file.seek(0)
    start = file.read(_SAMPLE_BYTES) + file.readline(_CHUNK_BYTES)
    return start.splitlines(keepends=True)[:SAMPLE_LINES]


def _split(texts: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[Line]:
    """A line's number is where it ends: a quoted cell may span several."""
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=strict or delimiter == " ", strict=strict)
    return (Line(reader.line_num, cells) for cells in reader)


def _sample(texts: list[str], delimiter: str) -> list[Line]:
    # A space before a quote hides it from the parser, but otherwise spaces help to tell a title from a header.
    spaced = any(f'{delimiter} "' in text for text in texts)
    texts = [re.sub(rf"{re.escape(delimiter)} +", delimiter, text) for text in texts] if spaced else texts
    try:
        return list(_split(texts, delimiter, strict=False))
    except csv.Error:
        return [Line(number, text.rstrip("\r\n").split(delimiter)) for number, text in enumerate(texts, 1)]


def _choose_delimiter(texts: list[str], context: Context) -> str:
    """The one that splits the most lines evenly under a header. Commas lose ties, as they also occur in numbers."""

    def evenness(delimiter: str) -> tuple[bool, int]:
        lines = _sample(texts, delimiter)
        width = usual_width(lines)
        header = find_header(lines, context) if width > 1 else None
        if header is None or header.width == 1:
            return False, 0
        return True, sum(len(line.cells) in (width, len(header.line.cells)) for line in lines[header.line.number - 1 :])

    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in text for text in texts)]
    if len(present) == 0:
        return ","
    scores = {delimiter: evenness(delimiter) for delimiter in present}
    best = max(present, key=scores.__getitem__)
    if scores[best][0]:
        return best
    first = next((text for text in texts if text.strip()), "")
    rest = [text.strip() for text in texts[texts.index(first) + 1 :] if text.strip()]
    # One column of numbers with commas in them.
    return ";" if present == [","] and "," not in first and all(map(is_value, rest)) else present[-1]


def _lines_after(skipped: int, file: IO[bytes], delimiter: str, context: Context) -> Iterator[Line]:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    number = skipped
    try:
        for line in _split(text, delimiter, strict=True):
            number = line.number + skipped
            yield Line(number, line.cells)
    except csv.Error as error:
        detail = (
            f'a quote on line {number + 1} is misplaced or never closed ({error}). Inside quotes, write "" for one.'
        )
        raise context.error("unreadable_file", detail) from error
    except UnicodeDecodeError as error:
        raise context.error("unreadable_file", "the text is not all UTF-8. Give its `encoding`.") from error
    finally:
        if not file.closed:
            text.detach()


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


def _read_regular(file: IO[bytes], header: Header, delimiter: str, context: Context, spool: BatchSpool) -> bool:
    names = [str(position) for position in range(max(header.width, header.field_count))]
    for chunk in _chunks(file):
        try:
            batch = arrow_csv.read_csv(
                pa.BufferReader(chunk),
                arrow_csv.ReadOptions(column_names=names, block_size=max(2**21, 4000 * len(names))),
                arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=not chunk.isascii()
                ),
            )
        except pa.ArrowInvalid:
            return False
        if b'"' in chunk:
            context.point_is_certain = False
            if not _quotes_are_regular(chunk, batch, delimiter):
                return False
        if not _is_regular(batch, header):
            return False
        spool.add(batch.select(range(header.width)))
    return True


def _quotes_are_regular(chunk: bytes, batch: Batch, delimiter: str) -> bool:
    """Arrow lets an unclosed quote swallow the lines after it, so count them."""
    lines = chunk.count(b"\n") + (not chunk.endswith(b"\n"))
    return batch.num_rows == lines and chunk.count(b'"') % 2 == 0 and f'{delimiter} "'.encode() not in chunk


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
