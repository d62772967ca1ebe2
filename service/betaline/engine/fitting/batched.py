"""Fit the same generalised linear model to thousands of small groups at once.

Groups of about one size are stacked, and padded with rows of no weight, so that one call of numpy serves hundreds of
them. Only plain cases are answered here. A group that is nearly collinear, separated, overdispersed or fitted exactly
is left to the family's own fit, which knows what to say of it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import scipy

from betaline.engine.data.memory import MemorySource
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.fitting.linear import information_criteria
from betaline.engine.glm.distributions import CanonicalGlm, Glm
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.predictors.linear import linear_predictor
from betaline.runtime.threads import each

WIDEST = 64
_STACK_CELLS = 400_000
_MOST_INFLATION = 1e5  # of a variance; the normal equations then keep ten digits
_MOST_STEPS = 14  # under separation, a step only divides the decrement by e
_DECREMENT = 1e-15


@dataclass(frozen=True)
class Batch:
    """Fits that have nothing unusual about them. Each array has the `groups` along its first axis.

    `factors` holds the upper triangle of each `Estimate.factor`, which refers to columns less their `means`.
    """

    groups: Ints
    coefficients: Floats
    means: Floats
    deviations: Floats
    factors: Floats
    statistics: Mapping[str, Floats]

    @classmethod
    def joined(cls, parts: Sequence["Batch"]) -> "Batch | None":
        if not (parts := [part for part in parts if len(part.groups)]):
            return None
        arrays: list[Any] = [np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)[:-1]]
        statistics = {name: np.concatenate([part.statistics[name] for part in parts]) for name in parts[0].statistics}
        return cls(*arrays, statistics=statistics)  # type: ignore[misc]

    def faults(self, width: int) -> Iterator[str]:
        count = len(self.groups)
        if {each.shape for each in (self.coefficients, self.means, self.deviations)} != {(count, width)}:
            yield "the `batch` needs a coefficient, a mean and a deviation for each group and design column"
        elif self.factors.shape != (count, width * (width + 1) // 2):
            yield "the `factors` of the `batch` have the wrong shape"
        elif "df_residual" not in self.statistics or any(each.shape != (count,) for each in self.statistics.values()):
            yield "the `batch` needs each statistic for each group"
        elif not np.isfinite(self.coefficients).all():
            yield "a coefficient is not finite"

    def squares(self, at: Ints) -> Floats:
        """Some groups' factors, (groups, width, width)."""
        width = self.coefficients.shape[1]
        squares = np.zeros((len(at), width, width))
        squares[:, *np.triu_indices(width)] = self.factors[at]
        return squares

    def estimate(self, at: int, glm: Glm, *, intercept: bool) -> Estimate:
        statistics = {name: float(values[at]) for name, values in self.statistics.items()}
        center = self.means[at] * intercept
        center[0] = 0
        return Estimate(
            linear_predictor(self.coefficients[at][None], glm),
            self.std_errors(np.array([at]), intercept=intercept),
            self.deviations[at],
            self.means[at],
            statistics.pop("smearing", None),
            statistics.pop("target_deviation", 1.0),
            center,
            self.squares(np.array([at]))[0],
            statistics=statistics,
        )

    def std_errors(self, at: Ints, *, intercept: bool) -> Floats:
        """(groups, width): the lengths of the factors' rows, once the intercept's refers to the caller's columns."""
        factors = self.squares(at)
        if intercept:
            factors[:, 0] -= np.einsum("gi,gij->gj", self.means[at, 1:], factors[:, 1:])
        return np.asarray(np.sqrt(np.einsum("gij,gij->gi", factors, factors)))


