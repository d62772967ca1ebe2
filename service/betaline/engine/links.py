"""From linear predictors to expected values and class probabilities."""

import numpy as np
import scipy

from betaline.engine.arrays import Floats
from betaline.engine.estimate import Link
from betaline.engine.losses import LogisticLoss, Loss, PoissonLoss, SoftmaxLoss, SquaredLoss

CLASS_LINKS = ("logit", "softmax", "ovr", "vote")


def loss_of(link: Link, classes: int, outputs: int) -> Loss:
    if link in ("identity", "log"):
        return SquaredLoss() if link == "identity" else PoissonLoss()
    return LogisticLoss() if outputs == 1 else SoftmaxLoss(classes, reference=outputs < classes)


def class_scores(link: Link, eta: Floats, classes: int) -> Floats:
    """One row a class, whose softmax gives the probabilities."""
    if link == "ovr":
        return np.asarray(scipy.special.log_expit(eta))
    return eta if len(eta) == classes else np.vstack([np.zeros((1, eta.shape[1])), eta])


def probabilities(link: Link, eta: Floats, classes: int) -> Floats:
    """Shape (classes, rows)."""
    if len(eta) == 1:
        return np.asarray(scipy.special.expit(np.concatenate([-eta, eta])))
    return np.asarray(scipy.special.softmax(class_scores(link, eta, classes), axis=0))


def expected(link: Link, eta: Floats) -> Floats:
    """The mean of a single output: a value, a count, or the probability of the event."""
    if link == "identity":
        return eta
    return np.exp(eta) if link == "log" else np.asarray(scipy.special.expit(eta))
