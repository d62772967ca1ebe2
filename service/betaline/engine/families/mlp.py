"""A network with one hidden layer of logistic units, under a softmax output for classes or a linear one for numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.data.source import Block, RowBuilder, Source
from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import require_intercept
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian, linear_model, with_fit_statistics
from betaline.engine.fitting.options import CLUSTER, PENALTY, SEED
from betaline.engine.fitting.scaling import Scaling
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats, RowIndex
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.options import Option, Options
from betaline.engine.predictors import Predictor, StoredPredictor, shape_faults
from betaline.engine.predictors.classifiers import Softmax
from betaline.engine.solvers.lbfgs import lbfgs
from betaline.engine.solvers.objective import RidgedObjective, Sums
from betaline.errors import invalid

HIDDEN_UNITS = Option("hidden_units", 32, "`mlp`: the size of the hidden layer.", int, {"ge": 1, "le": 1000})

_MAX_WEIGHTS = 2_000_000


@dataclass(frozen=True)
class Network(Predictor):
    """`output` is a linear or softmax predictor on a 1 and the units expit(`hidden` × x). `coefficients` are NaN.

    `hidden` is (units, design columns).
    """

    hidden: Floats
    output: Predictor

    @property
    def classes(self) -> int:
        return self.output.classes

    @property
    def loss(self) -> Loss:
        return self.output.loss

    @property
    def glm(self) -> Glm | None:
        return self.output.glm

    @property
    def has_coefficients(self) -> bool:
        return False

    def scores(self, design: RowBuilder, rows: RowIndex) -> Floats:
        x = design.matrix(rows)
        units = scipy.special.expit(x.times_in_order(self.hidden))
        return Matrix(np.vstack([np.ones((1, x.rows)), units])).times_in_order(self.output.coefficients)

    def eta(self, scores: Floats) -> Floats:
        return self.output.eta(scores)

    def class_scores(self, scores: Floats) -> Floats:
        return self.output.class_scores(scores)

    def stored(self) -> StoredPredictor:
        layers = {"hidden": self.hidden, "output": self.output.coefficients}
        return replace(self.output.stored(), coefficients=self.coefficients, parameters=layers)

    def faults(self, width: int) -> Iterator[str]:
        yield from shape_faults("hidden", self.hidden, (None, width), width)
        yield from shape_faults("output", self.output.coefficients, (self.outputs, len(self.hidden) + 1), width)
        yield from self.output.faults(len(self.hidden) + 1)


def _output_layer(coefficients: Floats, classes: int) -> Predictor:
    return Softmax(coefficients, classes) if classes else linear_model(coefficients)


def _restore(stored: StoredPredictor, options: Options) -> Network:
    hidden = stored.parameters.get("hidden", np.empty(0))
    output = stored.parameters.get("output", np.empty(0))
    return Network(stored.coefficients, hidden, _output_layer(output, stored.classes))


def _forward(hidden: Floats, output: Floats, x: Matrix) -> tuple[Floats, Floats]:
    """The hidden units u = expit(Hx), (units, rows), and the scores a + Bu, (outputs, rows)."""
    units = scipy.special.expit(x.times(hidden))
    return units, output[:, :1] + output[:, 1:] @ units


@dataclass(frozen=True)
class _Backpropagation:
    """The network's loss, and its gradient by the chain rule (Rumelhart, Hinton and Williams 1986)."""

    source: Source
    scaling: Scaling
    loss: Loss
    units: int

    @property
    def rows(self) -> int:
        return self.source.rows

    def layers(self, point: Floats) -> tuple[Floats, Floats]:
        """The hidden layer on the shifted columns, (units, width), and the output layer, (outputs, 1 + units)."""
        hidden, output = np.split(point, [self.units * self.source.width])
        return self.scaling.coefficients(hidden.reshape(self.units, -1)), output.reshape(self.loss.outputs, -1)

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        hidden, output = self.layers(point)

        def measure(block: Block) -> Sums:
            units, eta = _forward(hidden, output, block.x)
            terms = self.loss.terms(eta, block.y)
            by_score = block.weigh(terms.gradient)
            by_unit_input = output[:, 1:].T @ by_score * units * (1 - units)
            by_hidden = self.scaling.gradient(block.x.project(by_unit_input))
            by_output = np.hstack([by_score.sum(axis=1, keepdims=True), by_score @ units.T])
            return Sums(float(block.weigh(terms.loss).sum()), np.append(by_hidden, by_output), None)

        sums = self.source.sweep(measure)
        factor = self.rows / self.source.total_weight
        return Sums(sums.loss * factor, sums.gradient * factor, None)


def fit(training: Training) -> Estimate:
    """Minimise the mean loss + penalty × ‖weights‖² / 2 by L-BFGS, from Glorot's random start. Biases are spared."""
    require_intercept(training)
    source = training.in_memory
    classes = training.classes
    units = training.options[HIDDEN_UNITS]
    penalty = training.options[PENALTY]
    if penalty == "cv":
        raise invalid("option_not_applicable", "`penalty` must be a number for mlp, such as 0.0001.", field="penalty")
    if units * source.width > _MAX_WEIGHTS:
        raise invalid("too_many_columns", f"The network would have over {_MAX_WEIGHTS} weights.", field="hidden_units")
    y = source.used(source.y)
    center = 0.0 if classes else float(y.mean())
    scale = 1.0 if classes else float(y.std()) or 1.0
    scaled = replace(source, y=(source.y - center) / scale, keep_blocks=True)
    shapes = [(units, source.width), (max(classes, 1), units + 1)]  # the first column of each layer holds its biases
    loss = _output_layer(np.zeros(shapes[1]), classes).loss
    objective = _Backpropagation(scaled, Scaling.of(source), loss, units)
    random = np.random.default_rng(training.options[SEED])
    start = np.concatenate([random.uniform(-1, 1, shape).ravel() * np.sqrt(6 / sum(shape)) for shape in shapes])
    is_weight = np.concatenate([np.broadcast_to(np.arange(shape[1]) > 0, shape).ravel() for shape in shapes])
    ridged = RidgedObjective(objective, source.rows * penalty * is_weight)
    minimum = lbfgs(ridged, start, iterations=1000, tolerance=1e-4)
    hidden, output = objective.layers(minimum.point)
    output = output * scale + center * (np.arange(output.shape[1]) == 0)

    def block_deviance(block: Block) -> float:
        _, eta = _forward(hidden, output, block.x)
        return float(block.weigh(loss.deviance(eta, block.y)).sum())

    deviance = source.sweep(block_deviance)
    no_coefficients = np.full((len(output), source.width), np.nan)
    network = Network(no_coefficients, source.unshift(hidden), _output_layer(output, classes))
    estimate = Estimate(network, statistics={"deviance": deviance}, converged=minimum.converged, penalty=penalty)
    if classes:
        return estimate
    if len(np.unique(y)) <= min(20, len(y) / 5) and (y == y.round()).all():
        message = "The target is a few whole numbers, and was fitted as a quantity. For classes, write C(y) ~ …."
        estimate = estimate.warning("numeric_target", message)
    return with_fit_statistics(estimate, source, deviance)


FAMILY = Family(
    fit,
    "number_or_classes",
    gaussian,
    options=(PENALTY, HIDDEN_UNITS, CLUSTER),
    roles=("weights", "positive_class"),
    restore=_restore,
    cells_per_row=lambda options: 8 * options[HIDDEN_UNITS],
)
