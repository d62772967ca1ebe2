"""What Stirling's formula leaves of log Γ. Likelihoods written in it keep their digits where a shape is very large."""

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Floats

_LARGE = 30  # from here on, four terms of the series are exact to rounding
_POWERS = np.array([1, 3, 5, 7])
_COEFFICIENTS = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680])


def remainder(x: Floats | float) -> Floats:
    """s(x) = log Γ(x) − (x − ½) log x + x − ½ log 2π, which falls as 1 / 12x."""
    small = np.minimum(x, _LARGE)
    exact = scipy.special.gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    return np.where(small < _LARGE, exact, _series(x, _COEFFICIENTS) / x)


def remainder_slope(x: Floats | float) -> Floats:
    """s′(x) = ψ(x) − log x + 1 / 2x."""
    small = np.minimum(x, _LARGE)
    exact = scipy.special.digamma(small) - np.log(small) + 0.5 / small
    return np.where(small < _LARGE, exact, -_series(x, _COEFFICIENTS * _POWERS) / x / x)


def remainder_curvature(x: Floats | float) -> Floats:
    """s″(x) = ψ′(x) − 1 / x − 1 / 2x²."""
    small = np.minimum(x, _LARGE)
    exact = scipy.special.zeta(2, small) - 1 / small - 0.5 / small**2
    return np.where(small < _LARGE, exact, _series(x, _COEFFICIENTS * _POWERS * (_POWERS + 1)) / x / x / x)


def _series(x: Floats | float, coefficients: Floats) -> Floats:
    return np.asarray(np.polyval(coefficients[::-1], (1 / np.maximum(x, _LARGE)) ** 2))
