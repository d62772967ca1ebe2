"""Array types, and arithmetic in which an undefined result is NaN."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
RowIndex: TypeAlias = slice | Ints


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> float:
    """The quotient of two numbers, or NaN where the denominator is not positive."""
    bottom = np.asarray(denominator, dtype=float).item()
    return np.asarray(numerator, dtype=float).item() / bottom if bottom > 0 else np.nan


def as_one_matrix(columns: Sequence[Floats]) -> Floats | None:
    """Columns that lie evenly spaced in memory, as an Arrow batch lays them out, as one matrix with no copy.

    The view reaches no memory but the columns' own, and is valid for as long as they are.
    """
    gaps = np.diff([column.ctypes.data for column in columns])
    alike = all(column.dtype == np.float64 and column.strides == (8,) and column.flags.aligned for column in columns)
    if not alike or not len(gaps) or (gaps != gaps[0]).any() or not columns[0].nbytes <= gaps[0] < 2**33:
        return None
    return np.lib.stride_tricks.as_strided(columns[0], (len(columns), len(columns[0])), (gaps[0], 8), writeable=False)
