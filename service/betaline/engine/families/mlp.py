"""A network with one hidden layer of logistic units, under a softmax output for classes or a linear one for numbers."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.arrays import Floats
from betaline.engine.design.matrix import Matrix
from betaline.engine.estimate import Estimate, Link, Options, Problem
from betaline.engine.families import Family
from betaline.engine.fitting.columns import require_intercept
from betaline.engine.fitting.linear import with_fit_statistics
from betaline.engine.fitting.scaling import Scaling
from betaline.engine.links import loss_of
from betaline.engine.losses import Loss
from betaline.engine.solvers.lbfgs import lbfgs
from betaline.engine.solvers.objective import RidgedObjective, Sums
from betaline.engine.solvers.source import Block, Source
from betaline.errors import Notice, invalid

_MAX_WEIGHTS = 2_000_000


def _shapes(options: Options, width: int, outputs: int) -> dict[str, tuple[int, ...]]:
    """The first column of each layer holds its biases."""
    return {"hidden": (options.hidden_units, width), "output": (outputs, options.hidden_units + 1)}


def _forward(hidden: Floats, output: Floats, x: Matrix) -> tuple[Floats, Floats]:
    units = scipy.special.expit(x.times(hidden))
    return units, output[:, :1] + output[:, 1:] @ units


def _scores(estimate: Estimate, x: Matrix) -> Floats:
    units = scipy.special.expit(x.times_in_order(estimate.parameters["hidden"]))
    return Matrix(np.vstack([np.ones((1, x.rows)), units])).times_in_order(estimate.parameters["output"])


@dataclass(frozen=True)
class _Network:
    source: Source
    scaling: Scaling
    loss: Loss
    units: int

    @property
    def rows(self) -> int:
        return self.source.rows

    def layers(self, point: Floats) -> tuple[Floats, Floats]:
        hidden, output = np.split(point, [self.units * self.source.width])
        return self.scaling.coefficients(hidden.reshape(self.units, -1)), output.reshape(self.loss.outputs, -1)

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        hidden, output = self.layers(point)

        def measure(block: Block) -> Sums:
            units, eta = _forward(hidden, output, block.x)
            terms = self.loss.terms(eta, block.y)
            errors = block.weigh(terms.gradient)
            by_hidden = self.scaling.gradient(block.x.project(output[:, 1:].T @ errors * units * (1 - units)))
            by_output = np.hstack([errors.sum(axis=1, keepdims=True), errors @ units.T])
            return Sums(float(block.weigh(terms.loss).sum()), np.append(by_hidden, by_output), None)

        sums, factor = self.source.sweep(measure), self.rows / self.source.total_weight
        return Sums(sums.loss * factor, sums.gradient * factor, None)


def fit(problem: Problem) -> Estimate:
    require_intercept(problem)
    source, options, outputs = problem.held, problem.options, max(problem.classes, 1)
    if options.penalty == "cv":
        raise invalid("option_not_applicable", "`penalty` must be a number for mlp, such as 0.0001.", field="penalty")
    if options.hidden_units * source.width > _MAX_WEIGHTS:
        raise invalid("too_many_columns", f"The network would have over {_MAX_WEIGHTS} weights.", field="hidden_units")
    link: Link = "softmax" if problem.classes else "identity"
    y = source.used(source.y)
    center, scale = (0.0, 1.0) if problem.classes else (float(y.mean()), float(y.std()) or 1.0)
    training = replace(source, y=(source.y - center) / scale, keep_blocks=True)
    network = _Network(training, Scaling.of(source), loss_of(link, problem.classes, outputs), options.hidden_units)
    random, shapes = np.random.default_rng(options.seed), _shapes(options, source.width, outputs).values()
    start = np.concatenate([random.uniform(-1, 1, shape).ravel() * np.sqrt(6 / sum(shape)) for shape in shapes])
    is_weight = np.concatenate([np.broadcast_to(np.arange(shape[1]) > 0, shape).ravel() for shape in shapes])
    minimum = lbfgs(
        RidgedObjective(network, source.rows * options.penalty * is_weight), start, iterations=1000, tolerance=1e-4
    )
    hidden, output = network.layers(minimum.point)
    output = output * scale + center * (np.arange(output.shape[1]) == 0)
    deviance = source.sweep(
        lambda block: float(block.weigh(network.loss.deviance(_forward(hidden, output, block.x)[1], block.y)).sum())
    )
    estimate = Estimate(
        link,
        np.full((outputs, source.width), np.nan),
        parameters={"hidden": source.unshift(hidden), "output": output},
        statistics={"deviance": deviance},
        converged=minimum.converged,
        penalty=options.penalty,
    )
    if problem.classes:
        return estimate
    if len(np.unique(y)) <= min(20, len(y) / 5) and (y == y.round()).all():
        message = "The target is a few whole numbers, and was fitted as a quantity. For classes, write C(y) ~ …."
        estimate = replace(estimate, notices=(Notice("numeric_target", message),))
    return with_fit_statistics(estimate, source, deviance)


FAMILY = Family(
    fit,
    "number_or_classes",
    frozenset({"weights", "penalty", "hidden_units", "positive_class"}),
    scores=_scores,
    parameter_shapes=_shapes,
)
