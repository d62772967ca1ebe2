"""Value at risk and expected shortfall from a history of profits, for many histories at once.

Histories are the rows of an array of (histories, periods), oldest period first. A shorter one is padded in front with
NaN. Both figures are losses, so they are positive where money is lost.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Tail:
    """Value at risk and expected shortfall, each (histories,). They are NaN where a history is too short."""

    value_at_risk: Floats
    expected_shortfall: Floats

    def times(self, scale: Floats | float) -> "Tail":
        return Tail(self.value_at_risk * scale + 0.0, self.expected_shortfall * scale + 0.0)  # no minus zero


@dataclass(frozen=True)
class FilteredTail:
    """The filtered figures, and what they were made from. Expected shortfall is Σₜ `weights` × the loss."""

    tail: Tail
    scales: Floats  # s₁ … s_T₊₁: (histories, periods + 1)
    in_tail: Bools  # (histories, periods)

    @property
    def weights(self) -> Floats:
        """s_T₊₁ ÷ (sₜ × the number of tail periods) in the tail, and 0 elsewhere: (histories, periods)."""
        scaled = _ratio(self.in_tail * self.scales[:, -1:], self.scales[:, :-1])
        return np.asarray(scaled / self.in_tail.sum(axis=1, keepdims=True))


def fewest_periods(level: float) -> int:
    """The least T for which T + 1 ≥ 1 ÷ (1 − level), so that the quantile lies within the history."""
    return int(np.ceil(round(1 / (1 - level), 6))) - 1


def normal_tail(volatility: float, level: float) -> Tail:
    """zσ and σφ(z)/(1 − level), where z is the normal quantile at `level`. The mean return is taken to be 0."""
    z = scipy.special.ndtri([level])
    return Tail(z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / (1 - level)).times(volatility)


@np.errstate(all="ignore")
def historical_tail(losses: Floats, level: float) -> Tail:
    """The quantile of each row of `losses` (histories, periods) at `level`, and the mean loss at or beyond it.

    The quantile is R's type 6: the ordered loss of rank (T + 1) × level, interpolated. A further loss from the same
    distribution exceeds it with probability 1 − level, whereas R's default type is exceeded more often.
    """
    ordered = np.sort(losses, axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    position = np.clip(np.round((counts + 1) * level, 9), 1, counts) - 1  # a whole rank must not round past itself
    below = position.astype(int)
    rows = np.arange(len(ordered))
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, counts - 1)]
    quantile = np.where(
        counts >= fewest_periods(level), np.minimum(low + (position - below) * (high - low), high), np.nan
    )
    beyond = ordered >= quantile[:, None]
    return Tail(quantile, ordered.sum(axis=1, where=beyond) / beyond.sum(axis=1))


@np.errstate(all="ignore")
def filtered_tail(profits: Floats, level: float, decay: float) -> FilteredTail:
    """Filtered historical simulation: each past loss is rescaled from the volatility of its day to that of tomorrow.

    s₁² is the mean of p², and sₜ₊₁² = λsₜ² + (1 − λ)pₜ², where λ is `decay`. The figures are the historical ones of
    zₜ = −pₜ ÷ sₜ, times s_T₊₁. `profits` is (histories, periods). A history of zeros has figures of 0.
    """
    squares = np.square(profits.T, order="C")
    padding = np.isnan(squares)
    variances = np.empty((len(squares) + 1, len(profits)))
    variances[0] = squares.mean(axis=0, where=~padding)
    np.copyto(squares, variances[0], where=padding)  # which holds s² at the mean until the history starts
    np.multiply(squares, 1 - decay, out=variances[1:])
    for period in range(len(squares)):
        variances[period + 1] += decay * variances[period]
    scales = np.sqrt(variances.T, order="C")
    standardized = _ratio(-profits, scales[:, :-1])
    standard = historical_tail(standardized, level)
    return FilteredTail(standard.times(scales[:, -1]), scales, standardized >= standard.value_at_risk[:, None])


def _ratio(values: Floats, scales: Floats) -> Floats:
    """A value of 0 stays 0, even on a scale of 0."""
    return np.asarray(np.divide(values, scales, out=np.zeros(values.shape), where=values != 0))
