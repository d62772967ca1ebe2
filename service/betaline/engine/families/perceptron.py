"""The perceptron: pass over the rows in seeded order, and move the weights at each mistake."""

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.options import SEED
from betaline.engine.fitting.scaling import Scaling
from betaline.engine.glm.distributions.binomial import LOGISTIC
from betaline.engine.glm.loss import softmax_inputs
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.predictors.classifiers import Votes
from betaline.errors import Notice

_MAX_PASSES = 1000
_MAX_MISTAKES = 50_000
_ROWS_AT_ONCE = 128


def fit(training: Training) -> Estimate:
    source, classes = training.in_memory, training.classes
    scaling, random = Scaling.of(source), np.random.default_rng(training.options[SEED])
    weights: Floats = np.zeros((classes, source.width))
    rows = np.arange(source.rows) if source.index is None else source.index
    best, fewest, mistakes, passes = weights, np.inf, 0, 0
    while fewest and passes < _MAX_PASSES and mistakes < _MAX_MISTAKES:
        for chunk in np.array_split(random.permutation(rows), source.rows // _ROWS_AT_ONCE + 1):
            x = (source.builder.matrix(chunk, source.shift).to_dense().T - scaling.means) * scaling.factors
            mistakes += _learn(weights, x, source.y[chunk].astype(np.intp))
        passes += 1
        shifted = scaling.coefficients(weights[1:] - weights[0] if classes == 2 else weights)
        if (errors := _count_errors(source, shifted, classes)) < fewest:
            best, fewest = shifted, errors
    message = (
        f"The classes did not separate in {passes} passes. These are the weights that did best, with {fewest} "
        "row(s) wrong. For classes that overlap, use logistic or softmax."
    )
    notices = (Notice("not_separable", message),) if fewest else ()
    return Estimate(
        Votes(source.unshift(best), classes), deviations=scaling.deviations, converged=not fewest, notices=notices
    )


def _rivals(scores: Floats, actual: Ints) -> tuple[Ints, Ints]:
    """The rows whose own class does not lead outright, and every row's best other class. `scores` is overwritten."""
    rows = np.arange(len(actual))
    own = scores[rows, actual]
    scores[rows, actual] = -np.inf
    return np.flatnonzero(scores.max(axis=1) >= own), scores.argmax(axis=1)


def _learn(weights: Floats, x: Floats, actual: Ints) -> int:
    """Rows that are right change nothing, so jump from each mistake to the next."""
    start = mistakes = 0
    while start < len(x):
        wrong, rivals = _rivals(x[start:] @ weights.T, actual[start:])
        if not len(wrong):
            break
        row = start + int(wrong[0])
        weights[actual[row]] += x[row]
        weights[rivals[wrong[0]]] -= x[row]
        start, mistakes = row + 1, mistakes + 1
    return mistakes


def _count_errors(source: Source, shifted: Floats, classes: int) -> int:
    return source.sweep(
        lambda block: len(_rivals(softmax_inputs(block.x.times(shifted), classes).T, block.y.astype(np.intp))[0])
    )


FAMILY = Family(fit, "classes", lambda _: LOGISTIC, roles=("positive_class",), explains_stopping=True)
