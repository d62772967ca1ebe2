"""A float32 or float16 means the decimal that it prints as: 0.3, and not 0.30000001192."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.tables.context import Floats

_BLOCK = 2**15  # cells whose working arrays fit in the processor's cache
_EXACT_POWERS = 22  # a double holds each power of ten up to 10^22

# For each sign and exponent of a float32: the most decimal places that are still further apart than such floats are.
_PLACES = np.floor((150 - np.arange(512) % 256) * np.log10(2) - 1e-9)
_SCALES = np.where((_PLACES >= 0) & (_PLACES < _EXACT_POWERS), 10.0**_PLACES, np.nan)
_SCALES[[0, 255, 256, 511]] = 1  # zeros, infinities and NaN stay as they are
_STEPS = np.where((_PLACES < 0) & (_PLACES >= -_EXACT_POWERS), 10.0**-_PLACES, np.nan)


def as_printed(values: Floats, out: Floats | None = None) -> Floats:
    """For each of (n,) floats of 16 or 32 bits, the double nearest to the shortest decimal that reads back as it.

    This equals printing and parsing, at a small part of the cost. On the finest decimal grid that is coarser than the
    floats around a value, at most one point reads back as it. Failing that, the nearest point of the next grid does.
    """
    out = np.empty(len(values)) if out is None else out
    if values.dtype == np.float16:
        return np.take(_halves(), values.view(np.uint16), out=out)
    with np.errstate(invalid="ignore"):
        for start in range(0, len(values), _BLOCK):
            _convert(values[start : start + _BLOCK], out[start : start + _BLOCK])
    return out


def _convert(singles: Floats, out: Floats) -> None:
    exponents = singles.view(np.uint32) >> 23
    scales = _SCALES.take(exponents, mode="wrap")
    exact = singles.astype(float)
    _round(exact, scales, out)
    scales *= (out.astype(np.float32) != singles) * np.uint8(9) + np.uint8(1)
    _round(exact, scales, out)
    if len(rest := np.flatnonzero(out.astype(np.float32) != singles)):
        rest = rest[~np.isnan(singles[rest])]
        out[rest] = _far_from_one(singles[rest], _STEPS[exponents[rest]])


def _round(values: Floats, scales: Floats, out: Floats) -> None:
    np.divide(np.rint(np.multiply(values, scales, out=out), out=out), scales, out=out)


def _far_from_one(singles: Floats, steps: Floats) -> Floats:
    """Large values are rounded to `steps`. Those that no exact power of ten serves go through text."""
    coarse, fine = (np.rint(singles / step) * step for step in (steps, steps / 10))
    found = np.where(coarse.astype(np.float32) == singles, coarse, fine)
    if (rest := found.astype(np.float32) != singles).any():
        found[rest] = pc.cast(pc.cast(pa.array(singles[rest]), pa.string()), pa.float64()).to_numpy()
    return found


@cache
def _halves() -> Floats:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(str).astype(float)
