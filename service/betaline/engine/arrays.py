"""Array types, and arithmetic in which an undefined result is NaN."""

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
