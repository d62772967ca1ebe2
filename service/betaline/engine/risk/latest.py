"""Each asset's latest fit, the date that it speaks for, and whether that is still current."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Bools, Ints
from betaline.engine.risk.as_of import is_stale
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.regressions import Status

_FROZEN_RETURNS = 5


@dataclass(frozen=True)
class LatestFits:
    """Each array is (assets,). Dates are positions in the panel, and -1 where there is none.

    `windows` holds the last window that could be fitted, or else the last of all, and `as_of` the asset's last return
    in it. An asset has `stopped` if its returns end before the others' do, or before the date that was asked for. It
    is `frozen` if they go on as zeros, as where a delisted stock's price is carried forward, and `behind` if others
    could be fitted in a later window.
    """

    windows: Ints
    as_of: Ints
    last_returns: Ints
    last_moves: Ints
    fitted: Bools
    stopped: Bools
    frozen: Bools
    behind: Bools

    @property
    def stale(self) -> Bools:
        return self.fitted & (self.stopped | self.frozen | self.behind)

    @property
    def current(self) -> Bools:
        return self.fitted & ~self.stale


def latest_fits(found: Estimates) -> LatestFits:
    """Find each asset's last fitted window, and tell whether its returns are still current."""
    panel = found.panel
    stops = found.regressions.windows.stops
    last_fitted = _last_true(found.fits.status == Status.ok)
    fitted = last_fitted >= 0
    windows = np.where(fitted, last_fitted, len(stops) - 1)
    present = ~np.isnan(panel.assets)
    last_returns = _last_true(present)
    last_moves = _last_true(present & (panel.assets != 0))
    newest = int(panel.days[last_returns.max()])
    warned_of = np.array([name in found.sample.stale for name in panel.names], dtype=bool)
    return LatestFits(
        windows=windows,
        as_of=_last_true(present & (np.arange(len(panel.days)) < stops[windows, None])),
        last_returns=last_returns,
        last_moves=last_moves,
        fitted=fitted,
        stopped=is_stale(panel.days[last_returns], newest, panel) | warned_of,
        frozen=last_returns - last_moves >= _FROZEN_RETURNS,
        behind=last_fitted < last_fitted.max(),
    )


def _last_true(flags: Bools) -> Ints:
    """In each row; -1 where there is none."""
    return np.where(flags.any(axis=1), flags.shape[1] - 1 - flags[:, ::-1].argmax(axis=1), -1)
