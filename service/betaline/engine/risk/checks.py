"""Checks that series have the values, units and dates that they seem to. A warning names only a few assets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import LONGEST_DAYS, Frequency, day_name, iso, last_day, long_gaps
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import ReturnType, Series
from betaline.errors import Notice, invalid, listing, quoted

_NAMED = 10
_CRSP_CODES = (-66, -77, -88, -99)
_IMPOSSIBLE = {
    "invalid_price": "price(s) of 0 or less",
    "invalid_return": "return(s) below -100%, such as CRSP's codes -66 to -99,",
}
_NEGATIVE_SHARE = 0.2
_STALE_RUN = 5
_SCALE_RATIO = 20
_WILD_RETURN = 5
# No market's median return is this large, and in percent nearly every one's is.
_LARGEST_MEDIAN: dict[Frequency, float] = {
    "daily": 0.15,
    "weekly": 0.25,
    "monthly": 0.35,
    "quarterly": 0.6,
    "yearly": 1,
}
_UNKNOWN_FREQUENCY = 0.35
_FEW_RETURNS = 20
_SAMPLED = 250


def _place(name: str, day: int, *, dated: bool) -> str:
    return f"{quoted(name)} ({day_name(day, dated=dated)})"


def _places(names: Sequence[str], flagged: Bools, days: Ints, *, dated: bool) -> str:
    """The first flagged date of each of the first few assets."""
    rows = np.flatnonzero(flagged.any(axis=1))
    places = [_place(names[row], days[flagged[row].argmax()], dated=dated) for row in rows[:_NAMED]]
    return ", ".join(places) + (f" and {len(rows) - _NAMED} more" if len(rows) > _NAMED else "")


def _refuse_returns_as_prices(series: Series) -> None:
    """The positive ones alone would give figures that mean nothing. CRSP negates some real prices, which are larger."""
    if not series.are_prices:
        return
    values = series.values[np.isfinite(series.values)]
    share = np.count_nonzero(values < 0) / max(len(values), _FEW_RETURNS)
    if share > _NEGATIVE_SHARE and np.median(np.abs(values)) < _LARGEST_MEDIAN["monthly"]:
        instead = series.source.replace("prices", "returns")
        detail = f"`{series.source}` seems to hold returns, since many values are small and negative. "
        raise invalid("invalid_price", detail + f"Send them as `{instead}`.", field=series.source)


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
            _refuse_returns_as_prices(series)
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
    """Warn of runs of zero returns, in the assets and in a market."""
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
    """Warn of sizes that suggest a wrong unit, by each series' mean absolute return."""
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


def refuse_percentages(many: Sequence[Series]) -> None:
    """Refuse returns whose median size is too large for decimals. A crash or a code for missing does not move it."""
    for series in many:
        if series.are_prices:
            continue
        rows, days = series.values.shape
        sizes = np.abs(series.values[:: rows // _SAMPLED + 1, :: days // _SAMPLED + 1])
        sizes = sizes[(sizes > 0) & ~np.isin(sizes, np.abs(_CRSP_CODES))]
        limit = _LARGEST_MEDIAN.get(series.frequency, _UNKNOWN_FREQUENCY) if series.dated else _UNKNOWN_FREQUENCY
        if len(sizes) and (typical := np.median(sizes)) > max(limit, 0.5 * (days < _FEW_RETURNS)):
            detail = (
                f"A typical return in `{series.source}` is {typical:.3g}, or {typical:.0%} as a decimal. "
                "Set `returns_unit` to percent, or to decimal if that is so. Send prices as `prices`."
            )
            raise invalid("unit_required", detail, field="returns_unit")


def calendar_gaps(market: Series) -> Iterator[Notice]:
    """Warn of long gaps between the market's prices, since each becomes a single return."""
    frequency = market.frequency
    gaps = np.flatnonzero(long_gaps(market.periods, frequency) & market.has_value[:-1] & market.has_value[1:])
    if market.are_prices and len(gaps):
        span = " to ".join(map(iso, market.days[gaps[0] : gaps[0] + 2]))
        message = f"The dates have {len(gaps)} long gap(s), the first from {span}. Each counts as one "
        yield Notice("calendar_gap", message + f"{frequency} return; to leave it out, add a row of blanks inside it.")


def differing_days(assets: Sequence[Series], market: Series, frequency: Frequency) -> Iterator[Notice]:
    """Weekly and monthly series match by period, which is wrong if their values are from different days of it."""
    if frequency not in LONGEST_DAYS:
        return
    reference = _days_before_end(market, frequency)
    for series in assets:
        own = _days_before_end(series, frequency)
        if frequency == "weekly" and (own >= 5) != (reference >= 5):
            source = series.source if own >= 5 else market.source
            detail = f"`{source}` is dated on weekends, which may stand for the week before or after. "
            raise invalid("ambiguous_date", detail + "Date it by Fridays.", field=source)
        has_prices = any(each.are_prices and each.frequency == frequency for each in (series, market))
        apart = abs(own - reference)
        # A month's return is often dated by its first day, and its last trading day moves about.
        if apart >= 1 if frequency == "weekly" else (has_prices and apart > 5):
            message = (
                f"`{series.source}` and `{market.source}` are dated on different days of each period. They were "
                "matched by period, which is right only if both hold its closing values."
            )
            yield Notice("dates_unmatched", message)
            return


def _days_before_end(series: Series, frequency: Frequency) -> float:
    if series.frequency != frequency:  # it will be resampled to each period's last day
        return 0
    return float(np.median(last_day(series.periods, frequency) - series.days))
