"""The returns behind a book's figures: its window, and for a backtest or an attribution the span that follows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import CLOSING_DAYS, LONGEST_DAYS, Period, day_of, last_day, period_of
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.rates import DatedRate
from betaline.engine.risk.regressions import Status, usable
from betaline.engine.risk.samples import ReturnSample, make_sample
from betaline.engine.risk.series import Series
from betaline.engine.risk.windows import Windows, last_window
from betaline.errors import ErrorLocation, InvalidInputError, invalid, listing, quoted

DEFAULT_WINDOW = 500
_ENOUGH_RETURNS = 20

Window = int | Period | Literal["all"] | None


@dataclass(frozen=True)
class Market:
    """The series as they were read, and the options of their regressions. The `window` is given apart."""

    assets: Sequence[Series]
    factors: Series
    rate: DatedRate | None
    options: RiskOptions
    proxied: Collection[str] = ()  # the assets that have a proxy, and so may have no data

    def sample(self, first_used: Callable[[Panel], int], *, from_start: bool) -> ReturnSample:
        options = replace(self.options, window="all", start=self.options.start if from_start else None)
        return make_sample(self.assets, self.factors, options, self.rate, first_used, self.proxied)

    def position_of_start(self, panel: Panel) -> int:
        """The position of the first return on or after `start`."""
        start = day_of(self.options.start, "start", dated=panel.dated)
        position = 0 if start is None else int(np.searchsorted(panel.days, start))
        if position == len(panel.days):
            detail = f"No return lies from `start` to `end`. The last one before that is on {panel.date(-1)}."
            raise invalid("no_overlap", detail, field="start")
        return position


def window_sample(market: Market, window: Window) -> ReturnSample:
    """The `window` that ends at the last return. By default it is 500 returns, or all if there are fewer."""
    sample = market.sample(lambda panel: window_start(panel, len(panel.days), window), from_start=True)
    return head(sample, len(sample.panel.days))


def window_start(panel: Panel, stop: int, window: Window) -> int:
    """The position at which the `window` starts, if it ends just before the position `stop`."""
    if window is None:
        return max(stop - DEFAULT_WINDOW, 0)
    return last_window(panel.days[:stop], RiskOptions(window=window), dated=panel.dated)[0]


def fewest_returns(sample: ReturnSample, window: int) -> int:
    """The returns that an asset needs for an estimate: 20, or ¾ of a `window` that is shorter than 27."""
    needed = sample.options.min_observations or min(_ENOUGH_RETURNS, max(ceil(0.75 * window), 3))
    return max(needed, sample.regressions.coefficient_count + 1)


def head(sample: ReturnSample, stop: int) -> ReturnSample:
    """The first `stop` returns as one window."""
    whole = sample.regressions
    needed = fewest_returns(sample, stop)
    regressions = replace(
        whole,
        assets=whole.assets[:, :stop],
        rate=whole.rate[:stop],
        regressors=whole.regressors[:, :stop],
        factors=whole.factors[:, :stop],
        windows=Windows(np.array([0, stop]), 1, np.array([0])),
        min_observations=np.array([needed]),
    )
    panel = sample.panel.between(None, int(sample.panel.days[stop - 1]), sample.options.dimson_leads)
    conventions = sample.conventions | {"min_observations": needed}
    return replace(
        sample, panel=panel, returns=sample.returns[:, :stop], regressions=regressions, conventions=conventions
    )


def covers(panel: Panel, start: int, end: int) -> bool:
    """Whether the data reach both ends of a span, but for a weekend, a holiday or a period that has not ended."""
    first, last = int(panel.days[0]), int(panel.days[-1])
    if not panel.dated:
        return first <= start and end <= last
    if panel.frequency not in LONGEST_DAYS:
        return first - CLOSING_DAYS <= start and end <= last + CLOSING_DAYS
    before, after = last_day(period_of(panel.days[[0, -1]], panel.frequency) + np.array([-1, 1]), panel.frequency)
    return bool(before < start and end < after - CLOSING_DAYS)


def has_enough_returns(sample: ReturnSample, row: int) -> bool:
    """Whether the asset in this `row` has enough returns for an estimate."""
    return bool(np.count_nonzero(usable(sample.returns[row])) >= sample.regressions.min_observations[0])


def loadings_of(found: Estimates) -> Floats:
    """The loadings (assets, factors), adjusted if that was asked for, and NaN for an asset with no estimate."""
    slopes = found.shrinkage.slopes if found.shrinkage else found.fits.estimates[: len(found.panel.factor_names)]
    return slopes[:, :, 0].T


def require_estimates(found: Estimates, needed: Bools | Ints) -> None:
    """Refuse if any of the `needed` assets has no loadings, and say why."""
    rows = np.arange(len(found.panel.names))[needed]
    lacking = rows[~np.isfinite(loadings_of(found)[rows]).all(axis=1)].tolist()
    if not lacking:
        return
    names = [found.panel.names[asset] for asset in lacking]
    faults = [
        ErrorLocation(f"{quoted(name)} {_cause(found, asset)}", "holdings", name)
        for name, asset in zip(names[:20], lacking, strict=False)
    ]
    span = f"from {found.panel.date(0)} to {found.panel.date(-1)}"
    detail = f"There is no estimate for {listing(names)} in the window {span}: {faults[0].message}."
    if found.fits.status[lacking[0], 0] == Status.too_few_observations:
        detail += " In `proxies`, name a series that stands in for it."
    raise InvalidInputError("holding_not_estimated", detail, faults)


def _cause(found: Estimates, asset: int) -> str:
    status = Status(found.fits.status[asset, 0])
    count = found.fits.counts[asset, 0]
    needed = found.regressions.min_observations[0]
    if status == Status.ok:
        return "has no prior to be adjusted towards"
    if status != Status.too_few_observations:
        return f"has the status {status.name}"
    if count >= needed:
        return "has too few returns that count under this `half_life`"
    return f"has {count} return(s), and needs {needed} (`min_observations`)"
