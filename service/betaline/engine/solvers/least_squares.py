"""Weighted least squares, refined in twice the working precision where rounding could show."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betaline.engine import exact
from betaline.engine.arrays import Floats
from betaline.engine.solvers.basis import Basis
from betaline.engine.solvers.source import Block, Source
from betaline.engine.solvers.survey import Survey

_CHEAP_CELLS = 50_000
_MAX_REFINEMENTS = 8


@dataclass(frozen=True)
class Solution:
    """`coefficients` belong to the caller's columns. `remainders` is what rounding them to doubles left over."""

    coefficients: Floats
    residual_squares: float
    remainders: Floats | None = None


def solve_least_squares(source: Source, survey: Survey, basis: Basis, target_shift: float) -> Solution:
    effects = survey.xy @ basis.whitener
    shifted = basis.whitener @ effects
    residual_squares = survey.yy - float(effects @ effects)
    if source.intercept:
        shifted[0] += target_shift
    if basis.ill_conditioned or source.rows * source.width <= _CHEAP_CELLS:
        return _refine(source, basis, shifted)
    if residual_squares < 1e-9 * basis.inflation * survey.yy + 1e-5 * survey.yy:
        # The subtraction above has cancelled, so measure the residuals themselves.
        gradient = source.sweep(partial(_residual_sums, shifted))
        correction = gradient[:-1] @ basis.whitener
        shifted += basis.whitener @ correction
        residual_squares = max(float(gradient[-1] - correction @ correction), 0.0)
    return Solution(source.unshift(shifted[None])[0], residual_squares)


def _residual_sums(coefficients: Floats, block: Block) -> Floats:
    residuals = block.y - block.predictor(coefficients[None])
    weighted = block.weigh(residuals)
    return np.append(block.x.project(weighted), weighted[0] @ residuals[0])


def _refine(source: Source, basis: Basis, start: Floats) -> Solution:
    """Each round multiplies the error by about the condition number times the unit roundoff."""
    solution = exact.pair(start)
    previous = np.inf
    for _ in range(_MAX_REFINEMENTS):
        sums = source.sweep(partial(_exact_residual_sums, source.center, solution), exact.add)[0]
        effects = sums[:-1] @ basis.whitener
        correction = basis.whitener @ effects
        solution = exact.add(solution, exact.pair(correction))
        gain = float(effects @ effects)
        if gain > previous / 4 or (np.abs(correction) <= 1e-18 * np.abs(solution[0])).all():
            break
        previous = gain
    high, low = solution
    if source.shift is not None:
        moved = exact.total(exact.multiply(solution, exact.pair(-source.shift)))
        high[0], low[0] = exact.add((high[0], low[0]), moved)
    return Solution(high, max(float(sums[-1]) - gain, 0.0), low if basis.ill_conditioned else None)


def _exact_residual_sums(center: Floats, coefficients: exact.Pair, block: Block) -> exact.Pair:
    """Xᵀ W r, followed by rᵀ W r."""
    columns = block.builder.exact_matrix(block.rows)
    columns = exact.add(columns, exact.pair(-center[:, None]))
    residuals = exact.pair(block.y)
    if len(center):
        residuals = exact.add(residuals, exact.combine_rows(columns, (-coefficients[0], -coefficients[1])))
    if block.offset is not None:
        residuals = exact.add(residuals, exact.pair(-block.offset))
    weighted = residuals if block.weights is None else exact.multiply(residuals, exact.pair(block.weights))
    high, low = (np.vstack([columns[part], residuals[part]]).T for part in range(2))
    return exact.combine_rows((high, low), weighted)
