"""From dated series and options to betas or loadings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.engine.risk.adjustments import Shrinkage, shrink
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.rates import DatedRate
from betaline.engine.risk.regressions import Regressions, WindowFits, fit_windows
from betaline.engine.risk.robust import refit_windows
from betaline.engine.risk.samples import ReturnSample, make_sample
from betaline.engine.risk.series import Series
from betaline.errors import Notice
from betaline.runtime.progress import stage
from betaline.runtime.threads import Runner

_RETURNS_PER_TASK = 500_000


@dataclass(frozen=True)
class Estimates:
    """Every asset's fit in every window of a sample. `conventions` and `notices` include the sample's own."""

    sample: ReturnSample
    fits: WindowFits
    shrinkage: Shrinkage | None
    conventions: dict[str, object]
    notices: list[Notice]

    @property
    def options(self) -> RiskOptions:
        return self.sample.options

    @property
    def panel(self) -> Panel:
        return self.sample.panel

    @property
    def regressions(self) -> Regressions:
        return self.sample.regressions

    def margins(self, coefficient: int) -> Floats:
        """Half the width of a coefficient's confidence interval, t × its standard error: (assets, windows)."""
        return np.asarray(self.fits.critical_values(self.options.confidence) * self.fits.errors[coefficient])


@np.errstate(all="ignore")
def estimate(
    assets: Sequence[Series],
    market: Series,
    options: RiskOptions,
    rate: DatedRate | None = None,
    *,
    admit: Callable[[int], None] = lambda fit_count: None,
    run: Runner | None = None,
    run_from: int = 0,
    estimates_only: bool = False,
) -> Estimates:
    """Fit rₜ − fₜ = α + βᵀxₜ + eₜ for each asset's returns r in each window, where f is the risk-free rate.

    x is the excess return of `market`, which has a row for each factor. `admit` is told the number of fits before any
    is made, and may refuse by raising. `run` spreads the assets over other machines, from `run_from` returns up.
    With `estimates_only`, the errors, R² and volatility may be left NaN.
    """
    sample = make_sample(assets, market, options, rate)
    admit(len(sample.panel.names) * len(sample.regressions.windows))
    return fit_sample(sample, run, run_from, estimates_only=estimates_only)


@np.errstate(all="ignore")
def fit_sample(
    sample: ReturnSample, run: Runner | None = None, run_from: int = 0, *, estimates_only: bool = False
) -> Estimates:
    """The regressions of a sample that is already made. See `estimate`."""
    options = sample.options
    needs_errors = not estimates_only or _is_refitted(options) or options.adjust == "vasicek"
    regressions = replace(sample.regressions, estimates_only=not needs_errors)
    is_large = regressions.assets.size >= run_from
    stage(0.9, pace=0.5)
    fits = _fit_in_shares(run, options, regressions) if run and is_large else fit_regressions(options, regressions)
    notices = list(sample.notices)
    shrinkage = shrink(fits, len(sample.panel.factor_names), options, notices)
    conventions = sample.conventions | ({"prior": shrinkage.prior} if shrinkage else {})
    return Estimates(sample, fits, shrinkage, conventions, notices)


def fit_regressions(options: RiskOptions, regressions: Regressions) -> WindowFits:
    """Least squares, and then any other estimator or covariance that the `options` ask for."""
    fits = fit_windows(regressions)
    if _is_refitted(options):
        refit_windows(regressions, fits, options)
    return fits


def _is_refitted(options: RiskOptions) -> bool:
    return not options.is_least_squares or options.covariance != "classical"


def _fit_in_shares(run: Runner, options: RiskOptions, regressions: Regressions) -> WindowFits:
    count = min(max(regressions.assets.size // _RETURNS_PER_TASK + 1, 4), len(regressions.assets))
    shares = [replace(regressions, assets=assets) for assets in np.array_split(regressions.assets, count)]
    fitted = [vars(fits) for fits in run(partial(fit_regressions, options), shares)]
    names = [name for name, values in fitted[0].items() if values is not None]
    return WindowFits(**{name: np.concatenate([share[name] for share in fitted], axis=-2) for name in names})