def fit_batch(
    source: MemorySource, glm: Glm, groups: Ints, rows: Ints, sizes: Ints, log_rate: float | None
) -> list[Batch]:
    """`rows` are the positions in the source's frame of one of the `groups` after another, which have these `sizes`.

    `log_rate` is that of a logarithmic target, which gets Duan's factor. Groups that are not plain are left out.
    """
    starts = np.cumsum(sizes) - sizes

    def fit_stack(chosen: Ints) -> Batch:
        places = np.arange(sizes[chosen].max())
        is_row = places < sizes[chosen, None]
        at = rows[starts[chosen, None] + places * is_row]
        return _Stack(source, glm, at, is_row).fitted(groups[chosen], log_rate)

    return list(each(np.errstate(all="ignore")(fit_stack), list(_stacks(sizes, source.width))))


def _stacks(sizes: Ints, width: int) -> Iterator[Ints]:
    """Groups whose sizes differ by at most a quarter, and which together stay in the processor's cache."""
    order = np.flatnonzero((sizes > width) & (sizes * width <= _STACK_CELLS))
    order = order[np.argsort(sizes[order], kind="stable")]
    ordered = sizes[order]
    start = 0
    while start < len(order):
        alike = int(np.searchsorted(ordered, ordered[start] * 5 // 4, side="right"))
        stop = min(alike, start + _STACK_CELLS // (int(ordered[start]) * width))
        yield order[start:stop]
        start = stop


def inverse_factors(grams: Floats) -> Floats:
    """For each A of (groups, width, width), the upper triangular F for which F Fᵀ = A⁻¹. It is NaN where A is singular.

    numpy's own Cholesky factorisation would raise an error for all the groups if one were singular.
    """
    gram = np.ascontiguousarray(grams.transpose(1, 2, 0))
    factor = np.zeros_like(gram)
    for column in range(len(gram)):
        known = factor[:column, :column]
        along = np.einsum("ijg,ig->jg", known, gram[:column, column])
        scale = 1 / np.sqrt(gram[column, column] - np.einsum("jg,jg->g", along, along))
        factor[:column, column] = np.einsum("ijg,jg->ig", known, along * -scale)
        factor[column, column] = scale
    return np.ascontiguousarray(factor.transpose(2, 0, 1))


class _Stack:
    """`x` is (groups, width, rows), less each group's means if there is an intercept. The rest are (groups, rows)."""

    def __init__(self, source: MemorySource, glm: Glm, at: Ints, is_row: Bools) -> None:
        self.glm = glm
        self.intercept = source.intercept
        self.sizes = is_row.sum(axis=1)
        self.y = source.y[at]
        self.offset = 0.0 if source.offset is None else source.offset[at]
        self.is_row = is_row
        self.is_weighted = source.weights is not None or not is_row.all()
        self.weights = is_row.astype(float) if source.weights is None else is_row * source.weights[at]
        self.weight = self.weights.sum(axis=1)
        flat = at.ravel()
        is_run = bool((np.diff(flat) == 1).all())
        columns = source.builder.matrix(slice(flat[0], flat[-1] + 1) if is_run else flat).to_dense()
        x = columns.reshape(source.width, *at.shape).transpose(1, 0, 2)
        self.means = (x @ self.weights[:, :, None])[:, :, 0] / self.weight[:, None]
        self.center = self.means * self.intercept
        self.center[:, 0] = 0
        self.x = np.subtract(x, self.center[:, :, None], order="C")

    def total(self, values: Floats) -> Floats:
        return np.asarray(np.einsum("gr,gr->g", self.weights, values.reshape(self.y.shape)))

    def fitted(self, groups: Ints, log_rate: float | None) -> Batch:
        glm, width = self.glm, self.x.shape[1]
        gram = _gram(self.x, self.weights if self.is_weighted else None)
        factor = inverse_factors(gram)
        squares = np.einsum("gii->gi", gram) / self.weight[:, None]
        # A column that is constant in a group is left with rounding error, which only its mean can tell from a signal.
        is_plain = _is_well_conditioned(gram, factor) & (squares > 1e-12 * self.center**2).all(axis=1)
        null = self._null_scores()
        if glm.quadratic:
            shifted = _solved(factor, self.x, self.weights * (self.y - null - self.offset))[0]
            shifted[:, :1] += null
            converged = is_plain
        else:
            start = np.zeros((len(groups), width))
            start[:, :1] = null
            shifted, factor, converged = _newton(glm, self.x, self.y, self.weights, self.offset, start, is_plain)
        eta = (shifted[:, None] @ self.x)[:, 0] + self.offset
        statistics = self._statistics(eta, null + self.offset + np.zeros_like(eta))
        is_plain = converged & np.isfinite(statistics["null_deviance"] + statistics["deviance"])
        is_plain &= statistics["deviance"] > 1e-14 * self.total(self.y**2 + eta**2)
        if glm.distribution.has_poisson_variance:
            is_plain &= statistics["dispersion"] <= 1.5
            is_plain &= (self.y == np.floor(self.y)).all(axis=1)
        if glm.estimates_dispersion:
            variance = statistics["residual_std_error"] ** 2 if glm.quadratic else statistics["dispersion"]
            factor *= np.sqrt(variance)[:, None, None]
        if log_rate is not None:
            statistics["smearing"] = self.total(np.exp(log_rate * (self.y - glm.link.inverse(eta)))) / self.weight
            is_plain &= np.isfinite(statistics["smearing"])
        variances = np.maximum(squares - (self.means - self.center) ** 2, 0)
        deviations = np.sqrt(variances * (self.sizes / (self.sizes - 1))[:, None])
        deviations[:, : int(self.intercept)] = 0
        shifted[:, 0] -= np.einsum("gi,gi->g", shifted, self.center)
        arrays = shifted, self.means, deviations, factor[:, *np.triu_indices(width)]
        kept = {name: values[is_plain] for name, values in statistics.items()}
        return Batch(groups[is_plain], *(each[is_plain] for each in arrays), kept)  # type: ignore[call-arg]

    def _null_scores(self) -> Floats:
        """The intercept of each group's model without terms, (groups, 1)."""
        if not self.intercept:
            return np.zeros((len(self.y), 1))
        if self.glm.quadratic:
            return np.asarray((self.total(self.y - self.offset) / self.weight)[:, None])
        start = self.glm.link.apply(self.total(self.y) / self.weight)[:, None]
        if np.ndim(self.offset) == 0:
            return np.asarray(start)
        start -= (self.total(np.asarray(self.offset)) / self.weight)[:, None]
        null, _, converged = _newton(
            self.glm, self.x[:, :1], self.y, self.weights, self.offset, start, np.isfinite(start[:, 0])
        )
        return np.where(converged[:, None], null, np.nan)

    def _statistics(self, eta: Floats, null_eta: Floats) -> dict[str, Floats]:
        """Those of `fit_least_squares` or `fit_glm`, for each group."""
        glm, y, width = self.glm, self.y.ravel(), self.x.shape[1]
        deviance, null = (self.total(glm.deviance(each.reshape(1, -1), y)) for each in (eta, null_eta))
        df_residual = (self.sizes - width).astype(float)
        df_model = np.full(len(eta), float(width - self.intercept))
        criteria = partial(information_criteria, parameters=width + glm.extra_parameters, rows=self.sizes)
        statistics: dict[str, Any] = {
            **criteria(self._log_likelihood(deviance)),  # type: ignore[arg-type]
            "deviance": deviance,
            "null_deviance": null,
            "df_residual": df_residual,
            "df_model": df_model,
        }
        if not glm.quadratic:
            squares = glm.pearson_squares(eta.reshape(1, -1), y)
            pearson = np.full(len(eta), np.nan) if squares is None else self.total(squares)
            explained = 1 - deviance / np.where(null > 1e-9, null, np.nan)
            statistics.update(pearson=pearson, dispersion=pearson / df_residual, pseudo_r_squared=explained)
            return statistics
        variance = deviance / df_residual
        f_statistic = np.where(df_model > 0, np.maximum(null - deviance, 0) / df_model / variance, np.nan)
        net = self.y - self.offset
        spread = null if self.intercept else self.total((net - (self.total(net) / self.weight)[:, None]) ** 2)
        return statistics | {
            "r_squared": 1 - deviance / null,
            "adj_r_squared": 1 - variance * (self.sizes - self.intercept) / null,
            "residual_std_error": np.sqrt(variance),
            "f_statistic": f_statistic,
            "f_p_value": scipy.special.fdtrc(df_model, df_residual, f_statistic),
            "target_deviation": np.sqrt(spread / self.weight * self.sizes / (self.sizes - 1)),
        }

    def _log_likelihood(self, deviance: Floats) -> Floats:
        """As `Glm.log_likelihood`."""
        distribution, y = self.glm.distribution, self.y
        if not distribution.has_likelihood:
            return np.full_like(deviance, np.nan)
        divides = distribution.weights_divide_dispersion
        dispersion = np.ones_like(deviance)
        if distribution.estimates_dispersion:
            dispersion = deviance / (self.sizes if divides else self.weight)
        if divides:
            densities = distribution.log_density(y, y, dispersion[:, None] / self.weights)
        else:
            densities = self.weights * distribution.log_density(y, y, dispersion[:, None])
        return np.asarray(np.sum(densities, axis=1, where=self.is_row) - deviance / (2 * dispersion))


def _gram(x: Floats, weights: Floats | None) -> Floats:
    return (x if weights is None else x * weights[:, None]) @ x.transpose(0, 2, 1)


def _is_well_conditioned(gram: Floats, factor: Floats) -> Bools:
    inflations = np.einsum("gii->gi", gram) * np.einsum("gij,gij->gi", factor, factor)
    return np.asarray((inflations < _MOST_INFLATION).all(axis=1))


def _solved(factor: Floats, x: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """F Fᵀ X r, and the decrement ‖Fᵀ X r‖², for each group."""
    whitened = factor.transpose(0, 2, 1) @ (x @ residuals[:, :, None])
    return (factor @ whitened)[:, :, 0], np.square(whitened).sum(axis=(1, 2))


def _derivatives(glm: Glm, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The loss's first two by η. Under a canonical link they are μ − y and V(μ), which spares the loss itself."""
    if isinstance(glm, CanonicalGlm):
        gradient = glm.rough_gradient(eta, y)
        return gradient, glm.distribution.variance(gradient + y)
    terms = glm.terms(eta[None], y)
    return terms.gradient, terms.curvature


def _newton(
    glm: Glm, x: Floats, y: Floats, weights: Floats, offset: Floats | float, start: Floats, among: Bools
) -> tuple[Floats, Floats, Bools]:
    """Each group's coefficients, the factor of its inverse expected information, and whether its search converged."""
    coefficients = start.copy()
    factors = np.full((*start.shape, start.shape[1]), np.nan)
    converged = np.zeros(len(start), dtype=bool)
    offsets = np.broadcast_to(offset, y.shape)
    tolerances = _DECREMENT * weights.mean(axis=1)
    at: Ints = np.arange(len(start))
    going = among
    for _ in range(_MOST_STEPS):
        if not going.any():
            break
        if going.mean() < 0.7:  # else copying the rest costs more than stepping them all
            at, x, y, weights, offsets = at[going], x[going], y[going], weights[going], offsets[going]
        eta = ((coefficients[at, None] @ x)[:, 0] + offsets).ravel()
        gradient, curvature = _derivatives(glm, eta, y.ravel())
        gram = _gram(x, weights * curvature.reshape(y.shape))
        factor = inverse_factors(gram)
        step, decrement = _solved(factor, x, weights * gradient.reshape(y.shape))
        coefficients[at] -= step
        going = (decrement >= tolerances[at]) & among[at]
        if (done := (decrement < tolerances[at]) & among[at]).any():
            if glm.fisher is not glm:
                gram = _gram(x, weights * glm.information(eta).reshape(y.shape))
                factor = inverse_factors(gram)
            done &= _is_well_conditioned(gram, factor)
            factors[at[done]], converged[at[done]] = factor[done], True
    return coefficients, factors, converged
