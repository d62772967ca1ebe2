"""Dependence between neighbouring rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.data.timeline import Timeline
from betaline.engine.numerics.arrays import Bools, Floats, Ints

_EXACT_BELOW_ROWS = 100


def autocorrelations(values: Floats, lags: int) -> Floats:
    """rₖ = Σₜ (xₜ − x̄) (xₜ₊ₖ − x̄) / Σₜ (xₜ − x̄)² at lags 1 to `lags`, as R's `acf`. The shape is (lags,)."""
    centered = values - values[0]
    centered = centered - centered.mean()
    size = 1 << (len(values) + lags).bit_length()
    sums = np.fft.irfft(np.square(np.abs(np.fft.rfft(centered, size))), size)[: lags + 1]
    return np.asarray(sums[1:] / sums[0])


def partial_autocorrelations(acf: Floats) -> Floats:
    """The last coefficient of each order's autoregression, (lags,), by the Durbin-Levinson recursion: R's `pacf`."""
    partial = np.empty_like(acf)
    coefficients: Floats = np.zeros(0)
    for lag in range(len(acf)):
        partial[lag] = (acf[lag] - coefficients @ acf[:lag][::-1]) / (1 - coefficients @ acf[:lag])
        coefficients = np.append(coefficients - partial[lag] * coefficients[::-1], partial[lag])
    return partial


def panel_autocorrelations(
    values: Floats, timeline: Timeline, lags: int, *, has_series_effects: bool
) -> tuple[Floats, Ints]:
    """rₖ = Σ xᵢxⱼ / Σ x² over the pairs of centred values that are k periods apart in one series; and their count.

    Both have the shape (lags,), less any lag without pairs. Fitting each series its own mean gives two of its T
    residuals the covariance −σ² / T, which is taken out if the model `has_series_effects`.
    """
    centered = values - values.mean()
    sizes = np.bincount(timeline.series)
    spare = len(values) - np.count_nonzero(sizes)
    squares = centered @ centered
    induced = -squares / spare / sizes[timeline.series] if has_series_effects and spare else np.zeros(len(values))
    earlier = [timeline.earlier(lag) for lag in range(1, lags + 1)]
    sums = np.array([(centered * centered[rows] - induced)[rows >= 0].sum() for rows in earlier])
    pairs = np.array([np.count_nonzero(rows >= 0) for rows in earlier])
    return sums[pairs > 0] / squares, pairs[pairs > 0]


def suggested_order(pacf: Floats, count: int) -> int:
    """The autoregression with the lowest BIC, by Yule-Walker."""
    criteria = count * np.cumsum(np.log1p(-np.square(pacf))) + np.log(count) * np.arange(1, len(pacf) + 1)
    return int(np.nanargmin(np.append(0, criteria)))


def ljung_box(acf: Floats, count: int, pairs: Ints | None = None) -> tuple[float, float]:
    """Q = n (n + 2) Σₖ rₖ² / (n − k), and its p-value against χ²(lags). It equals R's `Box.test(type = "Ljung")`.

    In a panel, each lag's number of `pairs` takes the place of n − k.
    """
    pairs = count - np.arange(1, len(acf) + 1) if pairs is None else pairs
    statistic = float(count * (count + 2) * np.sum(np.square(acf) / pairs))
    return statistic, float(scipy.special.chdtrc(len(acf), statistic))


@dataclass(frozen=True)
class DurbinWatson:
    statistic: float
    p_value: float


def durbin_watson_statistic(residuals: Floats, follows: Bools | None = None) -> float:
    """d = Σₜ (eₜ − eₜ₋₁)² / Σₜ eₜ², which is near 2 for independent errors (Durbin and Watson 1950).

    `follows`, (rows − 1,), marks the steps that stay within a series. The mean of those stands in for the others.
    """
    steps = np.square(np.diff(residuals))
    return float((steps.sum() if follows is None else steps[follows].mean() * len(steps)) / (residuals @ residuals))


def durbin_watson(residuals: Floats, orthonormal: Iterable[Floats], rank: int) -> DurbinWatson:
    """Against positive autocorrelation, as R's `dwtest`. `orthonormal` gives the design's basis, block by block."""
    count = len(residuals)
    statistic = durbin_watson_statistic(residuals)
    if count < _EXACT_BELOW_ROWS:
        basis = np.hstack(list(orthonormal))
        differenced = np.diff(np.eye(count) - basis.T @ basis, axis=0)
        values = np.linalg.eigvalsh(differenced.T @ differenced)[rank:]
        return DurbinWatson(statistic, _below_zero(values - statistic))
    first = np.zeros((rank, rank))  # sums of products of the basis's first differences
    second = 0.0  # the sum of squares of its second differences
    carried = None
    for block in orthonormal:
        joined = np.hstack([np.tile(block[:, :1], 2) if carried is None else carried, block])
        steps = np.diff(joined, axis=1)
        first += steps[:, 1:] @ steps[:, 1:].T
        second += float(np.square(np.diff(steps, axis=1)).sum())
        carried = joined[:, -2:]
    second += float(np.square(steps[:, -1]).sum())
    freedom = count - rank
    trace = 2 * (count - 1) - np.trace(first)
    squared_trace = 2 * (3 * count - 4) - 2 * second + np.square(first).sum()
    variance = 2 * (squared_trace - trace**2 / freedom) / (freedom * (freedom + 2))
    return DurbinWatson(statistic, float(scipy.special.ndtr((statistic - trace / freedom) / np.sqrt(variance))))


def _below_zero(weights: Floats) -> float:
    """The chance that a weighted sum of χ²₁ variables is negative: Imhof's integral, over log u."""
    step = 0.02
    scaled = weights[:, None] * np.exp(np.arange(-35, 45, step))
    integrand = np.sin(np.arctan(scaled).sum(axis=0) / 2) * np.exp(-np.log1p(scaled**2).sum(axis=0) / 4)
    return float(np.clip(0.5 - step * integrand.sum() / np.pi, 0, 1))
