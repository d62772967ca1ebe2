"""Choose a penalty by cross-validation, along a warm-started path. Each fold standardises its own rows."""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from betaline.engine.data.folds import Folds
from betaline.engine.data.source import Source
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.cross_products import CrossProducts, cross_products
from betaline.engine.solvers.likelihood import measure_deviance
from betaline.engine.solvers.objective import QuadraticObjective
from betaline.engine.solvers.penalized import ElasticNet, quadratic_sums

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


def cross_validate(net: ElasticNet, folds: Folds) -> PenaltyCurve:
    """As `cv.glmnet`: the mean m of the K folds' deviances d, and its error √(mean (d − m)² / (K − 1)).

    Both means weigh each fold by its rows' total weight.
    """
    rows_of = net.source.split(folds)
    sources = [rows_of([group]) for group in range(folds.groups)]
    products = [cross_products(source, with_gram=net.products.gram is not None) for source in sources]
    fold_nets = [
        replace(net, source=rows_of(train), products=reduce(operator.add, (products[group] for group in train)))
        for train, _ in folds.splits
    ]
    tests = [test for _, test in folds.splits]
    weights = np.array([products[test].weight for test in tests])
    points = [fold_net.null_point for fold_net in fold_nets]
    grid = net.grid()
    means: list[float] = []
    errors: list[float] = []
    for penalty in grid:
        deviances = np.empty(len(tests))
        for fold, (fold_net, test) in enumerate(zip(fold_nets, tests, strict=True)):
            points[fold] = fold_net.solve(penalty, points[fold]).point
            deviances[fold] = _held_out_deviance(fold_net, points[fold], sources[test], products[test])
        means.append(float(np.average(deviances, weights=weights)))
        variance = np.average((deviances - means[-1]) ** 2, weights=weights)
        errors.append(float(np.sqrt(variance / (len(tests) - 1))))
        # Small penalties are the slowest to fit, so leave the path once it is clearly rising.
        best = int(np.argmin(means))
        is_rising = len(means) > best + _PATIENCE and means[-1] > means[best] + errors[best]
        if is_rising and net.products.gram is None:
            break
    return PenaltyCurve(grid[: len(means)], np.array(means), np.array(errors))


def _held_out_deviance(net: ElasticNet, point: Floats, source: Source, products: CrossProducts) -> float:
    coefficients = net.coordinates.coefficients(point)
    if products.gram is not None:
        quadratic = QuadraticObjective(source.rows, quadratic_sums(products))
        return max(2 * quadratic.evaluate(coefficients[0], hessian=False).loss / products.weight, 0)
    return source.sweep(partial(measure_deviance, net.loss, coefficients)) / products.weight
