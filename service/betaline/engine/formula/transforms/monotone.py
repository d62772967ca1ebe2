"""`monotone(x)` learns bands over which the target's rate only rises or only falls. `monotone(x, "up")` says which."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.banding import BandTotals, even_starts, monotone_starts
from betaline.engine.formula.bands import breaks_passed
from betaline.engine.formula.literals import Parameter
from betaline.engine.formula.quantiles import QuantileSearch, evenly_spaced
from betaline.engine.formula.tokens import Tokens
from betaline.engine.formula.transforms import Tags, TargetLearner, TrainingRows
from betaline.engine.formula.transforms.base.learners import are_rising, has_keys
from betaline.engine.formula.transforms.bins import LearntBands
from betaline.engine.numerics.arrays import Ints
from betaline.errors import Notice, invalid, quoted

_DIRECTIONS = ("up", "down")
_PROBABILITIES = evenly_spaced(200)


def _direction(tokens: Tokens) -> str:
    if tokens.peek().kind != "string" or tokens.peek().unquoted not in _DIRECTIONS:
        raise tokens.unexpected('"up" or "down", in quotes')
    return tokens.take().unquoted


@dataclass(frozen=True)
class _Candidates:
    """The breaks that may be chosen. `learnt` holds them during the last pass."""

    breaks: list[float]
    has_missing: bool


class Monotone(TargetLearner, LearntBands):
    """It finds 200 quantiles, adds up the target between them, and joins those narrow bands into monotone ones.

    Besides the `breaks` and their `direction`, it learns the `test_breaks` of up to 20 groups of even weight. The
    target has no part in choosing those, so a test of whether they differ holds its level whatever the search found.
    """

    name = "monotone"
    example = "monotone(x)"
    parameters = (Parameter("direction", _direction, default=None),)
    tags = Tags(can_be_target=False)

    @property
    def probabilities(self) -> Sequence[Fraction]:
        return _PROBABILITIES

    def from_quantiles(self, search: QuantileSearch) -> _Candidates:
        self._require_values(search)
        values = search.few_values or [search.value_at_or_below(probability) for probability in self.probabilities]
        breaks = {_roundest(low, low / 2 + high / 2) for low, high in set(pairwise(values))}
        return _Candidates(sorted(point for point in breaks if point < values[-1]), search.absent > 0)

    def summarize(self, rows: TrainingRows) -> Any:
        if not isinstance(self.learnt, _Candidates):
            return super().summarize(rows)
        if (rates := rows.rates()) is None:
            detail = f"{quoted(self.label)} needs a target of two classes, or a number such as a count of claims."
            raise invalid("invalid_formula", detail, field="formula", column=self.column_name)
        values = self.operands[0].evaluate(rows.frame)[rows.used]
        missing = len(self.learnt.breaks) + 1
        bands = breaks_passed(self.learnt.breaks, values, right=True)
        bands[np.isnan(values)] = missing
        amounts, sizes = (np.bincount(bands, each[rows.used], missing + 1).astype(float) for each in rates)
        return BandTotals(amounts, sizes, are_events=rows.events() is not None)

    def conclude(self, summary: Any) -> Any:
        if not isinstance(self.learnt, _Candidates):
            return super().conclude(summary)
        # A narrow band without rows joins the next, so that a break lies just above the last value of its band.
        filled = np.flatnonzero(summary.sizes[:-1] > 0).tolist() or [0]
        totals = BandTotals(summary.amounts[[*filled, -1]], summary.sizes[[*filled, -1]], summary.are_events)
        starts, direction = monotone_starts(totals, self.arguments["direction"])
        breaks, test_breaks = (
            [self.learnt.breaks[filled[start - 1]] for start in each] for each in (starts, even_starts(totals))
        )
        missing_band = self.learnt.has_missing
        return {"breaks": breaks, "missing_band": missing_band, "direction": direction, "test_breaks": test_breaks}

    def is_consistent(self) -> bool:
        learnt = self.learnt
        if not has_keys(learnt, "breaks", "missing_band", "direction", "test_breaks"):
            return False
        are_breaks = are_rising(learnt["breaks"]) and are_rising(learnt["test_breaks"])
        return are_breaks and type(learnt["missing_band"]) is bool and learnt["direction"] in _DIRECTIONS

    def described(self) -> dict[str, Any]:
        return {key: value for key, value in self.learnt.items() if key != "test_breaks"}

    def notices(self) -> Iterator[Notice]:
        if not self.learnt["breaks"]:
            trend = {None: "rises or falls", "up": "rises", "down": "falls"}[self.arguments["direction"]]
            message = (
                f"In {quoted(self.label)}, there are no bands of at least 5% of the weight over which the rate "
                f"{trend}, so all its values make one band."
            )
            yield Notice("single_level", message)

    @property
    def pool_count(self) -> int:
        return len(self.learnt["test_breaks"]) + 1 + int(self.learnt["missing_band"])

    def pooled_rows(self, frame: Frame) -> Ints:
        values = self.operands[0].evaluate(frame)
        groups = breaks_passed(self.learnt["test_breaks"], values, right=True)
        groups[np.isnan(values)] = self.pool_count - 1
        return groups

    @property
    def degrees_of_freedom(self) -> int:
        return self.pool_count - 1

    @property
    def extra_freedom(self) -> int:
        """Each band but the first has a column, and the place of each break is one more parameter."""
        return len(self.learnt["breaks"])


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to below `high`; `low` if there is none."""
    if low <= 0 < high:
        return 0.0
    exact = Decimal(repr(low))
    rounded = (float(Context(digits, ROUND_CEILING).plus(exact)) for digits in range(1, 16))
    return next((value for value in rounded if value < high and math.isfinite(value)), low)
