"""What a compressed Arrow file unpacks to.

pyarrow allocates whatever a file declares, and does not tell beforehand how much that is. So the sizes are looked up in
the file's metadata, by the numbers of the fields in Arrow's Message.fbs and File.fbs.
"""

import struct
from collections.abc import Iterator

import flatbuffers
import pyarrow as pa

_MESSAGE_HEADER = 2
_DICTIONARY_DATA = 1
_BATCH_BUFFERS = 2
_BATCH_COMPRESSION = 3
_FOOTER_DICTIONARIES = 2
_FOOTER_BATCHES = 3
_BUFFER = struct.Struct("<qq")  # offset, length
_BLOCK = struct.Struct("<q16x")  # offset, and lengths
_FILE_END = struct.Struct("<i6x")  # the footer's length, and ARROW1


def unpacked_sizes(source: pa.NativeFile, *, stream: bool) -> Iterator[int]:
    """For each compressed batch. Each of its buffers starts with its unpacked length."""
    for message in pa.ipc.MessageReader.open_stream(source) if stream else _listed_messages(source):
        if message.type not in ("record batch", "dictionary"):
            continue
        batch = _child(_root(message.metadata), _MESSAGE_HEADER)
        if message.type == "dictionary":
            batch = _child(batch, _DICTIONARY_DATA)
        if _offset(batch, _BATCH_COMPRESSION):
            starts = (start for start, length in _structs(batch, _BATCH_BUFFERS, _BUFFER) if length)
            yield sum(max(struct.unpack_from("<q", message.body, start)[0], 0) for start in starts)


def _listed_messages(source: pa.NativeFile) -> Iterator[pa.Message]:
    """Those that a file's footer points to, which are those that pyarrow will read."""
    end = source.size() - _FILE_END.size
    (length,) = _FILE_END.unpack(source.read_at(_FILE_END.size, end))
    if not 0 < length < end:
        raise ValueError("its footer is missing")
    footer = _root(source.read_at(length, end - length))
    for field in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES):
        for (start,) in _structs(footer, field, _BLOCK):
            source.seek(start)
            yield pa.ipc.read_message(source)


def _root(content: bytes | pa.Buffer) -> flatbuffers.Table:
    return flatbuffers.Table(content, struct.unpack_from("<I", content)[0])


def _offset(table: flatbuffers.Table, field: int) -> int:
    """0 if the field is absent."""
    return int(table.Offset(4 + 2 * field))


def _child(table: flatbuffers.Table, field: int) -> flatbuffers.Table:
    return flatbuffers.Table(table.Bytes, table.Indirect(table.Pos + _offset(table, field)))


def _structs(table: flatbuffers.Table, field: int, item: struct.Struct) -> Iterator[tuple[int, ...]]:
    if offset := _offset(table, field):
        start = table.Vector(offset)
        yield from item.iter_unpack(table.Bytes[start : start + item.size * table.VectorLen(offset)])
