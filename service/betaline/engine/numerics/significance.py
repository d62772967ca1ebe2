"""Critical values and p-values of Student's t, which is the normal at infinite degrees of freedom."""

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Floats


def critical_value(confidence: float, degrees_of_freedom: float) -> float:
    """The t for which P(|T| ≤ t) = `confidence`. It equals R's `qt((1 + confidence) / 2, df)`."""
    tail = (1 - confidence) / 2
    if degrees_of_freedom == np.inf:
        return float(-scipy.special.ndtri(tail))
    return float(-scipy.special.stdtrit(degrees_of_freedom, tail))


def two_sided_p(statistic: Floats, degrees_of_freedom: float) -> Floats:
    """P(|T| ≥ |statistic|), in the shape of `statistic`."""
    below = -np.abs(statistic)
    if degrees_of_freedom == np.inf:
        return np.asarray(2 * scipy.special.ndtr(below))
    return np.asarray(2 * scipy.special.stdtr(degrees_of_freedom, below))
