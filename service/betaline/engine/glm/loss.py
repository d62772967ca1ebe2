"""Per-row losses and their derivatives: all that the solvers know of a likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.source import Source, Targets
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.matrix import Matrix


@dataclass(frozen=True)
class RowTerms:
    """Each row's `loss` (rows,), `gradient` by η (outputs, rows), and `curvature`, as `Loss.hessian` takes it."""

    loss: Floats
    gradient: Floats
    curvature: Floats


class Loss(ABC):
    """A negative log-likelihood at a dispersion of 1, up to a constant. Linear predictors `eta` are (outputs, rows).

    A `quadratic` loss is half a squared error, which one sweep describes in full. `has_free_intercepts` says that
    adding one number to every output changes nothing. One that `sets_own_scale` is in the target's units and never
    nears 0, so that a change in it is small or large beside its own value alone.
    """

    outputs = 1
    quadratic = False
    has_free_intercepts = False
    sets_own_scale = False

    @abstractmethod
    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        """Each row's loss and its derivatives by η, for `eta` (outputs, rows) and `y` (rows,)."""

    @abstractmethod
    def totals(self, targets: Targets) -> Floats:
        """The sums over some rows that `intercepts` needs."""

    @abstractmethod
    def intercepts(self, totals: Floats) -> Floats:
        """The null model's intercepts, (outputs,). With an offset, a start near them will do."""

    def add_totals(self, first: Floats, second: Floats) -> Floats:
        """The `totals` of two sets of rows together."""
        return first + second

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        """The gradient alone, with no care for the last digits of well-predicted rows."""
        return self.terms(eta, y).gradient

    def hessian(self, x: Matrix, curvature: Floats, weights: Floats | None) -> Floats:
        """Σᵢ wᵢ cᵢ xᵢxᵢᵀ for curvatures c, of shape (outputs × width, outputs × width)."""
        return x.gram(curvature if weights is None else curvature * weights)

    @property
    def fisher(self) -> "Loss":
        """This loss with its expected curvature in place of the observed one. R takes standard errors from that."""
        return self

    @property
    def starter(self) -> "Loss | None":
        """Where η = 0 has no valid mean: a quadratic loss whose minimum starts a fit that has no intercept."""
        return None

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        """Each row's unit deviance: twice its loss, less that of an exact fit. The shape is (rows,)."""
        return 2 * self.terms(eta, y).loss

    def pearson_squares(self, eta: Floats, y: Floats) -> Floats | None:
        """(y − μ)² / V(μ) for each row; None where a fit reports no dispersion."""
        return None

    @property
    def estimates_dispersion(self) -> bool:
        """Whether the data decide the scale of the errors, so that tests are t and F, and not z and χ²."""
        return False

    @property
    def estimates_shape(self) -> bool:
        """Whether a fit estimates part of the loss itself, so that two fits' deviances cannot be compared."""
        return False

    @property
    def extra_parameters(self) -> int:
        """How many parameters beside the coefficients an information criterion counts."""
        return 0

    def log_likelihood(self, source: Source, deviance: float) -> float:
        """Of a fit that leaves this deviance on these rows; NaN where there is no likelihood."""
        return -deviance / 2

    def misfit(self, source: Source, deviance: float) -> float:
        """−2 × the log-likelihood, up to a constant of the rows."""
        return -2 * self.log_likelihood(source, deviance) if self.extra_parameters else deviance


def softmax_inputs(eta: Floats, classes: int) -> Floats:
    """Scores for every class, (classes, rows). Where `eta` has one row fewer, the first class's are 0."""
    return np.vstack([np.zeros((classes - len(eta), eta.shape[1])), eta])
