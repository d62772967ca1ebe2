"""Least squares for every asset in every window, from window sums. CAPM is the case of one factor."""

from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.decay import decayed_inference, decayed_sums
from betaline.engine.risk.windows import Windows
from betaline.runtime.threads import each

_CHUNK_CELLS = 100_000
_LARGEST_RETURN = 1e100
_LEAST_WEIGHT = 1e-100  # below it, the squares of weights lose their digits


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
    regressors: Floats  # (regressors, dates): the factors' excess returns, then their lags and leads
    factors: Floats  # (factors, dates), with no rate subtracted: only to tell whether one is flat
    windows: Windows
    intercept: bool
    min_observations: Ints  # (windows,)
    half_life: float | None = None
    estimates_only: bool = False  # which takes half the time, and leaves the errors, R² and volatility NaN

    @property
    def coefficient_count(self) -> int:
        return len(self.regressors) + self.intercept

    def total(self, values: Floats) -> Floats:
        """Σwₜvₜ over each window, where w is 1 unless there is a half-life: from (…, dates) to (…, windows)."""
        if self.half_life is None:
            return self.windows.sum(values)
        return decayed_sums(self.windows, self.half_life, values)


@dataclass(frozen=True)
class WindowFits:
    """Arrays of shape (assets, windows). `estimates` and `errors` hold one a regressor, then the intercept."""

    counts: Ints
    status: Ints
    estimates: Floats
    errors: Floats
    r_squared: Floats
    volatility: Floats
    effective_counts: Floats | None = None  # under a half-life: (Σw)² ÷ Σw², which takes the place of n in Student's t

    def statistics(self, coefficient: int) -> Floats:
        """t = b ÷ se for one coefficient: (assets, windows)."""
        return np.asarray(self.estimates[coefficient] / self.errors[coefficient])

    def p_values(self, coefficient: int) -> Floats:
        """Two-sided, of the hypothesis that a coefficient is 0, by Student's t with n − k degrees of freedom."""
        counts = self.counts if self.effective_counts is None else self.effective_counts
        return np.asarray(2 * scipy.special.stdtr(counts - len(self.estimates), -np.abs(self.statistics(coefficient))))

    def critical_values(self, confidence: float) -> Floats:
        """Student's t at (1 + confidence) / 2 with n − k degrees of freedom, computed once for each n that occurs."""
        if self.effective_counts is not None:
            counts, places = np.unique(self.effective_counts, return_inverse=True)
            values = -scipy.special.stdtrit(counts - len(self.estimates), (1 - confidence) / 2)
            return np.asarray(values[places].reshape(self.counts.shape))
        freedom = np.arange(self.counts.max() + 1) - len(self.estimates)
        occurs = np.zeros(len(freedom), dtype=bool)
        occurs[self.counts] = True
        table = np.full(len(freedom), np.nan)
        table[occurs] = -scipy.special.stdtrit(freedom[occurs], (1 - confidence) / 2)
        return np.asarray(table[self.counts])


def usable(values: Floats) -> Bools:
    """Whether each value is present, and small enough that a sum of squares cannot overflow."""
    return np.abs(values) < _LARGEST_RETURN


