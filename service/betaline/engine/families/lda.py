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
    """Class k scores xᵀΣ⁻¹μₖ − μₖᵀΣ⁻¹μₖ / 2 + log nₖ, as in `MASS::lda`. Coefficients are those less the first class's.

    Σ is the scatter within the K classes, divided by n − K.
    """
    require_intercept(training)
    source = training.source
    decomposition = Decomposition.of(training)
    classes = training.classes
    positions = np.arange(classes)[:, None]
    sums = source.sweep(lambda block: block.x.project((block.y == positions).astype(float)))
    counts = sums[:, 0]
    # Past the first, the basis's columns are centred and orthonormal, so their total scatter is the identity.
    whitener = decomposition.basis.whitener[:, 1:]
    means = sums @ whitener / counts[:, None]
    within = np.eye(whitener.shape[1]) - means.T @ (means * counts[:, None])
    if source.rows <= classes or np.linalg.eigvalsh(within).min(initial=1) < 1e-10:
        detail = "Some terms do not vary within classes, so there is no pooled covariance. Remove them, or use softmax."
        raise invalid("no_solution", detail, field="family")
    slopes = np.linalg.solve(within, means.T).T * (source.rows - classes)
    discriminants = slopes @ whitener.T
    discriminants[:, 0] += np.log(counts) - (slopes * means).sum(axis=1) / 2
    shifted = discriminants[1:] - discriminants[0]
    predictor_of: PredictorOf = partial(Softmax, class_count=classes)
    if classes == 2:
        predictor_of = partial(BinaryPredictor, likelihood=LOGISTIC)
    estimate = decomposition.estimate(source.unshift(shifted), predictor_of)
    return replace(estimate, statistics=likelihood_statistics(source, estimate.predictor.loss, shifted))


FAMILY = Family(fit, "classes", lambda _: LOGISTIC, roles=("positive_class",))
