"""Critical values, statistics and p-values. At infinite degrees of freedom, t is the normal, and F a scaled χ²."""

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


def joint_p(chi_squared: float, tested: int, degrees_of_freedom: float) -> float:
    """P(F ≥ `chi_squared` / `tested`), where F has `tested` and then these degrees of freedom."""
    if degrees_of_freedom == np.inf:
        return float(scipy.special.chdtrc(tested, chi_squared))
    return float(scipy.special.fdtrc(tested, degrees_of_freedom, chi_squared / tested))


def wald_statistic(values: Floats, factor: Floats) -> float:
    """bᵀC⁻¹b for (q,) values b of covariance C = `factor` × `factor`ᵀ. It is NaN where C is singular."""
    errors = np.linalg.norm(factor, axis=1)
    if not (errors > 0).all():
        return np.nan
    if not len(values):
        return 0.0
    whitened, _, rank, _ = np.linalg.lstsq(factor / errors[:, None], values / errors, rcond=1e-7)
    return float(whitened @ whitened) if rank == len(values) else np.nan
