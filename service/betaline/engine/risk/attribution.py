"""Split a span's profit into what the factors explain, the risk-free rate, and what is specific to each holding."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.book_sample import Market, Window, covers, window_start
from betaline.engine.risk.calendars import day_of
from betaline.engine.risk.gaps import known
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.regressions import usable
from betaline.engine.risk.samples import ReturnSample
from betaline.errors import invalid

_FEWEST_RETURNS = 3


@dataclass(frozen=True)
class Attribution:
    """Arrays by factor have the risk-free rate last, as a factor on which every asset has a loading of 1."""

    exposures: Floats  # (factors + 1,): the mean over the span
    factor_returns: Floats  # (factors + 1,): the sum over the span
    by_factor: Floats  # (factors + 1,)
    explained: Floats  # (positions,)
    specific: Floats  # (positions,)
    gaps: Ints  # (positions,): the missing returns while each was held
    returns: Floats  # (positions, dates), with the gaps filled
    residuals: Floats  # (positions, dates)

    @property
    def profits(self) -> Floats:
        return self.explained + self.specific


def attribution_sample(market: Market, window: Window) -> tuple[ReturnSample, int]:
    """The `window` that ends before `start` and then the span, and the position at which the span starts."""
    spanned = 0

    def first_used(panel: Panel) -> int:
        nonlocal spanned
        stop = market.position_of_start(panel)
        spanned = len(panel.days) - stop
        if stop < _FEWEST_RETURNS:
            detail = f"The loadings need returns from before `start`, but the first return is on {panel.date(0)}."
            raise invalid("too_little_data", detail, field="start")
        end = day_of(market.options.end, "end", dated=panel.dated)
        if end is not None and not covers(panel, int(panel.days[stop]), end):
            detail = f"The returns that the assets and the factors share stop at {panel.date(-1)}, before `end`."
            raise invalid("no_overlap", detail, field="end")
        return window_start(panel, stop, window)

    sample = market.sample(first_used, from_start=False)
    return sample, len(sample.panel.days) - spanned


def attribute(
    sample: ReturnSample, first: int, loadings: Floats, assets: Ints, proxies: Ints, values: Floats
) -> Attribution:
    """Explain Σwᵢₜrᵢₜ over the sample's dates from the position `first`, by rᵢₜ = fₜ + βᵢᵀxₜ + eᵢₜ.

    `loadings` is (assets, factors). Position i is in `assets[i]`, and takes its loadings and any return that it lacks
    from `proxies[i]`, which is mostly the same asset. `values` is (positions, dates), or (positions, 1) for a book that
    does not change. An alpha is part of e. Where a return is still missing, e is 0.
    """
    regressions = sample.regressions
    factors = known(np.vstack([regressions.regressors[: loadings.shape[1], first:], regressions.rate[first:]]))
    loadings = np.column_stack([loadings[proxies], np.ones(len(assets))])
    returns = sample.returns[assets, first:]
    borrows = ~usable(returns) & (proxies != assets)[:, None]
    returns = np.where(borrows, sample.returns[proxies, first:], returns) if borrows.any() else returns
    present = usable(returns)
    explained = loadings @ factors
    residuals = np.where(present, returns - explained, 0)
    exposures = loadings.T @ values
    return Attribution(
        exposures=exposures.mean(axis=1),
        factor_returns=factors.sum(axis=1),
        by_factor=(exposures * factors).sum(axis=1),
        explained=(values * explained).sum(axis=1),
        specific=(values * residuals).sum(axis=1),
        gaps=np.count_nonzero(~present & (values != 0), axis=1),
        returns=explained + residuals,
        residuals=residuals,
    )
