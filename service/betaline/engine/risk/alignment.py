"""Put assets and the market on one calendar of returns: the market's, over the span that both sides cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.arrays import Floats, Ints
from betaline.engine.risk.calendars import LONGEST_DAYS, Frequency, first_day, iso, period_of
from betaline.engine.risk.dating import calendar_gaps, differing_days
from betaline.engine.risk.series import ReturnType, Series, place, resample
from betaline.errors import Notice, invalid, listing


@dataclass(frozen=True)
class Panel:
    """Returns, of shape (assets, dates) and (factors, dates). `history` is the market's, up to the last date."""

    names: list[str]
    days: Ints
    assets: Floats
    history: Floats
    history_days: Ints
    frequency: Frequency
    dated: bool
    incomplete_periods: int = 0
    notices: tuple[Notice, ...] = ()

    @property
    def market(self) -> Floats:
        return self.history[:, self.history.shape[1] - len(self.days) :]

    def between(self, first: int | None, last: int | None) -> "Panel":
        start = 0 if first is None else int(np.searchsorted(self.days, first))
        stop = len(self.days) if last is None else int(np.searchsorted(self.days, last, side="right"))
        if start >= stop:
            span = (
                f"{iso(self.days[0])} to {iso(self.days[-1])}" if self.dated else f"{self.days[0]} to {self.days[-1]}"
            )
            raise invalid("no_overlap", f"No return lies from `start` to `end`; they run from {span}.", field="start")
        known = len(self.history_days) - (len(self.days) - stop)
        return replace(
            self,
            days=self.days[start:stop],
            assets=self.assets[:, start:stop],
            history=self.history[:, :known],
            history_days=self.history_days[:known],
        )


def align(assets: Sequence[Series], market: Series, wanted: Frequency | None, return_type: ReturnType) -> Panel:
    _check_dating(assets, market, wanted)
    market = _without_closed_days(market, assets)
    frequency = _common_frequency([market, *assets], wanted)
    market_returns, incomplete = _at_frequency(market, frequency, return_type, market.days)
    mixed = any(series.frequency != market.frequency for series in assets)
    market_returns = (_without_skips(market_returns, frequency) if mixed else market_returns).returns(return_type)
    keys = period_of(market_returns.days, frequency)
    parts, unmatched = [], []
    notices = [*calendar_gaps(market), *differing_days(assets, market, frequency)]
    for series in assets:
        if len(series.days) < 2 or series.frequency == market.frequency:
            series, mismatches = _on_calendar(series, market)
            unmatched += [(series.source, *mismatches)] if any(mismatches) else []
        calendar = market.days if market.frequency == "daily" else series.days
        series, dropped = _at_frequency(
            series, frequency, return_type, calendar, market.frequency if not mixed else None
        )
        parts.append((_without_skips(series, frequency) if mixed else series).returns(return_type))
        incomplete |= dropped
    covered = [period_of(part.days[[0, -1]], frequency) for part in parts if len(part.days)]
    first, last = (min(span[0] for span in covered), max(span[1] for span in covered)) if covered else (1, 0)
    start, stop = int(np.searchsorted(keys, first)), int(np.searchsorted(keys, last, side="right"))
    if start >= stop:
        raise invalid("no_overlap", f"The series share no return. {_spans([*assets[:3], market])}", field=market.source)
    placed = [place(part.values, period_of(part.days, frequency), keys[start:stop]) for part in parts]
    return Panel(
        [name for series in assets for name in series.names],
        market_returns.days[start:stop],
        placed[0] if len(placed) == 1 else np.vstack(placed),
        market_returns.values[:, :stop],
        market_returns.days[:stop],
        frequency,
        market.dated,
        len(incomplete & {int(keys[start]) - 1, int(keys[stop - 1]) + 1}),
        (*notices, *_unmatched_notices(unmatched)),
    )


def _spans(series: Sequence[Series]) -> str:
    spans = [f"`{each.source}` runs from {iso(each.days[0])} to {iso(each.days[-1])}" for each in series if each.dated]
    return "; ".join(spans) + "." if spans else "They are too short."


def _check_dating(assets: Sequence[Series], market: Series, wanted: Frequency | None) -> None:
    for series in assets:
        if series.dated != market.dated:
            undated = market if series.dated else series
            detail = f"`{undated.source}` has no dates, but the other series do. Add them, or name `date_column`."
            raise invalid("dates_missing", detail, field=undated.source)
        if not market.dated and (len(series.days), series.are_prices) != (len(market.days), market.are_prices):
            detail = (
                f"Undated series are matched by position, so they must be of one kind and length. `{series.source}` "
                f"has {len(series.days)} rows and `{market.source}` has {len(market.days)}."
            )
            raise invalid("dates_missing", detail, field=series.source)
    if wanted and not market.dated:
        raise invalid("dates_missing", "`frequency` needs dated series.", field="frequency")


