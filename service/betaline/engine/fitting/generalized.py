"""Generalised linear models: any loss that is a likelihood."""

from dataclasses import replace
from functools import partial

import numpy as np

from betaline.engine.arrays import Floats, ratio
from betaline.engine.estimate import Estimate, Link, Problem
from betaline.engine.fitting.columns import Columns, check_size
from betaline.engine.fitting.linear import information_criteria
from betaline.engine.fitting.penalty import fit_penalized
from betaline.engine.fitting.separation import condensed, separation_notice
from betaline.engine.losses import Loss
from betaline.engine.solvers.likelihood import (
    LikelihoodFit,
    deviance_and_pearson,
    maximize_likelihood,
    measure_fit,
    null_deviance,
)
from betaline.engine.solvers.source import Block, Source
from betaline.engine.solvers.survey import Survey, checked, measure_survey
from betaline.engine.solvers.warm_start import sample_of


def fit_generalized(problem: Problem, link: Link, loss: Loss) -> Estimate:
    source = problem.source
    if problem.options.penalty != 0:
        estimate, shifted = fit_penalized(problem, link, loss)
        return replace(estimate, statistics=likelihood_statistics(source, loss, shifted))
    check_size(source.width * loss.outputs)
    sample = sample_of(source, source.width * loss.outputs)
    sampled = None if sample is None else Columns.of_sample(problem, sample)
    columns = sampled or Columns.of(problem)
    fit = maximize_likelihood(source, loss, columns.survey, columns.basis, sample if sampled else None)
    survey, measures = source.sweep(
        partial(_closing_sums, loss, fit.coefficients), lambda a, b: (a[0] + b[0], a[1] + b[1])
    )
    columns = replace(columns, survey=checked(survey))
    estimate = replace(
        columns.estimate(link, source.unshift(fit.coefficients)),
        statistics=_statistics(source, loss, float(measures[0]), float(measures[1]), rank=columns.basis.rank),
        converged=fit.converged,
    )
    if problem.options.covariance == "classical":
        estimate = columns.with_errors(estimate, fit.factor)
    else:
        estimate = columns.with_robust_errors(estimate, loss, fit.coefficients, fit.factor)
    return _separated(estimate, fit, problem) if fit.unbounded.any() else estimate


def _closing_sums(loss: Loss, coefficients: Floats, block: Block) -> tuple[Survey, Floats]:
    return measure_survey(0.0, False, block), measure_fit(loss, coefficients, block)


def likelihood_statistics(source: Source, loss: Loss, shifted: Floats) -> dict[str, float]:
    """For a fit that is no plain maximum, so that the figures that count parameters are undefined."""
    return _statistics(source, loss, *deviance_and_pearson(source, loss, shifted), rank=np.nan)


def _statistics(source: Source, loss: Loss, deviance: float, pearson: float, *, rank: float) -> dict[str, float]:
    null = null_deviance(source, loss)
    log_likelihood = source.tally(lambda rows: loss.saturated_log_likelihood(rows.y, rows.weights)) - deviance / 2
    df_residual = (source.rows - rank) * loss.outputs
    return {
        **information_criteria(log_likelihood, rank * loss.outputs, source.rows),
        "deviance": deviance,
        "null_deviance": null,
        "df_residual": df_residual,
        "df_model": (rank - source.intercept) * loss.outputs,
        "pearson": pearson,
        "dispersion": ratio(pearson, df_residual),
        "pseudo_r_squared": 1 - ratio(deviance, null if null > 1e-9 else 0),
    }


def _separated(estimate: Estimate, fit: LikelihoodFit, problem: Problem) -> Estimate:
    assert estimate.std_errors is not None
    return replace(
        estimate,
        std_errors=np.where(fit.unbounded, np.nan, estimate.std_errors),
        factor=None,
        escapes=condensed(fit.escapes),
        notices=(*estimate.notices, separation_notice(problem.encoding.names, np.asarray(fit.unbounded.any(axis=0)))),
    )
