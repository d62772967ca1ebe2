"""Set each day's profit against the value at risk that was known the evening before, and test the exceptions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.book_sample import DEFAULT_WINDOW, Market, Window, head
from betaline.engine.risk.gaps import PastGaps
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.portfolio import profits_of
from betaline.engine.risk.samples import ReturnSample
from betaline.engine.risk.tails import fewest_periods, filtered_tail
from betaline.errors import invalid
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.progress import tracked

Light = Literal["green", "yellow", "red"]

LIGHT_DAYS = 250
_EARLIER_RETURNS = 250
_DAYS_PER_FIT = 250
_CHUNK_CELLS = 250_000
_ARRAYS_PER_CHUNK = 10


@dataclass(frozen=True)
class LikelihoodRatio:
    """A test whose statistic is compared with χ² on one degree of freedom."""

    name: str
    statistic: float
    p_value: float


@dataclass(frozen=True)
class Backtest:
    """Each array has a value for each day that was tested."""

    level: float
    positions: Ints  # among the dates of the returns
    profits: Floats
    value_at_risk: Floats
    expected_shortfall: Floats

    @property
    def exceptions(self) -> Bools:
        return -self.profits > self.value_at_risk

    @property
    def expected(self) -> float:
        return round(len(self.profits) * (1 - self.level), 9)

    @property
    def light(self) -> Light:
        return traffic_light(self.exceptions[-LIGHT_DAYS:], self.level)

    @property
    def tests(self) -> list[LikelihoodRatio]:
        return [kupiec(self.exceptions, self.level), independence(self.exceptions)]


def fewest_earlier(level: float) -> int:
    """How many earlier returns a day needs in order to be tested."""
    return max(_EARLIER_RETURNS, fewest_periods(level))


def backtest_sample(market: Market, window: Window, level: float) -> tuple[ReturnSample, Ints, int]:
    """The returns that are used, the positions among them of the days to test, and the most returns in a window."""
    if isinstance(window, str) and window != "all":
        raise invalid("option_not_applicable", "A backtest's `window` is a count of returns, or all.", field="window")
    longest = None if isinstance(window, str) else window or DEFAULT_WINDOW
    if longest and longest < (needed := fewest_periods(level)):
        detail = f"The level {level:g} needs a `window` of at least {needed} returns. Lengthen it, or lower `level`."
        raise invalid("too_little_data", detail, field="window")
    tested = 0

    def first_used(panel: Panel) -> int:
        nonlocal tested
        first = max(market.position_of_start(panel), fewest_earlier(level))
        tested = len(panel.days) - first
        if tested <= 0:
            detail = f"A day is tested if it has {fewest_earlier(level)} earlier returns, but there are only "
            detail += f"{len(panel.days)} in all, from {panel.date(0)} to {panel.date(-1)}."
            raise invalid("too_little_data", detail, field=market.assets[0].source)
        return max(first - longest, 0) if longest else 0

    sample = market.sample(first_used, from_start=False)
    count = len(sample.panel.days)
    return head(sample, count), np.arange(count - tested, count), min(longest or count, count - 1)


def backtest(
    returns: Floats,
    positions: Ints,
    books: Floats,
    held: Ints,
    window: int,
    level: float,
    decay: float,
    gaps: PastGaps | None = None,
) -> Backtest:
    """Test the days at these consecutive `positions` of `returns` (assets, dates), which has 0 in any `gaps`.

    `books` is (books, assets), in date order, and `held` says which of them each day has. A day's figures are those of
    `filtered_tail` for that book, on up to `window` returns before the day.
    """
    # Each book of a chunk is valued on all of the chunk's windows, so many books call for short chunks.
    step = min(max(_CHUNK_CELLS // window, 64), 128 if len(books) >= 64 else _DAYS_PER_FIT if gaps else 512)
    reserve_memory("backtest", 8 * step * (_ARRAYS_PER_CHUNK * (window + step) + len(returns)))

    def figures(chunk: slice) -> Floats:
        days, book = positions[chunk], held[chunk]
        first = int(days[0]) - window
        used = books[book[0] : book[-1] + 1]
        profits = profits_of(used, returns[:, max(first, 0) : days[-1] + 1])
        padded = np.pad(profits, ((0, 0), (max(-first, 0), 0)), constant_values=np.nan)
        histories = sliding_window_view(padded, window + 1, axis=1)[book - book[0], days - days[0]]
        if gaps:
            histories += gaps.profits(days, used, book - book[0], window)
        tail = filtered_tail(histories[:, :-1], level, decay).tail
        return np.array([histories[:, -1], tail.value_at_risk, tail.expected_shortfall])

    chunks = [slice(at, at + step) for at in range(0, len(positions), step)]
    return Backtest(level, positions, *np.hstack(list(tracked(map(figures, chunks), len(chunks)))))


def traffic_light(exceptions: Bools, level: float) -> Light:
    """The Basel Committee's zone for k `exceptions` (days,), by P(X ≤ k) with X ~ Binomial(days, 1 − level).

    It is green below 95% or with no exception, yellow below 99.99%, and then red.
    """
    count = int(exceptions.sum())
    probability = scipy.special.bdtr(count, len(exceptions), 1 - level)
    return "green" if count == 0 or probability < 0.95 else "yellow" if probability < 0.9999 else "red"


def kupiec(exceptions: Bools, level: float) -> LikelihoodRatio:
    """Kupiec's test that 1 − level of the days have one of the `exceptions` (days,).

    It is 2ΣO ln(O ÷ E), over the observed and expected counts of days with and without an exception.
    """
    observed = np.bincount(exceptions, minlength=2)
    return _likelihood_ratio("kupiec", observed, len(exceptions) * np.array([level, 1 - level]))


def independence(exceptions: Bools) -> LikelihoodRatio:
    """Christoffersen's test that an exception is as likely after an exception as after any other day.

    It is 2ΣO ln(O ÷ E) over the 2 × 2 table of consecutive `exceptions` (days,), with E from the table's margins.
    """
    observed = np.bincount(2 * exceptions[:-1] + exceptions[1:], minlength=4).reshape(2, 2)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / max(observed.sum(), 1)
    return _likelihood_ratio("independence", observed, expected)


def _likelihood_ratio(name: str, observed: Ints, expected: Floats) -> LikelihoodRatio:
    statistic = max(2 * float(scipy.special.rel_entr(observed, expected).sum()), 0.0)
    return LikelihoodRatio(name, statistic, float(scipy.special.chdtrc(1, statistic)))
