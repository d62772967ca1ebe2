"""The loss of several classes under a softmax."""

from itertools import combinations

import numpy as np

from betaline.engine.data.source import Targets
from betaline.engine.glm.loss import Loss, RowTerms, softmax_inputs
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.matrix import Matrix


class MultinomialLoss(Loss):
    """−log p_y, where pₖ = exp(ηₖ) / Σⱼ exp(ηⱼ) and `y` holds class positions.

    With one output fewer than classes, the first class is the reference and its η is 0, as in `nnet::multinom`.
    A row's curvature is its probabilities, (classes, rows).
    """

    def __init__(self, classes: int, outputs: int) -> None:
        self.classes = classes
        self.outputs = outputs
        self.has_free_intercepts = outputs == classes

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        """The gradient is pₖ − [y = k], of shape (outputs, rows)."""
        scores = softmax_inputs(eta, self.classes)
        scores -= scores.max(axis=0)
        probabilities = np.exp(scores)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        actual = y.astype(np.intp), np.arange(len(y))
        gradient = probabilities.copy()
        gradient[actual] = 0
        gradient[actual] = -gradient.sum(axis=0)  # p − 1, without cancelling
        return RowTerms(np.log(totals) - scores[actual], gradient[-self.outputs :], probabilities)

    def totals(self, targets: Targets) -> Floats:
        """The weight Wₖ of each class, of shape (classes,)."""
        return np.bincount(targets.y.astype(np.intp), targets.weights, self.classes).astype(float)

    def intercepts(self, totals: Floats) -> Floats:
        """log Wₖ, less that of the reference class or else their mean, of shape (outputs,)."""
        logs = np.log(np.maximum(totals, 1e-9 * totals.sum()))
        return np.asarray(logs - logs.mean() if self.has_free_intercepts else logs[1:] - logs[0])

    def hessian(self, x: Matrix, curvature: Floats, weights: Floats | None) -> Floats:
        """Each pair of classes adds pⱼpₖ × xxᵀ along its own contrast."""
        hessian = np.zeros((self.classes, x.width, self.classes, x.width))
        for first, second in combinations(range(self.classes), 2):
            gram = super().hessian(x, curvature[first] * curvature[second], weights)
            hessian[first, :, second] = hessian[second, :, first] = -gram
            hessian[first, :, first] += gram
            hessian[second, :, second] += gram
        size = self.outputs * x.width
        return hessian[-self.outputs :, :, -self.outputs :].reshape(size, size)
