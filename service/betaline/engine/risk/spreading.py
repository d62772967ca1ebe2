"""Fit every asset's windows, here or split by assets over other machines."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from betaline.engine.parallel import Runner
from betaline.engine.risk.regressions import Regressions, WindowFits, fit_windows
from betaline.engine.risk.robust import Estimator, refit_windows
from betaline.engine.solvers.sandwich import Covariance

_RETURNS_PER_TASK = 500_000


def fit_assets(estimator: Estimator, covariance: Covariance, lags: int, problem: Regressions) -> WindowFits:
    fits = fit_windows(problem)
    if estimator != "ols" or covariance != "classical":
        refit_windows(problem, fits, estimator, covariance, lags)
    return fits


def split_by_assets(run: Runner, fit: Callable[[Regressions], WindowFits], problem: Regressions) -> WindowFits:
    count = min(max(problem.assets.size // _RETURNS_PER_TASK + 1, 4), len(problem.assets))
    shares = [replace(problem, assets=assets) for assets in np.array_split(problem.assets, count)]
    figures = zip(*(vars(fits).values() for fits in run(fit, shares)), strict=True)
    return WindowFits(*(np.concatenate(arrays, axis=-2) for arrays in figures))
