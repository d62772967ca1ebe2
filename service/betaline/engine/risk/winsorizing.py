"""Welch's (2022) slope-winsorized beta, which limits how far any one period can pull the slope."""

import numpy as np

from betaline.engine.numerics.arrays import Floats

_LEAST_SLOPE = -2
_GREATEST_SLOPE = 4


def winsorize(returns: Floats, market: Floats, rate: Floats) -> Floats:
    """Clip each excess return r − f to between −2x and 4x, and add the rate f back.

    `returns` is (assets, dates). `market`, the excess return x, and `rate` are (dates,). What is missing stays so.
    """
    limits = np.sort([_LEAST_SLOPE * market, _GREATEST_SLOPE * market], axis=0) + rate
    return np.asarray(np.clip(returns, limits[0], limits[1]))
