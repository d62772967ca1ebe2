"""Numeric derivatives, integrals and densities, against which the engine's formulas are checked."""

import numpy as np
from scipy.special import expit

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(80)


def slope(function, at, step=1e-5):
    """Cell by cell, by central differences."""
    return (function(at + step) - function(at - step)) / (2 * step)


def integral(function, start, end):
    """Cell by cell. The nodes crowd towards `end`, where the function may have a pole that can be integrated."""
    total = 0
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
        total += weight * 4 * node**3 * function(end + (start - end) * node**4)
    return total * (end - start)


def midpoints(count):
    """Probabilities that stand for equal shares of a distribution."""
    return (np.arange(count) + 0.5) / count


def moments(quantile):
    """The mean and the variance. Equal shares would cut a long tail off, so these grow finer towards both ends."""
    edges = np.concatenate([[0], expit(np.linspace(-20, 20, 2001)), [1]])
    edges = np.union1d(edges, np.linspace(0, 1, 2001))
    values, shares = quantile((edges[1:] + edges[:-1]) / 2), np.diff(edges)
    mean = shares @ values
    return mean, shares @ (values - mean) ** 2


def cumulative(quantile, y):
    """P(Y ≤ y), by bisection of the quantile function."""
    low, high = np.zeros_like(y), np.ones_like(y)
    for _ in range(42):
        middle = (low + high) / 2
        is_below = quantile(middle) <= y
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    return (low + high) / 2


def density(quantile, y):
    """Of whole numbers, their probabilities."""
    if (y == y.round()).all():
        return cumulative(quantile, y) - cumulative(quantile, y - 1)
    return slope(lambda values: cumulative(quantile, values), y, 1e-4)
