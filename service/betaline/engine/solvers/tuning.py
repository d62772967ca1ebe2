"""Choose a penalty by cross-validation, along a warm-started path. Each fold standardises its own rows."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from betaline.engine.data.folds import Folds
from betaline.engine.data.source import Source
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.bounded import bounds_intercept, without_shift
from betaline.engine.solvers.cross_products import CrossProducts, cross_products
from betaline.engine.solvers.likelihood import measure_deviance
from betaline.engine.solvers.objective import QuadraticObjective
from betaline.engine.solvers.penalized import ElasticNet, quadratic_sums

_PATIENCE = 5

# Each fold's rows to train on and to test on, and the bounds (2, width) of its own columns.
Splits = Callable[[Folds], Iterable[tuple[Source, Source, Floats]]]


@dataclass(frozen=True)
class PenaltyCurve:
    """Held-out mean deviance (for linear models, mean squared error) at each penalty tried."""

    penalties: Floats
    deviances: Floats
    std_errors: Floats

    @property
    def best(self) -> float:
        """The penalty with the least mean deviance on held-out rows."""
        return float(self.penalties[np.argmin(np.nan_to_num(self.deviances, nan=np.inf))])


@dataclass(frozen=True)
class _Fold:
    """The problem on the rows to train on, and the rows to test on with their sums."""

    net: ElasticNet
    test: Source
    test_products: CrossProducts


def cross_validate(net: ElasticNet, folds: Folds, splits: Splits | None = None) -> PenaltyCurve:
    """As `cv.glmnet`: the mean m of the K folds' deviances d, and its error √(mean (d − m)² / (K − 1)).

    Both means weigh each fold by its rows' total weight. `splits` gives the folds' rows, if they differ in design.
    """
    parts = _shared_folds(net, folds) if splits is None else [_own_fold(net, *sources) for sources in splits(folds)]
    weights = np.array([fold.test_products.weight for fold in parts])
    points = [fold.net.null_point for fold in parts]
    grid = net.grid()
    means: list[float] = []
    errors: list[float] = []
    for penalty in grid:
        deviances = np.empty(len(parts))
        for at, fold in enumerate(parts):
            points[at] = fold.net.solve(penalty, points[at]).point
            deviances[at] = _held_out_deviance(fold.net, points[at], fold.test, fold.test_products)
        means.append(float(np.average(deviances, weights=weights)))
        variance = np.average((deviances - means[-1]) ** 2, weights=weights)
        errors.append(float(np.sqrt(variance / (len(parts) - 1))))
        # Small penalties are the slowest to fit, so leave the path once it is clearly rising.
        best = int(np.argmin(means))
        is_rising = len(means) > best + _PATIENCE and means[-1] > means[best] + errors[best]
        if is_rising and net.products.gram is None:
            break
    return PenaltyCurve(grid[: len(means)], np.array(means), np.array(errors))


def _shared_folds(net: ElasticNet, folds: Folds) -> list[_Fold]:
    """Under one design, the sums of the rows to train on are those of their groups, added up."""
    rows_of = net.source.split(folds)
    sources = [rows_of([group]) for group in range(folds.groups)]
    products = [cross_products(source, with_gram=net.products.gram is not None) for source in sources]

    def fold(train: list[int], test: int) -> _Fold:
        sums = reduce(operator.add, (products[group] for group in train))
        return _Fold(replace(net, source=rows_of(train), products=sums), sources[test], products[test])

    return [fold(train, test) for train, test in folds.splits]


def _own_fold(net: ElasticNet, train: Source, test: Source, bounds: Floats) -> _Fold:
    if net.bounds is not None:
        net = replace(net, bounds=bounds)
        if bounds_intercept(train, bounds):
            train, test = without_shift(train), without_shift(test)
    sums = partial(cross_products, with_gram=net.products.gram is not None)
    return _Fold(replace(net, source=train, products=sums(train)), test, sums(test))


def _held_out_deviance(net: ElasticNet, point: Floats, source: Source, products: CrossProducts) -> float:
    coefficients = net.coordinates.coefficients(point)
    if products.gram is not None:
        quadratic = QuadraticObjective(source.rows, quadratic_sums(products))
        return max(2 * quadratic.evaluate(coefficients[0], hessian=False).loss / products.weight, 0)
    return source.sweep(partial(measure_deviance, net.loss, coefficients)) / products.weight
