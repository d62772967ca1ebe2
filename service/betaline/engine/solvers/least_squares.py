"""Weighted least squares, refined in twice the working precision where rounding could show."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.basis import Basis
from betaline.engine.solvers.cross_products import CrossProducts

_CHEAP_CELLS = 50_000
_MAX_REFINEMENTS = 8


@dataclass(frozen=True)
class Solution:
    """`coefficients` belong to the caller's columns. `remainders` is what rounding them to doubles left over."""

    coefficients: Floats
    residual_squares: float
    remainders: Floats | None = None


def solve_least_squares(source: Source, products: CrossProducts, basis: Basis, target_shift: float) -> Solution:
    """b = (XᵀWX)⁻¹XᵀWy, (width,), found as F FᵀXᵀWy for the basis's whitener F.

    The effects FᵀXᵀWy are R's `effects`, and Σwr² is yᵀWy less their squares. Small or ill-conditioned fits are then
    refined against the rows (Björck, Numerical Methods for Least Squares Problems).
    """
    effects = products.xy @ basis.whitener
    shifted = basis.whitener @ effects
    residual_squares = products.yy - float(effects @ effects)
    if source.intercept:
        shifted[0] += target_shift
    if basis.ill_conditioned or source.rows * source.width <= _CHEAP_CELLS:
        return _refine(source, basis, shifted)
    if residual_squares < 1e-9 * basis.inflation * products.yy + 1e-5 * products.yy:
        # The subtraction above has cancelled, so measure the residuals themselves.
        sums = source.sweep(partial(_residual_sums, shifted))
        correction = sums[:-1] @ basis.whitener
        shifted += basis.whitener @ correction
        residual_squares = max(float(sums[-1] - correction @ correction), 0.0)
    return Solution(source.unshift(shifted[None])[0], residual_squares)


def _residual_sums(coefficients: Floats, block: Block) -> Floats:
    """XᵀWr, followed by rᵀWr: (width + 1,)."""
    residuals = block.y - block.predictor(coefficients[None])
    weighted = block.weigh(residuals)
    return np.append(block.x.project(weighted), weighted[0] @ residuals[0])


def _refine(source: Source, basis: Basis, start: Floats) -> Solution:
    """Each round multiplies the error by about the condition number times the unit roundoff."""
    solution = compensated.pair(start)
    previous_gain = np.inf
    for _ in range(_MAX_REFINEMENTS):
        sums = source.sweep(partial(_exact_residual_sums, source.center, solution), compensated.add)[0]
        effects = sums[:-1] @ basis.whitener
        correction = basis.whitener @ effects
        solution = compensated.add(solution, compensated.pair(correction))
        gain = float(effects @ effects)
        if gain > previous_gain / 4 or (np.abs(correction) <= 1e-18 * np.abs(solution[0])).all():
            break
        previous_gain = gain
    high, low = solution
    if source.shift is not None:
        moved = compensated.total(compensated.multiply(solution, compensated.pair(-source.shift)))
        high[0], low[0] = compensated.add((high[0], low[0]), moved)
    return Solution(high, max(float(sums[-1]) - gain, 0.0), low if basis.ill_conditioned else None)


def _exact_residual_sums(center: Floats, coefficients: compensated.Pair, block: Block) -> compensated.Pair:
    """As `_residual_sums`, in twice the working precision."""
    columns = block.builder.exact_matrix(block.rows)
    columns = compensated.add(columns, compensated.pair(-center[:, None]))
    residuals = compensated.pair(block.y)
    if len(center):
        residuals = compensated.add(residuals, compensated.combine_rows(columns, (-coefficients[0], -coefficients[1])))
    if block.offset is not None:
        residuals = compensated.add(residuals, compensated.pair(-block.offset))
    weighted = residuals if block.weights is None else compensated.multiply(residuals, compensated.pair(block.weights))
    high, low = (np.vstack([columns[part], residuals[part]]).T for part in range(2))
    return compensated.combine_rows((high, low), weighted)
