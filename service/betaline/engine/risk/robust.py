"""Fits that need each window's residuals: robust errors, Huber's estimator and total least squares.

Windows are gathered into batches of shape (windows, dates, columns), in which an absent date is a row of zeros.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from betaline.engine.arrays import Bools, Floats, Ints
from betaline.engine.huber import HUBER_THRESHOLD, NORMAL_QUARTILE, huber_error_scale, huber_weights
from betaline.engine.parallel import each
from betaline.engine.risk.regressions import Regressions, Status, WindowFits, usable
from betaline.engine.solvers.sandwich import LEVERAGE_POWER, Covariance

Estimator = Literal["ols", "huber", "tls"]

_BATCH_CELLS = 200_000


@dataclass(frozen=True)
class _Batch:
    x: Floats
    y: Floats
    present: Bools

    @property
    def counts(self) -> Ints:
        return np.asarray(self.present.sum(axis=1))

    @property
    def freedom(self) -> Ints:
        return self.counts - int(self.x.shape[2])

    def residuals(self, estimates: Floats) -> Floats:
        return self.y - (self.x @ estimates[:, :, None])[:, :, 0]


@dataclass(frozen=True)
class _Fit:
    """`scores` are the estimating equations' terms, and `bread` the inverse of their derivative."""

    estimates: Floats
    scores: Floats
    bread: Floats
    classical: Floats


