"""Least squares for every asset in every window, from window sums. CAPM is the case of one factor."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.numerics.threads import each
from betaline.engine.risk.windows import Windows

_CHUNK_CELLS = 100_000
_LARGEST_RETURN = 1e100


class Status(IntEnum):
    ok = 0
    too_few_observations = 1
    flat_market = 2
    collinear_factors = 3


@dataclass(frozen=True)
class Regressions:
    """For each asset and window, the regression of `assets` less `rate` on `regressors`."""

    assets: Floats  # (assets, dates)
    rate: Floats  # (dates,)
    regressors: Floats  # (regressors, dates): the factors' excess returns, then their lags
    factors: Floats  # (factors, dates), with no rate subtracted: only to tell whether one is flat
    windows: Windows
    intercept: bool
    min_observations: Ints  # (windows,)

    @property
    def coefficient_count(self) -> int:
        return len(self.regressors) + self.intercept


@dataclass(frozen=True)
class WindowFits:
    """Arrays of shape (assets, windows). `estimates` and `errors` hold one a regressor, then the intercept."""

    counts: Ints
    status: Ints
    estimates: Floats
    errors: Floats
    r_squared: Floats
    volatility: Floats

    def critical_values(self, confidence: float) -> Floats:
        """Student's t at (1 + confidence) / 2 with n − k degrees of freedom, computed once for each n that occurs."""
        freedom = np.arange(self.counts.max() + 1) - len(self.estimates)
        occurs = np.zeros(len(freedom), dtype=bool)
        occurs[self.counts] = True
        table = np.full(len(freedom), np.nan)
        table[occurs] = -scipy.special.stdtrit(freedom[occurs], (1 - confidence) / 2)
        return np.asarray(table[self.counts])


def usable(values: Floats) -> Bools:
    """Neither missing, nor so large that a sum of squares could overflow."""
    return np.abs(values) < _LARGEST_RETURN


