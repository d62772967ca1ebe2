"""Maximum likelihood with R's inference, or with a penalty: generalised linear models, and the softmax."""

from dataclasses import replace
from functools import partial

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.fitting.decomposition import Decomposition, PredictorOf, check_size
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.glm_warnings import with_dispersion_warning
from betaline.engine.fitting.linear import information_criteria
from betaline.engine.fitting.options import PENALTY
from betaline.engine.fitting.penalty import fit_penalized
from betaline.engine.fitting.separation import condensed, separation_notice
from betaline.engine.glm.covariances import EstimatingEquations
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats, ratio
from betaline.engine.numerics.freedom import Freedom
from betaline.engine.predictors.linear import linear_predictor
from betaline.engine.solvers.closing import measure_closing
from betaline.engine.solvers.cross_products import checked
from betaline.engine.solvers.likelihood import LikelihoodFit, deviance_and_pearson, null_deviance
from betaline.engine.solvers.warm_start import sample_of


def fit_glm(training: Training, glm: Glm) -> Estimate:
    """As R's `glm`: errors come from the expected information, times Pearson's estimate of any free dispersion."""
    return fit_likelihood(training, glm, partial(linear_predictor, glm=glm))


def fit_likelihood(training: Training, loss: Loss, predictor_of: PredictorOf) -> Estimate:
    """Minimise Σ w loss, with any penalty that the options ask for."""
    source = training.source
    if training.options[PENALTY] != 0:
        estimate, shifted = fit_penalized(training, loss, predictor_of)
        return replace(estimate, statistics=likelihood_statistics(source, loss, shifted))
    decomposition, sample = decompose(training, loss.outputs)
    fit = decomposition.maximum(loss, sample, training.start)
    return with_inference(decomposition, loss, fit, predictor_of)


def decompose(training: Training, outputs: int) -> tuple[Decomposition, Source | None]:
    """The columns' basis, and the sample that it comes from, if one was enough to tell."""
    source = training.source
    check_size(source.width * outputs)
    sample = None if training.start is not None else sample_of(source, source.width * outputs)
    sampled = None if sample is None else Decomposition.of_sample(training, sample)
    return (Decomposition.of(training), None) if sampled is None else (sampled, sample)


def with_inference(decomposition: Decomposition, loss: Loss, fit: LikelihoodFit, predictor_of: PredictorOf) -> Estimate:
    """From the solver's answer to an estimate with its statistics, standard errors and warnings."""
    training = decomposition.training
    source = training.source
    closing = fit.closing or source.sweep(partial(measure_closing, loss, fit.coefficients))
    decomposition = replace(decomposition, products=checked(closing.products), held=fit.held)
    targets = closing.targets(source)
    estimate = replace(
        decomposition.estimate(source.unshift(fit.coefficients), predictor_of),
        statistics=_statistics(targets, loss, closing.deviance, closing.pearson, decomposition.freedom),
        converged=fit.converged,
    )
    if loss.estimates_dispersion:
        estimate = with_dispersion_warning(estimate)
    equations = EstimatingEquations(loss, fit.coefficients, fit.factor, estimate.dispersion)
    estimate = decomposition.with_covariance(estimate, equations)
    return _separated(estimate, fit, training) if fit.unbounded.any() else estimate


def likelihood_statistics(source: Source, loss: Loss, shifted: Floats) -> dict[str, float]:
    """For a fit that is no plain maximum, so that the figures that count parameters are undefined."""
    return _statistics(source, loss, *deviance_and_pearson(source, loss, shifted), Freedom(source.rows, np.nan))


def _statistics(targets: Source, loss: Loss, deviance: float, pearson: float, freedom: Freedom) -> dict[str, float]:
    """Those of R's `summary.glm`. The dispersion is χ² / df, and the pseudo-R² is 1 − deviance / null deviance.

    `targets` are the training rows, or a tally of them.
    """
    null = null_deviance(targets, loss)
    df_residual = round(max(freedom.residual, 0) * loss.outputs, 9)  # bounds may hold a column in only some outputs
    parameters = freedom.parameters * loss.outputs + loss.extra_parameters
    return {
        **information_criteria(loss.log_likelihood(targets, deviance), parameters, freedom.rows),
        "deviance": deviance,
        "null_deviance": null,
        "df_residual": df_residual,
        "df_model": round(freedom.model * loss.outputs, 9),
        "pearson": pearson,
        "dispersion": ratio(pearson, df_residual),
        "pseudo_r_squared": 1 - ratio(deviance, null if null > 1e-9 else 0),
    }


def _separated(estimate: Estimate, fit: LikelihoodFit, training: Training) -> Estimate:
    assert estimate.std_errors is not None
    return replace(
        estimate,
        std_errors=np.where(fit.unbounded, np.nan, estimate.std_errors),
        factor=None,
        separating_directions=condensed(fit.separating_directions),
        notices=(*estimate.notices, separation_notice(training, np.asarray(fit.unbounded.any(axis=0)))),
    )
