"""Put assets and the market on one calendar of returns: the market's, over the span that both sides cover."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from betaline.engine.numerics.arrays import Ints
from betaline.engine.risk.calendars import LONGEST_DAYS, Frequency, iso, last_day, period_of, trading_days_between
from betaline.engine.risk.checks import calendar_gaps, differing_days, without_impossible
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import ReturnType, Series, check_one_per_period, place, resample
from betaline.engine.risk.trading_days import Calendar, Matched, by_own_dates, match, over_holidays
from betaline.errors import Notice, invalid

_TABLES_NAMED = 5


def align(
    assets: Sequence[Series],
    market: Series,
    wanted: Frequency | None,
    return_type: ReturnType | None,
    start: int | None = None,
    end: int | None = None,
    leads: int = 0,
) -> Panel:
    """Returns at the `wanted` frequency, or else the market's, from `start` to `end`, and the market's `leads` after.

    With no `return_type`, prices become log returns, and given returns are not compounded over closed days.
    """
    _check_dating(assets, market, wanted)
    assets, assumed_holidays = _at_own_frequencies(assets, market)
    cleaned, impossible = without_impossible([market, *assets], return_type)
    assets = cleaned[1:]
    calendar = Calendar.of(cleaned[0], assets)
    market = calendar.market
    frequency = _common_frequency([market, *assets], wanted)
    is_mixed = any(series.frequency != market.frequency for series in assets)
    incomplete: set[int] = set()

    def periodic_returns(series: Series) -> Series:
        own = series.frequency if is_mixed else market.frequency
        if own != frequency and frequency in LONGEST_DAYS:
            trading_days = market.days if market.frequency == "daily" else series.days
            series, dropped = resample(series, frequency, return_type or "log", trading_days, end)
            incomplete.update(dropped)
        return (_without_skips(series, frequency) if is_mixed else series).returns(return_type or "log")

    matches = [match(series, calendar, return_type) for series in assets]
    market_returns = periodic_returns(market)
    blocks = [periodic_returns(each.series) for each in matches]
    periods = period_of(market_returns.days, frequency)
    shared = _shared_span(periods, blocks, frequency)
    if shared.start >= shared.stop:
        raise invalid("no_overlap", f"The series share no return. {_spans([*assets[:3], market])}", field=market.source)
    placed = [place(block.values, period_of(block.days, frequency), periods[shared]) for block in blocks]
    panel = Panel(
        names=[name for series in assets for name in series.names],
        days=market_returns.days[shared],
        assets=placed[0] if len(placed) == 1 else np.vstack(placed),
        history=market_returns,
        ahead=len(periods) - int(shared.stop),
        frequency=frequency,
        market=market,
        end=end,
        incomplete_periods=len(incomplete & {int(periods[shared][0]) - 1, int(periods[shared][-1]) + 1}),
        returns_compounded=sum(each.compounded for each in matches),
    ).between(start, end, leads)
    was_resampled = is_mixed or market.frequency != frequency
    notices = (
        *calendar_gaps(market),
        *differing_days(assets, market, frequency),
        *_unmatched_dates(matches, return_type),
        *assumed_holidays,
        *(_incomplete_period(panel, incomplete | set(periods[shared].tolist())) if was_resampled else ()),
        *impossible,
    )
    return replace(panel, notices=notices)


def _at_own_frequencies(assets: Sequence[Series], market: Series) -> tuple[list[Series], list[Notice]]:
    """Beside a market that is not daily, free each asset of the rows that only other series hold."""
    market = market.on(market.days[market.has_value])
    if market.frequency == "daily" or not market.dated:
        return list(assets), []
    apart = [block for series in assets for block in by_own_dates(series, market)]
    bridged = [over_holidays(series) if series.frequency == "daily" else (series, 0) for series in apart]
    count = sum(assumed for _, assumed in bridged)
    message = (
        f"{count} daily return(s) are blank where other assets have one. The market is {market.frequency}, so it "
        "cannot tell whether they are missing, and they were taken for holidays."
    )
    return [series for series, _ in bridged], [Notice("dates_unmatched", message)] if count else []


def _shared_span(periods: Ints, assets: Sequence[Series], frequency: Frequency) -> slice:
    """Of the market's `periods`, those from the assets' first to their last."""
    spans = [period_of(series.days[[0, -1]], frequency) for series in assets if len(series.days)]
    if not spans:
        return slice(0, 0)
    return slice(np.searchsorted(periods, np.min(spans)), np.searchsorted(periods, np.max(spans), side="right"))


def _incomplete_period(panel: Panel, begun: set[int]) -> Iterator[Notice]:
    """Warn if the period after the last return has `begun`, but the data or `end` stop inside it."""
    last = period_of(panel.days[-1:], panel.frequency)
    if int(last[0]) + 1 not in begun or panel.frequency not in LONGEST_DAYS:
        return
    opening = int(last_day(last, panel.frequency)[0]) + 1
    closing = int(last_day(last + 1, panel.frequency)[0])
    if panel.end is None or trading_days_between(opening, min(panel.end, closing)):
        message = (
            f"The period from {iso(opening)} to {iso(closing)} is incomplete, and was left out. An `end` of "
            f"{iso(closing)} or later closes it, if the data reach to within four days of that date."
        )
        yield Notice("period_incomplete", message)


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


def _without_skips(series: Series, frequency: Frequency) -> Series:
    """Give a skipped period a row of its own, so that no return spans two."""
    if not len(series.days) or frequency not in LONGEST_DAYS:
        return series
    periods = period_of(series.days, frequency)
    skipped = np.setdiff1d(np.arange(periods[0], periods[-1]), periods)
    return series.on(np.union1d(series.days, last_day(skipped, frequency)))


def _unmatched_dates(matches: Sequence[Matched], return_type: ReturnType | None) -> Iterator[Notice]:
    unmatched = [each for each in matches if each.unused or each.lacking]
    if not unmatched:
        return
    tables = []
    for each in unmatched[:_TABLES_NAMED]:
        faults = [f"lacks {each.lacking} of the market's dates"] if each.lacking else []
        faults += [f"has {each.unused} date(s) that the market lacks"] if each.unused else []
        tables.append(f"`{each.series.source}` {', and '.join(faults)}")
    if more := len(unmatched[_TABLES_NAMED:]):
        tables.append(f"and so on for {more} more")
    message = f"{'; '.join(tables)}. The market's dates are the calendar, and nothing was filled."
    if return_type is None and any(each.unused and not each.series.are_prices for each in unmatched):
        message += " Set `return_type` to compound the returns of days on which the market was closed into its next."
    yield Notice("dates_unmatched", message)
