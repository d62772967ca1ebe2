"""Tell a model's training rows where their hash cannot: in another order, or with no hash to compare."""

import numpy as np
import scipy

from betaline.engine.diagnostics.examination import WIDEST, Examination
from betaline.engine.fitting.columns import sample_deviations
from betaline.engine.solvers.basis import find_basis
from betaline.engine.solvers.likelihood import null_deviance
from betaline.engine.solvers.survey import take_survey

_BY_CHANCE = 1e-5


def are_training_rows(exam: Examination) -> bool:
    rows = exam.model.rows
    if rows is None:
        return _solve_the_likelihood(exam)
    return rows.used == exam.count and _reproduce_the_statistics(exam)


def _reproduce_the_statistics(exam: Examination) -> bool:
    estimate, source = exam.model.estimate, exam.source

    def agrees(name: str, value: float) -> bool:
        return bool(np.isclose(value, estimate.statistics.get(name, np.nan), rtol=1e-8, atol=0))

    if not (agrees("deviance", exam.deviances.sum()) or (exam.was_exact and exam.is_exact)):
        return False
    if not agrees("null_deviance", null_deviance(source, exam.loss)):
        return False
    deviations = sample_deviations(source, take_survey(source, with_gram=False))
    return estimate.deviations is None or np.allclose(deviations, estimate.deviations, rtol=1e-8, atol=0)


def _solve_the_likelihood(exam: Examination) -> bool:
    """Given coefficients were fitted to these rows if their gradient is far nearer to 0 than chance would put it."""
    source = exam.source
    if not exam.is_likelihood_fit or not source.width < min(exam.count, WIDEST):
        return False
    gradient = exam.loss.terms(exam.eta, exam.y).gradient
    spread, basis = np.stack([source.spread(row) for row in gradient]), find_basis(source, exam.survey)
    scores = source.sweep(lambda block: block.x.project(spread[:, block.rows])) @ basis.whitener
    statistics = np.square(scores).sum(axis=1) / np.square(gradient).mean(axis=1)
    return bool(scipy.special.chdtr(basis.rank, statistics.max()) < _BY_CHANCE)
