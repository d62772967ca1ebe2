"""What a small file would grow into, worked out before it is unpacked or parsed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import over_limit
from betaline.runtime.allowance import Claim, current_allowance
from betaline.tables.context import Cells, Ints, ReadLimits

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_MARKS = b'{[,:"'
_PIECE = 2**20
_SHORT_BYTES = 2**12
_COUNTED_JSON_BYTES = 2**15
_VARIABLE_LENGTH = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def check_json_size(size: int, limits: ReadLimits) -> None:
    if size > limits.max_json_bytes:
        advice = "Send CSV, Arrow or Parquet, which take far less memory to read."
        raise over_limit(
            "body_too_large", f"The JSON has {size} bytes or more", limits.max_json_bytes, "max_json_bytes", advice
        )


def parsed_bytes(content: bytes) -> int:
    """What JSON takes as Python's objects. It is counted a piece at a time, so that other threads get their turns."""
    counts = np.zeros(len(_MARKS), np.int64)
    for start in range(0, len(content), _PIECE):
        piece = np.frombuffer(content, np.uint8)[start : start + _PIECE]
        counts += [np.count_nonzero(piece == mark) for mark in _MARKS]
    objects, lists, values, keys, quotes = counts.tolist()
    return int(len(content) + 200 * objects + 100 * lists + 56 * values + 24 * keys + 64 * max(quotes // 2 - keys, 0))


def check_json(content: bytes, limits: ReadLimits) -> None:
    check_json_size(len(content), limits)
    if len(content) >= _COUNTED_JSON_BYTES and current_allowance.get():
        Claim().add(parsed_bytes(content))
    check_json_depth(content, limits)


def check_json_depth(content: bytes, limits: ReadLimits) -> None:
    limit = limits.max_json_depth
    if count_to(content, b"[", limit) + count_to(content, b"{", limit) < limit:
        return
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    depth = quotes = 0
    for start in range(0, len(content), _PIECE):
        structure = content[start : start + _PIECE].translate(None, _NOT_STRUCTURE).replace(b'""', b"")
        marks = np.frombuffer(b" " + structure, np.uint8)
        quotes_so_far = quotes + np.cumsum(marks == ord('"'))
        steps = np.isin(marks, list(b"[{")).astype(np.int8) - np.isin(marks, list(b"]}"))
        depths = depth + np.cumsum(steps * (quotes_so_far % 2 == 0))
        if depths.max() > limit:
            raise over_limit("json_too_deep", "The JSON is nested too deeply", limit, "max_json_depth")
        depth, quotes = depths[-1], quotes_so_far[-1]


def count_to(content: bytes, mark: bytes, most: int) -> int:
    if len(content) < _SHORT_BYTES:
        return min(content.count(mark), most)
    count, at = 0, -1
    while count < most and (at := content.find(mark, at + 1)) >= 0:
        count += 1
    return count


def expanded_bytes(batch: pa.RecordBatch) -> int:
    """Its size once each dictionary, run and view is spelt out, and each empty column filled."""
    size = max(batch.nbytes, batch.num_rows * max(batch.num_columns, 1))
    return int(size + sum(map(_repeated_bytes, batch.columns)))


def nested_bytes(cells: Cells) -> int:
    """What lists and structs grow by once they are spelt out, as they are for a dataset alone."""
    if isinstance(cells, pa.ChunkedArray):
        return sum(map(nested_bytes, cells.chunks))
    if pa.types.is_struct(cells.type):
        children = [cells.field(position) for position in range(cells.type.num_fields)]
    elif pa.types.is_nested(cells.type) and hasattr(cells, "values"):
        children = [cells.values]
    else:
        return 0
    size = sum(_repeated_bytes(child) + nested_bytes(child) for child in children)
    if hasattr(cells, "sizes") and len(cells.values):  # views of lists, which may overlap
        return int((size + cells.values.nbytes) * (pc.sum(cells.sizes).as_py() or 0) // len(cells.values))
    return size


def _repeated_bytes(cells: Cells) -> int:
    """What the cells take that share a stored value."""
    if pa.types.is_run_end_encoded(cells.type):
        repeats = np.diff(np.minimum(cells.run_ends.to_numpy(), len(cells)), prepend=0)
        return int(repeats @ _lengths(cells.values)[: len(repeats)].astype(float))
    if pa.types.is_dictionary(cells.type):
        is_shared = cells.type.value_type in _VARIABLE_LENGTH or pa.types.is_fixed_size_binary(cells.type.value_type)
    else:
        is_shared = cells.type == pa.string_view()
    return int(_lengths(cells).sum()) if is_shared else 0


def _lengths(cells: Cells) -> Ints:
    """The bytes of each cell."""
    if pa.types.is_dictionary(cells.type):
        return _as_ints(pa.array(_lengths(cells.dictionary)).take(cells.indices))
    if cells.type in (pa.string_view(), pa.binary_view()) and len(cells):
        lengths = np.frombuffer(cells.buffers()[1], "<u4", 4 * len(cells))[::4]  # each view starts with its length
        return np.where(cells.is_valid().to_numpy(zero_copy_only=False), lengths, 0).astype(np.int64)
    if len(cells) and (cells.type in _VARIABLE_LENGTH or pa.types.is_fixed_size_binary(cells.type)):
        return _as_ints(pc.binary_length(cells))
    return np.full(len(cells), 8)


def _as_ints(cells: Cells) -> Ints:
    return np.asarray(pc.fill_null(cells, 0), dtype=np.int64)
