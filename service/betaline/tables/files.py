"""The one reader of files. A file is recognised by its content, never by its name or declared type."""

import io
import re
import sys
import zipfile
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, iterdecode
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import IO, Any

from charset_normalizer import from_bytes

from betaline.runtime.allowance import WORKSPACE, Claim, release_memory, reserve_memory
from betaline.runtime.progress import checkpoint
from betaline.tables.batches import Batches, BatchSpool
from betaline.tables.context import Context, ReadOptions
from betaline.tables.formats.archives import as_damaged_archive, gzip_pieces, member_pieces, only_table
from betaline.tables.formats.arrow import read_arrow
from betaline.tables.formats.delimited import read_delimited
from betaline.tables.formats.json_tables import json_table, parse_json
from betaline.tables.formats.other_packages import SIGNATURE_BYTES, is_arff, read_arff, refuse_other_packages
from betaline.tables.formats.packing import PackedTable, parse_body
from betaline.tables.formats.parquet import read_parquet
from betaline.tables.formats.workbook import read_workbook
from betaline.tables.formats.workbook_sizes import workbook_bytes
from betaline.tables.memory_file import whole_content
from betaline.tables.sizes import check_json, check_json_size
from betaline.tables.table import Table

Scratch = Callable[[], IO[bytes]]

_SAMPLE_BYTES = 16 * 2**20
_UNNAMED_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BYTE_ORDER_MARKS = (BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)
_PIECE = 2**20
_XLS_GROWTH = 30
_FORMATS = "Send CSV, xlsx, JSON, Arrow or Parquet."
_WORKBOOK_PARTS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}


def read_file(file: IO[bytes], field: str, options: ReadOptions) -> Table:
    opened = open_file(file, Context(field, options, from_file=True), _ScratchInMemory, BatchSpool())
    table = opened if isinstance(opened, Table) else opened.table()
    release_memory(WORKSPACE)
    return table


class _ScratchInMemory(io.BytesIO):
    def __init__(self) -> None:
        self._claim = Claim()

    def write(self, piece: Any) -> int:
        self._claim.add(len(piece))
        return super().write(piece)


def open_file(file: IO[bytes], context: Context, scratch: Scratch, spool: BatchSpool) -> Batches | Table:
    """`scratch` makes a place for unpacked bytes, and `spool` keeps parsed text. JSON alone is read whole."""
    file.seek(0)
    start = file.read(SIGNATURE_BYTES)
    refuse_other_packages(start, context)
    if start.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
        unpacked = _unpack(file, context, scratch, gzipped=start[0] == 0x1F)
        return read_workbook(file, context, spool) if unpacked is None else open_file(unpacked, context, scratch, spool)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        context.reading.format = "xls"
        Claim().add(file.seek(0, io.SEEK_END) * _XLS_GROWTH)
        return read_workbook(file, context, spool)
    if start.startswith(b"PAR1\x15"):
        return read_parquet(file, context)
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return read_arrow(file, context, stream=start[0] == 0xFF)
    file = _as_utf8(file, context, scratch)
    file.seek(0)
    head = file.read(4096).lstrip()
    if re.search(rb"[\x00-\x08].*[\x00-\x08].*[\x00-\x08]", head[:200], re.DOTALL) or head.startswith(b"%PDF-"):
        raise context.error("not_a_table", f"the file is not a table. {_FORMATS}")
    if re.match(rb"<(!doctype|html|\?xml|head|body|table)\b", head, re.IGNORECASE):
        raise context.error("not_a_table", f"the file is a web page or XML, as a failed download leaves. {_FORMATS}")
    if re.match(rb'\{\s*["}]|\[\s*[\[\]{]', head):
        return _read_json(file, context)
    return read_arff(file, context) if is_arff(file) else read_delimited(file, context, spool)


def _unpack(file: IO[bytes], context: Context, scratch: Scratch, *, gzipped: bool) -> IO[bytes] | None:
    """None for a workbook, which is a zip to be read as it is."""
    file.seek(0)
    with as_damaged_archive(context):
        if gzipped:
            return _copy_unpacked(gzip_pieces(file), "gzip", context, scratch)
        with zipfile.ZipFile(file) as archive:
            context.check_unpacked(sum(entry.file_size for entry in archive.infolist()))
            if part := next(filter(_WORKBOOK_PARTS.__contains__, archive.namelist()), None):
                context.reading.format = _WORKBOOK_PARTS[part]
                context.hold(workbook_bytes(archive, context))
                return None
            return _copy_unpacked(member_pieces(archive, only_table(archive, context)), "zip", context, scratch)


def _copy_unpacked(pieces: Iterable[bytes], compression: str, context: Context, scratch: Scratch) -> IO[bytes]:
    if context.reading.compression:
        raise context.error("not_a_table", "the archive holds another archive. Unpack it first.")
    context.reading.compression = compression
    target = scratch()
    for piece in pieces:
        target.write(piece)
        context.check_unpacked(target.tell())
    return target


def _as_utf8(file: IO[bytes], context: Context, scratch: Scratch) -> IO[bytes]:
    """The library is given only the first lines, since a dataset's file may be larger than memory."""
    options = context.options
    file.seek(0)
    lines = file.read(_SAMPLE_BYTES) + file.readline(int(min(options.limits.max_memory_bytes / 8, sys.maxsize)))
    reserve_memory(WORKSPACE, 3 * len(lines))
    lines += bytes(-len(lines) % 4)  # in UTF-16 and UTF-32, zeros complete the last line's end
    named = options.encoding or (None if lines.startswith(_BYTE_ORDER_MARKS) else options.charset)
    allowed = [named] if named else _UNNAMED_ENCODINGS
    # With no chunk to assess, it takes the first of the byte order mark's, UTF-8 and the rest that decodes.
    match = from_bytes(lines, steps=1, chunk_size=0, cp_isolation=allowed, preemptive_behaviour=False).best()
    if match is None:
        detail = f"the file is not text in {' or '.join(allowed)}. Give its `encoding`, if it is text. {_FORMATS}"
        raise context.error("not_a_table", detail)
    context.reading.encoding = match.encoding.replace("_", "-")
    context.encoding_assumed = match.encoding == "cp1252" and not named
    if match.encoding == "utf_8" and not match.bom:
        return file
    file.seek(0)
    target = scratch()
    try:
        for text in iterdecode(iter(partial(file.read, _PIECE), b""), match.encoding.replace("utf_8", "utf_8_sig")):
            target.write(text.encode())
    except UnicodeError as error:
        raise context.error("unreadable_file", f"the text is not all {match.encoding}. Give `encoding`.") from error
    return target


def _read_json(file: IO[bytes], context: Context) -> Table:
    check_json_size(file.seek(0, io.SEEK_END), context.options.limits)
    check_json(content := whole_content(file), context.options.limits)
    try:
        parsed = parse_body(content, (), is_table=True)
        return parsed.table(context) if isinstance(parsed, PackedTable) else json_table(parsed, context)
    except ValueError as error:
        whole_file = str(error)
    context.reading.format = "jsonl"
    records = []
    for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, io.BytesIO(content))), 1):
        checkpoint()
        try:
            records += [parse_json(line)] if line.strip() else []
        except ValueError as error:
            reason = f"line {number} is not valid JSON" if records else f"the JSON is not valid: {whole_file}"
            raise context.error("unreadable_file", f"{reason}.") from error
    return json_table(records, context)
