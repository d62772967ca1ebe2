"""Estimators of the coefficients' covariance. Each is a class in a file here, found by its `name`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.discovery import named_classes
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Bools, Floats, ratio
from betaline.engine.numerics.freedom import Freedom
from betaline.engine.options import Option, Options
from betaline.errors import Notice


@dataclass(frozen=True)
class Absorbed:
    """What a covariance needs to know of absorbed effects, where the columns are what those have left.

    `nested` counts their degrees of freedom that lie within clusters. `variances` gives the variance of each row's
    effects at a dispersion of 1, (rows,), which adds to its leverage.
    """

    nested: int
    variances: Callable[[Block], Floats]


@dataclass(frozen=True)
class EstimatingEquations:
    """A loss at its minimum. `coefficients` (outputs, width) belong to the source's shifted columns.

    `bread` (outputs × width, rank) is a matrix B with B Bᵀ = H⁻¹, for the expected Hessian H at a dispersion of 1.
    `effects` are the degrees of freedom that the effects of groups have used beside the columns.
    """

    loss: Loss
    coefficients: Floats
    bread: Floats
    dispersion: float = 1.0
    effects: float = 0
    absorbed: Absorbed | None = None

    def leverages(self, block: Block, whitened: Floats, curvature: Floats) -> Floats:
        """w c (‖Bᵀx‖² + the variance of absorbed effects), (rows,), from Bᵀx (rank, rows) and the curvatures c."""
        of_effects = 0 if self.absorbed is None else self.absorbed.variances(block)
        return np.asarray(block.weigh(curvature) * (np.square(whitened).sum(axis=0) + of_effects))

    def freedom(self, rows: int) -> Freedom:
        return Freedom(rows, self.rank / self.loss.outputs, effects=self.effects)

    @property
    def rank(self) -> int:
        return int(self.bread.shape[1])

    @property
    def least_slack(self) -> float:
        """A leverage nearer to 1 than this is 1. An iterative fit's bread is from just before its last step."""
        return 1e-10 if self.loss.quadratic else 1e-5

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
            slack = 1 - self.leverages(block, whitened, terms.curvature)
            scores /= np.where(slack > self.least_slack, slack, np.inf) ** leverage_power
        return scores

    def lone_rows(self, source: Source, meat: Floats) -> Floats:
        """Bᵀx scaled to unit length, for each row x of leverage 1: shape (such rows, rank).

        Such a row decides its own fit, so it has no residual to tell its variance by. That leaves the `meat` singular,
        and the rows are searched only if it is.
        """
        sizes = np.abs(np.linalg.eigvalsh(meat))
        if self.loss.outputs > 1 or sizes.min(initial=np.inf) > 1e-7 * sizes.max(initial=0):
            return np.empty((0, self.rank))
        return np.concatenate(source.sweep(partial(_lone_rows, self)))


def _lone_rows(equations: EstimatingEquations, block: Block) -> list[Floats]:
    curvature = equations.loss.fisher.terms(block.predictor(equations.coefficients), block.y).curvature
    whitened = block.x.times(equations.bread.T)
    lone = whitened[:, equations.leverages(block, whitened, curvature) >= 1 - equations.least_slack]
    lengths = np.linalg.norm(lone, axis=0)
    return [(lone[:, lengths > 0] / lengths[lengths > 0]).T]


@dataclass(frozen=True)
class CovarianceEstimate:
    """The covariance is `factor` × `factor`ᵀ. `statistics` join the fit's, and may set `df_inference`.

    `undefined` (outputs × width,) marks the caller's coefficients that it gives no standard error.
    `lone_rows` are those of `EstimatingEquations`.
    """

    factor: Floats
    notices: tuple[Notice, ...] = ()
    statistics: Mapping[str, float] = field(default_factory=dict)
    undefined: Bools | None = None
    lone_rows: Floats | None = None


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
    needs_leverage: ClassVar[bool] = False
    follows_order: ClassVar[bool] = False  # whether it reads which row comes after which

    options: Options

    @abstractmethod
    def estimate(self, source: Source, equations: EstimatingEquations) -> CovarianceEstimate:
        """A factor F, of shape (outputs × width, rank), for which F Fᵀ is the coefficients' covariance."""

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
        """F = B √M, for the bread B (outputs × width, rank) and the meat M (rank, rank)."""
        meat = self.meat(source, equations)
        if not np.isfinite(meat).all():
            message = f"The {self.name} errors overflow. Rescale the largest and smallest columns."
            return CovarianceEstimate(np.full_like(equations.bread, np.nan), (Notice("covariance_undefined", message),))
        return CovarianceEstimate(
            equations.bread @ square_root(meat),
            statistics={"design_effect": design_effect(meat, equations)},
            lone_rows=equations.lone_rows(source, meat),
        )


def design_effect(meat: Floats, equations: EstimatingEquations) -> float:
    """tr(H⁻¹ M) / (k φ): how many times the sandwich exceeds the classical covariance, on average (Rao and Scott)."""
    return ratio(float(np.trace(meat)), equations.rank * equations.dispersion)


def unshifted(source: Source, factor: Floats, sign: int = 1) -> Floats:
    """A factor of the covariance of the caller's coefficients, from that of the shifted columns', or back."""
    by_output = factor.reshape(len(factor) // source.width, source.width, factor.shape[1]).copy()
    by_output[:, 0] -= sign * source.center @ by_output
    return by_output.reshape(factor.shape)


def resting_on(lone_rows: Floats, bread: Floats) -> Bools:
    """The coefficients that owe part of their variance to these rows. `bread` is that of the unshifted columns."""
    return np.asarray(np.square(bread @ lone_rows.T).sum(axis=1) > 1e-12 * np.square(bread).sum(axis=1))


def square_root(meat: Floats) -> Floats:
    """A matrix R with R Rᵀ = `meat`, whose negative eigenvalues are taken for rounding error."""
    variances, directions = np.linalg.eigh(meat)
    return np.asarray(directions * np.sqrt(np.maximum(variances, 0)))


@cache
def covariances() -> dict[str, type[Covariance]]:
    """Every covariance in this folder, by name."""
    return named_classes(__name__, Covariance)
