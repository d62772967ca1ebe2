"""What each asset made over a span of the past, such as the autumn of 2008."""

from dataclasses import dataclass, replace

import numpy as np

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.risk.alignment import align
from betaline.engine.risk.book_sample import Market, covers
from betaline.engine.risk.gaps import known
from betaline.engine.risk.jumps import price_jumps
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.regressions import usable
from betaline.engine.risk.series import Series, compound
from betaline.engine.risk.windows import Windows
from betaline.errors import Notice


@dataclass(frozen=True)
class History:
    """Every return that was sent, whatever the window is. Daily series are not resampled unless the factors need it."""

    market: Market

    @cached_property
    def panel(self) -> Panel:
        return self._aligned(list(self.market.assets))

    @cached_property
    def _carried(self) -> Floats:
        """The returns if each missing price is the one before it, so that the move across a gap is not lost."""
        return self._aligned([_carried_forward(series) for series in self.market.assets]).assets

    def _aligned(self, assets: list[Series]) -> Panel:
        factors, options = self.market.factors, self.market.options
        is_mixed = any(series.frequency != factors.frequency for series in assets)
        return align(assets, factors, options.frequency if is_mixed else None, options.return_type or "simple")

    def span(self, start: int, end: int) -> slice | None:
        """The positions of the returns from `start` to `end`. None if there are none, or the data stop short of it."""
        days = self.panel.days
        span = slice(int(np.searchsorted(days, start)), int(np.searchsorted(days, end, side="right")))
        return span if span.start < span.stop and covers(self.panel, start, end) else None

    @np.errstate(all="ignore")
    def replay(self, span: slice, names: list[str], stand_ins: list[str], loadings: Floats) -> tuple[Floats, Bools]:
        """Π(1 + rₜ) − 1 over the `span` for each of `names`, and whether any of its returns had to be modelled.

        Before an asset's first price in the span and after its last, its return is that of the one at its place in
        `stand_ins`, or else its `loadings` (assets, factors) times the factors' returns.
        """
        returns = self._returns(span, names)
        if stand_ins != names:
            returns = np.where(usable(returns), returns, self._returns(span, stand_ins))
        present = usable(returns)
        return_type = self.market.options.return_type or "simple"
        modelled = loadings @ known(self.panel.factors[:, span])
        returns = np.where(present, returns, modelled if return_type == "log" else np.maximum(modelled, -1))
        total = compound(returns, np.array([0]), return_type)[:, 0]
        return np.expm1(total) if return_type == "log" else total, np.asarray(~present.all(axis=1))

    @np.errstate(all="ignore")
    def jumps(self, span: slice) -> list[Notice]:
        """Warn of moves like a split's in the `span`, which would be replayed as losses."""
        days = self.panel.days[span]
        whole = Windows(np.array([0, len(days)]), 1, np.array([0]))
        panel = self.panel.between(int(days[0]), int(days[-1]))
        return list(price_jumps(panel, self.market.assets, whole, self.market.options))

    def _returns(self, span: slice, names: list[str]) -> Floats:
        row_of = {name: row for row, name in enumerate(self.panel.names)}
        rows = [row_of[name] for name in names]
        returns = self.panel.assets[rows, span]
        present = usable(returns)
        inside = np.logical_or.accumulate(present, axis=1) & np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1]
        return np.where(inside, self._carried[rows, span], returns) if (inside & ~present).any() else returns


def _carried_forward(series: Series) -> Series:
    if not series.are_prices:
        return series
    latest = np.maximum.accumulate(np.where(series.values > 0, np.arange(len(series.days)), 0), axis=1)
    return replace(series, values=np.take_along_axis(series.values, latest, axis=1))
