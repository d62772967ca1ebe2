"""Signs that prices or returns are not what they seem. Each warning names a few assets, however many there are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import day_name
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import ReturnType, Series
from betaline.errors import Notice, listing, quoted

_NAMED = 10
_CRSP_CODES = (-66, -77, -88, -99)
_IMPOSSIBLE = {
    "invalid_price": "price(s) of 0 or less",
    "invalid_return": "return(s) below -100%, such as CRSP's codes -66 to -99,",
}
_STALE_RUN = 5
_SCALE_RATIO = 20
_WILD_RETURN = 5


def _place(name: str, day: int, *, dated: bool) -> str:
    return f"{quoted(name)} ({day_name(day, dated=dated)})"


def _places(names: Sequence[str], flagged: Bools, days: Ints, *, dated: bool) -> str:
    """The first flagged date of each of the first few assets."""
    rows = np.flatnonzero(flagged.any(axis=1))
    places = [_place(names[row], days[flagged[row].argmax()], dated=dated) for row in rows[:_NAMED]]
    return ", ".join(places) + (f" and {len(rows) - _NAMED} more" if len(rows) > _NAMED else "")


def without_impossible(many: Sequence[Series], return_type: ReturnType | None) -> tuple[list[Series], list[Notice]]:
    """Blank the prices of 0 or less, the simple returns below −100%, and CRSP's codes for a missing return."""
    cleaned = []
    counts = dict.fromkeys(_IMPOSSIBLE, 0)
    places: dict[str, list[str]] = {code: [] for code in _IMPOSSIBLE}
    for series in many:
        impossible = series.values <= 0 if series.are_prices else series.values < -1
        if not series.are_prices and return_type != "simple" and impossible.any():
            impossible = np.isin(series.values, _CRSP_CODES)
        if impossible.any():
            code = "invalid_price" if series.are_prices else "invalid_return"
            counts[code] += int(impossible.sum())
            places[code].append(_places(series.names, impossible, series.days, dated=series.dated))
            series = replace(series, values=np.where(impossible, np.nan, series.values))
        cleaned.append(series)
    notices = []
    for code in filter(counts.get, counts):
        more = f" and more in {len(places[code]) - _NAMED} files" if places[code][_NAMED:] else ""
        named = ", ".join(places[code][:_NAMED]) + more
        notices.append(Notice(code, f"{counts[code]} {_IMPOSSIBLE[code]} count as missing: {named}."))
    return cleaned, notices


def stale_prices(panel: Panel, options: RiskOptions) -> Iterator[Notice]:
    """Runs of zero returns, in the assets and in a market."""
    market = [] if options.of_factors else panel.factor_names
    names = panel.names + market
    still = np.vstack([panel.assets == 0, panel.factors[: len(market)] == 0])
    runs = still[:, : max(still.shape[1] - _STALE_RUN + 1, 0)].copy()
    for later in range(1, _STALE_RUN):
        runs &= still[:, later : later + runs.shape[1]]
    if runs.any():
        places = _places(names, runs, panel.days, dated=panel.dated)
        message = f"{_STALE_RUN} or more returns in a row are exactly 0, which pulls a beta towards 0: {places}."
        yield Notice("stale_prices", message)


def _typical_size(returns: Floats) -> Floats:
    sample = np.abs(returns[:, :: returns.shape[1] // 250 + 1])
    present = ~np.isnan(sample)
    return np.asarray(sample.sum(axis=1, where=present) / present.sum(axis=1))


def scale_mismatch(panel: Panel, rate: Floats, options: RiskOptions, *, of_prices: bool) -> Iterator[Notice]:
    """Sizes that suggest a wrong unit, judged by each series' mean absolute return."""
    assets = _typical_size(panel.assets)
    market = np.nan_to_num(_typical_size(panel.factors)).max()
    signs = []
    if market > 0 and not (of_prices and panel.market.are_prices):
        odd = (assets > 2 * _SCALE_RATIO * market) | ((assets > 0) & (assets < market / _SCALE_RATIO))
        if odd.any():
            names = listing([panel.names[row] for row in np.flatnonzero(odd)])
            signs.append(f"The returns of {names} are out of scale with the market's, as percent is with decimals.")
        elif market > (0.5 if panel.frequency == "yearly" else 0.2):
            signs.append(f"The market typically moves {market:.0%} a period, so these may be percentages or prices.")
        elif (wild := (panel.assets < -_WILD_RETURN) | (panel.assets > 4 * _WILD_RETURN)).any():
            places = _places(panel.names, wild, panel.days, dated=panel.dated)
            signs.append(f"Some returns are implausibly large: {places}. List missing codes in `na_values`.")
    if signs:
        signs.append("Check `returns_unit` and `factors_unit`." if options.of_factors else "Check `returns_unit`.")
    if (typical_rate := _typical_size(rate[None])[0]) > max(market, 0.003 if panel.frequency == "daily" else 0.05) / 2:
        signs.append(f"The risk-free rate is about {typical_rate:.2%} a period. Check `risk_free_unit`.")
    if signs:
        yield Notice("scale_mismatch", " ".join(signs))
