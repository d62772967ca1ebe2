"""Sums over many rows, during which other threads can run.

numpy's `@` and `vecdot` hold the interpreter's lock unless their result has over 500 cells, however long they take. A
gradient has fewer, so the rows are cut into chunks, each with a result of its own, and those are added up.
"""

import numpy as np

from betaline.engine.numerics.arrays import Floats

_LOCKED_RESULT_CELLS = 500
_LONG_FROM_CELLS = 50_000
MOST_SEPARATE_ROWS = 256


def inner_products(columns: Floats, values: Floats) -> Floats:
    """Σ x v for each row x of the (width, rows) columns, with (rows,) values: (width,)."""
    if columns.size < _LONG_FROM_CELLS:
        return columns @ values
    chunks, rest = _in_chunks(columns)
    chunks_of_values = values[: len(values) - rest.shape[1]].reshape(len(chunks), -1, 1)
    total = (chunks @ chunks_of_values).sum(axis=0)[:, 0]
    return np.asarray(total + rest @ values[chunks_of_values.size :])


def sums_of_squares(columns: Floats) -> Floats:
    """Σ x² for each row x of the (width, rows) columns: (width,)."""
    if columns.size < _LONG_FROM_CELLS:
        return np.asarray(np.vecdot(columns, columns))
    chunks, rest = _in_chunks(columns)
    return np.asarray(np.vecdot(chunks, chunks).sum(axis=0) + np.vecdot(rest, rest))


def gram_matrix(columns: Floats) -> Floats:
    """XᵀX, (width, width), of (width, rows) columns. `dot` always lets go of the lock, but copies a strided view."""
    return np.asarray(np.dot(columns, columns.T))


def times_each_row(matrix: Floats, columns: Floats) -> Floats:
    """Ax for each row x of the (width, rows) columns, and a (k, width) matrix A: (rows, k).

    A few rows are multiplied separately, so that a row's last bits do not depend on how many are scored with it.
    """
    if columns.shape[1] > MOST_SEPARATE_ROWS:
        return np.asarray((matrix @ columns).T)
    return np.asarray((np.ascontiguousarray(columns.T)[:, None] @ matrix.T)[:, 0])


def _in_chunks(columns: Floats) -> tuple[Floats, Floats]:
    """Views of the rows, as (chunks, width, length), and of the few that are left over."""
    width, rows = columns.shape
    count = _LOCKED_RESULT_CELLS // width + 1
    length = rows // count
    chunks = columns[:, : count * length].reshape(width, count, length)
    return chunks.swapaxes(0, 1), columns[:, count * length :]