def _without_closed_days(market: Series, assets: Sequence[Series]) -> Series:
    """A blank market row is a closed day, not a missing price, at a weekend or where no asset table has the date."""
    blank = np.asarray(np.isnan(market.values).all(axis=0))
    if blank.all():
        raise invalid("no_overlap", f"{listing(market.names)} has no usable value.", field=market.source)
    keep = np.ones_like(blank)
    if blank.any() and market.frequency == "daily":
        weekday = np.is_busday(market.days.astype("datetime64[D]")) | (not market.dated)
        weekday |= not blank[~weekday].all()  # some markets never close
        keep = ~blank | (weekday & np.isin(market.days, np.concatenate([series.days for series in assets])))
    filled = np.flatnonzero(~blank)
    keep[: filled[0]] = keep[filled[-1] + 1 :] = False
    return market if keep.all() else market.during(np.flatnonzero(keep))


def _common_frequency(series: Sequence[Series], wanted: Frequency | None) -> Frequency:
    frequency = wanted or series[0].frequency
    for each in series:
        if len(each.days) < 2:
            continue
        if each.frequency != frequency and wanted is None:
            detail = (
                f"`{series[0].source}` is {frequency}, but `{each.source}` is {each.frequency}. "
                "Set `frequency` to weekly or monthly to resample the daily one."
            )
            raise invalid("frequency_mismatch", detail, field="frequency")
        if each.frequency not in (frequency, "daily"):
            detail = f"`{each.source}` is {each.frequency}, and cannot be resampled to {frequency}."
            raise invalid("frequency_mismatch", detail, field="frequency")
        check_one_per_period(each)
    return frequency


def check_one_per_period(series: Series) -> None:
    repeats = np.flatnonzero(np.diff(period_of(series.days, series.frequency)) == 0)
    if len(repeats):
        first, second = map(iso, series.days[repeats[0] : repeats[0] + 2])
        detail = f"`{series.source}` is {series.frequency}, but {first} and {second} fall in one period. Remove one."
        raise invalid("duplicate_dates", detail, field=series.source)


def _on_calendar(series: Series, market: Series) -> tuple[Series, tuple[int, int]]:
    """The series on the market's dates; how many of its dates the market lacks, and how many it lacks itself."""
    own, keys = period_of(series.days, market.frequency), period_of(market.days, market.frequency)
    inside = (keys >= own[0]) & (keys <= own[-1])
    wanted, days = keys[inside], market.days[inside]
    shared = int(np.isin(wanted, own).sum())
    mismatches = int(((own >= keys[0]) & (own <= keys[-1])).sum()) - shared, len(wanted) - shared
    before = int(np.searchsorted(own, keys[0])) - 1
    just_before = before >= 0 and keys[0] - own[before] <= (1 if market.frequency in LONGEST_DAYS else 5)
    if series.are_prices and not market.are_prices and just_before:
        # The market's first return needs a price from the day before it, which only the assets' dates can tell.
        wanted, days = np.append(own[before], wanted), np.append(series.days[before], days)
    values = place(series.values, own, wanted)
    if market.are_prices and not series.are_prices and mismatches[0]:
        # After a date that the market lacks, its return covers two periods, and the asset's only one.
        values = np.where(
            np.isin(wanted, np.append(keys, 0)[np.searchsorted(keys, np.setdiff1d(own, keys))]), np.nan, values
        )
    return replace(series, days=days, values=values), mismatches


def _at_frequency(
    series: Series, frequency: Frequency, return_type: ReturnType, calendar: Ints, own: Frequency | None = None
) -> tuple[Series, set[int]]:
    if (own or series.frequency) == frequency or frequency not in LONGEST_DAYS:
        return series, set()
    return resample(series, frequency, return_type, calendar)


def _without_skips(series: Series, frequency: Frequency) -> Series:
    """Give a skipped period a row of its own, so that no return spans two."""
    if not len(series.days) or frequency not in LONGEST_DAYS:
        return series
    periods = period_of(series.days, frequency)
    skipped = np.setdiff1d(np.arange(periods[0], periods[-1]), periods)
    return series.on(np.union1d(series.days, first_day(skipped + 1, frequency) - 1))


def _unmatched_notices(unmatched: Sequence[tuple[str, int, int]]) -> list[Notice]:
    def described(source: str, extra: int, lacking: int) -> str:
        faults = {
            f"lacks {lacking} of the market's dates": lacking,
            f"has {extra} date(s) that the market lacks": extra,
        }
        return f"`{source}` {', and '.join(filter(faults.get, faults))}"

    parts = [described(*each) for each in unmatched[:5]]
    more = f"; and so on for {len(unmatched) - 5} more" if len(unmatched) > 5 else ""
    message = f"{'; '.join(parts)}{more}. The market's dates are the calendar, and nothing was filled."
    return [Notice("dates_unmatched", message)] if unmatched else []
