"""Newton's method for a ridge on categories of many levels, whose Hessian is nearly all zeros and is kept that way."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from betaline.engine.data.source import Block, Source
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.matrix import SplitGram
from betaline.engine.solvers.newton import Minimum, may_diverge
from betaline.engine.solvers.objective import Sums, SweptObjective

_FROM_COLUMNS = 150  # fewer are factorised as quickly
_MOST_ENTRIES = 12  # in the sparse columns of a typical row
_ROWS_TO_TELL = 500
_MOST_SWEEPS = 30
_MOST_PRODUCTS = 500
_SETTLED = 1e-14  # a relative decrement, which the last step squares


def is_mostly_zeros(source: Source, loss: Loss) -> bool:
    """Whether nearly all of the design's columns are sparse, and each row has entries in only a few of them."""
    if loss.outputs > 1 or source.width < _FROM_COLUMNS:
        return False
    rows = source.sample(_ROWS_TO_TELL) or source
    dense_cells, entries = rows.sweep(_cells) / rows.rows
    return bool(dense_cells <= source.width / 4 and entries <= _MOST_ENTRIES)


def _cells(block: Block) -> Floats:
    return np.array([block.x.dense.size, block.x.sparse.values.nnz if block.x.sparse else 0], dtype=float)


@dataclass(frozen=True)
class _SplitSums:
    loss: float
    gradient: Floats
    hessian: SplitGram

    def __add__(self, other: "_SplitSums") -> "_SplitSums":
        return _SplitSums(self.loss + other.loss, self.gradient + other.gradient, self.hessian + other.hessian)


def _measure(loss: Loss, coefficients: Floats, block: Block) -> _SplitSums:
    terms = loss.terms(block.predictor(coefficients), block.y)
    gradient = block.x.project(block.weigh(terms.gradient))[0]
    return _SplitSums(float(block.weigh(terms.loss).sum()), gradient, block.x.split_gram(block.weigh(terms.curvature)))


def sparse_newton(objective: SweptObjective, strengths: Floats, start: Floats) -> Minimum | None:
    """Minimise the objective + ½ Σ λⱼ pⱼ² for the `strengths` λ. Both they and the `start` are (size,).

    It gives None for anything but plain convergence, and leaves it to `newton` to tell what is wrong.
    """
    coordinates = objective.coordinates
    kept, scales = coordinates.kept, coordinates.scales
    factor = objective.rows / objective.source.total_weight
    ridge = np.full(coordinates.width, np.nan)
    ridge[kept] = strengths * scales**2 / factor
    point, step = start, np.zeros_like(start)
    ceiling, decrement = np.inf, 0.0
    for _ in range(_MOST_SWEEPS):
        trial = point + step
        sums = objective.source.sweep(partial(_measure, objective.loss, coordinates.coefficients(trial)))
        value = factor * sums.loss + float(strengths @ trial**2) / 2
        if not value < ceiling - 1e-4 * decrement:  # Armijo's rule
            step, decrement = step / 2, decrement / 2
            continue
        point = trial
        gradient = factor * sums.gradient[kept] / scales + strengths * point
        by_column = np.zeros(coordinates.width)
        by_column[kept] = gradient * scales / factor
        if (solution := _solve(sums.hessian, ridge, by_column)) is None:
            return None
        step = -solution[kept] * scales
        decrement = -float(gradient @ step)
        size = abs(value) + (0 if objective.loss.sets_own_scale or objective.loss.quadratic else 1)
        if 0 <= decrement <= _SETTLED * size and not may_diverge(objective.rows, step, decrement):
            return Minimum(point + step, Sums(value, gradient, None), converged=True)
        ceiling = value + 1e-13 * size
    return None


def _solve(gram: SplitGram, ridge: Floats, right: Floats) -> Floats | None:
    """(gram + diag(ridge))⁻¹ × right, all (width,). A column whose `ridge` is NaN is left out, and gets 0.

    With the dense columns' part A, the sparse ones' S and the part C between them, conjugate gradients solve
    S − C A⁻¹ Cᵀ, scaled by the diagonal of S. One category's S is diagonal, so they need only a step for each dense
    column.
    """
    is_kept = ~np.isnan(ridge[gram.dense_at])
    dense_at = gram.dense_at[is_kept]
    try:
        root = np.linalg.cholesky(gram.dense[np.ix_(is_kept, is_kept)] + np.diag(ridge[dense_at]))
    except np.linalg.LinAlgError:
        return None
    whitener = np.linalg.inv(root)
    cross = gram.cross[:, is_kept] @ whitener.T
    of_dense = whitener @ right[dense_at]
    own_ridge = np.nan_to_num(ridge[gram.at])
    diagonal = gram.sparse.diagonal() + own_ridge
    scaling = np.where(np.isnan(ridge[gram.at]), 0, 1 / np.sqrt(np.maximum(diagonal, 1e-300)))

    def times(scaled: Floats) -> Floats:
        vector = scaling * scaled
        return np.asarray(scaling * (gram.sparse @ vector + own_ridge * vector - cross @ (vector @ cross)))

    reduced = scipy.sparse.linalg.LinearOperator((len(scaling), len(scaling)), times, dtype=float)
    left_over = scaling * (right[gram.at] - cross @ of_dense)
    scaled, failure = scipy.sparse.linalg.cg(reduced, left_over, rtol=1e-7, maxiter=_MOST_PRODUCTS)
    solution = np.zeros_like(right)
    solution[gram.at] = scaling * scaled
    solution[dense_at] = (of_dense - solution[gram.at] @ cross) @ whitener
    return None if failure else solution
