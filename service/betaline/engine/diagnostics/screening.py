"""Rank columns by what each tells of a target on its own, and find the term that each should have in a formula."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy

from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.formula.banding import BandTotals, even_starts, monotone_starts
from betaline.engine.formula.syntax import Symbol, source_of
from betaline.engine.models.census import training_rows
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.numerics.histogram import Histogram

Reason: TypeAlias = Literal["identifier", "leak", "constant", "date", "unreadable"]

_NAMED_AS_KEY = re.compile(r"(?i:(^|[\W_])(id|uuid|key|no|nr|num|number|ref))$|[a-z](ID|Id|No)$")


@dataclass(frozen=True)
class Outcomes:
    """The rows of a partition that count, and their `amounts` w y and w e (with e = 1 for classes): (2, rows used)."""

    used: Bools
    amounts: Floats
    weights: Floats

    @classmethod
    def of(cls, null: Model, frame: Frame) -> "Outcomes":
        """`null` is the target's model without terms, which knows its classes, its weights and its exposure."""
        rows = training_rows(null.recipe, null.encoding, null.classes, frame, is_whole=False)
        weights = np.ones(frame.rows) if rows.weights is None else rows.weights
        return cls(rows.used, np.array(rows.rates()).compress(rows.used, axis=1), weights[rows.used])


@dataclass(frozen=True)
class NumberSummary:
    """What a partition shows of a column of numbers. Those of partitions add up."""

    histogram: Histogram
    missing: int
    low: float
    high: float
    is_whole: bool

    @classmethod
    def of(cls, values: Floats, outcomes: Outcomes) -> "NumberSummary":
        if len(outcomes.weights) < len(values):
            values = values[outcomes.used]
        missing = int(np.count_nonzero(np.isnan(values)))
        histogram = Histogram.of(values, outcomes.amounts)
        # Only a complete column of whole numbers can be a row number, so only its range is needed.
        if missing or not len(values) or (values[:100] % 1).any() or (values != np.floor(values)).any():
            return cls(histogram, missing, np.inf, -np.inf, is_whole=not len(values))
        return cls(histogram, 0, values.min(), values.max(), is_whole=True)

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        span = min(self.low, other.low), max(self.high, other.high)
        histogram = self.histogram + other.histogram
        return NumberSummary(histogram, self.missing + other.missing, *span, self.is_whole and other.is_whole)


@dataclass(frozen=True)
class LevelSummary:
    """Σ w y and Σ w e by level, where None is a missing value. Those of partitions add up."""

    amounts: Counter[str | None]
    sizes: Counter[str | None]
    missing: int

    @classmethod
    def of(cls, values: Categorical, outcomes: Outcomes) -> "LevelSummary":
        values = replace(values, codes=values.codes[outcomes.used])
        is_missing = values.codes < 0

        def by_level(each: Floats) -> Counter[str | None]:
            totals: Counter[Any] = values.totals(~is_missing, each)
            totals[None] = each[is_missing].sum()
            return +totals

        amounts, sizes = map(by_level, outcomes.amounts)
        return cls(amounts, sizes, int(is_missing.sum()))

    def __add__(self, other: "LevelSummary") -> "LevelSummary":
        return LevelSummary(self.amounts + other.amounts, self.sizes + other.sizes, self.missing + other.missing)


@dataclass(frozen=True)
class Screened:
    """A column's figures. One with a `reason` is set aside, and may have none."""

    name: str
    reason: Reason | None = None
    information_value: float = np.nan
    gini: float = np.nan
    missing_share: float = np.nan
    levels: int | None = None
    term: str | None = None


