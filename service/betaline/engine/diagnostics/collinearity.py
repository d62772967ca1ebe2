"""How far design columns repeat each other. All figures are of centred, standardised columns."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.diagnostics.sample import MAX_DESIGN_COLUMNS, Sample
from betaline.engine.numerics.arrays import Floats

HIGH_VIF = 10
HIGH_CORRELATION = 0.7


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    correlation: float


@dataclass(frozen=True)
class Collinearity:
    """`vif` covers every design column; it is infinite where a column depends on others, and NaN where constant."""

    vif: Floats
    condition_number: float
    pairs: list[Pair]


def measure_collinearity(sample: Sample) -> Collinearity:
    """For the columns' correlations R, VIFⱼ = (R⁻¹)ⱼⱼ, as R's `car::vif` has it for terms of one column.

    The condition number is √(largest / smallest eigenvalue of R).
    """
    source = sample.source
    vif = np.full(source.width, np.nan)
    if source.width > MAX_DESIGN_COLUMNS:
        sample.unavailable["vif, condition_number"] = sample.why_no_basis
        return Collinearity(vif, np.nan, [])
    products = sample.products
    assert products.gram is not None
    deviations = products.deviations(source.center)
    varying = np.flatnonzero(deviations)
    if not len(varying):
        return Collinearity(vif, np.nan, [])
    covariance = (products.gram / products.weight - np.outer(products.means, products.means))[np.ix_(varying, varying)]
    correlation = covariance / np.outer(deviations[varying], deviations[varying])
    variances, directions = np.linalg.eigh(correlation)
    lost = variances < 1e-14 * variances[-1]
    inflation = np.square(directions[:, ~lost]) @ (1 / variances[~lost])
    vif[varying] = np.where(np.square(directions[:, lost]).sum(axis=1) > 1e-10, np.inf, np.maximum(inflation, 1))
    close = np.argwhere(np.triu(np.abs(correlation) > HIGH_CORRELATION, 1))
    close = close[np.argsort(-np.abs(correlation[tuple(close.T)]), kind="stable")][:200]
    pairs = [Pair(int(varying[a]), int(varying[b]), float(np.clip(correlation[a, b], -1, 1))) for a, b in close]
    return Collinearity(vif, np.inf if lost.any() else float(np.sqrt(variances[-1] / variances[0])), pairs)
