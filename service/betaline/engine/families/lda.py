"""Linear discriminant analysis: Gaussian classes with one pooled covariance, as the weights that they imply."""

from dataclasses import replace
from functools import partial

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition, PredictorOf, require_intercept
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import likelihood_statistics
from betaline.engine.glm.distributions.binomial import LOGISTIC
from betaline.engine.predictors.classifiers import Softmax
from betaline.engine.predictors.linear import BinaryPredictor
from betaline.errors import invalid


def fit(training: Training) -> Estimate:
    require_intercept(training)
    source, columns, classes = training.source, Decomposition.of(training), training.classes
    sums = source.sweep(lambda block: block.x.project((block.y == np.arange(classes)[:, None]).astype(float)))
    counts = sums[:, 0]
    # Past the first, the basis's columns are centred and orthonormal, so their total scatter is the identity.
    whitener = columns.basis.whitener[:, 1:]
    means = sums @ whitener / counts[:, None]
    within = np.eye(whitener.shape[1]) - means.T @ (means * counts[:, None])
    if source.rows <= classes or np.linalg.eigvalsh(within).min(initial=1) < 1e-10:
        detail = "Some terms do not vary within classes, so there is no pooled covariance. Remove them, or use softmax."
        raise invalid("no_solution", detail, field="family")
    slopes = np.linalg.solve(within, means.T).T * (source.rows - classes)
    scores = slopes @ whitener.T
    scores[:, 0] += np.log(counts) - (slopes * means).sum(axis=1) / 2
    shifted = scores[1:] - scores[0]
    predictor_of: PredictorOf = partial(Softmax, class_count=classes)
    if classes == 2:
        predictor_of = partial(BinaryPredictor, likelihood=LOGISTIC)
    estimate = columns.estimate(source.unshift(shifted), predictor_of)
    return replace(estimate, statistics=likelihood_statistics(source, estimate.predictor.loss, shifted))


FAMILY = Family(fit, "classes", lambda _: LOGISTIC, roles=("positive_class",))
