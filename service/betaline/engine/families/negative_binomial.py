"""Negative binomial regression of counts that vary more than a Poisson's would. As R's `MASS::glm.nb`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import decompose, fit_glm, with_inference
from betaline.engine.fitting.glm_options import link_option
from betaline.engine.fitting.glm_warnings import with_count_warning
from betaline.engine.fitting.options import INFERENCE_OPTIONS, PENALTY, PENALTY_OPTIONS
from betaline.engine.glm import counts
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.negative_binomial import NegativeBinomial, theta_derivatives
from betaline.engine.glm.links.log import Log
from betaline.engine.numerics.arrays import Floats
from betaline.engine.options import Option, Options
from betaline.engine.predictors.linear import linear_predictor
from betaline.engine.solvers.likelihood import LikelihoodFit

_LEAST_THETA = 1e-10
_GREATEST_THETA = 1e15
_MAX_ROUNDS = 60

THETA = Option[float | None](
    "theta",
    None,
    "`negative_binomial`: the variance is mean + mean² / theta. Default: estimated by maximum likelihood.",
    float,
    {"ge": _LEAST_THETA, "le": _GREATEST_THETA},
    defines_model=True,
)

Fit = TypeVar("Fit")


def glm(options: Options) -> Glm:
    theta = options[THETA]
    return _estimated(np.nan) if theta is None else NegativeBinomial(theta=theta).glm(Log())


def _estimated(theta: float) -> Glm:
    return NegativeBinomial(theta=theta, estimates_theta=True).glm(Log())


def fit(training: Training) -> Estimate:
    """At a given θ this is an ordinary GLM. Otherwise the coefficients and θ are maximised in turn."""
    options = training.options
    if options[THETA] is not None:
        estimate = fit_glm(training, glm(options))
    else:
        estimate = _fit_unpenalised(training) if options[PENALTY] == 0 else _fit_penalised(training)
    assert estimate.predictor.glm is not None
    estimate = with_count_warning(estimate.with_statistics(**estimate.predictor.glm.distribution.shape))
    if estimate.statistics["theta"] == np.inf:
        message = (
            "The counts vary no more than a Poisson's would, so theta is infinite and this is the Poisson's fit. "
            "The family poisson gives it with one parameter fewer."
        )
        estimate = estimate.warning("no_overdispersion", message)
    return estimate


def _fit_unpenalised(training: Training) -> Estimate:
    decomposition, sample = decompose(training, outputs=1)

    def fit_at(theta: float, earlier: LikelihoodFit | None) -> tuple[LikelihoodFit, Floats]:
        start = None if earlier is None or earlier.unbounded.any() else earlier.coefficients
        found = decomposition.maximum(_estimated(theta), sample, start)
        return found, found.coefficients

    theta, found, has_settled = _alternate(training.source, fit_at, np.inf, tolerance=1e-9)
    found = replace(found, converged=found.converged and has_settled)
    return with_inference(decomposition, _estimated(theta), found, partial(linear_predictor, glm=_estimated(theta)))


def _fit_penalised(training: Training) -> Estimate:
    """Deviances under different θ cannot be compared. So a penalty is chosen at one θ, that of the Poisson's means."""
    source = training.source
    theta = np.inf
    curve = None
    if training.options[PENALTY] == "cv":
        poisson = fit_glm(training, _estimated(theta))
        theta = _likeliest_theta(source, source.reshift(poisson.predictor.effective), theta)
        chosen = poisson if theta == np.inf else fit_glm(training, _estimated(theta))
        training = replace(training, options=training.options.with_value(PENALTY, chosen.penalty))
        curve = chosen.curve

    def fit_at(theta: float, _: Estimate | None) -> tuple[Estimate, Floats]:
        estimate = fit_glm(training, _estimated(theta))
        return estimate, source.reshift(estimate.predictor.effective)

    _, estimate, has_settled = _alternate(source, fit_at, theta, tolerance=1e-6)
    return replace(estimate, curve=curve, converged=estimate.converged and has_settled)


def _alternate(
    source: Source, fit_at: Callable[[float, Fit | None], tuple[Fit, Floats]], theta: float, tolerance: float
) -> tuple[float, Fit, bool]:
    """Fit the coefficients at θ, and θ at those, until θ settles. The two are orthogonal, so that takes few rounds."""
    found, coefficients = fit_at(theta, None)
    for _ in range(_MAX_ROUNDS):
        likeliest = _likeliest_theta(source, coefficients, theta)
        if math.isclose(1 / likeliest, 1 / theta, rel_tol=tolerance, abs_tol=1e-14):
            return theta, found, True
        theta = likeliest
        found, coefficients = fit_at(theta, found)
    return theta, found, False


def _likeliest_theta(source: Source, coefficients: Floats, start: float) -> float:
    """By Newton's method in log θ, kept within the bracket that the signs of the score have shown.

    The likelihood has a maximum at infinity where Σ w ((y − μ)² − y) is not positive. A few large counts that fit well
    can cause that though the rest are overdispersed, so a finite maximum is still looked for, and the higher one wins.
    """
    excess, total, largest = source.sweep(partial(_poisson_sums, coefficients), _add_poisson_sums)
    if not total > 0:
        return np.inf
    ceiling = _GREATEST_THETA if excess > 0 else min(100 * largest, _GREATEST_THETA)
    low = -np.inf
    high = np.inf
    place = math.log(start) if start < np.inf else 0.0
    for _ in range(100):
        theta = math.exp(place)
        first, second = source.sweep(partial(_derivatives, coefficients, theta))
        if first > 0 and theta > ceiling:
            return np.inf
        low, high = (place, high) if first > 0 else (low, place)
        bend = first + theta * second
        step = float(np.clip(-first / bend if bend < 0 else np.sign(first), -1.5, 1.5))
        place = max(place + step if low <= place + step <= high else (low + high) / 2, math.log(_LEAST_THETA))
        if not abs(place - math.log(theta)) > 1e-6:
            break
    theta = math.exp(place)
    return theta if excess > 0 or source.sweep(partial(_gain_over_poisson, coefficients, theta)) > 0 else np.inf


def _means(coefficients: Floats, block: Block) -> Floats:
    return np.asarray(np.exp(block.predictor(coefficients)[0]))


def _poisson_sums(coefficients: Floats, block: Block) -> tuple[float, float, float]:
    """Σ w ((y − μ)² − y), Σ w y, and the largest count or mean."""
    means = _means(coefficients, block)
    excess = block.weigh((block.y - means) ** 2 - block.y).sum()
    return excess, block.weigh(block.y).sum(), max(block.y.max(), means.max())


def _add_poisson_sums(
    first: tuple[float, float, float], second: tuple[float, float, float]
) -> tuple[float, float, float]:
    return first[0] + second[0], first[1] + second[1], max(first[2], second[2])


def _derivatives(coefficients: Floats, theta: float, block: Block) -> Floats:
    return theta_derivatives(theta, block, _means(coefficients, block))


def _gain_over_poisson(coefficients: Floats, theta: float, block: Block) -> float:
    means = _means(coefficients, block)
    gains = counts.log_probability(block.y, means, 1 / theta) - counts.log_probability(block.y, means, 0.0)
    return float(block.weigh(gains).sum())


FAMILY = Family(
    fit,
    "number",
    glm,
    options=(*PENALTY_OPTIONS, *INFERENCE_OPTIONS, link_option("log"), THETA),
    roles=("weights", "offset", "exposure"),
    defaults={"link": "log"},
    likelihood=True,
    streams=True,
)
