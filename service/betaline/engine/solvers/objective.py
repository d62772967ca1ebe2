"""The total loss and its derivatives, as a function of coefficients on standardised columns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Sums:
    """A total loss, with its gradient (size,) and, if asked for, its Hessian (size, size)."""

    loss: float
    gradient: Floats
    hessian: Floats | None
    sets_own_scale: bool = False  # as the `Loss` says

    def __add__(self, other: "Sums") -> "Sums":
        hessian = None if self.hessian is None or other.hessian is None else self.hessian + other.hessian
        return Sums(self.loss + other.loss, self.gradient + other.gradient, hessian)


class Objective(Protocol):
    """Weights are scaled to a mean of 1, so the loss grows with `rows`."""

    @property
    def rows(self) -> int: ...

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        """The loss at a `point` (size,), its gradient (size,) and, if asked for, its Hessian (size, size)."""


@dataclass(frozen=True)
class Coordinates:
    """A point holds, output after output, the coefficient of each kept column times that column's scale."""

    width: int
    kept: Ints
    scales: Floats
    outputs: int = 1

    @classmethod
    def plain(cls, width: int, outputs: int) -> "Coordinates":
        """Every column, unscaled."""
        return cls(width, np.arange(width), np.ones(width), outputs)

    @property
    def size(self) -> int:
        """The length of a point: outputs × kept columns."""
        return self.outputs * len(self.kept)

    @property
    def positions(self) -> Ints:
        """Where each coordinate stands among the flattened coefficients, (size,)."""
        return (np.arange(self.outputs)[:, None] * self.width + self.kept).ravel()

    def coefficients(self, point: Floats) -> Floats:
        """(outputs, width), with 0 for a column that is not kept."""
        coefficients = np.zeros((self.outputs, self.width))
        coefficients[:, self.kept] = point.reshape(self.outputs, -1) / self.scales
        return coefficients

    def point(self, coefficients: Floats) -> Floats:
        """The inverse of `coefficients`, (size,)."""
        return (coefficients[:, self.kept] * self.scales).ravel()

    def restate(self, sums: Sums, factor: float) -> Sums:
        """From derivatives by coefficient to derivatives by coordinate, all times `factor`."""
        positions = self.positions
        scales = np.tile(self.scales, self.outputs)
        hessian = sums.hessian
        if hessian is not None:
            hessian = hessian[np.ix_(positions, positions)] * factor / np.outer(scales, scales)
        return Sums(sums.loss * factor, sums.gradient[positions] * factor / scales, hessian)


def loss_sums(loss: Loss, eta: Floats, with_hessian: bool, block: Block) -> Sums:
    """A block's Σwf, XᵀWf′ and XᵀW diag(f″) X, where the loss f is differentiated by the linear predictor `eta`."""
    terms = loss.terms(eta, block.y)
    gradient = block.x.project(block.weigh(terms.gradient)).ravel()
    hessian = loss.hessian(block.x, terms.curvature, block.weights) if with_hessian else None
    return Sums(float(block.weigh(terms.loss).sum()), gradient, hessian)


def measure_loss(loss: Loss, coefficients: Floats, with_hessian: bool, block: Block) -> Sums:
    """A block's Σ w loss and its derivatives at η = Xb + offset, for (outputs, width) coefficients b."""
    return loss_sums(loss, block.predictor(coefficients), with_hessian, block)


def _rough_gradient(loss: Loss, coefficients: Floats, block: Block) -> Floats:
    return block.x.project(block.weigh(loss.rough_gradient(block.predictor(coefficients), block.y)))


@dataclass(frozen=True)
class SweptObjective:
    """(n / Σw) Σ w loss(y, Xb + offset), at the cost of a sweep for each point."""

    source: Source
    loss: Loss
    coordinates: Coordinates

    @property
    def rows(self) -> int:
        return self.source.rows

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        """Σ w loss and its derivatives in the coordinates, from one sweep."""
        coefficients = self.coordinates.coefficients(point)
        return self.restate(self.source.sweep(partial(measure_loss, self.loss, coefficients, hessian)))

    def restate(self, by_coefficient: Sums) -> Sums:
        """From the sums of a sweep to this objective's value and derivatives."""
        sums = self.coordinates.restate(by_coefficient, self.source.rows / self.source.total_weight)
        return replace(sums, sets_own_scale=self.loss.sets_own_scale)

    def rough_gradient(self, point: Floats) -> Floats:
        """Sooner than `evaluate`, at the cost of some digits."""
        measure = partial(_rough_gradient, self.loss, self.coordinates.coefficients(point))
        by_column = self.source.deferring_shift(roughly=True).sweep(measure)
        return self.restate(Sums(0, by_column.ravel(), None)).gradient

    def start(self) -> Floats:
        """The null model, where that is a valid one."""
        source = self.source
        if not source.intercept and self.loss.starter is not None and self.coordinates.size:
            sums = replace(self, loss=self.loss.starter).evaluate(np.zeros(self.coordinates.size), hessian=True)
            assert sums.hessian is not None
            return np.asarray(np.linalg.lstsq(sums.hessian, -sums.gradient)[0])
        coefficients = np.zeros((self.loss.outputs, source.width))
        if source.intercept:
            coefficients[:, 0] = self.loss.intercepts(source.sweep_targets(self.loss.totals, self.loss.add_totals))
        return self.coordinates.point(coefficients)


@dataclass(frozen=True)
class QuadraticObjective:
    """f(b) = f(0) + gᵀb + bᵀHb / 2. A squared loss needs no further sweeps: its derivatives at 0 say everything."""

    rows: int
    at_zero: Sums

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        """f(0) + gᵀp + ½ pᵀHp at the point p, from the gradient g and the Hessian H at 0."""
        assert self.at_zero.hessian is not None
        gradient = self.at_zero.gradient + self.at_zero.hessian @ point
        loss = self.at_zero.loss + float((self.at_zero.gradient + gradient) @ point) / 2
        return Sums(loss, gradient, self.at_zero.hessian)


@dataclass(frozen=True)
class RidgedObjective:
    """Adds Σ strengths × point² / 2. `pinned` is a direction in which the loss is flat, held still."""

    inner: Objective
    strengths: Floats
    pinned: Floats | None = None

    @property
    def rows(self) -> int:
        return self.inner.rows

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        """The inner objective plus ½ Σ λⱼ pⱼ², for the `strengths` λ (size,)."""
        sums = self.inner.evaluate(point, hessian=hessian)
        pull = self.strengths * point
        curvature = None
        if hessian and sums.hessian is not None:
            curvature = sums.hessian + np.diag(self.strengths)
            if self.pinned is not None:
                curvature += np.outer(self.pinned, self.pinned) * sums.hessian.diagonal().mean()
        return Sums(sums.loss + float(pull @ point) / 2, sums.gradient + pull, curvature, sums.sets_own_scale)
