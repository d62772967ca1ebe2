"""Many smaller versions of a fitted model, solved together so that they share each sweep over the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.solvers.newton import CONVERGED, solve_positive
from betaline.engine.solvers.objective import Coordinates, Sums, loss_sums
from betaline.engine.solvers.warm_start import bfgs_update

_MOST_SWEEPS = 25
_SCORES_AT_ONCE = 64  # for each row of a block
_HESSIAN_CELLS = 2**22


@dataclass
class _Search:
    """One model's progress. `free` says where its coefficients stand among the flattened ones of the whole model."""

    free: Ints
    point: Floats
    hessian: Floats
    last: tuple[Floats, Floats] | None = None  # the step before, and the gradient that it answered
    decrement: float = np.inf
    is_solved: bool = False

    def advance(self, whole_gradient: Floats, enough: float) -> bool:
        """Take a BFGS step, and say whether another is called for."""
        gradient = whole_gradient[self.free]
        if not np.isfinite(gradient).all():
            return False
        if self.last is not None:
            self.hessian = bfgs_update(self.hessian, *self.last, gradient)
        step = -solve_positive(self.hessian, gradient)
        decrement = -float(gradient @ step)
        if not 0 < decrement < self.decrement:
            return False
        self.point[self.free] += step
        # The last rate of progress tells what this step leaves, unless it was too good to last.
        rate = 1.0 if self.last is None else max(2 * decrement / self.decrement, 1e-4)
        self.is_solved = rate * decrement <= enough
        self.last, self.decrement = (step, gradient), decrement
        return not self.is_solved


class Submodels:
    """Minimises Σ w loss over subsets of the columns, given the whole model's (outputs, width) `coefficients`.

    With the whole model's Hessian H and gradient g at those coefficients b, a model of the columns S starts at
    H[S, S]⁻¹ (Hb − g)[S], which is its minimum if the loss is quadratic. BFGS goes on from H[S, S]. So a sweep needs
    only gradients, and two matrix products give those of every model.
    """

    def __init__(self, source: Source, loss: Loss, coefficients: Floats) -> None:
        self._source = source.deferring_shift()
        self._loss = loss
        sums = self._source.sweep(partial(_sums_with_deviance, loss, coefficients))
        assert sums.hessian is not None
        self._deviance = sums.loss
        self._hessian = sums.hessian
        self._pull = sums.hessian @ coefficients.ravel() - sums.gradient
        self._at_once = max(min(_SCORES_AT_ONCE // loss.outputs, _HESSIAN_CELLS // coefficients.size**2), 1)

    def solve(self, subsets: Sequence[Ints], tolerance: float = CONVERGED) -> Iterator[Floats | None]:
        """The (outputs, width) coefficients on each subset of columns, or None where it takes Newton's method.

        A subset's columns must be independent and well conditioned. What a solution leaves of the Newton decrement is
        within `tolerance`, as a share of the whole model's deviance.
        """
        for start in range(0, len(subsets), self._at_once):
            searches = [self._start(columns) for columns in subsets[start : start + self._at_once]]
            self._run([search for search in searches if search], tolerance * self._deviance)
            for search in searches:
                yield search.point.reshape(self._loss.outputs, -1) if search and search.is_solved else None

    def deviances(self, models: Sequence[Floats]) -> Iterator[float]:
        """Σ w d(y, μ) under each of these (outputs, width) coefficients."""
        for start in range(0, len(models), self._at_once):
            together = np.array(models[start : start + self._at_once])
            yield from self._source.sweep(partial(_deviances, self._loss, together)).tolist()

    def _start(self, columns: Ints) -> _Search | None:
        if not (len(columns) and np.isfinite(self._pull).all()):
            return None
        free = Coordinates(self._source.width, columns, np.ones(len(columns)), self._loss.outputs).positions
        hessian = self._hessian[np.ix_(free, free)]
        point = np.zeros_like(self._pull)
        point[free] = solve_positive(hessian, self._pull[free])
        return _Search(free, point, hessian)

    def _run(self, searches: list[_Search], enough: float) -> None:
        for _ in range(_MOST_SWEEPS):
            if not searches:
                return
            models = np.array([search.point for search in searches]).reshape(len(searches), self._loss.outputs, -1)
            gradients = self._source.sweep(partial(_gradients, self._loss, models))
            searches = [each for each, its in zip(searches, gradients, strict=True) if each.advance(its, enough)]


def _sums_with_deviance(loss: Loss, coefficients: Floats, block: Block) -> Sums:
    """The deviance stands in for the loss, whose constant would say nothing of its size."""
    eta = block.predictor(coefficients)
    sums = loss_sums(loss, eta, True, block)
    return Sums(float(block.weigh(loss.deviance(eta, block.y)).sum()), sums.gradient, sums.hessian)


def _scores(models: Floats, block: Block) -> Floats:
    """From (models, outputs, width) coefficients to (models, outputs, rows)."""
    return block.predictor(models.reshape(-1, models.shape[2])).reshape(*models.shape[:2], -1)


def _gradients(loss: Loss, models: Floats, block: Block) -> Floats:
    """Of each model's flattened coefficients: (models, outputs × width)."""
    by_row = _scores(models, block)
    for eta in by_row:  # one model's rows at a time stay in the processor's cache
        eta[:] = block.weigh(loss.rough_gradient(eta, block.y))
    return block.x.project(by_row.reshape(-1, block.x.rows)).reshape(len(models), -1)


def _deviances(loss: Loss, models: Floats, block: Block) -> Floats:
    return np.array([block.weigh(loss.deviance(eta, block.y)).sum() for eta in _scores(models, block)])
