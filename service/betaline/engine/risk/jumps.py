"""Moves of a price that look like a split for which it was not adjusted."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import day_name
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import Series
from betaline.engine.risk.windows import Windows
from betaline.errors import Notice, quoted

_NAMED = 20
_SMALL_SPLITS = np.log([6 / 5, 5 / 4, 4 / 3, 7 / 5, 3 / 2])
_WIDEST_MISS = 0.035
_DEVIATIONS = 6
_FEWEST_RETURNS = 15
_NEIGHBOURS = 20
_MOST_SAMPLED = 500


def price_jumps(panel: Panel, given: Sequence[Series], windows: Windows, options: RiskOptions) -> Iterator[Notice]:
    """Warn of moves like a split's within the `windows`, in the assets and the market that were `given` as prices.

    Where there are too many to name, each series' first comes before any second.
    """
    assets = panel.names if given[0].are_prices else []
    market = panel.factor_names if panel.market.are_prices and not options.of_factors else []
    names = assets + market
    blocks = [panel.assets[: len(assets)], panel.factors[: len(market)]]
    is_log = options.return_type == "log"
    # A three-for-two split moves the logarithm by 0.405. Over a month, prices can do that by themselves.
    limit = 0.38 if panel.frequency in ("daily", "weekly") else 0.6
    common = np.nan_to_num(panel.factors[0] if is_log else np.log1p(panel.factors[0]))
    jumps = np.vstack(
        [
            _like_splits(blocks[0], common, limit, is_log=is_log),
            _like_splits(blocks[1], 0 * common, limit, is_log=is_log),
        ]
    )
    if not jumps.any():
        return
    columns = np.arange(len(panel.days))
    jumps &= np.searchsorted(windows.starts, columns, side="right") > np.searchsorted(
        windows.stops, columns, side="right"
    )
    real_moves = [move for series in (*given, panel.market) for move in series.real_moves]
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(names if real_moves else ()):
        rows_of.setdefault(name, []).append(row)
    for name, day in real_moves:
        if day > panel.days[0] - np.diff(panel.days[:5]).max(initial=1):
            column = int(np.searchsorted(panel.days, day))
            jumps[rows_of.get(name, []), column : column + 1] = False
    if not jumps.any():
        return
    series = [row for block in blocks for row in block]
    candidates = [
        (rank, row, column)
        for row in np.flatnonzero(jumps.any(axis=1))[:_NAMED]
        for rank, column in enumerate(np.flatnonzero(jumps[row])[:_NAMED])
    ]
    places = []
    for row, column in sorted(place[1:] for place in sorted(candidates)[:_NAMED]):
        move = np.expm1(series[row][column]) if is_log else series[row][column]
        places.append(f"{quoted(names[row])} ({day_name(panel.days[column], dated=panel.dated)}) by {move:+.0%}")
    unnamed = int(jumps.sum()) - len(places)
    named = ", ".join(places) + (f" and {unnamed} more" if unnamed else "")
    message = f"A price jumps as it would at a split: {named}. List each in `splits`, with a ratio of 1 if it was real."
    yield Notice("price_jump", message)


def _like_splits(returns: Floats, market: Floats, limit: float, *, is_log: bool) -> Bools:
    """Log moves beyond `limit`, and smaller ones that are near a split's and far outside their series' range.

    With s the root mean square of a series' ordinary moves, near is within 2s, and far is beyond 6s. A move must be
    far after the `market`'s is taken off too, and beside the moves around it, so that a crisis is no split.
    """
    least = _SMALL_SPLITS[0] - _WIDEST_MISS
    low, high = (-least, least) if is_log else np.expm1([-least, least])
    jumps: Bools = (returns < low) | (returns > high)
    places = np.divmod(np.flatnonzero(jumps), jumps.shape[1])
    columns = places[1]
    rows, at = np.unique(places[0], return_inverse=True)
    sample = returns[rows, :: (returns.shape[1] - 1) // _MOST_SAMPLED + 1]
    ordinary = (sample >= low) & (sample <= high)
    counts = ordinary.sum(axis=1)
    spreads = np.sqrt(np.square(np.where(ordinary, sample, 0)).sum(axis=1) / counts)
    move = returns[places] if is_log else np.log1p(returns[places])
    sizes = np.abs([move, move - market[columns]])
    miss = reduce(np.minimum, (np.abs(sizes - split).min(axis=0) for split in _SMALL_SPLITS))
    is_near = miss <= np.clip(2 * spreads[at], 0.01, _WIDEST_MISS)
    is_far = (sizes.min(axis=0) > _DEVIATIONS * spreads[at]) & (counts[at] >= _FEWEST_RETURNS)
    is_like = is_near & is_far
    around = _spreads_around(returns, market, places[0][is_like], columns[is_like], least)
    is_like[is_like] = sizes[1, is_like] > _DEVIATIONS * around
    jumps[places] = (sizes[0] > limit) | is_like
    return jumps


def _spreads_around(returns: Floats, market: Floats, rows: Ints, columns: Ints, cap: float) -> Floats:
    """The root mean square of the moves on either side of each cell, net of the market's and at most `cap` in size."""
    beside = columns[:, None] + np.delete(np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1), _NEIGHBOURS)
    inside = np.clip(beside, 0, len(market) - 1)
    moves = np.where(beside == inside, returns[rows[:, None], inside] - market[inside], np.nan).clip(-cap, cap)
    return np.asarray(np.sqrt(np.nansum(np.square(moves), axis=1) / np.maximum((~np.isnan(moves)).sum(axis=1), 1)))
