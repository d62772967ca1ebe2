"""The perceptron: pass over the rows in seeded order, and move the coefficients at each mistake."""

import numpy as np

from betaline.engine.data.source import Block, Source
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
_ROWS_TO_WALK = 8  # after a mistake; one jump costs about as much


def fit(training: Training) -> Estimate:
    """At each mistake, the row's own class gains x and its best rival loses x (Rosenblatt 1958).

    The columns are standardised, and the pass that ends with the fewest errors is kept (Gallant's pocket, 1990).
    """
    source = training.in_memory
    classes = training.classes
    scaling = Scaling.of(source)
    random = np.random.default_rng(training.options[SEED])
    coefficients: Floats = np.zeros((classes, source.width))
    rows = np.arange(source.rows) if source.index is None else source.index
    best = coefficients
    fewest_errors = np.inf
    mistakes = passes = 0
    while fewest_errors and passes < _MAX_PASSES and mistakes < _MAX_MISTAKES:
        for chunk in np.array_split(random.permutation(rows), source.rows // _ROWS_AT_ONCE + 1):
            x = (source.builder.matrix(chunk, source.shift).to_dense().T - scaling.means) * scaling.factors
            mistakes += _learn(coefficients, x, source.y[chunk].astype(np.intp))
        passes += 1
        shifted = scaling.coefficients(coefficients[1:] - coefficients[0] if classes == 2 else coefficients)
        if (errors := _count_errors(source, shifted, classes)) < fewest_errors:
            best = shifted
            fewest_errors = errors
    message = (
        f"The classes did not separate in {passes} passes. These are the weights that did best, with "
        f"{fewest_errors} row(s) wrong. For classes that overlap, use logistic or softmax."
    )
    notices = (Notice("not_separable", message),) if fewest_errors else ()
    predictor = Votes(source.unshift(best), classes)
    return Estimate(predictor, deviations=scaling.deviations, converged=not fewest_errors, notices=notices)


def _wrong_rows(scores: Floats, actual: Ints) -> Ints:
    """The rows whose own class does not lead outright. `scores` is (rows, classes), and is overwritten."""
    rows = np.arange(len(actual))
    own = scores[rows, actual]
    scores[rows, actual] = -np.inf
    return np.flatnonzero(scores.max(axis=1) >= own)


def _learn(coefficients: Floats, x: Floats, actual: Ints) -> int:
    """Rows that are right change nothing, so jump over them. Where mistakes are dense, a walk is quicker."""
    of_class = list(coefficients)
    labels = actual.tolist()
    row = mistakes = 0
    while row < len(x) and len(wrong := _wrong_rows(x[row:] @ coefficients.T, actual[row:])):
        row = last_mistake = row + int(wrong[0])
        while row < len(x) and row <= last_mistake + _ROWS_TO_WALK:
            values, label = x[row], labels[row]
            scores = coefficients.dot(values).tolist()
            own, scores[label] = scores[label], -np.inf
            if (rival := max(scores)) >= own:
                of_class[label] += values
                of_class[scores.index(rival)] -= values
                last_mistake = row
                mistakes += 1
            row += 1
    return mistakes


def _count_errors(source: Source, shifted: Floats, classes: int) -> int:
    def in_block(block: Block) -> int:
        scores = softmax_inputs(block.x.times(shifted), classes)
        return len(_wrong_rows(scores.T, block.y.astype(np.intp)))

    return source.sweep(in_block)


FAMILY = Family(fit, "classes", lambda _: LOGISTIC, roles=("positive_class",), explains_stopping=True)
