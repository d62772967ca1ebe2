"""Multinomial logistic regression. Unpenalised, the first class is the reference."""

from functools import partial

from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import fit_likelihood
from betaline.engine.fitting.options import INFERENCE_OPTIONS, PENALTY, PENALTY_OPTIONS
from betaline.engine.glm.distributions.binomial import LOGISTIC
from betaline.engine.predictors.classifiers import Softmax, softmax_loss


def fit(training: Training) -> Estimate:
    """Without a penalty the first class is the reference, as in `nnet::multinom`. With one, each class has a score."""
    classes = training.classes
    outputs = classes - 1 if training.options[PENALTY] == 0 else classes
    return fit_likelihood(training, softmax_loss(classes, outputs), partial(Softmax, class_count=classes))


FAMILY = Family(
    fit,
    "classes",
    lambda _: LOGISTIC,
    options=(*PENALTY_OPTIONS, *INFERENCE_OPTIONS),
    roles=("weights",),
    likelihood=True,
    streams=True,
)