def refit_windows(
    problem: Regressions, fits: WindowFits, estimator: Estimator, covariance: Covariance, lags: int
) -> None:
    """Overwrites the least-squares figures of every window whose status is ok."""
    pairs = np.argwhere(fits.status == Status.ok)
    length = int((problem.windows.stops - problem.windows.starts).max())
    columns = np.vstack([problem.regressors, np.ones((int(problem.intercept), problem.assets.shape[1]))]).T

    def refit(chunk: Ints) -> None:
        assets, windows = chunk.T
        batch = _gather(problem, columns, assets, windows, length, close_gaps=covariance == "hac")
        start = fits.estimates[:, assets, windows].T
        if estimator == "tls":
            fit = _total_least_squares(batch, intercept=problem.intercept)
        else:
            fit = _huber(batch, start) if estimator == "huber" else _least_squares(batch, start)
        variances = fit.classical if covariance == "classical" else _sandwich(batch, fit, covariance, lags)
        fits.errors[:, assets, windows] = np.sqrt(np.maximum(np.einsum("mkk->km", variances), 0))
        if estimator != "ols":
            residual = np.square(batch.residuals(fit.estimates)).sum(axis=1)
            mean = batch.y.sum(axis=1) / batch.counts * problem.intercept
            total = np.square((batch.y - mean[:, None]) * batch.present).sum(axis=1)
            fits.estimates[:, assets, windows] = fit.estimates.T
            fits.r_squared[assets, windows] = 1 - residual / total
            fits.volatility[assets, windows] = np.sqrt(residual / batch.freedom)

    step = max(_BATCH_CELLS // (length * problem.size), 1)
    list(each(refit, [pairs[at : at + step] for at in range(0, len(pairs), step)]))


def _gather(
    problem: Regressions, columns: Floats, assets: Ints, windows: Ints, length: int, *, close_gaps: bool
) -> _Batch:
    dates = problem.windows.starts[windows, None] + np.arange(length)
    present = dates < problem.windows.stops[windows, None]
    dates = np.minimum(dates, len(columns) - 1)
    y = problem.assets[assets[:, None], dates] - problem.rate[dates]
    present &= usable(y) & usable(columns).all(axis=1)[dates]
    if close_gaps and not present.all():  # as in R, lags count the rows that were fitted
        order = np.argsort(~present, axis=1, kind="stable")
        dates, y = np.take_along_axis(dates, order, axis=1), np.take_along_axis(y, order, axis=1)
        present = np.take_along_axis(present, order, axis=1)
    return _Batch(np.where(present[:, :, None], columns[dates], 0), np.where(present, y, 0), present)


def _cross(left: Floats, right: Floats) -> Floats:
    return np.asarray(left.swapaxes(1, 2) @ right)


def _inverse(matrices: Floats) -> Floats:
    """NaN for a singular matrix, so that one window does not fail its batch."""
    regular = np.asarray(np.isfinite(matrices).all(axis=(1, 2)))
    regular[regular] = np.linalg.slogdet(matrices[regular])[0] != 0
    inverse = np.full_like(matrices, np.nan)
    inverse[regular] = np.linalg.inv(matrices[regular])
    return inverse


def _least_squares(batch: _Batch, estimates: Floats) -> _Fit:
    residuals, bread = batch.residuals(estimates), _inverse(_cross(batch.x, batch.x))
    variance = np.square(residuals).sum(axis=1) / batch.freedom
    return _Fit(estimates, batch.x * residuals[:, :, None], bread, bread * variance[:, None, None])


def _robust_scale(batch: _Batch, residuals: Floats) -> Floats:
    ordered = np.sort(np.where(batch.present, np.abs(residuals), np.inf), axis=1)
    middle = np.stack([(batch.counts - 1) // 2, batch.counts // 2], axis=1)
    return np.asarray(np.take_along_axis(ordered, middle, axis=1).mean(axis=1, keepdims=True) / NORMAL_QUARTILE)


def _huber(batch: _Batch, start: Floats) -> _Fit:
    estimates, moving = start.copy(), np.arange(len(start))
    for _ in range(200):
        part = _Batch(batch.x[moving], batch.y[moving], batch.present[moving])
        residuals = part.residuals(estimates[moving])
        scale = _robust_scale(part, residuals)
        weighted = part.x * huber_weights(residuals, HUBER_THRESHOLD * scale)[:, :, None]
        step = np.nan_to_num(_inverse(_cross(weighted, part.x)) @ _cross(weighted, residuals[:, :, None]))
        estimates[moving] += step[:, :, 0]
        moving = moving[
            np.abs(part.x @ step).max(axis=(1, 2)) > 1e-10 * scale[:, 0] + 1e-15 * np.abs(part.y).max(axis=1)
        ]
        if not len(moving):
            break
    residuals = batch.residuals(estimates)
    limit = HUBER_THRESHOLD * _robust_scale(batch, residuals)
    clipped, inside = np.clip(residuals, -limit, limit), (np.abs(residuals) <= limit) & batch.present
    spread = huber_error_scale(np.square(clipped).sum(axis=1), inside.sum(axis=1), batch.counts, batch.x.shape[2])
    classical = _inverse(_cross(batch.x, batch.x)) * np.square(spread)[:, None, None]
    return _Fit(
        estimates, batch.x * clipped[:, :, None], _inverse(_cross(batch.x * inside[:, :, None], batch.x)), classical
    )


def _total_least_squares(batch: _Batch, *, intercept: bool) -> _Fit:
    factors = batch.x.shape[2] - intercept
    joined = np.concatenate([batch.x[:, :, :factors], batch.y[:, :, None]], axis=2)
    means = joined.sum(axis=1, keepdims=True) / batch.counts[:, None, None] * intercept
    centered = (joined - means) * batch.present[:, :, None]
    values, vectors = np.linalg.eigh(_cross(centered, centered))
    slopes = -vectors[:, :-1, 0] / vectors[:, -1:, 0]
    alpha = means[:, 0, -1:] - (means[:, 0, :-1] * slopes).sum(axis=1, keepdims=True)
    estimates = np.hstack([slopes, alpha]) if intercept else slopes
    residuals = batch.residuals(estimates)
    # The equations pair each residual with the nearest point on the fitted plane, not with the observed factors.
    nearest = batch.x.copy()
    nearest[:, :, :factors] += (
        residuals[:, :, None] * (slopes / (1 + np.square(slopes).sum(axis=1, keepdims=True)))[:, None]
    )
    shrink = np.diag(np.arange(batch.x.shape[2]) < factors) * values[:, 0, None, None]
    bread = _inverse(_cross(batch.x, batch.x) - shrink)
    variance = np.square(residuals).sum(axis=1) / batch.freedom
    classical = bread @ _cross(nearest, nearest) @ bread * variance[:, None, None]
    return _Fit(estimates, nearest * residuals[:, :, None], bread, classical)


def _sandwich(batch: _Batch, fit: _Fit, covariance: Covariance, lags: int) -> Floats:
    scores = fit.scores
    if covariance in LEVERAGE_POWER:
        slack = 1 - (batch.x @ _inverse(_cross(batch.x, batch.x)) * batch.x).sum(axis=2, keepdims=True)
        scores = scores / np.where(slack > 1e-10, slack, np.nan) ** LEVERAGE_POWER[covariance]
    meat = _cross(scores, scores)
    if covariance == "hc1":
        meat *= (batch.counts / batch.freedom)[:, None, None]
    for lag in range(1, min(lags + 1, scores.shape[1]) if covariance == "hac" else 0):
        pairs = _cross(scores[:, lag:], scores[:, :-lag])
        meat += (1 - lag / (lags + 1)) * (pairs + pairs.swapaxes(1, 2))
    return np.asarray(fit.bread @ meat @ fit.bread)
