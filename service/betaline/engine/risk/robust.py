"""Fits that need each window's residuals: robust errors, Huber's estimator and total least squares.

Windows are gathered into batches of shape (windows, dates, columns), in which an absent date is a row of zeros.
Under a half-life each row is scaled by the root of its weight, which makes the sandwiches those of a weighted fit.
"""

from dataclasses import dataclass

import numpy as np

from betaline.engine.glm.covariances.heteroscedastic import HC2, HC3
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.numerics.huber import HUBER_THRESHOLD, NORMAL_QUARTILE, huber_error_scale, huber_weights
from betaline.engine.risk.decay import decay_weights
from betaline.engine.risk.options import CovarianceName, RiskOptions
from betaline.engine.risk.regressions import Regressions, Status, WindowFits, usable
from betaline.runtime.threads import each

_BATCH_CELLS = 200_000

_LEVERAGE_POWER = {each.name: each.leverage_power for each in (HC2, HC3)}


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


def refit_windows(regressions: Regressions, fits: WindowFits, options: RiskOptions) -> None:
    """Overwrite the least-squares figures of each window whose status is ok, by `estimator` and `covariance`.

    Huber's estimate is that of MASS's `rlm`. Total least squares minimises Σe² / (1 + βᵀβ), the squared distances at
    right angles to the plane. Robust covariances are those of `vcovHC` and `NeweyWest` in R's sandwich package.
    """
    longest = int((regressions.windows.stops - regressions.windows.starts).max())
    design = np.vstack([regressions.regressors, np.ones((int(regressions.intercept), len(regressions.rate)))]).T

    def refit(pairs: Ints) -> None:
        assets, windows = pairs.T
        batch = _gather(regressions, design, assets, windows, longest, close_gaps=options.covariance == "hac")
        start = fits.estimates[:, assets, windows].T
        if options.estimator == "tls":
            fit = _total_least_squares(batch, intercept=regressions.intercept)
        else:
            fit = _huber(batch, start) if options.estimator == "huber" else _least_squares(batch, start)
        covariances = _covariances(batch, fit, options.covariance, options.hac_lags or 0)
        fits.errors[:, assets, windows] = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2).T, 0))
        if not options.is_least_squares:
            residual_squares = np.square(batch.residuals(fit.estimates)).sum(axis=1)
            mean = batch.y.sum(axis=1) / batch.counts * regressions.intercept
            total_squares = np.square((batch.y - mean[:, None]) * batch.present).sum(axis=1)
            fits.estimates[:, assets, windows] = fit.estimates.T
            fits.r_squared[assets, windows] = 1 - residual_squares / total_squares
            fits.volatility[assets, windows] = np.sqrt(residual_squares / batch.freedom)

    fitted = np.argwhere(fits.status == Status.ok)
    step = max(_BATCH_CELLS // (longest * regressions.coefficient_count), 1)
    list(each(refit, [fitted[at : at + step] for at in range(0, len(fitted), step)]))


def _gather(
    regressions: Regressions, design: Floats, assets: Ints, windows: Ints, length: int, *, close_gaps: bool
) -> _Batch:
    dates = regressions.windows.starts[windows, None] + np.arange(length)
    present = dates < regressions.windows.stops[windows, None]
    dates = np.minimum(dates, len(design) - 1)
    y = regressions.assets[assets[:, None], dates] - regressions.rate[dates]
    present &= usable(y) & np.asarray(usable(design).all(axis=1))[dates]
    if close_gaps and not present.all():  # as in R, lags count the rows that were fitted
        order = np.argsort(~present, axis=1, kind="stable")
        dates = np.take_along_axis(dates, order, axis=1)
        y = np.take_along_axis(y, order, axis=1)
        present = np.take_along_axis(present, order, axis=1)
    x = design[dates]
    if regressions.half_life is not None:
        roots = decay_weights(regressions.windows.stops[windows, None] - 1 - dates, 2 * regressions.half_life)
        x = x * roots[:, :, None]
        y = y * roots
    return _Batch(np.where(present[:, :, None], x, 0), np.where(present, y, 0), present)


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
    residuals = batch.residuals(estimates)
    bread = _inverse(_cross(batch.x, batch.x))
    variance = np.square(residuals).sum(axis=1) / batch.freedom
    return _Fit(estimates, batch.x * residuals[:, :, None], bread, bread * variance[:, None, None])


def _robust_scale(batch: _Batch, residuals: Floats) -> Floats:
    """The median of |e| ÷ 0.6745, which estimates σ under normal errors: (windows, 1)."""
    ordered = np.sort(np.where(batch.present, np.abs(residuals), np.inf), axis=1)
    middle = np.stack([(batch.counts - 1) // 2, batch.counts // 2], axis=1)
    return np.asarray(np.take_along_axis(ordered, middle, axis=1).mean(axis=1, keepdims=True) / NORMAL_QUARTILE)


def _huber(batch: _Batch, start: Floats) -> _Fit:
    """Iteratively reweighted least squares, with the scale estimated afresh in each step."""
    estimates = start.copy()
    moving = np.arange(len(start))
    for _ in range(200):
        unsettled = _Batch(batch.x[moving], batch.y[moving], batch.present[moving])
        residuals = unsettled.residuals(estimates[moving])
        scale = _robust_scale(unsettled, residuals)
        weighted = unsettled.x * huber_weights(residuals, HUBER_THRESHOLD * scale)[:, :, None]
        step = np.nan_to_num(_inverse(_cross(weighted, unsettled.x)) @ _cross(weighted, residuals[:, :, None]))
        estimates[moving] += step[:, :, 0]
        tolerance = 1e-10 * scale[:, 0] + 1e-15 * np.abs(unsettled.y).max(axis=1)
        moving = moving[np.abs(unsettled.x @ step).max(axis=(1, 2)) > tolerance]
        if not len(moving):
            break
    residuals = batch.residuals(estimates)
    limit = HUBER_THRESHOLD * _robust_scale(batch, residuals)
    clipped = np.clip(residuals, -limit, limit)
    inside = (np.abs(residuals) <= limit) & batch.present
    spread = huber_error_scale(np.square(clipped).sum(axis=1), inside.sum(axis=1), batch.counts, batch.x.shape[2])
    classical = _inverse(_cross(batch.x, batch.x)) * np.square(spread)[:, None, None]
    bread = _inverse(_cross(batch.x * inside[:, :, None], batch.x))
    return _Fit(estimates, batch.x * clipped[:, :, None], bread, classical)


def _total_least_squares(batch: _Batch, *, intercept: bool) -> _Fit:
    """The plane is normal to the eigenvector of [X y]ᵀ[X y] with the least eigenvalue."""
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
    direction = slopes / (1 + np.square(slopes).sum(axis=1, keepdims=True))
    nearest[:, :, :factors] += residuals[:, :, None] * direction[:, None]
    factor_noise = np.diag(np.arange(batch.x.shape[2]) < factors) * values[:, 0, None, None]
    bread = _inverse(_cross(batch.x, batch.x) - factor_noise)
    variance = np.square(residuals).sum(axis=1) / batch.freedom
    classical = bread @ _cross(nearest, nearest) @ bread * variance[:, None, None]
    return _Fit(estimates, nearest * residuals[:, :, None], bread, classical)


def _covariances(batch: _Batch, fit: _Fit, covariance: CovarianceName, lags: int) -> Floats:
    """Bread × meat × bread, where the meat is Σssᵀ over the scores s, plus Bartlett's weights on `lags` of them."""
    if covariance == "classical":
        return fit.classical
    scores = fit.scores
    if covariance in _LEVERAGE_POWER:
        slack = 1 - (batch.x @ _inverse(_cross(batch.x, batch.x)) * batch.x).sum(axis=2, keepdims=True)
        scores = scores / np.where(slack > 1e-10, slack, np.nan) ** _LEVERAGE_POWER[covariance]
    meat = _cross(scores, scores)
    if covariance == "hc1":
        meat *= (batch.counts / batch.freedom)[:, None, None]
    for lag in range(1, min(lags + 1, scores.shape[1])):
        pairs = _cross(scores[:, lag:], scores[:, :-lag])
        meat += (1 - lag / (lags + 1)) * (pairs + pairs.swapaxes(1, 2))
    return np.asarray(fit.bread @ meat @ fit.bread)
