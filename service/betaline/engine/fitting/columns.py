"""What every unpenalised fit does about its columns: find a basis, and report on it."""

from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.arrays import Floats
from betaline.engine.estimate import Estimate, Link, Problem
from betaline.engine.losses import Loss
from betaline.engine.solvers.basis import Basis, find_basis, plain_basis
from betaline.engine.solvers.sandwich import LEVERAGE_POWER, default_lags, robust_factor
from betaline.engine.solvers.source import Source
from betaline.engine.solvers.survey import Survey, take_survey
from betaline.errors import Notice, invalid, listing

MAX_UNPENALISED = 5000
_LARGEST_STORED_FACTOR = 2000
# R's own tolerance of 1e-7 would drop a column from here on.
_FRAGILE_INFLATION = 1e14


def sample_deviations(source: Source, survey: Survey) -> Floats:
    return survey.deviations(source.center) * float(np.sqrt(source.rows / max(source.rows - 1, 1)))


def check_size(coefficients: int) -> None:
    if coefficients > MAX_UNPENALISED:
        detail = (
            f"The model has {coefficients} coefficients, and at most {MAX_UNPENALISED} can be fitted without a "
            "penalty. Use fewer terms, or a `penalty`."
        )
        raise invalid("too_many_columns", detail, field="formula")


def require_intercept(problem: Problem) -> None:
    if not problem.source.intercept:
        raise invalid("invalid_formula", "This family centres its columns, so it needs an intercept.", field="formula")


@dataclass(frozen=True)
class Columns:
    problem: Problem
    survey: Survey
    basis: Basis
    target_shift: float

    @classmethod
    def of_sample(cls, problem: Problem, sample: Source) -> "Columns | None":
        """If a sample's columns are plainly independent, so are those of all the rows. None if that is not plain."""
        survey = take_survey(sample, with_gram=True)
        basis = plain_basis(sample, survey)
        return None if basis is None else cls(problem, survey, basis, 0.0)

    @classmethod
    def of(cls, problem: Problem) -> "Columns":
        source = problem.source
        check_size(source.width)
        target_shift = source.typical_target()
        survey = take_survey(source, with_gram=True, target_shift=target_shift)
        return cls(problem, survey, find_basis(source, survey), target_shift)

    def estimate(self, link: Link, coefficients: Floats) -> Estimate:
        """`coefficients` belong to the caller's columns; those of dependent columns become NaN."""
        source, basis = self.problem.source, self.basis
        dropped = np.setdiff1d(np.arange(source.width), basis.kept)
        coefficients = coefficients.copy()
        coefficients[:, dropped] = np.nan
        notices = []
        if len(dropped):
            terms = listing([self.problem.encoding.names[column] for column in dropped])
            notices.append(Notice("collinear", f"These terms depend on earlier ones, and have no estimate: {terms}."))
        if basis.inflation > _FRAGILE_INFLATION:
            message = (
                "Some terms nearly depend on others, so the last digits of the data decide their estimates. "
                "Remove one, or centre a polynomial with poly(center(x), n)."
            )
            notices.append(Notice("ill_conditioned", message))
        return Estimate(
            link,
            coefficients,
            deviations=sample_deviations(source, self.survey),
            center=source.center,
            dependencies=basis.dependencies if len(dropped) else None,
            notices=tuple(notices),
        )

    def with_errors(self, estimate: Estimate, factor: Floats) -> Estimate:
        """`factor` × `factor`ᵀ is the covariance of the shifted columns' coefficients."""
        source = self.problem.source
        by_output = factor.reshape(len(estimate.coefficients), source.width, factor.shape[1]).copy()
        by_output[:, 0] -= source.center @ by_output
        errors = np.where(np.isnan(estimate.coefficients), np.nan, np.linalg.norm(by_output, axis=2))
        usable = len(by_output) == 1 and source.width <= _LARGEST_STORED_FACTOR and np.isfinite(factor).all()
        return replace(estimate, std_errors=errors, factor=factor if usable else None)

    def with_robust_errors(self, estimate: Estimate, loss: Loss, shifted: Floats, bread: Floats) -> Estimate:
        source, options = self.problem.source, self.problem.options
        if options.covariance in LEVERAGE_POWER and loss.outputs > 1:
            detail = f"{options.covariance} needs a leverage, which several classes do not have. Use hc0 or hc1."
            raise invalid("option_not_applicable", detail, field="covariance")
        lags = default_lags(source.rows) if options.hac_lags is None else options.hac_lags
        if options.covariance == "hac" and lags >= source.rows:
            raise invalid("too_few_rows", f"hac_lags must be below the {source.rows} rows.", field="hac_lags")
        factor = robust_factor(source, loss, shifted, bread, options.covariance, lags)
        if not np.isfinite(factor).all():
            message = f"{options.covariance} errors are undefined, because some row alone decides its own fit. Use hc0."
            estimate = replace(estimate, notices=(*estimate.notices, Notice("covariance_undefined", message)))
        return self.with_errors(estimate, factor)
