"""Huber's M-estimator, in the terms of MASS's `rlm`."""

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints

HUBER_THRESHOLD = 1.345
NORMAL_QUARTILE = 0.6745  # rounded as `rlm` rounds it


def huber_weights(residuals: Floats, limit: Floats | float) -> Floats:
    """ψ(r) / r = min(1, limit / |r|), in the shape of `residuals`. It equals `MASS::psi.huber`."""
    sizes = np.abs(residuals)
    return np.where(sizes <= limit, 1, limit / np.where(sizes > 0, sizes, 1))


def huber_error_scale(clipped_squares: Floats | float, inside: Ints | int, rows: Ints | int, rank: int) -> Floats:
    """κ √(Σψ² / (n − k)) / m, which stands in for σ in the classical covariance, as in `summary.rlm`.

    ψ are the clipped residuals, and m is the share of the n rows that are `inside`, and so not clipped. Huber's
    correction is κ = 1 + k (1 − m) / ((n − 1) m). Arrays hold one fit a cell.
    """
    share = inside / rows
    correction = 1 + rank * (1 - share) / ((rows - 1) * share)
    return np.asarray(np.sqrt(clipped_squares / (rows - rank)) * correction / share)
