"""Per-row losses and their derivatives: all that a likelihood has to supply to be fitted.

Linear predictors `eta` have shape (outputs, rows). A loss is the negative log-likelihood, up to a constant.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy

from betaline.engine.arrays import Floats
from betaline.engine.design.matrix import Matrix
from betaline.engine.solvers.source import Targets


@dataclass(frozen=True)
class RowTerms:
    loss: Floats
    gradient: Floats
    curvature: Floats  # in the form that the loss's own `hessian` takes


class Loss(ABC):
    outputs = 1
    quadratic = False

    @abstractmethod
    def terms(self, eta: Floats, y: Floats) -> RowTerms: ...

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """Expected values, of shape (outputs, rows); for several classes, one row each."""

    @abstractmethod
    def intercepts(self, totals: Floats) -> Floats:
        """The null model's intercepts, or a start near them."""

    def totals(self, targets: Targets) -> Floats:
        """What `intercepts` needs: here the total weight, target and offset."""
        offset = 0 if targets.offset is None else targets.weigh(targets.offset).sum()
        return np.array([targets.weight, targets.weigh(targets.y).sum(), offset])

    def add_totals(self, first: Floats, second: Floats) -> Floats:
        return first + second

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        """The gradient alone, with no care for the last digits of well-predicted rows."""
        return self.terms(eta, y).gradient

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        return 2 * self.terms(eta, y).loss

    def saturated_log_likelihood(self, y: Floats, weights: Floats | None) -> float:
        return 0.0

    def dispersion_variances(self, eta: Floats) -> Floats | None:
        """Each row's variance, where the data could vary more than the model allows."""
        return None

    def hessian(self, x: Matrix, curvature: Floats, weights: Floats | None) -> Floats:
        return x.gram(curvature if weights is None else curvature * weights)


class SquaredLoss(Loss):
    quadratic = True

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        error = eta - y
        return RowTerms(error[0] ** 2 / 2, error, np.ones_like(y))

    def mean(self, eta: Floats) -> Floats:
        return eta

    def intercepts(self, totals: Floats) -> Floats:
        return np.array([(totals[1] - totals[2]) / totals[0]])


class LogisticLoss(Loss):
    """`y` is 0 or 1, or the share of successes among as many trials as the row's weight."""

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        score = eta[0]
        tail = np.exp(-np.abs(score))
        larger = 1 / (1 + tail)
        smaller = tail * larger
        # Written around the nearer of 0 and 1, so that nothing cancels for well-predicted rows.
        miss = ~np.signbit(score) - y
        gradient = miss - np.copysign(smaller, score)
        return RowTerms(np.log1p(tail) + miss * score, gradient[None], smaller * larger)

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.expit(eta))

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-eta)) - y)

    def intercepts(self, totals: Floats) -> Floats:
        share = np.clip(totals[1] / totals[0], 1e-12, 1 - 1e-12)
        return np.array([np.log(share / (1 - share)) - totals[2] / totals[0]])

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        loss: Floats = np.log1p(np.exp(-np.abs(eta[0]))) + ((eta[0] > 0) - y) * eta[0]
        return np.maximum(2 * (loss + _negative_entropy(y) if _has_shares(y) else loss), 0)

    def saturated_log_likelihood(self, y: Floats, weights: Floats | None) -> float:
        if weights is None or not _has_shares(y):
            return 0.0
        successes = np.round(weights * y)
        orders = (
            scipy.special.gammaln(weights + 1)
            - scipy.special.gammaln(successes + 1)
            - scipy.special.gammaln(weights - successes + 1)
        )
        return float(orders.sum() + weights @ _negative_entropy(y))


def _has_shares(y: Floats) -> bool:
    return bool(((y > 0) & (y < 1)).any())


def _negative_entropy(y: Floats) -> Floats:
    return np.asarray(scipy.special.xlogy(y, y) + scipy.special.xlogy(1 - y, 1 - y))


class PoissonLoss(Loss):
    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        mean = np.exp(eta[0])
        return RowTerms(mean - y * eta[0], (mean - y)[None], mean)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        return np.exp(eta) - y

    def dispersion_variances(self, eta: Floats) -> Floats:
        return self.mean(eta[0])

    def intercepts(self, totals: Floats) -> Floats:
        return np.array([np.log(totals[0] or 1e-3) - totals[1]])

    def totals(self, targets: Targets) -> Floats:
        """The total count, and the logarithm of the total exposure."""
        offset = targets.offset
        exposure = np.log(targets.weight) if offset is None else scipy.special.logsumexp(offset, b=targets.weights)
        return np.array([targets.weigh(targets.y).sum(), exposure])

    def add_totals(self, first: Floats, second: Floats) -> Floats:
        return np.array([first[0] + second[0], np.logaddexp(first[1], second[1])])

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        absent = y == 0
        size = y + absent
        excess = eta[0] - np.log(size)
        half: Floats = size * np.expm1(excess) - y * excess + absent
        return np.maximum(2 * half, 0)

    def saturated_log_likelihood(self, y: Floats, weights: Floats | None) -> float:
        if (y != np.floor(y)).any():
            return np.nan
        if y.max() < len(y):  # counts repeat, so work once for each
            counts = np.arange(y.max() + 1)
            weights = np.bincount(y.astype(np.intp), weights).astype(float)
        else:
            counts = y
        per_count = scipy.special.xlogy(counts, counts) - counts - scipy.special.gammaln(counts + 1)
        return float(per_count.sum() if weights is None else weights @ per_count)


class SoftmaxLoss(Loss):
    """`y` holds class positions. With a reference, the first class's predictor is fixed at 0."""

    def __init__(self, classes: int, *, reference: bool) -> None:
        self.classes = classes
        self.skipped = int(reference)
        self.outputs = classes - self.skipped

    def _every_class(self, eta: Floats) -> Floats:
        return np.vstack([np.zeros((self.skipped, eta.shape[1])), eta])

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        scores = self._every_class(eta)
        scores -= scores.max(axis=0)
        probabilities = np.exp(scores)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        actual = y.astype(np.intp), np.arange(len(y))
        gradient = probabilities.copy()
        gradient[actual] = 0
        gradient[actual] = -gradient.sum(axis=0)  # p − 1, without cancelling
        return RowTerms(np.log(totals) - scores[actual], gradient[self.skipped :], probabilities)

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.softmax(self._every_class(eta), axis=0))

    def totals(self, targets: Targets) -> Floats:
        return np.bincount(targets.y.astype(np.intp), targets.weights, self.classes).astype(float)

    def intercepts(self, totals: Floats) -> Floats:
        logs = np.log(np.maximum(totals, 1e-9 * totals.sum()))
        return np.asarray(logs[1:] - logs[0] if self.skipped else logs - logs.mean())

    def hessian(self, x: Matrix, curvature: Floats, weights: Floats | None) -> Floats:
        """Each pair of classes adds pⱼpₖ × xxᵀ along its own contrast."""
        hessian = np.zeros((self.classes, x.width, self.classes, x.width))
        for first, second in combinations(range(self.classes), 2):
            gram = super().hessian(x, curvature[first] * curvature[second], weights)
            hessian[first, :, second] = hessian[second, :, first] = -gram
            hessian[first, :, first] += gram
            hessian[second, :, second] += gram
        size = self.outputs * x.width
        return hessian[self.skipped :, :, self.skipped :].reshape(size, size)
