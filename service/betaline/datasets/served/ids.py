"""An id as one 64-bit key, by which millions of rows and outcomes are matched without holding their text.

Ids are compared as text, so 17 and "17" are one id, and "017" is another. A plain whole number is its own key, and any
other id has a negative hash.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from betaline.datasets.served.cells import as_text, coded_cells
from betaline.tables.cells.columns import Column, NumberColumn
from betaline.tables.cells.text import TextColumn
from betaline.tables.context import Cells, Ints

NO_ID = -1

_PLAIN = "^(0|[1-9][0-9]{0,17})$"
_PLAIN_BELOW = 10**18
_HASHED_AT_ONCE = 20_000


def id_cells(column: Column) -> Cells:
    """Whole numbers or text. Codes for missing do not apply, so that a caller named NA still has an id."""
    if isinstance(column, TextColumn):
        texts = pc.utf8_trim_whitespace(pc.cast(column.arrow(), pa.large_string()))
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
        are_numbers = not column.context.typed and pc.all(pc.match_substring_regex(texts, _PLAIN)).as_py()
        return pc.cast(texts, pa.int64()) if are_numbers else texts
    if isinstance(column, NumberColumn) and pa.types.is_signed_integer(column.arrow().type):
        return pc.cast(column.arrow(), pa.int64())
    cells = coded_cells(column.texts())
    return cells if cells.type == pa.int64() else as_text(cells)


def keys_of(ids: Cells) -> Ints:
    """The key of each id, (rows,). It is NO_ID where there is none."""
    if ids.type == pa.int64():
        is_plain = pc.and_(pc.greater_equal(ids, 0), pc.less(ids, _PLAIN_BELOW))
    else:
        is_plain = pc.match_substring_regex(ids := as_text(ids), _PLAIN)
    keys: Ints = np.asarray(pc.fill_null(pc.cast(pc.if_else(is_plain, ids, None), pa.int64()), NO_ID)).copy()
    others = np.flatnonzero(pc.fill_null(pc.invert(is_plain), False))
    texts = pa.chunked_array(as_text(ids.take(others))).combine_chunks() if len(others) else None
    for start in range(0, len(others), _HASHED_AT_ONCE):
        assert texts is not None
        keys[others[start : start + _HASHED_AT_ONCE]] = _hashes(texts.slice(start, _HASHED_AT_ONCE))
    return keys


def keys_of_texts(ids: Sequence[object]) -> Ints:
    return np.unique(keys_of(pa.array([str(each).strip() for each in ids], pa.large_string())))


def scrambled(keys: Ints) -> Ints:
    """What the registry holds of an erased id for a few minutes, in place of a number that could be read."""
    return _mixed(keys.astype(np.uint64)).view(np.int64)


def _hashes(texts: pa.Array) -> Ints:
    """Tabulation hashing: the sum of a random-looking number for each byte at its position."""
    offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)
    content = np.frombuffer(texts.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    offsets = offsets - offsets[0]
    positions = np.arange(1, len(content) + 1) - np.repeat(offsets[:-1], np.diff(offsets))
    sums = np.cumsum(_mixed((positions << 8 | content).view(np.uint64)))
    hashes = np.diff(np.append(np.uint64(0), sums)[offsets]).view(np.int64)
    return np.asarray((hashes | np.iinfo(np.int64).min) & -2)  # negative, and even so that it is never NO_ID


def _mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))