@dataclass(frozen=True)
class Screening:
    """The target's side of it. `moments`, (5, 5), are the sums of products of (1, w y, w e, w, w e if y = 0).

    A band's shares p and q are of the events and the others or, for a rate, of the amounts and the exposure.
    """

    null: Model
    moments: Floats

    @staticmethod
    def moments_of(outcomes: Outcomes) -> Floats:
        amounts, sizes = outcomes.amounts
        columns = np.vstack([np.ones(len(sizes)), amounts, sizes, outcomes.weights, sizes * (amounts == 0)])
        return np.asarray(columns @ columns.T)

    @property
    def rows(self) -> int:
        return int(self.moments[0, 0])

    @property
    def _mean_weight(self) -> float:
        return float(self.moments[0, 3] / self.rows)

    @property
    def _of_classes(self) -> bool:
        return self.null.classes is not None

    @property
    def _noise(self) -> float:
        """c, the information value that one degree of freedom gives by chance: 1 / events + 1 / others.

        For sampling weights and for rates it is Σ (p − q)² over single rows, which allows for their spread.
        """
        amount, size = self.moments[0, 1:3]
        if self._of_classes and not self.null.recipe.has_sampling_weights:
            return float(1 / amount + 1 / (size - amount))
        others = size - amount * self._of_classes
        contrast = np.array([1 / amount + self._of_classes / others, -1 / others])
        return max(float(contrast @ self.moments[1:3, 1:3] @ contrast), 1e-12)

    def column(self, name: str, summary: NumberSummary | LevelSummary) -> Screened:
        found = self._number(name, summary) if isinstance(summary, NumberSummary) else self._category(name, summary)
        return replace(found, missing_share=summary.missing / self.rows)

    def _number(self, name: str, summary: NumberSummary) -> Screened:
        lows, sums, of_missing = summary.histogram.in_order()
        if len(lows) + bool(summary.missing) < 2:
            return Screened(name, "constant")
        distinct = self.rows if summary.histogram.shift else len(lows)
        is_run = distinct == self.rows == summary.high - summary.low + 1
        is_key = _NAMED_AS_KEY.search(name) and distinct > min(self.rows / 2, 100)
        if summary.is_whole and self.rows >= 10 and (is_run or is_key):
            return Screened(name, "identifier")
        source = source_of(Symbol(name))
        totals = BandTotals(np.append(sums[0], of_missing[0]), np.append(sums[1], of_missing[1]), self._of_classes)
        if len(lows) <= 2:
            return self._figures(name, totals, self._level_term(source, summary.missing, None, is_text=False))
        count = int(np.clip(0.2 / self._noise, 4, 20))
        if not (starts := even_starts(totals, 0.9 / count)):  # nearly all the values are the same, or missing
            below = np.cumsum(sums[1])[:-1]
            start = int(np.argmax(np.minimum(below, sums[1].sum() - below))) + 1
            filled = f"impute({source})" if summary.missing and not self._of_classes else source
            term = f"cut({filled}, c(-Inf, {lows[start].item()!r}, Inf), right=FALSE)"
            return self._figures(name, totals.joined([start]), term)
        bands = totals.joined(starts)
        kept = self._information(bands.joined(monotone_starts(bands, None)[0]))
        lost = self._information(bands) - kept
        turns = lost > max(kept / 4, self._noise * scipy.special.chdtri(len(starts), 0.01))
        found = self._figures(name, bands, f"bins({source}, {min(count, 10)})" if turns else f"monotone({source})")
        # The values' own order needs no correction, and loses nothing to the bands.
        return replace(found, gini=max(found.gini, abs(_gini(*(each[: len(lows)] for each in self._shares(totals))))))

    def _category(self, name: str, summary: LevelSummary) -> Screened:
        levels = sorted(level for level in summary.sizes if level is not None)
        if len(summary.sizes) < 2:
            return Screened(name, "constant")
        if len(levels) > max(0.9 * (self.rows - summary.missing), 5):
            return Screened(name, "identifier", levels=len(levels))
        sums = np.array([[each[level] for level in [*levels, None]] for each in (summary.amounts, summary.sizes)])
        # A level is rare if it expects under 2 of the rarer outcome; or 5, where one heavy row could decide it.
        are_sampled = self.null.recipe.has_sampling_weights
        size = self.moments[0, 2]
        unit = self._mean_weight if are_sampled else 1  # lump() sees sampling weights with a mean of 1
        least = float(f"{min((5 if are_sampled else 2) * self._noise, 0.05) * size / unit:.1g}")
        is_rare = np.append(sums[1, :-1] < least * unit * (1 - 1e-9), False)
        lumped = np.column_stack([sums[:, is_rare].sum(axis=1), sums[:, ~is_rare]])
        source = source_of(Symbol(name))
        term = self._level_term(source, summary.missing, least if is_rare.any() else None, is_text=True)
        found = self._figures(name, BandTotals(lumped[0], lumped[1], self._of_classes), term)
        return replace(found, levels=len(levels))

    def _level_term(self, source: str, missing: int, least: float | None, *, is_text: bool) -> str:
        """woe() reads any column as levels, with one for missing values. For a rate, the term has to say so."""
        if not self._of_classes:
            source = f'impute({source}, "missing")' if missing else source if is_text else f"C({source})"
        return source if least is None else f"lump({source}, {least:.15g})"

    def _shares(self, bands: BandTotals, *, smoothed: bool = False) -> tuple[Floats, Floats]:
        """p and q of the bands that have rows. As in woe(), both sides of a `smoothed` one gain 0.5 if either is 0."""
        sides = np.array([bands.amounts, bands.sizes - bands.amounts * self._of_classes])[:, bands.sizes > 0]
        sides[sides < 1e-9 * sides.sum(axis=0)] = 0
        half = self._mean_weight / 2 if self.null.recipe.has_sampling_weights else 0.5
        added = half * (smoothed & (sides.min(axis=0) == 0)) * np.array([[1], [self._of_classes]])
        p, q = (sides + added) / sides.sum(axis=1, keepdims=True)
        return p, q

    def _information(self, bands: BandTotals) -> float:
        """The information value Σ (p − q) ln(p / q)."""
        p, q = self._shares(bands, smoothed=True)
        return float((p - q) @ np.log(p / q))

    def _by_chance(self, bands: BandTotals) -> float:
        """The information value on noise of bands with the shares s of the weight: c Σ (1 − s) if all are large.

        A band that expects few events has its own expectation, over the binomial distribution of their number.
        """
        shares = bands.sizes[bands.sizes > 0] / bands.sizes.sum()
        rate = self.moments[0, 1] / self.moments[0, 2] if self._of_classes else 0.001
        rate = min(rate, 1 - rate)
        trials = 1 / (self._noise * rate * (1 - rate))
        expected = np.full(len(shares), self._noise)
        is_thin = shares * trials * rate < 20
        sizes, places = np.unique(np.maximum(np.round(shares[is_thin] * trials), 1), return_inverse=True)
        events = np.minimum(np.arange(60.0)[:, None], sizes)
        others = sizes - events
        log_ways = -np.log(sizes + 1) - scipy.special.betaln(events + 1, others + 1)
        chances = np.exp(log_ways + events * np.log(rate) + others * np.log1p(-rate)) * (
            np.arange(60)[:, None] <= sizes
        )
        added = (events * others == 0) / 2
        p, q = (events + added) / (trials * rate), (others + added) / (trials * (1 - rate))
        expected[is_thin] = (chances * (p - q) * np.log(p / q)).sum(axis=0)[places]
        return float(expected @ (1 - shares))

    def _figures(self, name: str, bands: BandTotals, term: str) -> Screened:
        """The information value loses what chance gives. The Gini, which goes as its square root, shrinks in step."""
        raw = self._information(bands)
        information = max(raw - self._by_chance(bands), 0)
        p, q = self._shares(bands)
        order = np.argsort(q / (p + q), kind="stable")
        gini = _gini(p[order], q[order])
        # It gives the target away if most of one outcome lies in bands that have none of the other.
        alone = [p[q == 0].sum(), q[p == 0].sum()]
        # A rate's other outcome is the exposure of the rows with none, unless a few just fell together by chance.
        if not self._of_classes and alone[1] > 20 * self._noise:
            alone[1] *= self.moments[0, 2] / self.moments[0, 4]
        rarer = int(2 * self.moments[0, 1] > self.moments[0, 2])
        is_leak = gini >= 0.98 or max(alone) >= 0.85 or (self._of_classes and alone[rarer] >= 0.5)
        return Screened(
            name,
            "leak" if is_leak and information > raw / 2 else None,
            information,
            gini * (information / raw) ** 0.5 if information else 0.0,
            levels=len(p),
            term=f"woe({term})" if self._of_classes else term,
        )


def _gini(p: Floats, q: Floats) -> float:
    """Σ qⱼ (the p before band j − the p after it), which is 2 × AUC − 1 for bands in the order of falling risk."""
    return float(q @ (2 * np.cumsum(p) - p - p.sum()))
