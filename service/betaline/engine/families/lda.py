"""Linear discriminant analysis: Gaussian classes with one pooled covariance, as the weights that they imply."""

from dataclasses import replace

import numpy as np

from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import Family
from betaline.engine.fitting.columns import Columns, require_intercept
from betaline.engine.fitting.generalized import likelihood_statistics
from betaline.engine.links import loss_of
from betaline.errors import invalid


def fit(problem: Problem) -> Estimate:
    require_intercept(problem)
    source, columns, classes = problem.source, Columns.of(problem), problem.classes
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
    estimate = columns.estimate("logit" if classes == 2 else "softmax", source.unshift(shifted))
    return replace(
        estimate, statistics=likelihood_statistics(source, loss_of(estimate.link, classes, classes - 1), shifted)
    )


FAMILY = Family(fit, "classes", frozenset({"positive_class"}))
