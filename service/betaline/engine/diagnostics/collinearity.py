"""How far design columns repeat each other. All figures are of centred, standardised columns."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from betaline.engine.diagnostics.sample import MAX_DESIGN_COLUMNS, Sample
from betaline.engine.numerics.arrays import Floats, Ints

HIGH_VIF = 10
HIGH_CORRELATION = 0.7
_LOST = 1e-14


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    correlation: float


@dataclass(frozen=True)
class Collinearity:
    """Figures for each of the encoding's `summands`: a design column, or a whole spline or set of bands.

    `vif` is infinite where a column depends on others, and NaN where it is constant.
    """

    vif: Floats
    condition_number: float
    pairs: list[Pair]


def measure_collinearity(sample: Sample) -> Collinearity:
    """For the columns' correlations R, VIFⱼ = (R⁻¹)ⱼⱼ, as R's `car::vif` has it for terms of one column.

    The condition number is √(largest / smallest eigenvalue of R). The k columns of a basis are first made uncorrelated
    with each other. Its VIF is then det(its block of R⁻¹)^(1/k), which is GVIF^(1/k) of Fox and Monette, and its
    correlation with another term is the greatest that any combination of its columns has.
    """
    source = sample.within
    summands = sample.model.encoding.summands
    vif = np.full(len(summands), np.nan)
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
    owners = np.searchsorted([columns.stop for _, columns in summands], varying, "right")
    present, starts = np.unique(owners, return_index=True)
    blocks = [slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(varying)])]
    for block in filter(_is_basis, blocks):
        _decorrelate(correlation, block)
    variances, directions = np.linalg.eigh(correlation)
    lost = variances < _LOST * variances[-1]
    root = directions[:, ~lost] / np.sqrt(variances[~lost])
    for owner, block in zip(present, blocks, strict=True):
        inflation = np.exp(np.linalg.slogdet(root[block] @ root[block].T).logabsdet / (block.stop - block.start))
        vif[owner] = np.inf if np.square(directions[block][:, lost]).sum() > 1e-10 else max(inflation, 1)
    condition_number = np.inf if lost.any() else float(np.sqrt(variances[-1] / variances[0]))
    return Collinearity(vif, condition_number, _close_pairs(_between(correlation, blocks), present))


def _is_basis(block: slice) -> bool:
    return bool(block.stop - block.start > 1)


def _decorrelate(correlation: Floats, block: slice) -> None:
    """Replace these columns by uncorrelated ones that span the same. One that depends on the others becomes 0."""
    variances, directions = np.linalg.eigh(correlation[block, block])
    whitener = directions / np.sqrt(np.where(variances < _LOST * variances[-1], np.inf, variances))
    correlation[:, block] = correlation[:, block] @ whitener
    correlation[block] = whitener.T @ correlation[block]


def _between(correlation: Floats, blocks: list[slice]) -> Floats:
    """(blocks, blocks). With a basis, it is the first canonical correlation, which has no sign."""
    starts = [block.start for block in blocks]
    between = correlation[np.ix_(starts, starts)]
    for at, block in enumerate(blocks):
        if _is_basis(block):
            between[at] = between[:, at] = [np.linalg.norm(correlation[block, other], 2) for other in blocks]
    return np.asarray(between)


def _close_pairs(between: Floats, summands: Ints) -> list[Pair]:
    close = np.argwhere(np.triu(np.abs(between) > HIGH_CORRELATION, 1))
    close = close[np.argsort(-np.abs(between[tuple(close.T)]), kind="stable")][:200]
    return [Pair(int(summands[a]), int(summands[b]), float(np.clip(between[a, b], -1, 1))) for a, b in close]
