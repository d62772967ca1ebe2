"""Covariances that stay valid under unequal variances (HC0 to HC3) and autocorrelation (Newey-West)."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

import numpy as np

from betaline.engine.arrays import Floats
from betaline.engine.losses import Loss
from betaline.engine.solvers.held import HeldSource
from betaline.engine.solvers.source import Block, Source

Covariance = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"]

LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}


def default_lags(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (rows / 100) ** (2 / 9))


def robust_factor(
    source: Source, loss: Loss, coefficients: Floats, bread: Floats, kind: Covariance, lags: int
) -> Floats:
    """From a factor of the inverse Hessian to a factor of the sandwich. NaN where a leverage of 1 undefines it."""
    scores_of = partial(_scores, loss, coefficients, bread, LEVERAGE_POWER.get(kind))
    if kind == "hac":
        assert isinstance(source, HeldSource)
        meat = _bartlett_meat(map(scores_of, source.blocks()), bread.shape[1], lags)
    else:
        meat = source.sweep(lambda block: (scores := scores_of(block)) @ scores.T)
    if kind == "hc1":
        meat = meat * np.divide(source.rows, source.rows - bread.shape[1] / loss.outputs)
    if not np.isfinite(meat).all():
        return np.full_like(bread, np.nan)
    variances, directions = np.linalg.eigh(meat)
    return np.asarray(bread @ (directions * np.sqrt(np.maximum(variances, 0))))


def _scores(loss: Loss, coefficients: Floats, bread: Floats, leverage_power: float | None, block: Block) -> Floats:
    """Each row's gradient, in coordinates where the Hessian is the identity: shape (rank, rows)."""
    terms = loss.terms(block.predictor(coefficients), block.y)
    scores = np.zeros((bread.shape[1], block.x.rows))
    for part, gradient in zip(np.split(bread, loss.outputs), block.weigh(terms.gradient), strict=True):
        whitened = block.x.times(part.T)
        scores += whitened * gradient
    if leverage_power:
        slack = 1 - block.weigh(terms.curvature) * np.square(whitened).sum(axis=0)
        scores /= np.where(slack > 1e-10, slack, np.nan) ** leverage_power
    return scores


def _bartlett_meat(blocks: Iterable[Floats], rank: int, lags: int) -> Floats:
    """Bartlett's kernel is the outer product of moving sums over lags + 1 rows, so one pass does it."""
    meat = np.zeros((rank, rank))
    carried: Floats = np.zeros((rank, lags))

    def absorb(scores: Floats) -> Floats:
        joined = np.hstack([carried, scores])
        running = np.cumsum(np.hstack([np.zeros((rank, 1)), joined]), axis=1)
        moving = running[:, lags + 1 :] - running[:, : -lags - 1]
        meat[:] += moving @ moving.T
        return joined[:, joined.shape[1] - lags :]

    for scores in blocks:
        carried = absorb(scores)
    absorb(np.zeros((rank, lags)))
    return meat / (lags + 1)
