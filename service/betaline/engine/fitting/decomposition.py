"""What every unpenalised fit does about its columns: find a basis, and report on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.fitting.bounds import bound_notices, check_left_out, exactly_within
from betaline.engine.fitting.collinearity import collinearity_notice
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.options import covariance_of
from betaline.engine.glm.covariances import EstimatingEquations, resting_on, unshifted
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.numerics.freedom import Freedom
from betaline.engine.predictors import Predictor
from betaline.engine.solvers.basis import Basis, find_basis, plain_basis
from betaline.engine.solvers.bounded import is_within, maximize_within
from betaline.engine.solvers.cross_products import CrossProducts, cross_products
from betaline.engine.solvers.likelihood import LikelihoodFit, maximize_likelihood
from betaline.errors import Notice, invalid, listing

PredictorOf = Callable[[Floats], Predictor]  # from coefficients

MAX_UNPENALISED = 5000
_LARGEST_STORED_FACTOR = 2000
# R's own tolerance of 1e-7 would drop a column from here on.
_FRAGILE_INFLATION = 1e14


def sample_deviations(source: Source, products: CrossProducts) -> Floats:
    """Each column's weighted standard deviation, (width,), times √(n / (n − 1)): without weights, R's `sd`."""
    return products.deviations(source.center) * float(np.sqrt(source.rows / max(source.rows - 1, 1)))


def check_size(coefficients: int) -> None:
    """Refuses more coefficients than an unpenalised fit can take."""
    if coefficients > MAX_UNPENALISED:
        detail = (
            f"The model has {coefficients} coefficients, and at most {MAX_UNPENALISED} can be fitted without a "
            "penalty. Use fewer terms or a `penalty`, or write a category of many levels as (1 | g)."
        )
        raise invalid("too_many_columns", detail, field="formula")


def require_intercept(training: Training) -> None:
    """Refuses a formula without an intercept."""
    if not training.source.intercept:
        raise invalid("invalid_formula", "This family centres its columns, so it needs an intercept.", field="formula")


@dataclass(frozen=True)
class Decomposition:
    """A training's cross products, and the basis of its columns. The target in `products` is less `target_shift`.

    `held` (outputs, width) marks the coefficients that the fit has found to lie on a bound.
    """

    training: Training
    products: CrossProducts
    basis: Basis
    target_shift: float
    held: Bools | None = None

    @classmethod
    def of_sample(cls, training: Training, sample: Source) -> "Decomposition | None":
        """If a sample's columns are plainly independent, so are those of all the rows. None if that is not plain."""
        products = cross_products(sample, with_gram=True)
        basis = plain_basis(sample, products)
        return None if basis is None else cls(training, products, basis, 0.0)

    @classmethod
    def of(cls, training: Training) -> "Decomposition":
        """Takes XᵀWX (width, width) in one sweep, and finds the columns that are independent."""
        source = training.source
        check_size(source.width)
        target_shift = source.typical_target()
        products = cross_products(source, with_gram=True, target_shift=target_shift)
        return cls(training, products, find_basis(source, products, training.encoding.preferred_columns), target_shift)

    @property
    def freedom(self) -> Freedom:
        training = self.training
        kept = self.basis.kept
        if self.held is None:
            return training.encoding.freedom(training.source.rows, kept, training.effects)
        free = ~self.held[:, kept]
        freedom = training.encoding.freedom(training.source.rows, kept[free.any(axis=0)], training.effects)
        intercept = freedom.intercept and not self.held[:, 0].all()
        return replace(freedom, columns=float(free.sum() / len(free)), intercept=intercept)

    def maximum(self, loss: Loss, sample: Source | None = None, near: Floats | None = None) -> LikelihoodFit:
        """The likeliest coefficients within their bounds. The arguments are those of `maximize_likelihood`."""
        fit = maximize_likelihood(self.training.source, loss, self.products, self.basis, sample, near)
        return self.bounded_maximum(loss, fit.coefficients, is_finite=not fit.unbounded.any()) or fit

    def bounded_maximum(self, loss: Loss, shifted: Floats, *, is_finite: bool = True) -> LikelihoodFit | None:
        """None where the bounds leave alone the maximum that was found without them, `shifted` (outputs, width)."""
        source, encoding, kept = self.training.source, self.training.encoding, self.basis.kept
        if not encoding.bounded:
            return None
        check_left_out(encoding, kept)
        if is_finite and is_within(source.unshift(shifted)[:, kept], encoding.bounds[:, kept]):
            return None
        return maximize_within(source, loss, self.products, self.basis, encoding.bounds, shifted if is_finite else None)

    @property
    def target_mean(self) -> float:
        """Weighted, and net of any offset."""
        return self.target_shift + self.products.target_mean

    def estimate(self, coefficients: Floats, predictor_of: PredictorOf) -> Estimate:
        """`coefficients` belong to the caller's columns; those of dependent columns become NaN."""
        source = self.training.source
        basis = self.basis
        dropped = np.setdiff1d(np.arange(source.width), basis.kept)
        coefficients = coefficients.copy()
        if self.held is not None:
            coefficients = exactly_within(coefficients, self.training.encoding.bounds, self.held)
        coefficients[:, dropped] = np.nan
        notices = [] if self.held is None else list(bound_notices(self.training.encoding, coefficients))
        if len(dropped):
            notices.append(collinearity_notice(self.training.encoding, dropped, basis.dependencies, self.products))
        if basis.inflation > _FRAGILE_INFLATION:
            message = (
                "Some terms nearly depend on others, so the last digits of the data decide their estimates. "
                "Remove one, or centre a polynomial with poly(center(x), n)."
            )
            notices.append(Notice("ill_conditioned", message))
        return Estimate(
            predictor_of(coefficients),
            deviations=sample_deviations(source, self.products),
            means=source.center + self.products.means,
            center=source.center,
            dependencies=basis.dependencies if len(dropped) else None,
            notices=tuple(notices),
        )

    def with_errors(self, estimate: Estimate, factor: Floats) -> Estimate:
        """`factor` (outputs × width, rank) is an F for which F Fᵀ is the covariance of the shifted columns'
        coefficients.

        A standard error is the length of a row of F, once the intercept's row has been moved to the unshifted columns.
        """
        source = self.training.source
        lengths = np.linalg.norm(unshifted(source, factor), axis=1).reshape(estimate.coefficients.shape)
        errors = np.where(np.isnan(estimate.coefficients), np.nan, lengths)
        usable = len(errors) == 1 and source.width <= _LARGEST_STORED_FACTOR and np.isfinite(factor).all()
        return replace(estimate, std_errors=errors, factor=factor if usable else None)

    def with_covariance(self, estimate: Estimate, equations: EstimatingEquations) -> Estimate:
        """With the standard errors of the estimator that the options name."""
        equations = replace(equations, effects=self.training.effects, absorbed=self.training.absorbed)
        found = covariance_of(self.training.options).estimate(self.training.source, equations)
        estimate = replace(estimate.with_statistics(**found.statistics), notices=estimate.notices + found.notices)
        estimate = self.with_errors(estimate, found.factor)
        if found.lone_rows is not None and len(found.lone_rows):
            estimate = self._without_errors_on(found.lone_rows, estimate, equations.bread)
        if found.undefined is None or estimate.std_errors is None or not found.undefined.any():
            return estimate
        undefined = found.undefined.reshape(estimate.std_errors.shape)
        return replace(estimate, std_errors=np.where(undefined, np.nan, estimate.std_errors), factor=None)

    def _without_errors_on(self, lone_rows: Floats, estimate: Estimate, bread: Floats) -> Estimate:
        """A sandwich would take each of these rows to have no noise at all."""
        assert estimate.std_errors is not None
        rests = resting_on(lone_rows, unshifted(self.training.source, bread))
        terms = listing([self.training.encoding.names[column] for column in np.flatnonzero(rests)])
        message = (
            f"{len(lone_rows)} row(s) have a leverage of 1, as under a dummy or a level of one row. They leave a "
            f"robust covariance no residual to go by, so these terms have no standard errors: {terms}. Merge rare "
            "levels, or use covariance=classical, which takes such a row to vary as the others do."
        )
        return replace(
            estimate.warning("covariance_undefined", message),
            std_errors=np.where(rests, np.nan, estimate.std_errors),
            lone_directions=lone_rows @ bread.T,
        )
