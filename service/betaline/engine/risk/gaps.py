"""Fill the gaps in holdings' returns, so that one short history does not cost the whole book its worst days."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.book_sample import fewest_returns, require_estimates
from betaline.engine.risk.estimation import Estimates, fit_regressions, fit_sample
from betaline.engine.risk.regressions import Regressions, Status, usable
from betaline.engine.risk.samples import ReturnSample
from betaline.engine.risk.windows import Windows
from betaline.errors import Notice, listing

_MOST_FITTED_DAILY = 20
_BATCH_CELLS = 100_000


def fitted_returns(found: Estimates) -> Floats:
    """fₜ + α + βᵀxₜ for each asset and date: (assets, dates). What is missing on the right counts as 0."""
    return _fitted(found.fits.estimates[:, :, 0].T, _design(found.regressions), known(found.regressions.rate))


def _design(regressions: Regressions) -> Floats:
    """(coefficients, dates): the regressors, and then a row of ones for any intercept."""
    return np.vstack([known(regressions.regressors), np.ones((int(regressions.intercept), len(regressions.rate)))])


def _fitted(estimates: Floats, design: Floats, rate: Floats) -> Floats:
    fitted: Floats = np.nan_to_num(estimates) @ design
    fitted += rate
    return fitted


def known(values: Floats) -> Floats:
    """The `values`, with 0 for each that is missing."""
    return np.where(usable(values), values, 0)


def open_dates(regressions: Regressions) -> Bools:
    """The dates on which the factors and the rate are known, so that a residual is defined."""
    return np.asarray(usable(regressions.regressors).all(axis=0) & usable(regressions.rate))


def filled_returns(found: Estimates, fitted: Floats) -> Floats:
    """The returns (assets, dates), where an asset's k-th missing one is the `fitted` one plus its k-th residual.

    Residuals are taken in date order, and again from the first when they run out. Fitted returns alone would hide the
    asset's specific risk, and random draws would make the answer differ from run to run.
    """
    return _filled(found.sample.returns, fitted, open_dates(found.regressions))


def _filled(returns: Floats, fitted: Floats, has_residual: Bools) -> Floats:
    present = usable(returns)
    gapped = np.flatnonzero(~present.all(axis=1))
    if not len(gapped):
        return returns
    observed = present[gapped] & np.broadcast_to(has_residual, returns.shape)[gapped]
    residuals = np.append((returns[gapped] - fitted[gapped])[observed], 0)  # the 0 serves an asset that has none
    counts = observed.sum(axis=1)
    rows, dates = np.nonzero(~present[gapped])
    ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(len(gapped)))[rows]
    places = np.where(counts[rows] > 0, (np.cumsum(counts) - counts)[rows] + ranks % np.maximum(counts, 1)[rows], -1)
    filled = returns.copy()
    filled[gapped[rows], dates] = fitted[gapped[rows], dates] + residuals[places]
    return filled


@dataclass(frozen=True)
class PastGaps:
    """The gaps of a backtest, which are filled from what was known on the evening before each day.

    `counts` is (assets,), and 0 for an asset that is never held. `stand_ins` has the row of each asset's proxy, or −1.
    """

    sample: ReturnSample
    counts: Ints
    stand_ins: Ints

    def observed(self) -> Floats:
        """The returns (assets, dates), with 0 in the gaps."""
        returns = self.sample.returns
        if len(rows := np.flatnonzero(count_gaps(returns))):
            returns = returns.copy()
            returns[rows] = known(returns[rows])
        return returns

    def require_estimates(self) -> None:
        """Refuse an asset that has too few returns even in the whole sample."""
        sample = self.sample
        lacking = len(sample.panel.days) - self.counts < sample.regressions.min_observations[0]
        if len(rows := np.flatnonzero(lacking & (self.counts > 0))):
            few = replace(
                sample,
                options=replace(sample.options, adjust=None, prior_mean=None, prior_variance=None),
                panel=replace(sample.panel, names=[sample.panel.names[row] for row in rows]),
                regressions=replace(sample.regressions, assets=sample.regressions.assets[rows]),
            )
            require_estimates(fit_sample(few), np.arange(len(rows)))

    def profits(self, days: Ints, books: Floats, held: Ints, window: int) -> Floats:
        """What the filled returns add to the profits of each day's window and of the day itself: (days, window + 1).

        `days` are consecutive positions, on which `books[held]` (days, assets) is held. Each day's window is fitted and
        filled as in `filled_returns`. That costs days × window for each asset, so if many have gaps, or the estimator
        iterates, the first day's fit serves all of the `days`. An asset with too few returns for a fit follows its
        proxy, or else keeps 0 in its gaps, as a stock that is not yet listed should.
        """
        sample, whole = self.sample, self.sample.regressions
        span = slice(max(int(days[0]) - window, 0), int(days[-1]) + 1)

        def cut(values: Floats, padding: float = np.nan) -> Floats:
            before = [(0, 0)] * (values.ndim - 1) + [(max(window - int(days[0]), 0), 0)]
            return np.pad(values, before, constant_values=padding)

        rows = np.flatnonzero(self.counts)
        rows = rows[(count_gaps(sample.returns[rows, span]) > 0) & books[:, rows].any(axis=0)]
        if not len(rows):
            return np.zeros((len(days), window + 1))
        is_daily = len(rows) <= _MOST_FITTED_DAILY and sample.options.is_least_squares
        fit_count, days_per_fit = (len(days), 1) if is_daily else (1, len(days))
        edges, segments = (np.arange(window + fit_count), window) if is_daily else (np.array([0, window]), 1)
        regressions = replace(
            whole,
            assets=cut(whole.assets[rows, span]),
            rate=cut(whole.rate[span]),
            regressors=cut(whole.regressors[:, span]),
            factors=cut(whole.factors[:, span]),
            windows=Windows(edges, segments, np.arange(fit_count)),
            min_observations=np.full(fit_count, fewest_returns(sample, window)),
        )
        fits = fit_regressions(sample.options, regressions)
        length = window + days_per_fit
        is_earlier = np.arange(length) < window

        def by_fit(values: NDArray[Any]) -> NDArray[Any]:
            """From (rows, dates) to (fits, rows, length)."""
            return sliding_window_view(values, length, axis=1).swapaxes(0, 1)

        design, rate = by_fit(_design(regressions)), by_fit(known(regressions.rate)[None])
        has_residual = by_fit(open_dates(regressions)[None]) & is_earlier
        added = np.zeros((fit_count, days_per_fit, length))
        step = max(_BATCH_CELLS // (fit_count * length), 1)
        for batch in (slice(at, at + step) for at in range(0, len(rows), step)):
            own = by_fit(cut(sample.returns[rows[batch], span], 0))
            fitted = _fitted(fits.estimates[:, batch].T, design, rate)
            flat = (np.broadcast_to(each, own.shape).reshape(-1, length) for each in (own, fitted, has_residual))
            filled = _filled(*flat).reshape(own.shape)
            status = fits.status[batch].T
            if (unfitted := status != Status.ok).any():
                proxies = self.stand_ins[rows[batch]]
                borrowed = by_fit(cut(known(sample.returns[proxies, span]) * (proxies >= 0)[:, None], 0))
                keeps_own = usable(own) & (~is_earlier | (proxies < 0)[:, None])
                filled = np.where(unfitted[:, :, None], np.where(keeps_own, own, borrowed), filled)
            added += books[:, rows[batch]][held].reshape(fit_count, days_per_fit, -1) @ (filled - known(own))
        each = np.arange(days_per_fit)
        return sliding_window_view(added, window + 1, axis=2)[:, each, each].reshape(len(days), -1)


def count_gaps(returns: Floats) -> Ints:
    """The number of missing returns in each row. A sum of squares finds the rows that have any, without a copy."""
    gaps = np.zeros(len(returns), dtype=np.int64)
    suspect = np.flatnonzero(~usable(np.einsum("at,at->a", returns, returns)))
    gaps[suspect] = np.count_nonzero(~usable(returns[suspect]), axis=1)
    return gaps


def gaps_notice(names: Sequence[str], gaps: Ints, filled_with: str) -> Iterator[Notice]:
    """Warn that returns were filled, naming first the assets with the most `gaps`."""
    if gaps.any():
        worst_first = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
        message = f"{gaps.sum()} missing return(s) of {listing([names[row] for row in worst_first])} were filled with "
        yield Notice("history_incomplete", f"{message}{filled_with}.")