def fit_windows(regressions: Regressions) -> WindowFits:
    """b = (XᵀX)⁻¹Xᵀy on each window's n usable dates, with errors s√diag (XᵀX)⁻¹, where s² = Σe² / (n − k).

    With an intercept, the sums are centred and α = ȳ − bᵀx̄. R² is 1 − Σe² / Σy², so uncentred without one. These are
    the figures of R's `summary(lm(…))`. They come from window sums alone, so a longer window costs no more.
    """
    asset_count, date_count = regressions.assets.shape
    shape = (asset_count, len(regressions.windows))
    fits = WindowFits(
        counts=np.empty(shape, np.int32),
        status=np.empty(shape, np.int8),
        estimates=np.empty((regressions.coefficient_count, *shape)),
        errors=np.empty((regressions.coefficient_count, *shape)),
        r_squared=np.empty(shape),
        volatility=np.empty(shape),
    )
    open_dates = usable(regressions.regressors).all(axis=0) & usable(regressions.rate)
    # Assets without gaps share the market's sums. Each of the others needs its own.
    with np.errstate(all="ignore"):
        shared = _MarketSums(regressions, open_dates[None])

    def fit_complete(rows: slice) -> Ints:
        """Returns those of the assets that turn out to have gaps."""
        y = regressions.assets[rows] - regressions.rate
        if not open_dates.all():
            y[:, ~open_dates] = 0
        _solve(regressions, shared, y, fits, rows)
        return int(rows.start) + np.flatnonzero(~usable(np.einsum("at,at->a", y, y)))

    def fit_gapped(rows: Ints) -> None:
        y = regressions.assets[rows] - regressions.rate
        present = usable(y) & open_dates
        _solve(regressions, _MarketSums(regressions, present), np.where(present, y, 0), fits, rows)

    step = max(_CHUNK_CELLS // (date_count * len(regressions.regressors)), 1)
    gapped = np.concatenate(list(each(fit_complete, [slice(at, at + step) for at in range(0, asset_count, step)])))
    step = max(step // len(regressions.regressors), 1)
    list(each(fit_gapped, [gapped[at : at + step] for at in range(0, len(gapped), step)]))
    return fits


class _MarketSums:
    """All that does not depend on an asset's returns, beyond which dates are `present` (assets or 1, dates).

    `inverse` is (XᵀX)⁻¹, of shape (regressors, regressors, assets or 1, windows), and `unit_errors` are for s = 1.
    """

    def __init__(self, regressions: Regressions, present: Bools) -> None:
        total = regressions.windows.sum
        self.x = np.where(present, regressions.regressors[:, None], 0)
        self.counts = total(present.astype(float))
        products = total(self.x[:, None] * self.x)
        squares = _diagonal(products).copy()
        self.means = total(self.x) / self.counts if regressions.intercept else None
        if self.means is not None:
            products = products - self.counts * self.means[:, None] * self.means
        self.inverse, singular = _invert(products, squares)
        factors = np.where(present, regressions.factors[:, None], 0)
        factor_squares = total(factors * factors)
        flat = (factor_squares - total(factors) ** 2 / self.counts <= 1e-13 * factor_squares).any(axis=0)
        too_few = self.counts < np.maximum(regressions.min_observations, regressions.coefficient_count + 1)
        causes = [too_few, flat | (singular & (len(factors) == 1)), singular]
        self.status = np.select(causes, [Status.too_few_observations, Status.flat_market, Status.collinear_factors])
        self.inverse[:, :, self.status != Status.ok] = np.nan
        self.unit_errors = np.sqrt(_diagonal(self.inverse))
        if self.means is not None:
            alpha_variance = 1 / self.counts + np.einsum("j...,jk...,k...->...", self.means, self.inverse, self.means)
            self.unit_errors = np.concatenate([self.unit_errors, np.sqrt(alpha_variance)[None]])


def _diagonal(matrices: Floats) -> Floats:
    return np.moveaxis(matrices.diagonal(), -1, 0)


def _invert(matrices: Floats, squares: Floats) -> tuple[Floats, Bools]:
    """Gauss-Jordan over the first two axes; and where a pivot is lost in the rounding of these sums of `squares`.

    Unlike `numpy.linalg.inv`, this tells which matrices are singular, and does not fail the batch for one of them.
    """
    inverse = matrices.copy()
    singular = np.zeros(matrices.shape[2:], dtype=bool)
    for k in range(len(inverse)):
        column = inverse[:, k].copy()
        pivot = column[k].copy()
        singular |= ~(pivot > 1e-12 * squares[k])
        column[k] = 0
        inverse[:, k] = 0
        inverse[k, k] = 1
        inverse[k] /= pivot
        inverse -= column[:, None] * inverse[k]
    return inverse, singular


def _solve(regressions: Regressions, market: _MarketSums, y: Floats, fits: WindowFits, rows: slice | Ints) -> None:
    """Fill in these `rows` of `fits`, from their excess returns `y`, which are 0 on absent dates."""
    total = regressions.windows.sum
    cross_products = total(market.x * y)
    squares = total(y * y)
    rounding = 1e-14 * squares
    if market.means is not None:
        sums = total(y)
        cross_products = cross_products - market.means * sums
        squares = squares - sums * sums / market.counts
        squares[squares <= rounding] = 0
    slopes = _dot(market.inverse.swapaxes(0, 1), cross_products)
    residual_squares = squares - _dot(slopes, cross_products)
    residual_squares[residual_squares <= rounding] = 0
    volatility = np.sqrt(residual_squares / (market.counts - regressions.coefficient_count))
    fits.counts[rows] = market.counts
    fits.status[rows] = market.status
    fits.volatility[rows] = volatility
    fits.r_squared[rows] = 1 - residual_squares / squares
    fits.errors[:, rows] = market.unit_errors * volatility
    fits.estimates[: len(slopes), rows] = slopes
    if market.means is not None:
        fits.estimates[-1, rows] = sums / market.counts - _dot(slopes, market.means)


def _dot(left: Floats, right: Floats) -> Floats:
    """Σₖ leftₖ × rightₖ, broadcast."""
    result: Floats = left[0] * right[0]
    for a, b in zip(left[1:], right[1:], strict=True):
        result += a * b
    return result
