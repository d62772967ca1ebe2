"""Signs that prices or returns are not what they seem. Each warning names a few assets, however many there are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from betaline.engine.arrays import Bools, Floats, Ints
from betaline.engine.risk.alignment import Panel
from betaline.engine.risk.calendars import iso
from betaline.engine.risk.series import ReturnType, Series
from betaline.errors import Notice, listing, quoted

_NAMED = 10
_STALE_RUN = 5
_SCALE_RATIO = 20
_WILD_RETURN = 5


def _places(names: Sequence[str], flagged: Bools, days: Ints, *, dated: bool) -> str:
    """The first flagged date of each of the first few assets."""
    rows = np.flatnonzero(flagged.any(axis=1))
    firsts = days[flagged[rows[:_NAMED]].argmax(axis=1)]
    places = [
        f"{quoted(names[row])} ({iso(day) if dated else f'row {day}'})"
        for row, day in zip(rows.tolist(), firsts, strict=False)
    ]
    return ", ".join(places) + (f" and {len(rows) - _NAMED} more" if len(rows) > _NAMED else "")


def without_bad_prices(many: Sequence[Series]) -> tuple[list[Series], list[Notice]]:
    cleaned, places = [], []
    count = 0
    for series in many:
        if series.are_prices and (bad := series.values <= 0).any():
            count += int(bad.sum())
            places.append(_places(series.names, bad, series.days, dated=series.dated))
            series = replace(series, values=np.where(bad, np.nan, series.values))
        cleaned.append(series)
    named = ", ".join(places[:_NAMED]) + (f" and more in {len(places) - _NAMED} files" if places[_NAMED:] else "")
    return cleaned, [
        Notice("invalid_price", f"{count} price(s) of 0 or less count as missing: {named}.")
    ] if count else []


def suspect_prices(
    panel: Panel, market_names: Sequence[str], return_type: ReturnType, *, of_prices: bool
) -> Iterator[Notice]:
    # A three-for-two split moves the logarithm by 0.405. Over a month, prices can do that by themselves.
    jump = 0.38 if panel.frequency in ("daily", "weekly") else 0.6
    low, high = (-jump, jump) if return_type == "log" else (np.expm1(-jump), np.expm1(jump))
    names = [*panel.names, *market_names]
    sides = [panel.assets, panel.market[: len(market_names)]]
    still = np.vstack([returns == 0 for returns in sides])
    runs = still[:, : max(still.shape[1] - _STALE_RUN + 1, 0)].copy()
    for later in range(1, _STALE_RUN):
        runs &= still[:, later : later + runs.shape[1]]
    if runs.any():
        places = _places(names, runs, panel.days, dated=panel.dated)
        message = f"{_STALE_RUN} or more returns in a row are exactly 0, which pulls a beta towards 0: {places}."
        yield Notice("stale_prices", message)
    jumps = np.vstack([(returns < low) | (returns > high) for returns in sides])
    if of_prices and jumps.any():
        places = _places(names, jumps, panel.days, dated=panel.dated)
        yield Notice("price_jump", f"A price jumps as it would at a split: {places}. Check that it is adjusted.")


def _typical_size(returns: Floats) -> Floats:
    sample = np.abs(returns[:, :: returns.shape[1] // 250 + 1])
    present = ~np.isnan(sample)
    return np.asarray(sample.sum(axis=1, where=present) / present.sum(axis=1))


def scale_mismatch(panel: Panel, rate: Floats, unit_fields: str) -> Iterator[Notice]:
    """`unit_fields` names what declared the unit of given returns; it is empty where all came from prices."""
    assets, market = _typical_size(panel.assets), np.nan_to_num(_typical_size(panel.market)).max()
    problems = []
    if unit_fields and market > 0:
        odd = (assets > 2 * _SCALE_RATIO * market) | ((assets > 0) & (assets < market / _SCALE_RATIO))
        if odd.any():
            names = listing([panel.names[row] for row in np.flatnonzero(odd)])
            problems.append(f"The returns of {names} are out of scale with the market's, as percent is with decimals.")
        elif market > (0.5 if panel.frequency == "yearly" else 0.2):
            problems.append(f"The market typically moves {market:.0%} a period, so these may be percentages or prices.")
        elif (wild := (panel.assets < -_WILD_RETURN) | (panel.assets > 4 * _WILD_RETURN)).any():
            places = _places(panel.names, wild, panel.days, dated=panel.dated)
            problems.append(f"Some returns are implausibly large: {places}. List missing codes in `na_values`.")
        problems += [f"Check {unit_fields}."] if problems else []
    if (typical_rate := _typical_size(rate[None])[0]) > max(market, 0.003 if panel.frequency == "daily" else 0.05) / 2:
        problems.append(f"The risk-free rate is about {typical_rate:.2%} a period. Check `risk_free_unit`.")
    if problems:
        yield Notice("scale_mismatch", " ".join(problems))
