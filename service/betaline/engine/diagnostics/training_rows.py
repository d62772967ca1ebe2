"""Recognise a model's training rows when their hash cannot: in another order, or with no hash to compare."""

import numpy as np
import scipy

from betaline.engine.diagnostics.sample import MAX_DESIGN_COLUMNS, Sample
from betaline.engine.fitting.decomposition import sample_deviations
from betaline.engine.models.model import Model
from betaline.engine.solvers.basis import find_basis
from betaline.engine.solvers.cross_products import cross_products
from betaline.engine.solvers.likelihood import null_deviance

_BY_CHANCE = 1e-5


def are_training_rows(sample: Sample) -> bool:
    rows = sample.model.rows
    if rows is None:
        return _solve_the_likelihood(sample)
    if sample.model.segments is not None:
        return match_the_fit(sample.model, sample.count, float(sample.deviances.sum()))
    return rows.used == sample.count and _reproduce_the_statistics(sample)


def match_the_fit(model: Model, rows: int, deviance: float) -> bool:
    """For rows that are not held: whether they are as many as the training rows, and leave the same deviance."""
    fitted = model.estimate.statistics.get("deviance", np.nan)
    return model.rows is not None and rows == model.rows.used and bool(np.isclose(deviance, fitted, rtol=1e-8, atol=0))


def _reproduce_the_statistics(sample: Sample) -> bool:
    estimate = sample.model.estimate
    source = sample.source

    def agrees(name: str, value: float) -> bool:
        return bool(np.isclose(value, estimate.statistics.get(name, np.nan), rtol=1e-8, atol=0))

    if not (agrees("deviance", sample.deviances.sum()) or (sample.was_exact and sample.is_exact)):
        return False
    if not agrees("null_deviance", null_deviance(source, sample.loss)):
        return False
    deviations = sample_deviations(source, cross_products(source, with_gram=False))
    return estimate.deviations is None or np.allclose(deviations, estimate.deviations, rtol=1e-8, atol=0)


def _solve_the_likelihood(sample: Sample) -> bool:
    """Given coefficients were fitted to these rows if their gradient is far nearer to 0 than chance would put it."""
    source = sample.source
    if not sample.is_likelihood_fit or not source.width < min(sample.count, MAX_DESIGN_COLUMNS):
        return False
    gradient = sample.loss.terms(sample.eta, sample.y).gradient
    spread = np.stack([source.spread(row) for row in gradient])
    basis = find_basis(source, sample.products)
    scores = source.sweep(lambda block: block.x.project(spread[:, block.rows])) @ basis.whitener
    statistics = np.square(scores).sum(axis=1) / np.square(gradient).mean(axis=1)
    return bool(scipy.special.chdtr(basis.rank, statistics.max()) < _BY_CHANCE)