def fit_windows(regressions: Regressions) -> WindowFits:
    """b = (XᵀX)⁻¹Xᵀy on each window's n usable dates, with errors s√diag (XᵀX)⁻¹, where s² = Σe² / (n − k).

    With an intercept, the sums are centred and α = ȳ − bᵀx̄. R² is 1 − Σe² / Σy², so uncentred without one. These are
    the figures of R's `summary(lm(…))`. They come from window sums alone, so a longer window costs no more.
    Under a half-life, the sums and means are weighted, and the errors are those that `decay` describes.
    """
    asset_count, date_count = regressions.assets.shape
    shape = (asset_count, len(regressions.windows))
    room = partial(np.broadcast_to, np.nan) if regressions.estimates_only else np.empty
    fits = WindowFits(
        counts=np.empty(shape, np.int32),
        status=np.empty(shape, np.int8),
        estimates=np.empty((regressions.coefficient_count, *shape)),
        errors=room((regressions.coefficient_count, *shape)),
        r_squared=room(shape),
        volatility=room(shape),
        effective_counts=None if regressions.half_life is None else np.empty(shape),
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
    step = max(min(step, 4 * step // len(regressions.regressors)), 1)  # each has a matrix of products to itself
    list(each(fit_gapped, [gapped[at : at + step] for at in range(0, len(gapped), step)]))
    return fits


class _MarketSums:
    """All that does not depend on an asset's returns, beyond which dates are `present` (assets or 1, dates).

    `inverse` is (XᵀX)⁻¹, of shape (regressors, regressors, assets or 1, windows), and `unit_errors` are for s = 1.
    `weight` is Σw, and `residual_weight` the divisor of Σwe²: without a half-life, n and n − k.
    """

    def __init__(self, regressions: Regressions, present: Bools) -> None:
        total = regressions.total
        windows = regressions.windows
        ones = present.astype(float)
        self.x = np.where(present, regressions.regressors[:, None], 0)
        self.counts = windows.sum(ones)
        self.weight = self.counts if regressions.half_life is None else total(ones)
        products = total(self.x[:, None] * self.x)
        squares = _diagonal(products).copy()
        self.means = total(self.x) / self.weight if regressions.intercept else None
        if self.means is not None:
            products = products - self.weight * self.means[:, None] * self.means
        self.inverse, singular = _invert(products, squares)
        factors = np.where(present, regressions.factors[:, None], 0)
        factor_squares = windows.sum(factors * factors)
        flat = (factor_squares - windows.sum(factors) ** 2 / self.counts <= 1e-13 * factor_squares).any(axis=0)
        too_few = self.counts < np.maximum(regressions.min_observations, regressions.coefficient_count + 1)
        if regressions.half_life is None:
            self.unit_errors = self._plain_unit_errors()
            self.residual_weight = self.counts - regressions.coefficient_count
            self.effective_counts = self.counts
        else:
            decayed = decayed_inference(windows, regressions.half_life, self.x, ones, self.inverse, self.means)
            self.unit_errors = decayed.unit_errors
            self.residual_weight = decayed.residual_weight
            self.effective_counts = decayed.effective_counts
            too_few |= ~(self.effective_counts > regressions.coefficient_count) | (self.weight < _LEAST_WEIGHT)
        causes = [too_few, flat | (singular & (len(factors) == 1)), singular]
        self.status = np.select(causes, [Status.too_few_observations, Status.flat_market, Status.collinear_factors])
        self.inverse[:, :, self.status != Status.ok] = np.nan

    def _plain_unit_errors(self) -> Floats:
        errors = np.sqrt(_diagonal(self.inverse))
        if self.means is None:
            return errors
        alpha_variance = 1 / self.counts + np.einsum("j...,jk...,k...->...", self.means, self.inverse, self.means)
        return np.concatenate([errors, np.sqrt(alpha_variance)[None]])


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
    total = regressions.total
    cross_products = total(market.x * y)
    if market.means is not None:
        sums = total(y)
        cross_products = cross_products - market.means * sums
    slopes = _dot(market.inverse.swapaxes(0, 1), cross_products)
    fits.counts[rows] = market.counts
    if fits.effective_counts is not None:
        fits.effective_counts[rows] = market.effective_counts
    fits.status[rows] = market.status
    fits.estimates[: len(slopes), rows] = slopes
    if market.means is not None:
        fits.estimates[-1, rows] = sums / market.weight - _dot(slopes, market.means)
    if regressions.estimates_only:
        return
    squares = total(y * y)
    rounding = 1e-14 * squares
    if market.means is not None:
        squares = squares - sums * sums / market.weight
        squares[squares <= rounding] = 0
    residual_squares = squares - _dot(slopes, cross_products)
    residual_squares[residual_squares <= rounding] = 0
    volatility = np.sqrt(residual_squares / market.residual_weight)
    fits.volatility[rows] = volatility
    fits.r_squared[rows] = 1 - residual_squares / squares
    fits.errors[:, rows] = market.unit_errors * volatility


def _dot(left: Floats, right: Floats) -> Floats:
    """Σₖ leftₖ × rightₖ, broadcast."""
    result: Floats = left[0] * right[0]
    for a, b in zip(left[1:], right[1:], strict=True):
        result += a * b
    return result
