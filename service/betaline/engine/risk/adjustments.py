"""Adjustments to raw betas: Dimson's for late trading, and Blume's and Vasicek's shrinkage."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.arrays import Floats


def with_lags(returns: Floats, lags: int) -> Floats:
    """Each factor, then its lags less itself: the coefficient of the factor is then the sum over all its lags."""
    padded = np.hstack([np.full((len(returns), lags), np.nan), returns])
    return np.vstack([returns, *(padded[:, lags - lag : -lag] - returns for lag in range(1, lags + 1))])


def blume(betas: Floats, prior_mean: float) -> Floats:
    return (2 * betas + prior_mean) / 3


@dataclass(frozen=True)
class Shrunk:
    """The prior is one number a window."""

    betas: Floats
    prior_mean: Floats
    prior_variance: Floats


def vasicek(betas: Floats, errors: Floats, prior_mean: float | None, prior_variance: float | None) -> Shrunk:
    """Arrays are (assets, windows). What is not given of the prior comes from each window's cross-section."""
    present = np.isfinite(betas)
    counts = present.sum(axis=0)
    mean = betas.sum(axis=0, where=present) / counts
    variance = np.square(betas - mean).sum(axis=0, where=present) / np.where(counts > 1, counts - 1, np.nan)
    mean = mean if prior_mean is None else np.full_like(mean, prior_mean)
    variance = variance if prior_variance is None else np.full_like(mean, prior_variance)
    noise = np.square(errors)
    pull = np.where(noise == 0, 0, noise / (variance + noise))
    return Shrunk(betas + pull * (mean - betas), mean, variance)
