"""Correlations between pairs of columns, each on the rows that it has complete."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.significance import two_sided_p

Method = Literal["pearson", "spearman", "kendall", "partial"]

_WORST_CONDITION = 1e6


@dataclass(frozen=True)
class Correlation:
    """`undefined_because` says why there is no estimate."""

    n: int
    estimate: float = np.nan
    p_value: float = np.nan
    undefined_because: Literal["too_few_rows", "constant_column"] | None = None


def _unit(values: Floats) -> Floats:
    """Centred and of length 1; NaN for a constant."""
    centered = values / (np.abs(values).max() or 1)
    centered = centered - centered[0]
    centered = centered - centered.mean()
    return np.asarray(centered / np.linalg.norm(centered))


def complete_pair(x: Floats, y: Floats, given: Floats) -> tuple[Floats, Floats, int]:
    """The pair, net of the `given` columns (k, rows); and how many of those counted."""
    complete = ~(np.isnan(x) | np.isnan(y) | np.isnan(given).any(axis=0))
    if not complete.all():
        return complete_pair(x[complete], y[complete], given[:, complete])
    if not len(given) or len(x) < 2:
        return x, y, 0
    controls = np.nan_to_num([_unit(column) for column in given]).T
    pair = np.nan_to_num([_unit(x), _unit(y)]).T
    slopes, _, rank, _ = np.linalg.lstsq(controls, pair, rcond=1e-12)
    net = (pair - controls @ slopes).T
    net[np.linalg.norm(net, axis=1) < 1e-10] = 0  # nothing of the column is left
    return net[0], net[1], int(rank)


def correlate(x: Floats, y: Floats, given: Floats, method: Method) -> Correlation:
    """As R's `cor.test`, two-sided: t = r √(df / (1 − r²)), where df is n − 2 less the columns held fixed.

    Spearman's uses that approximation at any size. Kendall's is exact on few untied rows, and otherwise normal.
    """
    x, y, controls = complete_pair(x, y, given)
    count = len(x)
    # With no freedom left, what remains of the two columns lies on one line whatever the data.
    if count < (controls + 3 if controls else 2):
        return Correlation(count, undefined_because="too_few_rows")
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return Correlation(count, undefined_because="constant_column")
    if method == "kendall":
        exact = count < 50 and len(np.unique(x)) == len(np.unique(y)) == count
        tau = scipy.stats.kendalltau(x, y, method="exact" if exact else "asymptotic")
        return Correlation(count, float(tau.statistic), float(tau.pvalue))
    return _tested(float(_scores(x, method) @ _scores(y, method)), count, controls)


def _scores(values: Floats, method: Method) -> Floats:
    return _unit(scipy.stats.rankdata(values) if method == "spearman" else values)


def unit_scores(values: Floats, method: Method) -> Floats | None:
    """A column's values, or for Spearman their ranks, centred and of length 1, so that all its pairs can share them.

    None where each pair needs `correlate`: for another method, or a column that is constant or has missing values.
    """
    is_shared = method in ("pearson", "spearman") and len(values) > 1 and np.ptp(values) > 0  # which NaN is not
    return _scores(values, method) if is_shared else None


def correlate_scores(x: Floats, y: Floats) -> Correlation:
    """What `correlate` gives, from two columns' `unit_scores`."""
    return _tested(float(x @ y), len(x), 0)


def partial_correlations(columns: Floats) -> list[Correlation] | None:
    """Each pair of the (k, rows) columns given all the others, in the order of `itertools.combinations`.

    They are −Pᵢⱼ / √(Pᵢᵢ Pⱼⱼ), for the inverse P of the correlation matrix. None where that is singular or nearly so.
    """
    columns = columns[:, ~np.isnan(columns).any(axis=0)]
    width, count = columns.shape
    if count <= width:
        return None
    root = np.linalg.qr(np.nan_to_num([_unit(column) for column in columns]).T, mode="r")
    if not np.linalg.cond(root) < _WORST_CONDITION:
        return None
    factor = np.linalg.inv(root)
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    estimates = -(factor @ factor.T)[np.triu_indices(width, 1)]
    return [_tested(estimate, count, width - 2) for estimate in estimates.tolist()]


def _tested(correlation: float, count: int, controls: int) -> Correlation:
    estimate = np.clip(correlation, -1, 1)
    freedom = count - 2 - controls
    statistic = estimate * np.sqrt(freedom / (1 - estimate**2))
    return Correlation(count, float(estimate), float(two_sided_p(statistic, freedom)) if freedom > 0 else np.nan)
