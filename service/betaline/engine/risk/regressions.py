"""Least squares for every asset in every window, from window sums. CAPM is the case of one factor."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import scipy

from betaline.engine.arrays import Floats, Ints
from betaline.engine.parallel import each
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
    """`regressors` (factors, dates) and `assets` less `rate` are excess returns; `raw` is the factors' own returns."""

    assets: Floats
    rate: Floats
    regressors: Floats
    raw: Floats
    windows: Windows
    intercept: bool
    fewest: Ints  # observations that each window needs

    @property
    def size(self) -> int:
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
        freedom = np.arange(self.counts.max() + 1) - len(self.estimates)
        occurs = np.zeros(len(freedom), dtype=bool)
        occurs[self.counts] = True
        table = np.full(len(freedom), np.nan)
        table[occurs] = -scipy.special.stdtrit(freedom[occurs], (1 - confidence) / 2)
        values: Floats = table[self.counts]
        return values


def usable(values: Floats) -> Any:
    return np.abs(values) < _LARGEST_RETURN


def fit_windows(problem: Regressions) -> WindowFits:
    assets, dates = problem.assets.shape
    shape = assets, len(problem.windows.firsts)
    fits = WindowFits(
        np.empty(shape, np.int32),
        np.empty(shape, np.int8),
        np.empty((problem.size, *shape)),
        np.empty((problem.size, *shape)),
        np.empty(shape),
        np.empty(shape),
    )
    open_dates = usable(problem.regressors).all(axis=0) & usable(problem.rate)
    # Assets without gaps share the market's sums. Each of the others needs its own.
    with np.errstate(all="ignore"):
        shared = _MarketSums(problem, open_dates[None])

    def fit_complete(rows: slice) -> Ints:
        y = problem.assets[rows] - problem.rate
        if not open_dates.all():
            y[:, ~open_dates] = 0
        _solve(problem, shared, y, fits, rows)
        return int(rows.start) + np.flatnonzero(~usable(np.einsum("at,at->a", y, y)))

    def fit_gapped(rows: Ints) -> None:
        y = problem.assets[rows] - problem.rate
        present = usable(y) & open_dates
        _solve(problem, _MarketSums(problem, present), np.where(present, y, 0), fits, rows)

    step = max(_CHUNK_CELLS // (dates * len(problem.regressors)), 1)
    gapped = np.concatenate(list(each(fit_complete, [slice(at, at + step) for at in range(0, assets, step)])))
    step = max(step // len(problem.regressors), 1)
    list(each(fit_gapped, [gapped[at : at + step] for at in range(0, len(gapped), step)]))
    return fits


class _MarketSums:
    """All that does not depend on an asset's returns, beyond which dates are `present` (assets or 1, dates)."""

    def __init__(self, problem: Regressions, present: Any) -> None:
        total = problem.windows.sum
        self.x = np.where(present, problem.regressors[:, None], 0)
        self.counts = total(present.astype(float))
        products = total(self.x[:, None] * self.x)
        sizes = np.einsum("kk...->k...", products).copy()
        self.means = total(self.x) / self.counts if problem.intercept else None
        if self.means is not None:
            products = products - self.counts * self.means[:, None] * self.means
        self.inverse, singular = _invert(products, sizes)
        raw = np.where(present, problem.raw[:, None], 0)
        raw_squares = total(raw * raw)
        flat = (raw_squares - total(raw) ** 2 / self.counts <= 1e-13 * raw_squares).any(axis=0)
        too_few = self.counts < np.maximum(problem.fewest, problem.size + 1)
        one_factor = len(problem.raw) == 1
        causes = [too_few, flat | (singular & one_factor), singular]
        self.status = np.select(causes, [Status.too_few_observations, Status.flat_market, Status.collinear_factors])
        self.inverse[:, :, self.status != Status.ok] = np.nan
        self.unit_errors = np.sqrt(np.einsum("kk...->k...", self.inverse))
        if self.means is not None:
            spread = 1 / self.counts + np.einsum("j...,jk...,k...->...", self.means, self.inverse, self.means)
            self.unit_errors = np.concatenate([self.unit_errors, np.sqrt(spread)[None]])


def _invert(matrices: Floats, sizes: Floats) -> tuple[Floats, Any]:
    """Gauss-Jordan over the first two axes; and where a pivot is lost in the rounding of sums of these `sizes`."""
    inverse = matrices.copy()
    singular = np.zeros(matrices.shape[2:], dtype=bool)
    for k in range(len(inverse)):
        pivot, column = inverse[k, k].copy(), inverse[:, k].copy()
        singular |= ~(pivot > 1e-12 * sizes[k])
        column[k] = 0
        inverse[:, k], inverse[k, k] = 0, 1
        inverse[k] /= pivot
        inverse -= column[:, None] * inverse[k]
    return inverse, singular


def _solve(problem: Regressions, market: _MarketSums, y: Floats, fits: WindowFits, rows: slice | Ints) -> None:
    total = problem.windows.sum
    cross, squares = total(market.x * y), total(y * y)
    floor = 1e-14 * squares  # what is left below this is rounding
    if market.means is not None:
        sums = total(y)
        cross = cross - market.means * sums
        squares = squares - sums * sums / market.counts
        squares[squares <= floor] = 0
    slopes = _dot(market.inverse.swapaxes(0, 1), cross)
    residual = squares - _dot(slopes, cross)
    residual[residual <= floor] = 0
    volatility = np.sqrt(residual / (market.counts - problem.size))
    fits.counts[rows], fits.status[rows], fits.volatility[rows] = market.counts, market.status, volatility
    fits.r_squared[rows] = 1 - residual / squares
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
