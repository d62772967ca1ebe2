"""Huber's M-estimator, in the terms of MASS's `rlm`."""

from typing import Any

import numpy as np

from betaline.engine.numerics.arrays import Floats

HUBER_THRESHOLD = 1.345
NORMAL_QUARTILE = 0.6745  # rounded as `rlm` rounds it


def huber_weights(residuals: Floats, limit: Floats | float) -> Floats:
    sizes = np.abs(residuals)
    return np.where(sizes <= limit, 1, limit / np.where(sizes > 0, sizes, 1))


def huber_error_scale(clipped_squares: Any, inside: Any, rows: Any, size: int) -> Any:
    """What stands in for σ in the classical covariance. `inside` counts the residuals that were not clipped."""
    share = inside / rows
    correction = 1 + size * (1 - share) / ((rows - 1) * share)
    return np.sqrt(clipped_squares / (rows - size)) * correction / share
