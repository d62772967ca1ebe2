"""Estimators of the coefficients' covariance. Each is a class in a file here, found by its `name`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.discovery import named_classes
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.options import Option, Options
from betaline.errors import Notice


@dataclass(frozen=True)
class EstimatingEquations:
    """A loss at its minimum. `coefficients` (outputs, width) belong to the source's shifted columns.

    `bread` (outputs × width, rank) is a matrix B with B Bᵀ = H⁻¹, for the expected Hessian H at a dispersion of 1.
    """

    loss: Loss
    coefficients: Floats
    bread: Floats
    dispersion: float = 1.0

    @property
    def rank(self) -> int:
        return int(self.bread.shape[1])

    def gradients(self, block: Block) -> Floats:
        """Each row's gradient gᵢ by the coefficients: shape (rows, outputs × width)."""
        by_eta = block.weigh(self.loss.terms(block.predictor(self.coefficients), block.y).gradient)
        gradients = np.empty((block.x.rows, len(by_eta), block.x.width))
        gradients[:] = block.x.to_dense().T[:, None]
        gradients *= by_eta.T[:, :, None]
        return gradients.reshape(block.x.rows, -1)

    def scores(self, block: Block, leverage_power: float = 0) -> Floats:
        """Each row's gradient gᵢ as Bᵀgᵢ / (1 − hᵢ)^`leverage_power`, where hᵢ is its leverage: shape (rank, rows)."""
        terms = self.loss.fisher.terms(block.predictor(self.coefficients), block.y)
        scores = np.zeros((self.rank, block.x.rows))
        for bread, gradient in zip(np.split(self.bread, self.loss.outputs), block.weigh(terms.gradient), strict=True):
            whitened = block.x.times(bread.T)
            scores += whitened * gradient
        if leverage_power:
            slack = 1 - block.weigh(terms.curvature) * np.square(whitened).sum(axis=0)
            scores /= np.where(slack > 1e-10, slack, np.nan) ** leverage_power
        return scores


@dataclass(frozen=True)
class CovarianceEstimate:
    """The covariance is `factor` × `factor`ᵀ. `statistics` join the fit's, and may set `df_inference`.

    `undefined` (outputs × width,) marks the caller's coefficients that it gives no standard error.
    """

    factor: Floats
    notices: tuple[Notice, ...] = ()
    statistics: Mapping[str, float] = field(default_factory=dict)
    undefined: Bools | None = None


@dataclass(frozen=True)
class Covariance(ABC):
    """`own_options` are those that it reads from `options`. One that `streams` needs only sweeps, in any order.

    `is_robust` says that it holds where the model's variance is wrong, and `allows_dependence` that it holds where
    neighbouring rows are related.
    """

    name: ClassVar[str]
    own_options: ClassVar[tuple[Option[Any], ...]] = ()
    streams: ClassVar[bool] = True
    is_robust: ClassVar[bool] = True
    allows_dependence: ClassVar[bool] = False
    follows_order: ClassVar[bool] = False  # whether it reads which row comes after which

    options: Options

    @abstractmethod
    def estimate(self, source: Source, equations: EstimatingEquations) -> CovarianceEstimate: ...

    @property
    def groups(self) -> tuple[str, ...]:
        """Columns of labels that it needs. Blocks then hold them in `groups`, and `.` in a formula skips them."""
        return ()

    @property
    def lack(self) -> str | None:
        """What the options must give it and do not, if anything."""
        return None

    def cells_held(self, rows: int, coefficients: int, group_counts: Sequence[int]) -> int:
        """About how many numbers it holds beyond a block's, given the number of labels in each of its `groups`."""
        return 0

    def settled(self, rows: int) -> Options:
        """The options, with any default that depends on the number of rows filled in."""
        return self.options


class Sandwich(Covariance):
    """H⁻¹ M H⁻¹, where the meat M is the covariance of the rows' summed gradients (Zeileis 2006, R's `sandwich`)."""

    @abstractmethod
    def meat(self, source: Source, equations: EstimatingEquations) -> Floats:
        """Bᵀ M B, (rank, rank): sums of products of `equations.scores`."""

    def estimate(self, source: Source, equations: EstimatingEquations) -> CovarianceEstimate:
        meat = self.meat(source, equations)
        if not np.isfinite(meat).all():
            message = f"{self.name} errors are undefined, because some row alone decides its own fit. Use hc0."
            return CovarianceEstimate(np.full_like(equations.bread, np.nan), (Notice("covariance_undefined", message),))
        return CovarianceEstimate(equations.bread @ square_root(meat))


def square_root(meat: Floats) -> Floats:
    """A matrix R with R Rᵀ = `meat`, whose negative eigenvalues are taken for rounding error."""
    variances, directions = np.linalg.eigh(meat)
    return np.asarray(directions * np.sqrt(np.maximum(variances, 0)))


@cache
def covariances() -> dict[str, type[Covariance]]:
    return named_classes(__name__, Covariance)
