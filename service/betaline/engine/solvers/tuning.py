"""Choose a penalty by cross-validation, along a warm-started path. Each fold standardises its own rows."""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from betaline.engine.data.folds import Folds
from betaline.engine.data.source import Block, Source
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.cross_products import CrossProducts, cross_products
from betaline.engine.solvers.objective import QuadraticObjective
from betaline.engine.solvers.penalized import PenalizedProblem, quadratic_sums

_PATIENCE = 5


@dataclass(frozen=True)
class PenaltyCurve:
    """Held-out mean deviance (for linear models, mean squared error) at each penalty tried."""

    penalties: Floats
    deviances: Floats
    std_errors: Floats

    @property
    def best(self) -> float:
        return float(self.penalties[np.argmin(np.nan_to_num(self.deviances, nan=np.inf))])


def cross_validate(problem: PenalizedProblem, folds: Folds) -> PenaltyCurve:
    rows_of = problem.source.split(folds)
    sources = [rows_of([group]) for group in range(folds.groups)]
    fold_products = [cross_products(source, with_gram=problem.products.gram is not None) for source in sources]
    trainings = [
        replace(
            problem,
            source=rows_of(train),
            products=reduce(operator.add, (fold_products[group] for group in train)),
        )
        for train, _ in folds.splits
    ]
    tests = [test for _, test in folds.splits]
    shares = np.array([fold_products[test].weight for test in tests])
    points = [training.null_point for training in trainings]
    grid = problem.grid()
    means: list[float] = []
    spreads: list[float] = []
    for penalty in grid:
        points = [training.solve(penalty, point).point for training, point in zip(trainings, points, strict=True)]
        losses = np.array(
            [
                _held_out(training, point, sources[test], fold_products[test])
                for training, point, test in zip(trainings, points, tests, strict=True)
            ]
        )
        means.append(float(np.average(losses, weights=shares)))
        spreads.append(float(np.sqrt(np.average((losses - means[-1]) ** 2, weights=shares) / (len(losses) - 1))))
        # Small penalties are the slowest to fit, so leave the path once it is clearly rising.
        best = int(np.argmin(means))
        if problem.products.gram is None and len(means) > best + _PATIENCE and means[-1] > means[best] + spreads[best]:
            break
    return PenaltyCurve(grid[: len(means)], np.array(means), np.array(spreads))


def _held_out(training: PenalizedProblem, point: Floats, source: Source, products: CrossProducts) -> float:
    coefficients = training.coordinates.coefficients(point)
    if products.gram is not None:
        quadratic = QuadraticObjective(source.rows, quadratic_sums(products))
        return max(2 * quadratic.evaluate(coefficients[0], hessian=False).loss / products.weight, 0)
    return source.sweep(partial(_deviance, training.loss, coefficients)) / products.weight


def _deviance(loss: Loss, coefficients: Floats, block: Block) -> float:
    return float(block.weigh(loss.deviance(block.predictor(coefficients), block.y)).sum())
